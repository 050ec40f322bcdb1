package plot

import (
	"cmp"
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// drawFacet stacks a panel for each figure over the algorithms and the axis, from
// the top of box, and returns the bottom. The scales hold all the rows that are shown.
func (l *lines) drawFacet(f *chart.Figure, facet *facet, box canvas.Box, shown []int) float64 {
	alone := len(l.facets) == 1
	gutter, heading, ticks := chart.Gutter, chart.Small, 6
	if alone {
		gutter, heading, ticks = stripGutter(facet, box.W/6), chart.Strong, int(box.W/41)
	}
	area := canvas.Rect(box.X+gutter, box.Y, box.W-gutter, 0)
	x := l.scaleOf(l.x, facet.rows(), ticks)
	panel := func(title string, height float64, scale func(ticks int) chart.Scale) *chart.Panel {
		y := scale(int(height/40) + 2)
		if y.Log {
			title += " (log scale)"
		}
		for _, line := range heading.Wrap(title, box.W, 2) {
			f.Text(canvas.Pt(box.X, area.Y+9), canvas.Left, heading, line)
			area.Y += 15
		}
		p := f.Panel(canvas.Rect(area.X, area.Y+9, area.W, height), x, y)
		area.Y = p.Box.Bottom() + 12
		return p
	}
	for i, m := range l.metrics {
		height := 110.0
		if i == 0 && alone {
			height = 250
		} else if i == 0 {
			height = box.W / 2.2
		}
		span, limits := l.span(m, shown), l.capacities(m, facet.rows())
		log := l.logScale(span.Wide())
		span, limits = withLimits(span, l.capacities(m, shown), limits, log)
		p := panel(l.panelTitle(m), height, func(n int) chart.Scale { return span.Scale(m.unit, log, n) })
		l.drawPanel(p, facet, m, limits)
	}
	if l.ratio != nil {
		l.drawRatio(facet, panel)
	}
	area.Y = l.drawStrips(f, facet, box, area, x)
	f.XAxis(area, x, l.axisTitle(l.x))
	return area.Y + chart.XAxisHeight
}

func (v *view) panelTitle(m *metric) string {
	if m == workspace && v.any(isNative) {
		return "Workspace (cuDNN's, or the column buffer of PyTorch's own kernel)"
	}
	return m.Title
}

// A limit is a card's capacity.
type limit = chart.Tick

// capacities lists the rows' capacities, rising, unless there are too many to draw.
func (v *view) capacities(m *metric, rows []int) (limits []limit) {
	const most = 6
	for _, row := range rows {
		t := &v.records[row].Target
		if !m.HoldsWorkspace || len(limits) > most {
			return nil
		}
		if bytes := float64(t.CapacityBytes); bytes > 0 &&
			!slices.ContainsFunc(limits, func(l limit) bool { return l.Value == bytes }) {
			limits = append(limits, limit{Value: bytes, Label: t.Device + " holds " + units.Bytes(t.CapacityBytes)})
		}
	}
	slices.SortFunc(limits, func(a, b limit) int { return cmp.Compare(a.Value, b.Value) })
	return limits
}

// withLimits widens a span to those of all the capacities that are near enough
// not to flatten the data, and returns those of own that it then holds.
func withLimits(span chart.Span, all, own []limit, log bool) (chart.Span, []limit) {
	reach := 2 * span.Most
	if log {
		reach *= 4
	}
	for _, l := range all {
		if l.Value <= reach {
			span.Add(l.Value)
		}
	}
	return span, slices.DeleteFunc(own, func(l limit) bool { return l.Value > span.Most })
}

func (l *lines) drawPanel(p *chart.Panel, facet *facet, m *metric, limits []limit) {
	if len(limits) > 0 {
		over := p.Box
		over.H = p.At(0, limits[len(limits)-1].Value).Y - over.Y
		p.Figure.Fill(over, canvas.Color{A: 12})
	}
	banded := map[float64]bool{}
	for _, cliff := range facet.marks() {
		left, right := p.At(position(l.x, cliff.before), 0).X, p.At(position(l.x, cliff.after), 0).X
		if cliff.note != nil && cliff.note.marks[0] == cliff && !banded[left] && right-left < p.Box.W/6 {
			banded[left] = true
			p.Figure.Fill(canvas.Rect(left, p.Box.Y, max(right-left, 1), p.Box.H), canvas.Color{R: 240, G: 200, B: 60, A: 36})
		}
	}
	for _, s := range facet.series {
		l.drawSeries(p, s, m)
	}
	l.drawBadges(p, facet, m)
	p.Limits(limits...)
	if len(l.facets) == 1 {
		l.labelValues(p, facet, m)
	}
}

// point returns a row's place, or the foot of the panel if its figure is unknown.
func (l *lines) point(p *chart.Panel, row int, m *metric) (at canvas.Point, known bool) {
	value, known := m.Of(&l.records[row])
	return p.At(position(l.x, row), value), known
}

// drawSeries breaks the line where a figure is unknown. Markers are thinned where they would merge.
func (l *lines) drawSeries(p *chart.Panel, s *series, m *metric) {
	var run []canvas.Point
	for _, row := range s.rows {
		if at, known := l.point(p, row, m); known {
			run = append(run, at)
		} else {
			p.Line(s.style.Pen, run)
			run = nil
		}
	}
	p.Line(s.style.Pen, run)
	crowded := float64(len(s.rows)) > p.Box.W/9
	last, spot := canvas.Point{}, canvas.Point{}
	for i, row := range s.rows {
		r := &l.records[row]
		at, known := l.point(p, row, m)
		if !known {
			continue
		}
		if math.Hypot(at.X-spot.X, at.Y-spot.Y) >= 1 {
			spot, p.Figure.Spots = at, append(p.Figure.Spots, canvas.Spot{Box: canvas.Rect(at.X, at.Y, 0, 0), ID: row})
		}
		form := chart.Solid
		if r.Status != results.OK {
			form = chart.Cross
		} else if m.IsLowerBound(r) {
			form = chart.Hollow
		}
		_, joinsLeft := l.point(p, s.rows[max(i-1, 0)], m)
		_, joinsRight := l.point(p, s.rows[min(i+1, len(s.rows)-1)], m)
		if !crowded || at.X-last.X >= 14 && (form != chart.Solid || !joinsLeft || !joinsRight) {
			s.style.Mark(p.Figure.Canvas, at, form)
			last = at
		}
	}
}

// drawRatio adds the panel of the second series over the first, whose rows pair up.
func (l *lines) drawRatio(facet *facet, panel func(string, float64, func(int) chart.Scale) *chart.Panel) {
	old, now := facet.series[0], facet.series[1]
	var runs [][][2]float64
	span, broken := chart.Span{Least: 1, Most: 1}, true
	for i, row := range now.rows {
		a, knownA := l.ratio.Of(&l.records[old.rows[i]])
		b, knownB := l.ratio.Of(&l.records[row])
		if a == 0 && b == 0 {
			a, b = 1, 1
		}
		if !knownA || !knownB || a == 0 || l.ratio.IsLowerBound(&l.records[old.rows[i]]) ||
			l.ratio.IsLowerBound(&l.records[row]) {
			broken = true
			continue
		}
		if broken {
			runs, broken = append(runs, nil), false
		}
		span.Add(b / a)
		runs[len(runs)-1] = append(runs[len(runs)-1], [2]float64{position(l.x, row), b / a})
	}
	p := panel(l.ratio.Title+", new ÷ old", 96,
		func(n int) chart.Scale { return span.Scale(chart.Ratio, span.Most > 4*span.Least, n) })
	level := p.At(0, 1).Y
	p.Line(chart.LimitPen, []canvas.Point{canvas.Pt(p.Box.X, level), canvas.Pt(p.Box.Right(), level)})
	style := chart.Series(0, 1)
	style.Pen.Color = chart.Ink
	for _, run := range runs {
		points := make([]canvas.Point, len(run))
		for i, pair := range run {
			points[i] = p.At(pair[0], pair[1])
			if float64(len(now.rows)) <= p.Box.W/9 {
				style.Mark(p.Figure.Canvas, points[i], chart.Solid)
			}
		}
		p.Line(style.Pen, points)
	}
}
