// Package comparetext puts a comparison into words and tables, for a terminal, Markdown, CSV and charts.
package comparetext

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// ByPair splits a list of changes into those of each pair, in order.
func ByPair(changes []results.Change) (groups [][]results.Change) {
	for start, end := 0, 1; start < len(changes); end++ {
		if end == len(changes) || changes[end].Pair != changes[start].Pair {
			groups, start = append(groups, changes[start:end]), end
		}
	}
	return groups
}

// Headline is "cuDNN 9.17.0 → cuDNN 9.20.0: 3 of 40 cases get worse, 1 better".
func Headline(c *results.Comparison) string {
	sides := strings.Join(c.Sides, " → ")
	noun := "case"
	if len(c.Sides) > 2 {
		sides, noun = fmt.Sprintf("%s → %s, in %d steps", c.Sides[0], c.Sides[len(c.Sides)-1], len(c.Sides)-1), "pair"
	}
	worse, better, unclear := len(ByPair(c.Regressions)), len(ByPair(c.Improvements)), len(ByPair(c.Unclear))
	share := func(n int) string {
		if n == 1 {
			return "1 of " + plural(c.Matched, noun) + " gets"
		}
		return fmt.Sprintf("%d of %s get", n, plural(c.Matched, noun))
	}
	text := sides + ": "
	switch {
	case worse > 0 && better > 0:
		text += fmt.Sprintf("%s worse, %d better", share(worse), better)
	case worse > 0:
		text += share(worse) + " worse"
	case better > 0:
		text += share(better) + " better, none worse"
	case len(c.Unchecked) > 0:
		text += "no change was found in " + plural(c.Matched, noun)
	default:
		text += "no regression or improvement in " + plural(c.Matched, noun)
	}
	if unclear > 0 {
		text += fmt.Sprintf("; %d unclear", unclear)
	}
	if len(c.Gaps) > 0 || len(c.Unchecked) > 0 && worse == 0 {
		text += "; cannot tell for what was not checked"
	}
	return text
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// metric names a change's metric as people say it.
func metric(c *results.Change) string {
	name := strings.NewReplacer("_bytes", "", "_", " ", "backend", "back end").Replace(c.Metric)
	if c.Step != "" {
		name += " (" + string(c.Step) + ")"
	}
	return name
}

// values spells a change's old and new values.
func values(c *results.Change) (old, now string) {
	spell := func(value any, r *results.Record) string {
		switch value := value.(type) {
		case int64:
			if c.Metric == results.MetricPeak && r.PeakIs == results.PeakAtLeast {
				return "≥ " + units.Bytes(value)
			}
			return units.Bytes(value)
		case float64:
			return fmt.Sprintf("%.3f ms", value)
		case bool:
			return map[bool]string{true: "yes", false: "no"}[value]
		}
		return fmt.Sprint(value)
	}
	return spell(c.Old, c.Before), spell(c.New, c.After)
}

// size spells how far a figure moved: "+50.0%", "9.5×". It is "" for what is no figure.
func size(c *results.Change) string {
	switch _, bytes := c.Old.(int64); {
	case c.Ratio == nil && bytes:
		return "from 0"
	case c.Ratio == nil:
		return ""
	case *c.Ratio >= 1.995:
		return fmt.Sprintf("%.1f×", *c.Ratio)
	case *c.Ratio > 0.999 && *c.Ratio < 1.001:
		return fmt.Sprintf("%+.2g%%", 100*(*c.Ratio-1))
	}
	return fmt.Sprintf("%+.1f%%", 100*(*c.Ratio-1))
}

// Summary spells the changes of one pair: "workspace 1.00 GiB → 2.00 GiB (2.0×), tensor cores yes → no".
func Summary(changes []results.Change) string {
	parts := make([]string, len(changes))
	for i := range changes {
		old, now := values(&changes[i])
		if parts[i] = metric(&changes[i]) + " " + old + " → " + now; changes[i].Ratio != nil {
			parts[i] += " (" + size(&changes[i]) + ")"
		}
	}
	return strings.Join(parts, ", ")
}

// Cliff says what became of a cliff, and why.
func Cliff(c *results.Comparison, change results.CliffChange) string {
	cliff := cmp.Or(change.New, change.Old)
	text := fmt.Sprintf("%s (%s)", cliff, nature(cliff))
	switch change.Change {
	case "moved":
		text += fmt.Sprintf("; it was at %s → %s", change.Old.From, change.Old.To)
	case "changed":
		text += "; it was (" + nature(change.Old) + ")"
	}
	if len(c.Sides) > 2 {
		text += ", with " + c.Sides[change.Side+1]
	}
	return change.Change + ": " + text
}

func nature(c *results.Cliff) string {
	var words []string
	for _, kind := range c.Kinds {
		word := strings.NewReplacer("_", " ", "backend", "back end").Replace(string(kind))
		if c.Ratio != nil && (kind == results.KindMemory || kind == results.KindTime && !slices.Contains(c.Kinds, results.KindMemory)) {
			word += fmt.Sprintf(" %.2f×", *c.Ratio)
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}
