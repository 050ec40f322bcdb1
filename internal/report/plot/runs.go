package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/units"
)

// A run is one series of a timeline, with its name and what happened in it.
type run struct {
	timeline.Summary
	label  string
	series *timeline.Series
}

// leakRate returns the bytes that the run leaks in a second, or 0.
func (r run) leakRate() float64 {
	if r.Floor != timeline.Rising {
		return 0
	}
	return r.RiseBytesPerSecond
}

// rankRuns puts the leaks first, the fastest leading. The other runs keep their order if a chart can name them all,
// and else go by their peaks.
func rankRuns(series []timeline.Series) []run {
	runs := make([]run, len(series))
	for i, label := range timeline.Labels(series) {
		runs[i] = run{series[i].Summary(), cmp.Or(label, "unnamed run"), &series[i]}
	}
	slices.SortStableFunc(runs, func(a, b run) int {
		if order := cmp.Compare(b.leakRate(), a.leakRate()); order != 0 || len(runs) <= chart.MaxSeries {
			return order
		}
		return cmp.Compare(b.Peak.UsedBytes, a.Peak.UsedBytes)
	})
	return runs
}

// leaks returns the first of some ranked runs, which leak.
func leaks(runs []run) []run { return each.Keep(runs, func(r run) bool { return r.leakRate() != 0 }) }

// runsHeadline gives the leaks and their rate, or if there are none, the peak.
func runsHeadline(runs []run) string {
	switch leaking := leaks(runs); {
	case len(leaking) > 1:
		return fmt.Sprintf("Memory leaks in %d of %s, at up to %s", len(leaking), phrase.Count(len(runs), "run"),
			runs[0].Rate())
	case len(leaking) == 1:
		return "Memory leak of " + runs[0].Rate() + phrase.Either(len(runs) > 1, ", in "+runs[0].label, "")
	}
	highest := slices.MaxFunc(runs, func(a, b run) int { return cmp.Compare(a.Peak.UsedBytes, b.Peak.UsedBytes) })
	return "GPU memory in use peaks at " + units.Bytes(highest.Peak.UsedBytes)
}

// sentences says what the floor and the peak do. A leak comes first.
func (r run) sentences() string {
	floor := "The floor is " + r.FloorText() + "."
	top := fmt.Sprintf("Peak %s at %s of %s.",
		units.Bytes(r.Peak.UsedBytes), timeline.Span(r.Peak.TimeMS), timeline.Span(r.Last.TimeMS))
	return phrase.Either(r.leakRate() > 0, floor+" "+top, top+" "+floor)
}

func leakFindings(runs []run) (d doc.Document) {
	leaking := leaks(runs)
	for _, r := range leaking[:min(len(leaking), mostFindings)] {
		d.Field(r.label+" leaks", r.sentences())
	}
	if more := len(leaking) - mostFindings; more > 0 {
		d.Line("The table of runs has %s.", phrase.Count(more, "more leak"))
	}
	return d
}

// runTable has a row for each run, and marks those that leak.
func runTable(runs []run) *page.Table {
	t := &page.Table{ID: "runs", Title: "Runs", Length: len(runs), Example: "run=train peak>10GiB"}
	for row := range leaks(runs) {
		t.Alarms, t.Hint = append(t.Alarms, row), "Leaks are first, and marked."
	}
	add := func(name string, kind page.Kind, cell func(run) string) *page.Column {
		return t.AddColumn(name, kind, func(row int) string { return cell(runs[row]) })
	}
	addFigure := func(name string, kind page.Kind, figure func(run) float64, spell func(run) string) {
		add(name, kind, func(r run) string { return phrase.Either(figure(r) > 0, spell(r), "") }).
			SortBy(t.Length, func(row int) (float64, bool) { return figure(runs[row]), figure(runs[row]) > 0 })
	}
	addSize := func(name string, size func(run) int64) {
		addFigure(name, page.Bytes, func(r run) float64 { return float64(size(r)) },
			func(r run) string { return units.Bytes(size(r)) })
	}
	t.AddColumn("#", page.Word, func(row int) string { return strconv.Itoa(row + 1) })
	add("run", page.Prose, func(r run) string { return r.label })
	add("floor", page.Word, func(r run) string { return phrase.Either(r.leakRate() > 0, "leak", string(r.Floor)) })
	if len(t.Alarms) > 0 {
		addFigure("rate", page.Number, run.leakRate, run.Rate)
	}
	addSize("peak", func(r run) int64 { return r.Peak.UsedBytes })
	addSize("capacity", func(r run) int64 { return r.TotalBytes })
	addFigure("length", page.Number, func(r run) float64 { return r.Last.TimeMS },
		func(r run) string { return timeline.Span(r.Last.TimeMS) })
	add("card", page.Prose, func(r run) string { return r.Name }).Detail = true
	add("in words", page.Prose, run.sentences).Detail = true
	return t
}
