package plot

import (
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/results"
)

// labelValues writes the figure beside each point of a short history.
func (l *lines) labelValues(p *chart.Panel, s *series, m *metric) {
	for i, row := range s.rows {
		label := m.spell(&l.records[row])
		if at, known := l.point(p, row, m); known && (i == 0 || label != m.spell(&l.records[s.rows[i-1]])) {
			labelOnce(p, at, canvas.Center, s, label)
		}
	}
}

// labelOnce labels a point, unless the same text stands near it already.
func labelOnce(p *chart.Panel, at canvas.Point, align canvas.Align, s *series, label string) {
	near := canvas.Rect(at.X, at.Y, 0, 0).Grow(30)
	if !slices.ContainsFunc(p.Figure.Labels(),
		func(t canvas.Label) bool { return t.Text == label && t.Overlaps(near) && p.Box.Holds(t.Box) }) {
		p.Label(at, align, chart.SmallBold.In(canvas.Mix(s.style.Pen.Color, chart.Ink, 0.25)), label)
	}
}

// home returns the figure in whose panel a cliff is numbered.
func (l *lines) home(cliff *mark) *metric {
	if cliff.is(results.KindTime) && !cliff.is(results.KindMemory) && slices.Contains(l.metrics, duration) {
		return duration
	}
	return l.metric()
}

// drawBadges numbers each cliff where there is room: the first of each note before the others like it.
func (l *lines) drawBadges(p *chart.Panel, facet *facet, m *metric) {
	const mostRepeats = 2
	repeats := map[*note]int{}
	for _, leading := range [...]bool{true, false} {
		for _, s := range facet.series {
			for _, cliff := range s.marks {
				if cliff.note == nil || l.home(cliff) != m || (cliff.note.marks[0] == cliff) != leading ||
					repeats[cliff.note] > mostRepeats {
					continue
				}
				repeats[cliff.note]++
				a, _ := l.point(p, cliff.before, m)
				b, _ := l.point(p, cliff.after, m)
				placeBadge(p, canvas.Pt((a.X+b.X)/2, (a.Y+b.Y)/2), math.Abs(a.Y-b.Y) > 44, cliff.note, leading)
			}
		}
	}
}

// placeBadge puts a badge on a cliff's face if that is tall, else above or below it on a stalk.
func placeBadge(p *chart.Panel, on canvas.Point, tall bool, n *note, insist bool) {
	offsets := [][2]float64{{0, 0}, {0, -24}, {0, 24}, {20, -34}, {-20, -34}, {0, -44}, {0, 44},
		{20, 34}, {-20, 34}, {0, -64}, {0, 64}, {0, -84}, {0, 84}}
	room := 5.0
	if !insist {
		offsets, room = offsets[:3], 16
	}
	for _, overLines := range [...]bool{false, insist} {
		for _, offset := range offsets {
			at, lift := canvas.Pt(on.X+offset[0], on.Y+offset[1]), offset[1]
			box := canvas.Rect(at.X, at.Y, 0, 0).Grow(chart.BadgeRadius)
			free := p.Box.Grow(chart.BadgeRadius).Holds(box) && p.Figure.Free(box.Grow(room))
			if lift == 0 && tall && free || lift != 0 && free && (overLines || p.Clear(box.Grow(3))) {
				p.Figure.Line(canvas.Pen{Color: n.color, Width: 1}, on, at)
				p.Figure.Badge(at, n.number, n.color)
				return
			}
		}
	}
}
