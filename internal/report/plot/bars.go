package plot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// mostBars is how many rows a chart of bars holds.
const mostBars = 48

const whereMemoryGoes = "Where the memory goes at the peak"

// parts are what a peak is made of, in the order stacked. The last takes what no other does.
var parts = []struct {
	kind, label string
	color       canvas.Color
}{
	{"input", "input", chart.Blue}, {"parameter", "parameters", chart.Ink}, {"output", "output", chart.Sky},
	{"gradient", "gradients", chart.Green}, {"copy", "copies", chart.Orange}, {"workspace", "workspace", chart.Vermilion},
	{"", "other", chart.Faint},
}

// stack splits a record's peak into parts. If its allocations do not add up to the peak or less, all is "other".
func stack(r *results.Record, total float64) []chart.Segment {
	segments := make([]chart.Segment, len(parts))
	rest := total
	for i, part := range parts {
		segments[i].Color = part.color
		for _, a := range r.Allocations {
			if a.Kind == part.kind && part.kind != "" && !a.NotAtPeak && a.Bytes != nil {
				segments[i].Value += float64(*a.Bytes)
				rest -= float64(*a.Bytes)
			}
		}
	}
	if rest < -total/100 {
		segments, rest = make([]chart.Segment, len(parts)), total
	}
	segments[len(parts)-1] = chart.Segment{Value: max(rest, 0), Color: chart.Faint}
	return segments
}

// barChart gives each record a bar. That of a peak shows where the memory goes.
func (v *view) barChart(r request) *canvas.Canvas {
	m := r.metric()
	inner := r.by
	if r.x != nil {
		inner = append(slices.Clone(inner), r.x)
	}
	dims, rows := v.axes, v.rows
	if inner != nil {
		outer := v.others(inner...)
		dims, rows = slices.Concat(outer, inner), nil
		for _, members := range groupAsListed(v.rows, outer) {
			rows = append(rows, slices.Concat(results.Group(members, inner)...)...)
		}
	}
	var omitted []string
	if r.only != nil && len(r.only) < len(rows) {
		rows, omitted = r.only, []string{"Shown: the records on each side of the worst cliffs, and the largest."}
	} else if len(rows) > mostBars {
		omitted = []string{fmt.Sprintf("Shown: the largest %d of %s; --where picks others.",
			mostBars, phrase.Count(len(rows), "record"))}
		rows = best(rows, mostBars, v.figure(m))
	}
	var marks []*mark
	all := 0
	if r.only == nil {
		marks = v.allMarks()
		all = len(marks)
		marks = slices.DeleteFunc(marks, func(c *mark) bool { return !slices.Contains(rows, c.after) })
	}
	notes, unexplained := annotate(marks, mostNotes)

	bars, keys := v.bars(r, rows, dims)
	for i := range bars.Rows {
		if at := slices.IndexFunc(marks, func(c *mark) bool { return c.after == rows[i] && c.note != nil }); at >= 0 {
			bars.Rows[i].Badge = marks[at].note.number
		}
	}
	plain := m.Title
	if len(keys) > 0 {
		plain = whereMemoryGoes
	}
	f := chart.New(r.width(), v.title(r, notes, plain), v.subject())
	f.Legend(keys...)
	f.Bars(bars)
	return v.finish(f, append(omitted, writeNotes(f, notes, unexplained+all-len(marks))...)...)
}

// bars makes a bar of each row, named by its place on dims, and the legend of the parts if they are stacked.
func (v *view) bars(r request, rows []int, dims []*results.Column) (bars chart.Bars, keys []chart.Key) {
	m, log := r.metric(), r.scale == "log"
	limits := v.capacities(m, rows)
	span, limits := withLimits(v.span(m, rows), limits, limits, log)
	bars = chart.Bars{Scale: span.Scale(m.unit, log, 6), Title: v.panelTitle(m), Limits: limits}
	used := make([]bool, len(parts))
	for _, row := range rows {
		record := &v.records[row]
		value, _ := m.Of(record)
		bar := chart.Bar{ID: row, Label: v.label(row, dims), Value: m.spell(record),
			Remark: remark(record, m), Alarm: record.Status != results.OK}
		bar.Segments = []chart.Segment{{Value: value, Color: chart.Blue}}
		if m == peak && !log {
			bar.Segments = stack(record, value)
			for i, segment := range bar.Segments {
				used[i] = used[i] || segment.Value > span.Most/1000
			}
		}
		bars.Rows = append(bars.Rows, bar)
	}
	for i, part := range parts {
		if part.kind == "workspace" && v.any(isNative) {
			part.label += ", or the column buffer of PyTorch's own kernel"
		}
		if used[i] {
			keys = append(keys, chart.FillKey(part.label, part.color, canvas.Color{}))
		}
	}
	return bars, keys
}

func isNative(r *results.Record) bool { return r.Backend == results.BackendNative }

// remark says in a few words what else matters about a record.
func remark(r *results.Record, shown *metric) string {
	var notes []string
	if r.Status != results.OK {
		notes = append(notes, words.Status(r.Status))
	}
	if _, timed := duration.Of(r); timed && shown != duration {
		notes = append(notes, duration.spell(r))
	}
	switch {
	case r.Backend == results.BackendNative:
		notes = append(notes, "not cuDNN")
	case r.Algorithm != "" && len(r.Steps) < 2: // Of a training step, it would name only one pass's.
		notes = append(notes, r.Engine())
	case r.PeakIs == results.PeakAtLeast:
		notes = append(notes, "workspace unknown")
	}
	if r.LacksTensorCores() {
		notes = append(notes, words.TensorCores(r))
	}
	return strings.Join(notes, ", ")
}
