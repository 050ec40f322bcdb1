package plot

import (
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/results"
)

// labelValues writes the figure on both sides of each cliff that leads a note, and wherever it moves in a short
// history. Where series share a figure and a place, it is written once.
func (l *lines) labelValues(p *chart.Panel, facet *facet, m *metric) {
	type labelled struct {
		at    canvas.Point
		value float64
	}
	var done []labelled
	label := func(s *series, row int, align canvas.Align) {
		at, known := l.point(p, row, m)
		value := l.figure(m)(row)
		isSame := func(other labelled) bool {
			return other.value == value && math.Hypot(other.at.X-at.X, other.at.Y-at.Y) < 30
		}
		font := chart.SmallBold.In(canvas.Mix(s.style.Pen.Color, chart.Ink, 0.25))
		if known && !slices.ContainsFunc(done, isSame) && p.Label(at, align, font, m.spell(&l.records[row])) {
			done = append(done, labelled{at, value})
		}
	}
	for _, s := range facet.series {
		for _, cliff := range s.marks {
			if cliff.note != nil && cliff.note.marks[0] == cliff {
				label(s, cliff.after, canvas.Left)
				label(s, cliff.before, canvas.Right)
			}
		}
		if l.x.Numbers != nil || len(s.rows) > 8 {
			continue
		}
		for i, row := range s.rows {
			if i == 0 || l.figure(m)(row) != l.figure(m)(s.rows[i-1]) {
				label(s, row, canvas.Center)
			}
		}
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
		for _, cliff := range facet.marks() {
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

// placeBadge puts a badge on a cliff's face if that is tall, else above or below it on a stalk.
// It returns the badge's box, which is empty if there was no room.
func placeBadge(p *chart.Panel, on canvas.Point, tall bool, n *note, insist bool) canvas.Box {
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
				return box
			}
		}
	}
	return canvas.Box{}
}
