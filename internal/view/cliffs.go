package view

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/table"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Cliffs writes the first most cliffs, numbered from 1, each with its figures and cause.
// unchecked says why a cliff may have gone unseen.
func (s Style) Cliffs(w io.Writer, cliffs []results.Cliff, unchecked []string, most int) {
	why := s.escape(strings.Join(unchecked, "; "))
	switch {
	case len(cliffs) == 0 && why != "":
		fmt.Fprintf(w, "Cannot tell whether there are cliffs: %s.\n", why)
	case len(cliffs) == 0:
		fmt.Fprintln(w, "No cliffs.")
	case len(cliffs) == 1:
		fmt.Fprintln(w, "1 cliff:")
	default:
		fmt.Fprintf(w, "%d cliffs:\n", len(cliffs))
	}
	for i, c := range cliffs[:min(most, len(cliffs))] {
		number := strconv.Itoa(i+1) + ". "
		fmt.Fprintf(w, "\n%s%s\n", number, s.escape(c.String()+": "+kinds(c, ", ")))
		for _, line := range []string{figures(c), "Cause: " + c.Cause, "Target: " + targetOf(c)} {
			fmt.Fprintln(w, strings.Repeat(" ", len(number))+s.bullet+s.escape(line))
		}
	}
	if len(cliffs) > most {
		fmt.Fprintf(w, "\n%d more; `convcliff show --cliffs` lists them all.\n", len(cliffs)-most)
	}
	if len(cliffs) > 0 && why != "" {
		fmt.Fprintf(w, "\nCannot tell whether these are all, or all real: %s.\n", why)
	}
}

func kinds(c results.Cliff, separator string) string {
	words := make([]string, len(c.Kinds))
	for i, kind := range c.Kinds {
		words[i] = string(kind)
	}
	return strings.Join(words, separator)
}

// arrow spells a figure of both sides: "ok → oom", or once if they agree.
func arrow(c results.Cliff, spell func(*results.Record) string) string {
	before, after := spell(c.Before), spell(c.After)
	if before == after {
		return before
	}
	return before + " → " + after
}

func figures(c results.Cliff) string {
	text := "Peak " + arrow(c, func(r *results.Record) string {
		if r.PeakBytes == nil {
			return "unknown"
		}
		return Peak(r)
	})
	if c.Before.Time != nil || c.After.Time != nil {
		text += "; time " + arrow(c, func(r *results.Record) string { return milliseconds(r.Time) })
	}
	if slices.Contains(c.Kinds, results.KindStatus) {
		text += "; " + arrow(c, func(r *results.Record) string { return string(r.Status) })
	}
	if f := c.After.Failure; f != nil && c.Before.Failure == nil {
		text += ", on a request for " + units.Bytes(f.RequestedBytes)
	}
	return text
}

func targetOf(c results.Cliff) string {
	return arrow(c, func(r *results.Record) string { return r.Target.String() }) +
		" (" + arrow(c, func(r *results.Record) string { return string(r.Evidence) }) + ")"
}

// CliffsCSV writes a row for each cliff.
func CliffsCSV(w io.Writer, cliffs []results.Cliff) error {
	t := newTable("axis", "from", "to", "at", "kinds", "ratio", "peak_bytes_before", "peak_bytes_after", "cause")
	for _, c := range cliffs {
		_, at, _ := strings.Cut(c.String(), " at ")
		ratio := ""
		if c.Ratio != nil {
			ratio = strconv.FormatFloat(*c.Ratio, 'f', 4, 64)
		}
		t.Add(c.Axis, string(c.From), string(c.To), at, kinds(c, " "), ratio, number(c.Before.PeakBytes), number(c.After.PeakBytes), c.Cause)
	}
	return t.CSV(w)
}

func newTable(names ...string) *table.Table {
	t := &table.Table{}
	for _, name := range names {
		t.Columns = append(t.Columns, table.Column{Name: name})
	}
	return t
}
