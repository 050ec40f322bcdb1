package chart

import (
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/report/canvas"
)

// Neutral colours.
var (
	Ink   = canvas.RGB(0x1c2128)
	Muted = canvas.RGB(0x57606a)
	Faint = canvas.RGB(0xafb8c1)
	Grid  = canvas.RGB(0xe6e9ed)
	White = canvas.RGB(0xffffff)
)

// Okabe and Ito's colours, which stay apart under each common colour blindness.
var (
	Vermilion = canvas.RGB(0xd55e00)
	Blue      = canvas.RGB(0x0072b2)
	Green     = canvas.RGB(0x009e73)
	Purple    = canvas.RGB(0xcc79a7)
	Orange    = canvas.RGB(0xe69f00)
	Sky       = canvas.RGB(0x56b4e9)
)

// The fonts.
var (
	TitleFont = canvas.Font{Size: 19, Bold: true, Color: Ink}
	Strong    = canvas.Font{Size: 12.5, Bold: true, Color: Ink}
	Body      = canvas.Font{Size: 12.5, Color: Ink}
	Small     = canvas.Font{Size: 11, Color: Muted}
	SmallBold = canvas.Font{Size: 11, Bold: true, Color: Ink}
)

// Tint returns a colour thinned with white; a strength of 1 leaves it as it is.
func Tint(c canvas.Color, strength float64) canvas.Color { return canvas.Mix(White, c, strength) }

// TextOn returns the ink that can be read on a background.
func TextOn(c canvas.Color) canvas.Color {
	if 0.299*float64(c.R)+0.587*float64(c.G)+0.114*float64(c.B) < 135 {
		return White
	}
	return Ink
}

// A Ramp is evenly spaced colours, from low to high.
type Ramp []canvas.Color

// Heat runs from light to dark, so it reads in grey too.
var Heat = Ramp{canvas.RGB(0xfff7d6), canvas.RGB(0xfed976), canvas.RGB(0xfd9a44),
	canvas.RGB(0xe0452b), canvas.RGB(0x8a1238)}

// At returns the colour a share t, 0 to 1, along the ramp.
func (r Ramp) At(t float64) canvas.Color {
	t = min(max(t, 0), 1) * float64(len(r)-1)
	i := min(int(t), len(r)-2)
	return canvas.Mix(r[i], r[i+1], t-float64(i))
}

// MaxSeries is how many series have a style of their own.
const MaxSeries = 6

// A Style tells one series from the others by colour, dashes and marker at once.
type Style struct {
	Pen     canvas.Pen
	corners []canvas.Point // of the marker, for a radius of 1; nil is a circle
	radius  float64
}

// Series returns the style of series i of n. Later series are thinner and
// dashed, so that one that lies on another hides neither.
func Series(i, n int) Style {
	colors := [MaxSeries]canvas.Color{Vermilion, Blue, Green, Purple, Orange, Ink}
	dashes := [MaxSeries][]float64{nil, {6, 4}, {2, 3}, {9, 3, 2, 3}, {4, 6}, {1.5, 5}}
	p := canvas.Pt
	corners := [MaxSeries][]canvas.Point{
		nil,
		{p(-.85, -.85), p(.85, -.85), p(.85, .85), p(-.85, .85)},
		{p(0, -1.25), p(1.15, .85), p(-1.15, .85)},
		{p(0, -1.25), p(1.25, 0), p(0, 1.25), p(-1.25, 0)},
		{p(0, 1.25), p(1.15, -.85), p(-1.15, -.85)},
		nil,
	}
	i %= MaxSeries
	s := Style{canvas.Pen{Color: colors[i], Width: 1.8, Dash: dashes[i]}, corners[i], 3.1 - 0.15*float64(i)}
	if n == 1 {
		s.Pen.Color, s.radius = Blue, 3
	} else if i == 0 {
		s.Pen.Width, s.radius = 2.4, 4.3
	}
	return s
}

// Old returns the style of what is compared against: a broad grey line.
func Old() Style { return Style{Pen: canvas.Pen{Color: canvas.RGB(0x8c959f), Width: 3}, radius: 4.2} }

// Now returns the style of what is compared with [Old].
func Now() Style {
	s := Series(1, 2)
	s.Pen.Dash = nil
	return s
}

// A Mark is the form of one point.
type Mark int

// The marks.
const (
	Solid  Mark = iota
	Hollow      // a lower bound
	Cross       // a case that fails
)

// Mark draws one point.
func (s Style) Mark(c *canvas.Canvas, at canvas.Point, m Mark) {
	fill, pen := s.Pen.Color, canvas.Pen{}
	if m == Hollow {
		fill, pen = White, canvas.Pen{Color: s.Pen.Color, Width: 1.3}
	}
	switch r := s.radius; {
	case m == Cross:
		r += 0.6
		c.Lines(canvas.Pen{Color: fill, Width: 1.8}, [][]canvas.Point{
			{canvas.Pt(at.X-r, at.Y-r), canvas.Pt(at.X+r, at.Y+r)}, {canvas.Pt(at.X-r, at.Y+r), canvas.Pt(at.X+r, at.Y-r)}})
	case s.corners == nil:
		c.Circle(at, r, fill, pen)
	default:
		points := each.Map(s.corners, func(p canvas.Point) canvas.Point { return canvas.Pt(at.X+r*p.X, at.Y+r*p.Y) })
		c.Polygon(fill, pen, points...)
	}
}
