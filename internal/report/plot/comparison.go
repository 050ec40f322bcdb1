package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// SaveComparison draws a comparison to path, as [Save] does records: old and new
// along an axis with their ratio below, or else in pairs of bars, or for three
// sides or more as a history. Options.Kind and Options.By must be empty.
func SaveComparison(path string, c *results.Comparison, o Options) error {
	if err := CheckPath(path); err != nil {
		return err
	}
	if o.Kind != "" || len(o.By) > 0 {
		return input.Errorf("a comparison's sides are its series, and decide its kind of chart")
	}
	d, err := newDiff(c)
	if err != nil {
		return err
	}
	r, err := d.request(o)
	if err != nil {
		return err
	}
	if r.kind != "" {
		return input.Errorf("a comparison's y must be a figure, and %s is a key", o.Y)
	}
	r.title = cmp.Or(r.title, phrase.Capital(words.ComparisonHeadline(c)))
	drawing, err := d.draw(r)
	if err != nil {
		return err
	}
	if extension(path) == ".html" {
		return output.Write(path, d.report(r.title, drawing).Write)
	}
	return saveDrawing(path, drawing)
}

// A diff is a view of a comparison's matched records, with their side as the last axis.
type diff struct {
	*view
	*results.Comparison
	side *results.Column
	// pairs are the rows of each pair that is no invalid case.
	pairs map[results.Pair][2]int
}

func newDiff(c *results.Comparison) (*diff, error) {
	d := &diff{Comparison: c, side: &results.Column{Axis: results.Axis{Key: sideKey, Values: c.Sides}},
		pairs: map[results.Pair][2]int{}}
	// Each record is placed on the axes where its oldest forebear is, so that what is compared makes no axis.
	records, places := make([]results.Record, 0, 2*len(c.Pairs)), make([]results.Record, 0, 2*len(c.Pairs))
	rows := map[*results.Record]int{}
	add := func(r *results.Record, place results.Record, side int) int {
		records, places, d.side.At = append(records, *r), append(places, place), append(d.side.At, int32(side))
		return len(records) - 1
	}
	for _, p := range c.Pairs {
		if p.Before.Status == results.Invalid || p.After.Status == results.Invalid {
			continue
		}
		before, seen := rows[p.Before]
		if !seen || d.side.At[before] != int32(p.Side) {
			before = add(p.Before, *p.Before, p.Side)
		}
		rows[p.After] = add(p.After, places[before], p.Side+1)
		d.pairs[p] = [2]int{before, rows[p.After]}
	}
	var err error
	if d.view, err = newView(places); err != nil {
		return nil, input.Errorf("there is nothing to draw, since no matched case is a valid convolution")
	}
	d.records = records
	d.axes = append(slices.DeleteFunc(d.axes, func(axis *results.Column) bool { return axis.Key == c.By }), d.side)
	d.varied[c.By] = true
	return d, nil
}

// sideKey is the key of the dimension that holds a comparison's sides.
const sideKey = "compared"

func (d *diff) draw(r request) (*canvas.Canvas, error) {
	if r.metrics == nil && slices.ContainsFunc(slices.Concat(d.Regressions, d.Improvements),
		func(c results.Change) bool { return c.Metric == results.MetricTime }) {
		r.metrics = []*metric{duration, peak}
	}
	if len(d.Sides) > 2 {
		r.x = d.side
		return d.historyChart(r)
	}
	r.x = cmp.Or(r.x, d.longestAxis(d.side))
	if r.x == nil {
		return d.pairedBars(r), nil
	}
	r.by = []*results.Column{d.side}
	l := &lines{view: d.view, request: r, ratio: r.metric(), styles: []chart.Style{chart.Old(), chart.Now()}}
	if err := l.arrange(d.rank()); err != nil {
		return nil, err
	}
	if l.metrics == nil {
		l.metrics = l.usualMetrics()
	}
	for _, facet := range l.facets {
		for _, s := range facet.series {
			s.marks = nil // The notes are for what changed.
		}
	}
	f := chart.New(r.title, d.subject())
	l.draw(f)
	d.writeNotes(f)
	return f.Finish(d.caption(append(l.omitted, d.unmatched()...)...)...), nil
}

// rank scores each row by its pair's place in the lists, the worst regression highest, and 0 if it did not change.
func (d *diff) rank() []float64 {
	scores := make([]float64, len(d.records))
	changes := slices.Concat(d.Regressions, d.Improvements, d.Unclear)
	for i, change := range changes {
		if rows, drawn := d.pairs[change.Pair]; drawn {
			for _, row := range rows {
				scores[row] = max(scores[row], float64(len(changes)-i))
			}
		}
	}
	return scores
}

// highlights returns the changes of the worst pairs and of the best, and how many of them are regressions.
func (d *diff) highlights(most int) (groups [][]results.Change, worse int) {
	pick := func(changes []results.Change, n int) {
		causes := map[string]bool{}
		for _, group := range results.ByPair(changes) {
			if len(groups) >= n {
				return
			}
			cause := group[0].CauseCode
			if _, drawn := d.pairs[group[0].Pair]; drawn && !causes[cause] {
				causes[cause], groups = true, append(groups, group)
			}
		}
	}
	pick(d.Regressions, most-min(len(d.Improvements), 1))
	worse = len(groups)
	pick(d.Improvements, most)
	return groups, worse
}

// describe names a pair and says what changed.
func (d *diff) describe(group []results.Change) string {
	place := d.label(d.pairs[group[0].Pair][1], without(d.axes, d.side))
	if len(d.Sides) > 2 {
		place = strings.TrimPrefix(place+", with "+d.Sides[group[0].Side+1], ", ")
	}
	if place == "" {
		return words.Summary(group)
	}
	return words.Summary(group) + ", for " + place
}

func (d *diff) writeNotes(f *chart.Figure) {
	groups, worse := d.highlights(4)
	for i, group := range groups {
		f.Note(0, chart.Ink, verdict(i < worse)+d.describe(group), phrase.Sentence(group[0].Cause))
	}
}

func verdict(worse bool) string {
	if worse {
		return "Worse: "
	}
	return "Better: "
}

func (d *diff) unmatched() []string {
	if len(d.OnlyOld)+len(d.OnlyNew) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Left out as unmatched: %s and %s.",
		phrase.Count(len(d.OnlyOld), "old record"), phrase.Count(len(d.OnlyNew), "new record"))}
}

// pairedBars puts each new bar under its old one, the worst pair first.
func (d *diff) pairedBars(r request) *canvas.Canvas {
	const most = 16
	scores, omitted := d.rank(), d.unmatched()
	others := without(d.axes, d.side)
	pairs := groupAsListed(d.rows, others)
	slices.SortStableFunc(pairs, func(a, b []int) int { return cmp.Compare(scores[b[0]], scores[a[0]]) })
	if len(pairs) > most {
		omitted = append(omitted,
			fmt.Sprintf("Shown: %d of %s, those that changed first.", most, phrase.Count(len(pairs), "case")))
		pairs = pairs[:most]
	}
	bars, keys := d.bars(r, slices.Concat(pairs...), nil)
	for i := range bars.Rows {
		bar := &bars.Rows[i]
		bar.Label, bar.Tag = d.label(bar.ID, others), d.side.Of(bar.ID)
		bar.Joined = d.side.At[bar.ID] == 1
		if !bar.Joined || i == 0 {
			continue
		}
		bar.Label = ""
		before, after := &d.records[bars.Rows[i-1].ID], &d.records[bar.ID]
		old, _ := r.metric().Of(before)
		if now, known := r.metric().Of(after); known && old > 0 && times(now/old) != times(1) &&
			!r.metric().IsLowerBound(before) && !r.metric().IsLowerBound(after) {
			bar.Remark, bar.Alarm = strings.TrimSuffix(times(now/old)+", "+bar.Remark, ", "), bar.Alarm || now > old
		}
	}
	f := chart.New(r.title, d.subject())
	f.Legend(keys...)
	f.Bars(bars)
	d.writeNotes(f)
	return f.Finish(d.caption(omitted...)...)
}
