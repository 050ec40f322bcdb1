package chart

import (
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/report/canvas"
)

// Gutter is the room that a panel needs on its left, for the labels of its ticks.
const Gutter = 62.0

// A Panel is a plotting area with two scales. It remembers where its lines run, to keep labels off them.
type Panel struct {
	Figure *Figure
	Box    canvas.Box
	X, Y   Scale
	inked  []bool // for each cell of Box, and of a margin around it
}

// cell is the side of the squares in which ink is tracked.
const cell = 3

// Panel draws the grid and the y ticks of a plotting area. It does not move f.Y.
func (f *Figure) Panel(box canvas.Box, x, y Scale) *Panel {
	p := &Panel{Figure: f, Box: box, X: x, Y: y}
	p.inked = make([]bool, cellsAcross(box.W)*cellsAcross(box.H))
	for _, tick := range y.Ticks {
		at := p.At(0, tick.Value).Y
		f.Fill(canvas.Rect(box.X, at-0.5, box.W, 1), Grid)
		label, place := Small.Clip(tick.Label, Gutter-6), canvas.Pt(box.X-7, at)
		if f.Free(Small.Place(place, canvas.Right, label).Grow(1)) {
			f.Text(place, canvas.Right, Small, label)
		}
	}
	f.Fill(canvas.Rect(box.X, box.Bottom()-0.5, box.W, 1), Faint)
	if y.Log && y.Zero {
		at := box.Bottom() - box.H*zeroShare/2
		f.Lines(canvas.Pen{Color: Muted, Width: 1}, [][]canvas.Point{
			{canvas.Pt(box.X-4, at), canvas.Pt(box.X+4, at-3)}, {canvas.Pt(box.X-4, at+3), canvas.Pt(box.X+4, at)}})
	}
	return p
}

// At returns the place of a pair of values.
func (p *Panel) At(x, y float64) canvas.Point {
	return canvas.Pt(p.Box.X+p.X.At(x)*p.Box.W, p.Box.Bottom()-p.Y.At(y)*p.Box.H)
}

// XAxisHeight is the room that [Figure.XAxis] takes.
const XAxisHeight = 40.0

// XAxis draws a scale's ticks and a title under box. Where the labels would
// touch it keeps every second, or third, and so on.
func (f *Figure) XAxis(box canvas.Box, scale Scale, title string) {
	y := box.Bottom()
	x := func(t Tick) float64 { return box.X + scale.At(t.Value)*box.W }
	place := func(t Tick) (string, canvas.Box) {
		label := Small.Clip(t.Label, 130)
		b := Small.Place(canvas.Pt(x(t), y+12), canvas.Center, label)
		b.X = max(min(b.X, box.Right()+f.Margin/2-b.W), box.X-f.Margin, 1)
		return label, b
	}
	fits := func(every int) bool {
		for i := every; i < len(scale.Ticks); i += every {
			_, left := place(scale.Ticks[i-every])
			if _, right := place(scale.Ticks[i]); left.Right()+7 > right.X {
				return false
			}
		}
		return true
	}
	every := 1
	for !fits(every) {
		every += 1 + every/8
	}
	for i := 0; i < len(scale.Ticks); i += every {
		f.Fill(canvas.Rect(x(scale.Ticks[i])-0.5, y, 1, 4), Faint)
		if label, b := place(scale.Ticks[i]); f.Free(b) {
			f.Text(b.Center(), canvas.Center, Small, label)
		}
	}
	f.Text(canvas.Pt(box.Center().X, y+29), canvas.Center, Body, Body.Clip(title, box.W))
}

// Line joins points, which run from left to right. Of many that share a
// column of pixels it keeps the first, lowest, highest and last, so no spike is lost.
func (p *Panel) Line(pen canvas.Pen, points []canvas.Point) {
	var kept []canvas.Point
	for start := 0; start < len(points); {
		low, high, end := start, start, start+1
		for ; end < len(points) && int(points[end].X) == int(points[start].X); end++ {
			if points[end].Y < points[low].Y {
				low = end
			} else if points[end].Y > points[high].Y {
				high = end
			}
		}
		for _, i := range [...]int{start, min(low, high), max(low, high), end - 1} {
			if len(kept) == 0 || kept[len(kept)-1] != points[i] {
				kept = append(kept, points[i])
			}
		}
		start = end
	}
	p.Figure.Line(pen, kept...)
	for i, to := range kept {
		from := kept[max(i-1, 0)]
		steps := math.Ceil(math.Hypot(to.X-from.X, to.Y-from.Y)/cell) + 1
		for step := 0.0; step <= steps; step++ {
			if at, isNear := p.placeOf(cellOf(from.X+(to.X-from.X)*step/steps, from.Y+(to.Y-from.Y)*step/steps)); isNear {
				p.inked[at] = true
			}
		}
	}
}

func cellOf(x, y float64) [2]int { return [2]int{int(x / cell), int(y / cell)} }

// marginCells is how far outside a panel's box ink is tracked.
const marginCells = 2

func cellsAcross(length float64) int { return int(max(length, 0)/cell) + 2 + 2*marginCells }

// placeOf returns a cell's index in inked, if it has one.
func (p *Panel) placeOf(c [2]int) (at int, isNear bool) {
	corner, columns, rows := cellOf(p.Box.X, p.Box.Y), cellsAcross(p.Box.W), cellsAcross(p.Box.H)
	x, y := c[0]-corner[0]+marginCells, c[1]-corner[1]+marginCells
	return x*rows + y, x >= 0 && x < columns && y >= 0 && y < rows
}

// Clear reports whether a box lies inside the panel, away from all text and lines.
func (p *Panel) Clear(b canvas.Box) bool {
	if !p.Box.Holds(b) || !p.Figure.Free(b.Grow(3)) {
		return false
	}
	b = b.Grow(2)
	first, last := cellOf(b.X, b.Y), cellOf(b.Right(), b.Bottom())
	for x := first[0]; x <= last[0]; x++ {
		for y := first[1]; y <= last[1]; y++ {
			if at, isNear := p.placeOf([2]int{x, y}); isNear && p.inked[at] {
				return false
			}
		}
	}
	return true
}

// Label writes text beside a point, first trying the side that align gives,
// and reports whether there was a clear place for it.
func (p *Panel) Label(at canvas.Point, align canvas.Align, font canvas.Font, text string) bool {
	for _, a := range [...]canvas.Align{align, 1 - align, canvas.Center, canvas.Left, canvas.Right} {
		for _, dy := range [...]float64{-13, 0, 13, -20, 20} {
			place := canvas.Pt(at.X+16*(0.5-float64(a)), at.Y+dy)
			if p.Clear(font.Place(place, a, text)) {
				p.Figure.Text(place, a, font, text)
				return true
			}
		}
	}
	return false
}

// LimitPen draws a capacity.
var LimitPen = canvas.Pen{Color: Ink, Width: 1, Dash: []float64{5, 3}}

// Limits rules lines across the panel, and names each at the first clear place, or else in the figure's caption.
// Call it after the data's lines.
func (p *Panel) Limits(limits ...Tick) {
	for _, limit := range limits {
		y := p.At(0, limit.Value).Y
		p.Line(LimitPen, []canvas.Point{canvas.Pt(p.Box.X, y), canvas.Pt(p.Box.Right(), y)})
	}
	for _, limit := range limits {
		if !p.nameLimit(p.At(0, limit.Value).Y, limit.Label) && !slices.Contains(p.Figure.unnamed, limit.Label) {
			p.Figure.unnamed = append(p.Figure.unnamed, limit.Label)
		}
	}
}

func (p *Panel) nameLimit(y float64, label string) bool {
	font := Small.In(Ink)
	label = font.Clip(label, p.Box.W-12)
	for x := p.Box.X + 6; x < p.Box.Right(); x += 20 {
		for _, dy := range [...]float64{-11, 11} {
			if at := canvas.Pt(x, y+dy); p.Clear(font.Place(at, canvas.Left, label)) {
				p.Figure.Text(at, canvas.Left, font, label)
				return true
			}
		}
	}
	return false
}
