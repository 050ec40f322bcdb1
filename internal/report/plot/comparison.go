package plot

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/usererr"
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
		return usererr.Errorf("a comparison's sides are its series, and decide its kind of chart")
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
		return usererr.Errorf("a comparison's y must be a figure, and %s is a key", o.Y)
	}
	r.title = cmp.Or(r.title, d.headline())
	if extension(path) == ".html" {
		report, err := d.report(r)
		if err != nil {
			return err
		}
		return output.Write(path, report.Write)
	}
	drawing, err := d.draw(r)
	if err != nil {
		return err
	}
	return saveImage(path, drawing)
}

func (d *diff) draw(r request) (*canvas.Canvas, error) {
	isTime := func(c results.Change) bool { return c.Metric == results.MetricTime }
	if r.metrics == nil && slices.ContainsFunc(slices.Concat(d.Regressions, d.Improvements), isTime) {
		r.metrics = []*metric{duration, peak}
	}
	r.x = cmp.Or(r.x, d.longestAxis(d.side), d.side)
	if len(d.Sides) > 2 || r.x == d.side {
		r.x = d.side
		return d.historyChart(r)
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
	f := chart.New(r.width(), r.title, d.subject())
	l.draw(f)
	unexplained := d.writeNotes(f, false, r.concerns)
	return d.finish(f, slices.Concat(l.omitted, unexplained, d.unmatched())...), nil
}

// pairedBars puts each new bar under its old one, the worst pair first.
func (d *diff) pairedBars(r request) *canvas.Canvas {
	const least, most = 12, mostBars / 2
	scores, omitted := d.rank(), d.unmatched()
	others := d.others(d.side)
	pairs := groupAsListed(d.rows, others)
	slices.SortStableFunc(pairs, func(a, b []int) int { return cmp.Compare(scores[b[0]], scores[a[0]]) })
	shown := min(least, len(pairs))
	for shown < min(most, len(pairs)) && scores[pairs[shown][0]] > 0 {
		shown++
	}
	if shown < len(pairs) {
		omitted = append(omitted,
			fmt.Sprintf("Shown: %d of %s, those that changed first.", shown, phrase.Count(len(pairs), "case")))
	}
	isNew := map[int]bool{}
	for _, rows := range pairs[:shown] {
		sortAlong(rows, d.side)
		isNew[rows[len(rows)-1]] = len(rows) > 1
	}
	bars, keys := d.bars(r, slices.Concat(pairs[:shown]...), others)
	for i := range bars.Rows {
		bar := &bars.Rows[i]
		bar.Tag = name(d.side.Key, d.side.Of(bar.ID))
		if isNew[bar.ID] {
			bar.Label, bar.Joined = "", true
		}
		if e := d.marked(r, bar.ID); e != nil {
			if e.of(r.metric()) == nil && e.changes[0].Metric == results.MetricTensorCores {
				bar.Remark = "" // It would repeat the change.
			}
			bar.Remark = joinParts(string(e.way)+": "+e.brief(r.metric()), bar.Remark)
			bar.Alarm, bar.Badge = bar.Alarm || e.way == worse, e.badge()
		}
	}
	f := chart.New(r.width(), d.titleOf(r), d.subject())
	f.Legend(keys...)
	f.Bars(bars)
	return d.finish(f, append(omitted, d.writeNotes(f, true, r.concerns)...)...)
}

// titleOf is the user's title, or the comparison's headline, or for a figure that was asked for, its name.
func (d *diff) titleOf(r request) string {
	if r.metrics != nil {
		return cmp.Or(r.title, r.metric().Title+" by "+d.axisTitle(d.side))
	}
	return cmp.Or(r.title, d.headline())
}
