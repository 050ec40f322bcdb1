package plot

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// SaveTimelines draws the GPU memory over time that `convcliff watch`, `sweep --timeline`,
// nvidia-smi or a pynvml script wrote to files, all runs on one chart, as [Save] does records.
// Of the options only Title and Scale apply. The warnings are about the files.
func SaveTimelines(path string, files []string, o Options) (warnings []string, err error) {
	if err := CheckPath(path); err != nil {
		return nil, err
	}
	if o.Kind != "" || o.X != "" || o.Y != "" || len(o.By) > 0 {
		return nil, usererr.Errorf("a timeline is always used memory over time, with a series for each run and GPU; " +
			"it takes only a title and a scale")
	}
	r, err := new(view).request(o)
	if err != nil {
		return nil, err
	}
	series, warnings, err := timeline.Load(files...)
	if err != nil {
		return warnings, err
	}
	if len(series) == 0 {
		return warnings, usererr.Errorf("there are no timelines to draw")
	}
	runs := rankRuns(series)
	return warnings, saveChart(path, r, func(r request) *canvas.Canvas { return timelineChart(runs, r) },
		page.Page{Findings: leakFindings(runs), Tables: []*page.Table{runTable(runs)}})
}

// timelineChart draws runs that rankRuns has ordered. The first few are named, and the next are grey.
func timelineChart(runs []run, r request) *canvas.Canvas {
	named := runs[:min(len(runs), chart.MaxSeries)]
	var span chart.Span
	var limits []limit
	var cards phrase.Tally
	longest := 0.0
	for _, run := range runs {
		for _, point := range run.series.Points {
			span.Add(float64(point.UsedBytes))
		}
		longest = max(longest, run.Last.TimeMS)
		card := cmp.Or(run.Name, "the GPU")
		holds := limit{Value: float64(run.TotalBytes), Label: card + " holds " + units.Bytes(run.TotalBytes)}
		isNew := !slices.ContainsFunc(limits, func(other limit) bool { return other.Value == holds.Value })
		if run.TotalBytes > 0 && isNew && len(limits) < 4 {
			limits = append(limits, holds)
		}
		cards.Add(run.Name)
	}
	log := r.scale == "log"
	span, limits = withLimits(span, limits, limits, log)

	f := chart.New(r.width(), cmp.Or(r.title, runsHeadline(runs)), phrase.List(cards.Texts, 4))
	x, unit := timeScale(longest)
	box := canvas.Rect(f.Margin+chart.Gutter, f.Y+8, f.Inner()-chart.Gutter, 300)
	p := f.Panel(box, x, span.Scale(chart.Bytes, log, 7))
	var omitted string
	if len(runs) > len(named) {
		const mostGrey = 200
		grey := runs[len(named):min(len(runs), len(named)+mostGrey)]
		for _, run := range grey {
			p.Line(canvas.Pen{Color: chart.Faint, Width: 1}, stairs(p, run.series.Points))
		}
		first := phrase.Either(runs[0].Floor == timeline.Rising, "with the fastest leaks, or else ", "with ")
		omitted = fmt.Sprintf("Of %s, the %d %sthe highest peaks are named, and the next %d drawn in grey. "+
			"An .html page lists all.", phrase.Count(len(runs), "run"), len(named), first, len(grey))
	}
	for i, run := range slices.Backward(named) { // The first is on top.
		pen := chart.Series(i, len(named)).Pen
		pen.Width, pen.Dash = min(pen.Width, 1.6), nil // Dashes would break up a line that swings every step.
		p.Line(pen, stairs(p, run.series.Points))
	}
	f.XAxis(p.Box, x, "time since the run began, in "+unit)
	f.Y = p.Box.Bottom() + chart.XAxisHeight + 4
	for i, run := range named {
		color, at := chart.Series(i, len(named)).Pen.Color, p.At(run.Peak.TimeMS, float64(run.Peak.UsedBytes))
		if badge := placeBadge(p, at, false, &note{number: i + 1, color: color}, true); badge.W > 0 {
			f.Spots = append(f.Spots, canvas.Spot{Box: badge, ID: i})
		}
		f.Note(i+1, color, run.label, run.sentences())
	}
	p.Limits(limits...)
	return f.Finish(append([]string{omitted}, timelineCaptions(runs)...)...)
}

// timelineCaptions says how the figures are known, and what was assumed of other programs' logs.
func timelineCaptions(runs []run) []string {
	const (
		own = "Evidence: measured, as NVML's used memory. " +
			"It counts every process on the GPU, with CUDA contexts and PyTorch's cache."
		foreign = "Evidence: another program's log, which decides what counts as in use."
		missed  = " A spike between two readings is missed."
	)
	var evidence, assumed phrase.Tally
	for _, run := range runs {
		s := run.series
		evidence.Add(phrase.Either(s.Foreign, foreign, own) + missed)
		for _, text := range s.Assumed {
			assumed.Add(filepath.Base(s.File) + ": " + text + ".")
		}
	}
	const mostAssumed = 6
	captions := assumed.Texts
	if len(captions) > mostAssumed {
		more := fmt.Sprintf("The warnings have %d more such notes.", len(captions)-mostAssumed)
		captions = append(captions[:mostAssumed], more)
	}
	return append(captions, evidence.Texts...)
}

// stairs holds each reading until the next.
func stairs(p *chart.Panel, points []timeline.Point) []canvas.Point {
	line := make([]canvas.Point, 0, 2*len(points))
	for i, point := range points {
		at := p.At(point.TimeMS, float64(point.UsedBytes))
		if i > 0 {
			line = append(line, canvas.Pt(at.X, line[len(line)-1].Y))
		}
		line = append(line, at)
	}
	return line
}

// timeScale spans a number of milliseconds, with ticks in a unit that suits it.
func timeScale(ms float64) (scale chart.Scale, unit string) {
	size := 1.0
	unit = "milliseconds"
	for _, larger := range []struct {
		ms   float64
		name string
	}{{1e3, "seconds"}, {60e3, "minutes"}, {3600e3, "hours"}} {
		if ms >= 5*larger.ms {
			size, unit = larger.ms, larger.name
		}
	}
	scale = chart.Linear(chart.Count, 0, max(ms, 1)*1.01/size, 12)
	scale.High *= size
	for i := range scale.Ticks {
		scale.Ticks[i].Value *= size
	}
	return scale, unit
}
