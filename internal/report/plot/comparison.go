package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// SaveComparison draws a comparison to path, as [Save] does records: old and new
// along an axis with their ratio below, or else in pairs of bars, or for three
// sides or more as a history. Options.Kind and Options.By must be empty.
func SaveComparison(path string, c *results.Comparison, o Options) error {
	return SaveGated(path, c, nil, o)
}

// SaveGated is [SaveComparison] with the verdict of a gate, which may be nil. The title then starts with it.
func SaveGated(path string, c *results.Comparison, gate *results.Verdict, o Options) error {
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
	if gate != nil {
		r.title = "Gate: " + words.Gate(*gate) + ". " + r.title
	}
	return save(path, r, d.draw, func(r request) (page.Page, error) { return d.report(r, gate) })
}

func (d *diff) draw(r request) (*canvas.Canvas, error) {
	r.x = cmp.Or(r.x, d.longestAxis(d.side), d.side)
	if len(d.Sides) > 2 || r.x == d.side {
		r.x = d.side
		return d.historyChart(r)
	}
	r.by = []*results.Column{d.side}
	l := &lines{view: d.view, request: r, styles: []chart.Style{chart.Old(), chart.Now()}}
	if err := l.arrange(d.rank()); err != nil {
		return nil, err
	}
	if l.metrics == nil {
		l.metrics = d.changedFirst(l.usualMetrics(), len(l.facets) > 1)
	}
	l.ratio = l.metric()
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

// changedFirst orders figures as the entries show them, the worst entry's first. It adds those that changed,
// and with alone set, leaves out the others.
func (d *diff) changedFirst(usual []*metric, alone bool) (list []*metric) {
	for _, e := range d.entries {
		if m := (request{}).figureFor(e); m != nil && e.after >= 0 && !slices.Contains(list, m) {
			list = append(list, m)
		}
	}
	for _, m := range usual {
		if !slices.Contains(list, m) && (len(list) == 0 || !alone || m == peak) {
			list = append(list, m)
		}
	}
	return list
}

// A section is the cases of a chart that show one figure. Its metric is nil for changes that move no figure.
type section struct {
	metric *metric
	cases  [][]int
}

// sectionsOf parts cases by the figure that each shows, and keeps their order within and between the sections.
func sectionsOf(cases [][]int, figureOf func(rows []int) *metric) []section {
	return each.Map(each.Group(cases, figureOf), func(cases [][]int) section { return section{figureOf(cases[0]), cases} })
}

// pairedBars puts each new bar under its old one, the worst pair first. Each pair is drawn by a figure that changed.
func (d *diff) pairedBars(r request) *canvas.Canvas {
	const least, most = 12, mostBars / 2
	scores, omitted := d.rank(), d.unmatched()
	pairs := groupAsListed(d.rows, d.others(d.side))
	slices.SortStableFunc(pairs, func(a, b []int) int { return cmp.Compare(scores[b[0]], scores[a[0]]) })
	for _, rows := range pairs {
		sortAlong(rows, d.side)
	}
	figureOf := func(rows []int) *metric {
		row := rows[len(rows)-1]
		if d.marked(r, row) == nil {
			return r.metric()
		}
		for _, e := range d.entriesAt[row] { // A case may lose tensor cores, and take less memory for it.
			if m := r.figureFor(e); m != nil {
				return m
			}
		}
		return nil
	}
	shown := 0
	for shown < min(most, len(pairs)) && scores[pairs[shown][0]] > 0 {
		shown++
	}
	if shown == 0 { // Beside a change, a large case that did not change would flatten it.
		shown = min(least, len(pairs))
	}
	if shown < len(pairs) {
		omitted = append(omitted,
			fmt.Sprintf("Shown: %d of %s; any that changed come first.", shown, phrase.Count(len(pairs), "case")))
	}
	f := chart.New(r.width(), d.titleOf(r), d.subject())
	sections := sectionsOf(pairs[:shown], figureOf)
	for _, s := range sections {
		bars, keys := d.sectionBars(r, s)
		if len(sections) > 1 || s.metric != r.metric() {
			f.Paragraph(chart.Strong, 0, cmp.Or(bars.Title, "Changes of status, back end or tensor cores"), 2)
		}
		f.Legend(keys...)
		f.Bars(bars)
	}
	return d.finish(f, append(omitted, d.writeNotes(f, true, r.concerns)...)...)
}

// sectionBars makes the bars of some pairs. Where no figure moves, the rows have words in place of bars.
func (d *diff) sectionBars(r request, s section) (chart.Bars, []chart.Key) {
	drawn := r
	drawn.metrics = []*metric{cmp.Or(s.metric, peak)}
	bars, keys := d.bars(drawn, slices.Concat(s.cases...), d.others(d.side))
	if s.metric == nil {
		bars, keys = chart.Bars{Rows: bars.Rows, Scale: chart.Scale{High: 1}}, nil
	}
	rest := bars.Rows
	for _, rows := range s.cases {
		pair := rest[:len(rows)]
		rest = rest[len(rows):]
		for i := range pair {
			pair[i].Tag = name(d.side.Key, d.side.Of(rows[i]))
		}
		if len(pair) == 1 {
			continue
		}
		old, now := &pair[0], &pair[len(pair)-1]
		now.Label, now.Joined = "", true
		e := d.marked(r, now.ID)
		if e == nil {
			continue
		}
		first := &e.changes[0]
		if s.metric == nil {
			old.Segments, now.Segments = nil, nil
			old.Value, now.Value = words.OldAndNew(first)
			old.Value, now.Value = words.Metric(first)+": "+old.Value, words.Metric(first)+": "+now.Value
		}
		if first.Metric == results.MetricTensorCores {
			now.Remark = "" // It would repeat the change.
		}
		if len(first.Passes) > 0 && len(first.After.Steps) > 1 { // A training step's remark has no engine yet.
			old.Remark = joinParts(passEngine(first.Passes[0].Old), old.Remark)
			now.Remark = joinParts(passEngine(first.Passes[0].New), now.Remark)
		}
		now.Remark = joinParts(string(e.way)+": "+e.brief(s.metric), now.Remark)
		now.Alarm, now.Badge = now.Alarm || e.way == worse, e.badge()
	}
	return bars, keys
}

// passEngine is "wgrad eng9".
func passEngine(s results.Step) string {
	return strings.TrimSpace(string(s.Pass) + " " + results.EngineOf(s.Algorithm))
}

// titleOf is the user's title, or the comparison's headline, or for a figure that was asked for, its name.
func (d *diff) titleOf(r request) string {
	if r.metrics != nil {
		return cmp.Or(r.title, r.metric().Title+" by "+d.axisTitle(d.side))
	}
	return cmp.Or(r.title, d.headline())
}
