package plot

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

const (
	mostPlanCases = 4
	mostPlanBars  = 16
)

// plansChart shows every candidate of each pass: time against workspace where
// they were timed, else their workspaces in the order of cuDNN's ranking.
func (v *view) plansChart(r request) (*canvas.Canvas, error) {
	rows := slices.DeleteFunc(slices.Clone(v.rows), func(row int) bool { return !hasPlans(&v.records[row]) })
	if len(rows) == 0 {
		return nil, usererr.Errorf("no record lists its plans; sweep with --plans all")
	}
	rows, omitted := keepBest(rows, mostPlanCases, "case", "the largest peaks", v.figure(peak))
	title := "Workspace of each plan, as cuDNN ranks them"
	if slices.ContainsFunc(rows, func(row int) bool { return slices.ContainsFunc(v.records[row].Plans, isTimed) }) {
		title = "Time against workspace, for each plan"
	}
	f := chart.New(r.width(), v.title(r, nil, title), v.subject())
	f.Legend(chart.MarkKey("chosen", chart.Vermilion, chart.Solid), chart.MarkKey("tensor cores", chart.Blue, chart.Solid),
		chart.MarkKey("no tensor cores", chart.Faint, chart.Solid))
	for _, row := range rows {
		for _, pass := range conv.Train.Parts() {
			plans := slices.DeleteFunc(slices.Clone(v.records[row].Plans), func(p results.Plan) bool { return p.Pass != pass })
			if len(plans) == 0 {
				continue
			}
			f.Paragraph(chart.Strong, 0,
				joinParts(v.label(row, v.axes), string(pass))+": "+phrase.Count(len(plans), "plan"), 1)
			if slices.ContainsFunc(plans, isTimed) {
				scatterPlans(f, r, row, plans)
			} else {
				rankPlans(f, r, row, plans)
			}
		}
	}
	return v.finish(f, omitted...), nil
}

func isTimed(p results.Plan) bool {
	_, timed := duration.Of(&results.Record{Measurement: results.Measurement{Time: p.Time}})
	return timed
}

func planColor(p results.Plan) canvas.Color {
	switch {
	case p.Chosen:
		return chart.Vermilion
	case p.TensorCores:
		return chart.Blue
	}
	return chart.Faint
}

// rankPlans gives one bar to plans that differ only in their knobs.
func rankPlans(f *chart.Figure, r request, row int, plans []results.Plan) {
	var bars chart.Bars
	var span chart.Span
	key := func(p results.Plan) string {
		return fmt.Sprint(results.EngineOf(p.Algorithm), p.WorkspaceBytes, p.TensorCores, p.Chosen)
	}
	left := len(plans)
	for _, alike := range each.Group(plans, key) {
		p, n := alike[0], len(alike)
		if len(bars.Rows) >= mostPlanBars && !p.Chosen {
			continue
		}
		left -= n
		rank := slices.IndexFunc(plans, func(other results.Plan) bool { return key(other) == key(p) })
		span.Add(float64(p.WorkspaceBytes))
		notes := slices.Clone(p.Notes)
		if p.Chosen {
			notes = slices.Insert(notes, 0, "chosen")
		}
		label := results.EngineOf(p.Algorithm)
		if n > 1 {
			label += fmt.Sprintf(" (%d sets of knobs)", n)
		}
		bars.Rows = append(bars.Rows, chart.Bar{
			ID: row, Label: label, Tag: fmt.Sprintf("rank %d", rank+1),
			Value: units.Bytes(p.WorkspaceBytes), Remark: strings.Join(notes, ", "),
			Alarm: p.Chosen, Segments: []chart.Segment{{Value: float64(p.WorkspaceBytes), Color: planColor(p)}},
		})
	}
	bars.Scale, bars.Title = span.Scale(chart.Bytes, r.scale == "log", 6), workspace.Title
	f.Bars(bars)
	if left > 0 {
		f.Paragraph(chart.Small, 0, fmt.Sprintf("Not shown: %s further down the ranking.", phrase.Count(left, "plan")), 1)
	}
}

func scatterPlans(f *chart.Figure, r request, row int, all []results.Plan) {
	plans := slices.DeleteFunc(slices.Clone(all), func(p results.Plan) bool { return !isTimed(p) })
	slices.SortStableFunc(plans, func(a, b results.Plan) int {
		return cmp.Compare(a.Time.MedianMS, b.Time.MedianMS)
	})
	var sizes, durations chart.Span
	for _, plan := range plans {
		sizes.Add(float64(plan.WorkspaceBytes))
		durations.Add(plan.Time.MedianMS)
	}
	x, y := sizes.Scale(chart.Bytes, r.logScale(sizes.Wide()), 8),
		durations.Scale(chart.Millis, r.logScale(durations.Most > 10*durations.Least), 6)
	logNote := func(isLog bool) string { return phrase.Either(isLog, " (log scale)", "") }
	f.Paragraph(chart.Small, 0, duration.Title+logNote(y.Log), 1)
	p := f.Panel(canvas.Rect(f.Margin+chart.Gutter, f.Y+8, f.Inner()-chart.Gutter, 240), x, y)
	f.XAxis(p.Box, x, workspace.Title+logNote(x.Log))
	f.Y = p.Box.Bottom() + chart.XAxisHeight + 4
	place := func(plan results.Plan) canvas.Point { return p.At(float64(plan.WorkspaceBytes), plan.Time.MedianMS) }

	// The front joins each plan that nothing beats in both time and workspace.
	var front []results.Plan
	var steps []canvas.Point
	for _, plan := range plans {
		if len(front) == 0 || plan.WorkspaceBytes < front[len(front)-1].WorkspaceBytes {
			if at := place(plan); len(steps) > 0 {
				steps = append(steps, canvas.Pt(steps[len(steps)-1].X, at.Y))
			}
			front, steps = append(front, plan), append(steps, place(plan))
		}
	}
	slices.Reverse(steps)
	p.Line(canvas.Pen{Color: chart.Faint, Width: 1.5}, steps)
	style := chart.Series(0, 2)
	for _, plan := range plans {
		style.Pen.Color = planColor(plan)
		p.Line(canvas.Pen{}, []canvas.Point{place(plan)})
		style.Mark(f.Canvas, place(plan), chart.Solid)
		f.Spots = append(f.Spots, canvas.Spot{Box: canvas.Rect(place(plan).X, place(plan).Y, 0, 0), ID: row})
	}
	describe := func(plan results.Plan) string {
		return fmt.Sprintf("%s (%s, %s)",
			results.EngineOf(plan.Algorithm), chart.Millis.Spell(plan.Time.MedianMS), units.Bytes(plan.WorkspaceBytes))
	}
	text := "The fastest is " + describe(plans[0]) + "."
	if i := slices.IndexFunc(plans, func(plan results.Plan) bool { return plan.Chosen }); i >= 0 {
		f.Circle(place(plans[i]), 6.5, chart.Vermilion, canvas.Pen{Color: chart.White, Width: 1})
		p.Label(place(plans[i]), canvas.Right, chart.SmallBold, results.EngineOf(plans[i].Algorithm)+", chosen")
		text += fmt.Sprintf(" The chosen plan, %s, takes %s as long.",
			describe(plans[i]), chart.Ratio.Spell(plans[i].Time.MedianMS/plans[0].Time.MedianMS))
		if i == 0 {
			text = "The chosen plan, " + describe(plans[0]) + ", is the fastest."
		}
	}
	for _, plan := range front {
		crowded := slices.ContainsFunc(plans, func(other results.Plan) bool {
			return other.Chosen && math.Hypot(place(other).X-place(plan).X, place(other).Y-place(plan).Y) < 30
		})
		if !crowded { // Beside the chosen plan, a name would seem to be its own.
			p.Label(place(plan), canvas.Left, chart.Small.In(chart.Ink), results.EngineOf(plan.Algorithm))
		}
	}
	text += " The line joins the fastest plans for each amount of workspace."
	if len(all) > len(plans) {
		text += fmt.Sprintf(" Not timed: %s.", phrase.Count(len(all)-len(plans), "plan"))
	}
	f.Paragraph(chart.Body, 0, text, 3)
	f.Y += 10
}
