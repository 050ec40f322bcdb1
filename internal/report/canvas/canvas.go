// Package canvas records shapes and text, and writes them as SVG or PNG.
//
// Coordinates are CSS pixels from the top left. Text is measured here, so both
// formats have one layout, and escaped where it is written, so any string is safe.
package canvas

import (
	"image/color"
	"math"
	"slices"
)

// A Color is sRGB with straight alpha. The zero value paints nothing.
type Color = color.NRGBA

// RGB returns the opaque colour 0xRRGGBB.
func RGB(hex uint32) Color {
	return Color{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 255}
}

// Mix returns the opaque colour that is a share t, 0 to 1, of the way from a to b.
func Mix(a, b Color, t float64) Color {
	mix := func(x, y uint8) uint8 { return uint8(math.Round(float64(x)*(1-t) + float64(y)*t)) }
	return Color{R: mix(a.R, b.R), G: mix(a.G, b.G), B: mix(a.B, b.B), A: 255}
}

// A Point is a place on the canvas.
type Point struct{ X, Y float64 }

// Pt returns the point (x, y).
func Pt(x, y float64) Point { return Point{x, y} }

// A Box is a rectangle, by its top left corner and its size.
type Box struct{ X, Y, W, H float64 }

// Rect returns the box at (x, y) that is w wide and h high.
func Rect(x, y, w, h float64) Box { return Box{x, y, w, h} }

// Right returns the x of the right edge.
func (b Box) Right() float64 { return b.X + b.W }

// Bottom returns the y of the bottom edge.
func (b Box) Bottom() float64 { return b.Y + b.H }

// Center returns the middle of the box.
func (b Box) Center() Point { return Point{b.X + b.W/2, b.Y + b.H/2} }

// Grow returns the box with a margin on every side.
func (b Box) Grow(by float64) Box { return Box{b.X - by, b.Y - by, b.W + 2*by, b.H + 2*by} }

// Overlaps reports whether the boxes share any area.
func (b Box) Overlaps(c Box) bool {
	return b.X < c.Right() && c.X < b.Right() && b.Y < c.Bottom() && c.Y < b.Bottom()
}

// Holds reports whether c lies wholly inside b.
func (b Box) Holds(c Box) bool {
	return b.X <= c.X && c.Right() <= b.Right() && b.Y <= c.Y && c.Bottom() <= b.Bottom()
}

// A Pen strokes lines. The zero value draws nothing.
type Pen struct {
	Color Color
	Width float64
	Dash  []float64 // lengths on and off; nil is solid
}

// A Spot is an area that stands for something, which a page can describe on hover.
type Spot struct {
	Box
	ID int // the caller's own
}

// A Canvas is a drawing on white. Set W and H at any time before it is written.
type Canvas struct {
	W, H  float64
	Title string // for readers that cannot see it
	Spots []Spot

	shapes []shape
	labels []Label // drawn over every shape
}

// A shape is a plain box, or a path of several parts.
type shape struct {
	box    Box
	parts  [][]Point
	closed bool
	fill   Color
	pen    Pen
}

// Fill paints a box, on whole pixels so that neighbours leave no seam.
func (c *Canvas) Fill(b Box, fill Color) {
	if b.W > 0 && b.H > 0 && finite(Point{b.Right(), b.Bottom()}) {
		c.shapes = append(c.shapes, shape{box: b, fill: fill})
	}
}

// Outline strokes the edge of a box.
func (c *Canvas) Outline(b Box, pen Pen) {
	c.Polygon(Color{}, pen, Point{b.X, b.Y}, Point{b.Right(), b.Y}, Point{b.Right(), b.Bottom()}, Point{b.X, b.Bottom()})
}

// Line strokes a line through the points.
func (c *Canvas) Line(pen Pen, points ...Point) { c.Lines(pen, [][]Point{points}) }

// Lines strokes several lines as one shape. It keeps parts.
func (c *Canvas) Lines(pen Pen, parts [][]Point) { c.add(shape{parts: parts, pen: pen}) }

// Polygon fills and strokes a closed shape.
func (c *Canvas) Polygon(fill Color, pen Pen, points ...Point) {
	c.add(shape{parts: [][]Point{points}, closed: true, fill: fill, pen: pen})
}

// Circle fills and strokes a circle.
func (c *Canvas) Circle(center Point, radius float64, fill Color, pen Pen) {
	points := make([]Point, 8+2*int(radius))
	for i := range points {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(len(points)))
		points[i] = Point{center.X + radius*cos, center.Y + radius*sin}
	}
	if finite(center) {
		c.add(shape{box: Box{center.X, center.Y, 0, 0}.Grow(radius),
			parts: [][]Point{points}, closed: true, fill: fill, pen: pen})
	}
}

// Hatch rules boxes with diagonals, which run on from one box to the next.
func (c *Canvas) Hatch(ink Color, boxes ...Box) {
	const gap = 7
	var parts [][]Point
	for _, b := range boxes {
		if !finite(Point{b.Right(), b.Bottom()}) {
			continue
		}
		for sum := math.Ceil((b.X+b.Y)/gap) * gap; sum < b.Right()+b.Bottom(); sum += gap {
			left, right := max(b.X, sum-b.Bottom()), min(b.Right(), sum-b.Y)
			parts = append(parts, []Point{{left, sum - left}, {right, sum - right}})
		}
	}
	c.Lines(Pen{Color: ink, Width: 1}, parts)
}

// add drops parts that are not finite, on which the rasteriser would never end.
func (c *Canvas) add(s shape) {
	s.parts = slices.DeleteFunc(s.parts, func(part []Point) bool {
		return len(part) < 2 || slices.ContainsFunc(part, func(p Point) bool { return !finite(p) })
	})
	if len(s.parts) > 0 {
		c.shapes = append(c.shapes, s)
	}
}

func finite(p Point) bool { return math.Abs(p.X) < 1e6 && math.Abs(p.Y) < 1e6 }
