package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// NotAllChecked ends the headline of a comparison that may have missed a change.
const NotAllChecked = "; not everything could be checked"

// ComparisonHeadline is "cuDNN 9.17.0 → cuDNN 9.20.0: 3 of 40 cases get worse, 1 better".
func ComparisonHeadline(c *results.Comparison) string {
	sides := strings.Join(c.Sides, " → ")
	noun := "case"
	if len(c.Sides) > 2 {
		sides, noun = fmt.Sprintf("%s → %s, in %d steps", c.Sides[0], c.Sides[len(c.Sides)-1], len(c.Sides)-1), "pair"
	}
	worse, better, unclear := c.Counts.Worse, c.Counts.Better, c.Counts.Unclear
	share := func(n int) string {
		if n == 1 {
			return "1 of " + phrase.Count(c.Matched, noun) + " gets"
		}
		return fmt.Sprintf("%s of %s get", phrase.Number(n), phrase.Count(c.Matched, noun))
	}
	text := sides + ": "
	switch {
	case worse > 0 && better > 0:
		text += fmt.Sprintf("%s worse, %s better", share(worse), phrase.Number(better))
	case worse > 0:
		text += share(worse) + " worse"
	case better > 0:
		text += share(better) + " better, none worse"
	case len(c.Unchecked) > 0:
		text += "no change was found in " + phrase.Count(c.Matched, noun)
	default:
		text += "no regression or improvement in " + phrase.Count(c.Matched, noun)
	}
	if unclear > 0 {
		text += fmt.Sprintf("; %d unclear", unclear)
	}
	if len(c.Gaps) > 0 || len(c.Unchecked) > 0 && worse == 0 {
		text += NotAllChecked
	}
	return text
}

var keyInWords = strings.NewReplacer(results.MetricPeakHigh, "highest peak",
	"_bytes", "", "_", " ", "backend", "back end")

// Metric names a change's metric as people say it.
func Metric(c *results.Change) string {
	name := keyInWords.Replace(c.Metric)
	if c.Step != "" {
		name += " (" + string(c.Step) + ")"
	}
	return name
}

// OldAndNew spells a change's old and new values.
func OldAndNew(c *results.Change) (old, now string) {
	spell := func(value any, r *results.Record) string {
		if figure := results.FigureNamed(c.Metric); figure != nil {
			return Figure(figure, r)
		}
		if uses, isFlag := value.(bool); isFlag {
			return phrase.YesNo(uses)
		}
		return fmt.Sprint(value)
	}
	return spell(c.Old, c.Before), spell(c.New, c.After)
}

// Amount spells how far a figure moved: "+50.0%", "9.5×". It is "" for what is no figure.
// A size that grows from under 1 MiB gets "+12.74 MiB", since a ratio would make much of little.
func Amount(c *results.Change) string {
	old, bytes := c.Old.(int64)
	now, _ := c.New.(int64)
	switch {
	case c.Ratio == nil && bytes:
		return "from 0"
	case bytes && old < units.MiB && now > old:
		return "+" + units.Bytes(now-old)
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
		old, now := OldAndNew(&changes[i])
		parts[i] = Metric(&changes[i]) + " " + old + " → " + now
		if changes[i].Ratio != nil {
			parts[i] += " (" + Amount(&changes[i]) + ")"
		}
	}
	return strings.Join(parts, ", ")
}

// CliffChange says what became of a cliff, and why.
func CliffChange(c *results.Comparison, change results.CliffChange) string {
	cliff := cmp.Or(change.New, change.Old)
	text := fmt.Sprintf("%s (%s)", cliff, cliffKinds(cliff))
	switch change.Change {
	case "moved":
		text += fmt.Sprintf("; it was at %s → %s", change.Old.From, change.Old.To)
	case "changed":
		text += "; it was (" + cliffKinds(change.Old) + ")"
	}
	if len(c.Sides) > 2 {
		text += ", with " + c.Sides[change.Side+1]
	}
	return change.Change + ": " + text
}

// cliffKinds is "memory 9.55×, back end".
func cliffKinds(c *results.Cliff) string {
	var words []string
	for _, kind := range c.Kinds {
		word := keyInWords.Replace(string(kind))
		if c.Ratio != nil && (kind == results.KindMemory ||
			kind == results.KindTime && !slices.Contains(c.Kinds, results.KindMemory)) {
			word += fmt.Sprintf(" %.2f×", *c.Ratio)
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

// Gate says in a few words what a gate decided.
func Gate(v results.Verdict) string {
	switch {
	case v.FailedCases > 0:
		return "failed, on " + phrase.Count(v.FailedCases, "case")
	case !v.Passed:
		return "not passed, since not everything could be checked (--allow-unknown accepts that)"
	case len(v.Unchecked) > 0:
		return "passed, as far as it could check"
	}
	return "passed"
}

// PairPlace names a pair: its case, and what else tells it from the others.
func PairPlace(c *results.Comparison, change *results.Change) string {
	text := change.Name.Before(change.Case.String())
	for _, key := range c.PairedOn {
		text += ", " + key + "=" + change.After.Get(key)
	}
	if len(c.Sides) > 2 {
		text += ": " + c.Sides[change.Side] + " → " + c.Sides[change.Side+1]
	}
	return text
}
