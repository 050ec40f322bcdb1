package plot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// mostFacets is how many small multiples one chart holds.
const mostFacets = 12

// lines is a chart of figures along an axis.
type lines struct {
	*view
	request
	facets  []*facet
	legend  []chart.Key
	omitted []string
	styles  []chart.Style // of the series; nil for the usual
	// ratio, if set, adds a panel of each facet's second series over its first.
	ratio *metric
}

// A facet is one of several small multiples, or the only one.
type facet struct {
	title  string
	series []*series
}

// A series is one line.
type series struct {
	label string
	style chart.Style
	rows  []int // in order along the axis
	marks []*mark
}

func (v *view) lineChart(r request) (*canvas.Canvas, error) {
	r.x = cmp.Or(r.x, v.anyAxis(r.by...))
	if r.x == nil {
		return nil, usererr.Errorf("a line needs a key that varies, and here none is left; the kind bars needs none")
	}
	l := &lines{view: v, request: r}
	if err := l.arrange(nil); err != nil {
		return nil, err
	}
	marks := slices.Concat(each.Map(l.facets, (*facet).marks)...)
	notes, unexplained := annotate(marks, mostNotes)
	if l.metrics == nil {
		l.metrics = l.usualMetrics()
	}
	v.drewWorkspace = v.drewWorkspace || slices.Contains(l.metrics, workspace)
	f := chart.New(r.width(), v.title(r, notes, l.metric().Title+" by "+v.axisTitle(r.x)), v.subject())
	l.draw(f)
	omitted := slices.Concat(l.omitted, writeNotes(f, notes, unexplained), l.writeLesserChanges(f, r, marks))
	return v.finish(f, omitted...), nil
}

// writeLesserChanges explains, along an axis of versions, the changes that are too small to be cliffs.
func (l *lines) writeLesserChanges(f *chart.Figure, r request, cliffs []*mark) (omitted []string) {
	if !isVersion(l.x) || l.diffAlong(l.x) == nil {
		return nil
	}
	isCliff := map[int]bool{}
	for _, m := range cliffs {
		isCliff[m.after] = true
	}
	return l.diffAlong(l.x).writeNotes(f, false, func(e *entry) bool { return r.concerns(e) && !isCliff[e.after] })
}

func (l *lines) usualMetrics() []*metric {
	list := []*metric{peak}
	if len(l.facets) == 1 && l.has(workspace) {
		list = append(list, workspace)
	}
	if l.has(duration) {
		list = append(list, duration)
	}
	return list
}

// arrange splits the records into facets and series, and finds each series' cliffs. Of too many
// facets it keeps those whose rows score highest, or with no scores, those with the steepest cliffs.
func (l *lines) arrange(scores []float64) error {
	by := l.by
	if by == nil {
		by = l.chooseSeries(l.others(l.x))
	}
	across := l.others(append([]*results.Column{l.x}, by...)...)
	members := results.Group(l.rows, by)
	if len(members) > chart.MaxSeries {
		return usererr.Errorf("%s would make %d series, and %d can be told apart; keep fewer records, or draw a heat map",
			strings.Join(keysOf(by), " and "), len(members), chart.MaxSeries)
	}
	place := make([]int, len(l.records))
	for i, rows := range members {
		for _, row := range rows {
			place[row] = i
		}
		if len(l.styles) <= i {
			l.styles = append(l.styles, chart.Series(i, len(members)))
		}
		if len(members) > 1 {
			l.legend = append(l.legend, chart.LineKey(l.label(rows[0], by), l.styles[i]))
		}
	}
	for _, rows := range results.Group(l.rows, across) {
		f := &facet{title: l.label(rows[0], across)}
		for _, rows := range results.Group(rows, by) {
			sortAlong(rows, l.x)
			s := &series{label: l.label(rows[0], by), style: l.styles[place[rows[0]]], rows: rows}
			s.marks = l.marksAlong(rows, l.x, joinParts(f.title, s.label), s.style.Pen.Color)
			f.series = append(f.series, s)
		}
		l.facets = append(l.facets, f)
	}
	which, score := "the steepest cliffs", func(f *facet) float64 { return each.Most(f.marks(), (*mark).severity) }
	if scores != nil {
		which, score = "the largest changes", func(f *facet) float64 { return highest(scores, f.rows()) }
	}
	l.facets, l.omitted = keepBest(l.facets, mostFacets, "panel", which, score)
	return nil
}

func (f *facet) rows() []int {
	return slices.Concat(each.Map(f.series, func(s *series) []int { return s.rows })...)
}

func (f *facet) marks() []*mark {
	return slices.Concat(each.Map(f.series, func(s *series) []*mark { return s.marks })...)
}

// draw adds the legend and the facets to a figure.
func (l *lines) draw(f *chart.Figure) {
	rows := slices.Concat(each.Map(l.facets, (*facet).rows)...)
	f.Legend(append(l.legend, l.markKeys(rows)...)...)
	if len(l.facets) == 1 {
		f.Y = l.drawFacet(f, l.facets[0], canvas.Rect(f.Margin, f.Y, f.Inner(), 0), rows) + 4
		return
	}
	const gap = 16
	columns := 3
	if f.IsNarrow() {
		columns = 1
	} else if len(l.facets) == 2 || len(l.facets) == 4 {
		columns = 2
	}
	width := (f.Inner() - gap*float64(columns-1)) / float64(columns)
	f.Legend(stripKeys()...)
	for shelf := range slices.Chunk(l.facets, columns) {
		top, height := f.Y, 0.0
		for i, facet := range shelf {
			for n, line := range chart.Strong.Wrap(facet.title, width, 2) {
				f.Text(canvas.Pt(f.Margin+float64(i)*(width+gap), top+8+16*float64(n)), canvas.Left, chart.Strong, line)
				height = max(height, 16*float64(n+1))
			}
		}
		for i, facet := range shelf {
			box := canvas.Rect(f.Margin+float64(i)*(width+gap), top+height, width, 0)
			f.Y = max(f.Y, l.drawFacet(f, facet, box, rows)+8)
		}
	}
}

// markKeys explains the forms of point that are in use.
func (l *lines) markKeys(rows []int) (keys []chart.Key) {
	var failures phrase.Tally
	bound := false
	for _, row := range rows {
		if r := &l.records[row]; r.Status != results.OK {
			failures.Add(words.Status(r.Status))
		} else {
			bound = bound || r.PeakIs == results.PeakAtLeast
		}
	}
	if len(failures.Texts) > 0 {
		keys = append(keys, chart.MarkKey(strings.Join(failures.Texts, " or "), chart.Muted, chart.Cross))
	}
	if bound {
		keys = append(keys, chart.MarkKey("at least: the workspace is unknown", chart.Muted, chart.Hollow))
	}
	return keys
}
