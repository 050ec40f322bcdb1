// Package chart lays out figures: titles, legends, scales, panels and notes.
// It knows nothing of convolutions. No text that it places overlaps other text
// or leaves the figure: it is wrapped, clipped with an ellipsis, or left out.
package chart

import (
	"math"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/report/canvas"
)

// The widths of a figure: that of an image or a desk's screen, and that of a phone.
const (
	Wide   = 960.0
	Narrow = 380.0
)

// A Figure is a canvas that is filled from the top down.
type Figure struct {
	*canvas.Canvas
	// Y is the top of the space that is still free. Whoever draws moves it down.
	Y float64
	// Margin is the room left clear on every side.
	Margin float64

	unnamed []string // The labels of limits that had no clear place.
}

// New starts a figure of one of the widths with its title, and a subtitle unless that is empty.
func New(width float64, title, subtitle string) *Figure {
	f := &Figure{Canvas: &canvas.Canvas{W: width, Title: title}, Margin: 24}
	font := TitleFont
	if f.IsNarrow() {
		f.Margin, font.Size = 12, 15
	}
	f.Y = f.Margin - 6
	f.Paragraph(font, 0, title, 2)
	f.Paragraph(canvas.Font{Size: 13.5, Color: Muted}, 0, subtitle, 2)
	f.Y += 8
	return f
}

// IsNarrow reports whether the figure is for a phone, where what would stand side by side is stacked.
func (f *Figure) IsNarrow() bool { return f.W < Wide }

// Inner returns the width between the margins.
func (f *Figure) Inner() float64 { return f.W - 2*f.Margin }

// Paragraph adds text, wrapped to at most the given number of lines, or three times as many in a narrow figure.
func (f *Figure) Paragraph(font canvas.Font, indent float64, text string, lines int) {
	if f.IsNarrow() {
		lines *= 3
	}
	height := math.Round(font.Size * 1.4)
	for _, line := range font.Wrap(text, f.Inner()-indent, lines) {
		f.Text(canvas.Pt(f.Margin+indent, f.Y+height/2), canvas.Left, font, line)
		f.Y += height
	}
}

// BadgeRadius is the radius of a numbered badge.
const BadgeRadius = 8.5

// Badge draws a number in a disc, to tie a place to a [Figure.Note]. For 0 it draws a plain dot.
func (f *Figure) Badge(at canvas.Point, number int, color canvas.Color) {
	if number == 0 {
		f.Circle(at, BadgeRadius/2, color, canvas.Pen{})
		return
	}
	f.Circle(at, BadgeRadius, color, canvas.Pen{Color: White, Width: 1})
	f.Text(at, canvas.Center, SmallBold.In(TextOn(color)), strconv.Itoa(number))
}

// Note adds a numbered headline, and its explanation below.
func (f *Figure) Note(number int, color canvas.Color, headline, text string) {
	const indent = 2*BadgeRadius + 8
	f.Badge(canvas.Pt(f.Margin+BadgeRadius, f.Y+9), number, color)
	f.Paragraph(Strong, indent, headline, 2)
	f.Paragraph(Body, indent, text, 4)
	f.Y += 7
}

// Finish ends the figure with a caption of several paragraphs, and returns the drawing.
func (f *Figure) Finish(caption ...string) *canvas.Canvas {
	if len(f.unnamed) > 0 {
		caption = append([]string{"A dashed line: " + strings.Join(f.unnamed, "; ") + "."}, caption...)
	}
	if strings.Join(caption, "") != "" {
		f.Fill(canvas.Rect(f.Margin, f.Y+3, f.Inner(), 1), Grid)
		f.Y += 10
	}
	for _, text := range caption {
		f.Paragraph(Small, 0, text, 3)
	}
	f.H = math.Ceil(f.Y + f.Margin - 8)
	return f.Canvas
}

// A Key is one entry of a legend. Draw fills the box of its sample.
type Key struct {
	Label string
	Draw  func(*canvas.Canvas, canvas.Box)
}

// LineKey returns the entry of a line with markers.
func LineKey(label string, s Style) Key {
	return Key{label, func(c *canvas.Canvas, b canvas.Box) {
		PenKey("", s.Pen).Draw(c, b)
		s.Mark(c, b.Center(), Solid)
	}}
}

// PenKey returns the entry of a bare line.
func PenKey(label string, pen canvas.Pen) Key {
	return Key{label, func(c *canvas.Canvas, b canvas.Box) {
		c.Line(pen, canvas.Pt(b.X, b.Center().Y), canvas.Pt(b.Right(), b.Center().Y))
	}}
}

// MarkKey returns the entry of a form of point.
func MarkKey(label string, color canvas.Color, m Mark) Key {
	s := Series(0, 1)
	s.Pen.Color = color
	return Key{label, func(c *canvas.Canvas, b canvas.Box) { s.Mark(c, canvas.Pt(b.Right()-5, b.Center().Y), m) }}
}

// FillKey returns the entry of an area, hatched unless hatch is the zero colour.
func FillKey(label string, fill, hatch canvas.Color) Key {
	return Key{label, func(c *canvas.Canvas, b canvas.Box) {
		b.X, b.W = b.Right()-18, 18
		c.Fill(b, fill)
		if hatch.A > 0 {
			c.Hatch(hatch, b)
			c.Outline(b, canvas.Pen{Color: hatch, Width: 1})
		}
	}}
}

// Legend adds entries in rows.
func (f *Figure) Legend(keys ...Key) {
	const sample, row = 26, 20
	if len(keys) == 0 {
		return
	}
	x := f.Margin
	for _, key := range keys {
		label := Body.Clip(key.Label, f.Inner()-sample-6)
		if x > f.Margin && x+sample+6+Body.Width(label) > f.W-f.Margin {
			x, f.Y = f.Margin, f.Y+row
		}
		key.Draw(f.Canvas, canvas.Rect(x, f.Y+4, sample, row-8))
		x = f.Text(canvas.Pt(x+sample+6, f.Y+row/2), canvas.Left, Body, label).Right() + 18
	}
	f.Y += row + 6
}
