package plot

import (
	"cmp"
	"math"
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

const (
	mostHistoryRows    = 48
	mostHistoryColumns = 64
	historyRowHeight   = 20
	roomForFigure      = 52 // the width of a cell that holds its own figure
)

// historyChart follows cases through versions: two as pairs of bars, and more as lines if the cases are few,
// or else as a table.
func (v *view) historyChart(r request) (*canvas.Canvas, error) {
	r.x = cmp.Or(r.x, v.versionAxis(r.by...))
	if r.x == nil && len(v.upgrades()) > 0 {
		r.x = v.upgrades()[0].side
	}
	if r.x == nil {
		return nil, usererr.Errorf("a history needs cases on two or more versions of torch or cudnn, or another key as x")
	}
	d := v.diffAlong(r.x)
	cases := groupAsListed(v.rows, v.others(r.x))
	switch {
	case d == nil || r.by != nil:
		return v.lineChart(r)
	case len(r.x.Values) == 2:
		return d.pairedBars(r), nil
	case len(cases) <= 3 || len(r.x.Values) > mostHistoryColumns:
		return v.lineChart(r)
	}
	return (&history{diff: d, request: r}).draw(cases), nil
}

// A history is a table with a row for each case and a column for each version. A cell is shaded
// if, and only if, the comparison lists it as worse or better than the cell before.
type history struct {
	*diff
	request
	left, column float64 // where the first column starts, and the width of each
	shown        *metric // the figure of the rows that are being drawn
}

func (h *history) draw(cases [][]int) *canvas.Canvas {
	scores := h.rank()
	cases, omitted := keepBest(cases, mostHistoryRows, "case", "the worst changes",
		func(rows []int) float64 { return highest(scores, rows) })
	f := chart.New(h.width(), h.titleOf(h.request), h.subject())
	keys := []chart.Key{
		{Label: "worse than the column before", Draw: func(c *canvas.Canvas, b canvas.Box) {
			shadeCell(c, canvas.Rect(b.Right()-18, b.Y, 18, b.H), worse, 0.5)
		}},
		chart.FillKey("better", cellColor(better, 0.5), canvas.Color{}),
	}
	if h.any((*results.Record).LacksTensorCores) {
		keys = append(keys, chart.FillKey("no tensor cores", chart.White, chart.Faint))
	}
	f.Legend(keys...)
	dims, columns := h.others(h.side), float64(len(h.side.Values))
	labels := each.Most(cases, func(rows []int) float64 { return chart.Small.Width(h.label(rows[0], dims)) })
	labels = min(labels, 440, max(f.Inner()-10-roomForFigure*columns, 300))
	h.left = f.Margin + labels + 10
	if f.IsNarrow() {
		labels, h.left = f.Inner(), f.Margin
	}
	h.column = min((f.W-f.Margin-h.left)/columns, 170)
	sections := sectionsOf(cases, h.figureOfCase)
	slices.SortStableFunc(sections, func(a, b section) int {
		return cmp.Compare(highest(scores, slices.Concat(b.cases...)), highest(scores, slices.Concat(a.cases...)))
	})
	for _, s := range sections {
		h.shown = s.metric
		h.drawSection(f, s.cases, labels)
	}
	return h.finish(f, slices.Concat(h.unmatched(), omitted, h.writeNotes(f, true, h.concerns))...)
}

func highest(scores []float64, rows []int) float64 {
	return each.Most(rows, func(row int) float64 { return scores[row] })
}

// figureOfCase returns the figure that the most of a case's changes move. Of equals it takes the peak.
func (h *history) figureOfCase(rows []int) *metric {
	figures := h.metrics
	if figures == nil {
		figures = []*metric{peak, duration, workspace, peakHigh}
	}
	moves := func(m *metric) int {
		return len(each.Keep(rows, func(row int) bool {
			e := h.marked(h.request, row)
			return e != nil && e.of(m) != nil
		}))
	}
	return slices.MaxFunc(figures, func(a, b *metric) int { return moves(a) - moves(b) })
}

// drawSection draws the cases that show one figure, with so much room for their labels.
func (h *history) drawSection(f *chart.Figure, cases [][]int, labels float64) {
	heading := h.shown.Title + " by " + h.axisTitle(h.side)
	if h.column < roomForFigure {
		heading += ", written where it changes"
	}
	f.Paragraph(chart.Strong, 0, heading, 1)
	font, dims := chart.Small.In(chart.Ink), h.others(h.side)
	for i, rows := range cases {
		if i == 0 || f.IsNarrow() && i%12 == 0 { // A phone's screen holds only so many rows.
			h.drawHeadings(f)
		}
		label := font.ClipMiddle(h.label(rows[0], dims), labels)
		if f.IsNarrow() {
			f.Text(canvas.Pt(f.Margin, f.Y+10), canvas.Left, font, label)
			f.Y += 17
		} else {
			f.Text(canvas.Pt(h.left-10, f.Y+historyRowHeight/2), canvas.Right, font, label)
		}
		sortAlong(rows, h.side)
		h.drawRow(f, rows)
		f.Y += historyRowHeight
	}
	f.Y += 12
}

// drawHeadings names the columns, on as many lines as keep the names apart.
func (h *history) drawHeadings(f *chart.Figure) {
	const mostLines, lineHeight = 6, 14
	names := each.Map(valueNames(h.side), func(name string) string { return chart.SmallBold.Clip(name, 120) })
	widest := each.Most(names, chart.SmallBold.Width)
	lines := min(int(math.Ceil((widest+5)/h.column)), mostLines)
	top := f.Y + 4
	f.Y = top + float64(lines*lineHeight) + 3
	for i, name := range names {
		x := h.left + h.column*(float64(i)+0.5)
		box := chart.SmallBold.Place(canvas.Pt(x, top+lineHeight*(float64(i%lines)+0.5)), canvas.Center, name)
		box.X = max(min(box.X, f.W-box.W-1), 1)
		if !f.Free(box.Grow(1)) {
			continue
		}
		if lines > 1 {
			f.Fill(canvas.Rect(x-0.5, box.Bottom()+1, 1, f.Y-box.Bottom()-1), chart.Faint)
		}
		f.Fill(f.Text(box.Center(), canvas.Center, chart.SmallBold, name), chart.White)
	}
}

func (h *history) cell(f *chart.Figure, row int) canvas.Box {
	return canvas.Rect(h.left+h.column*float64(h.side.At[row]), f.Y, h.column, historyRowHeight).Grow(-0.75)
}

// drawRow draws one case. Where the cells are narrow, its figure is written once for each run that has no change.
func (h *history) drawRow(f *chart.Figure, rows []int) {
	var starts []int // of the runs
	for i, row := range rows {
		cell, e := h.cell(f, row), h.marked(h.request, row)
		f.Spots = append(f.Spots, canvas.Spot{Box: cell.Grow(0.75), ID: row})
		if e != nil {
			shadeCell(f.Canvas, cell, e.way, h.strength(e))
		} else {
			shadeCell(f.Canvas, cell, "", 0)
		}
		if h.records[row].LacksTensorCores() {
			f.Hatch(chart.Faint, cell)
		}
		follows := i > 0 && h.side.At[row] == h.side.At[rows[i-1]]+1
		if !follows || e != nil || h.column >= roomForFigure || h.differs(rows[starts[len(starts)-1]], row) {
			starts = append(starts, i)
		}
	}
	for n, end := range append(slices.Clone(starts[1:]), len(rows)) {
		row := rows[starts[n]]
		run := h.cell(f, row)
		run.W = h.cell(f, rows[end-1]).Right() - run.X
		h.writeRun(f, run, row)
	}
}

// differs reports whether one row's figure cannot stand for another's.
func (h *history) differs(a, b int) bool {
	x, y := h.figure(h.shown)(a), h.figure(h.shown)(b)
	return math.Abs(x-y) > math.Abs(x)/1000 || h.records[a].Status != h.records[b].Status ||
		h.records[a].PeakIs != h.records[b].PeakIs
}

// writeRun writes a run's badge, its figure and how it changed, as fully as there is room for.
func (h *history) writeRun(f *chart.Figure, run canvas.Box, row int) {
	const badge = 2 * chart.BadgeRadius
	e := h.marked(h.request, row)
	first, taken := h.cell(f, row), 0.0
	if e != nil && e.badge() > 0 && h.column >= 12 {
		at := canvas.Pt(first.X+min(first.W, badge+2)/2, first.Center().Y)
		if f.Free(chart.SmallBold.Place(at, canvas.Center, "99")) {
			f.Badge(at, e.badge(), chart.Ink)
		}
		taken = badge + 1
	}
	if e != nil && h.column < roomForFigure && run.W > 2*roomForFigure { // The text can stand clear of the shade.
		taken = max(taken, h.column)
	}
	run.X, run.W = run.X+taken, run.W-taken
	r, m := &h.records[row], h.shown
	font, texts := chart.Small.In(chart.Ink), []string{"unknown", "?"}
	if value, known := m.Of(r); known {
		texts = []string{m.spell(r), phrase.Either(m.IsLowerBound(r), "≥", "") + m.unit.Spell(value)}
	}
	if r.Status != results.OK {
		font, texts = chart.SmallBold, []string{texts[0] + ", " + string(r.Status), words.Status(r.Status), "×"}
	}
	if e != nil && e.of(m) == nil && r.Status == results.OK { // The figure is not what got worse or better.
		brief := e.brief(m)
		texts = []string{brief, strings.Replace(brief, "tensor cores", "TC", 1)}
	} else if e != nil {
		texts = slices.Insert(texts, 0, texts[0]+", "+e.brief(m))
	}
	for _, text := range texts {
		if spare := run.W - font.Width(text); spare >= 3 {
			label := f.Text(canvas.Pt(run.X+min(spare/2, 4), run.Center().Y), canvas.Left, font, text)
			if r.LacksTensorCores() {
				f.Fill(label, canvas.Color{R: 255, G: 255, B: 255, A: 170})
			}
			return
		}
	}
}

// strength is how much an entry matters, from 0 to 1: all for what is no figure, or else by the figure shown.
func (h *history) strength(e *entry) float64 {
	change := e.of(h.shown)
	switch {
	case results.FigureNamed(e.changes[0].Metric) == nil, change != nil && change.Ratio == nil:
		return 1
	case change == nil:
		return 0
	}
	return min(math.Abs(math.Log2(*change.Ratio)), 1)
}

func cellColor(direction way, strength float64) canvas.Color {
	switch direction {
	case worse:
		return chart.Tint(chart.Vermilion, 0.25+0.45*strength)
	case better:
		return chart.Tint(chart.Sky, 0.35+0.5*strength)
	}
	return chart.Tint(chart.Muted, 0.07)
}

// shadeCell outlines a regression too, so that it is told from an improvement in grey.
func shadeCell(c *canvas.Canvas, cell canvas.Box, direction way, strength float64) {
	c.Fill(cell, cellColor(direction, strength))
	if direction == worse {
		c.Outline(cell.Grow(-0.5), canvas.Pen{Color: chart.Vermilion, Width: 1})
	}
}
