package canvas

import (
	"image"
	"image/draw"
	"image/png"
	"io"
	"math"

	"github.com/wcharczuk/go-chart/v2/drawing"
	"golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/convcliff/convcliff/internal/each"
)

// zoom is a PNG's pixels for each of the canvas's, which keeps it sharp on dense screens.
const zoom = 2

// WritePNG writes the drawing at twice its size.
func (c *Canvas) WritePNG(w io.Writer) error {
	picture := image.NewRGBA(pixels(Box{W: c.W, H: c.H}))
	draw.Draw(picture, picture.Rect, image.White, image.Point{}, draw.Src)
	gc, err := drawing.NewRasterGraphicContext(picture)
	if err != nil {
		return err
	}
	for _, s := range c.shapes {
		switch {
		case s.parts == nil:
			draw.Draw(picture, pixels(s.box), image.NewUniform(s.fill), image.Point{}, draw.Over)
		case s.isDenseLine():
			s.paintStraights(picture).raster(gc)
		default:
			s.raster(gc)
		}
	}
	faces := map[Font]font.Face{}
	for _, l := range c.labels {
		key := l.font.In(Color{})
		if faces[key] == nil {
			if faces[key], err = opentype.NewFace(key.face().Font,
				&opentype.FaceOptions{Size: key.Size, DPI: 72 * zoom}); err != nil {
				return err
			}
		}
		dot := fixed.Point26_6{X: fixed.Int26_6(l.X * zoom * 64), Y: fixed.I(pixel(l.baseline()))}
		(&font.Drawer{Dst: picture, Src: image.NewUniform(l.font.Color), Face: faces[key], Dot: dot}).DrawString(l.Text)
	}
	return png.Encode(w, picture)
}

// isDenseLine reports whether a shape is one plain line with so many points that it may fill the picture.
func (s shape) isDenseLine() bool {
	const many = 200
	return len(s.parts) == 1 && len(s.parts[0]) > many && !s.closed && s.pen.Dash == nil && s.pen.Color.A == 255
}

// paintStraights paints a line's level and upright segments as boxes, and returns the rest. The rasteriser's time for
// a row of pixels grows with the square of the edges that cross it, which a jagged line has thousands of.
func (s shape) paintStraights(picture *image.RGBA) (rest shape) {
	ink, points := image.NewUniform(s.pen.Color), s.parts[0]
	var pending image.Rectangle // Segments in the same columns are painted together.
	rest.pen = s.pen
	continues := false
	for i, b := range points[1:] {
		a := points[i]
		box := Box{min(a.X, b.X), min(a.Y, b.Y), math.Abs(b.X - a.X), math.Abs(b.Y - a.Y)}
		if box.H > 0 && (box.W > 1 || box.H < 4*box.W) {
			if !continues {
				rest.parts = append(rest.parts, []Point{a})
			}
			last := len(rest.parts) - 1
			rest.parts[last], continues = append(rest.parts[last], b), true
			continue
		}
		next := pixels(box.Grow(s.pen.Width / 2))
		if continues || next.Min.X != pending.Min.X || next.Max.X != pending.Max.X {
			draw.Draw(picture, pending, ink, image.Point{}, draw.Src)
			pending = next
		}
		pending, continues = pending.Union(next), false
	}
	draw.Draw(picture, pending, ink, image.Point{}, draw.Src)
	return rest
}

func (s shape) raster(gc *drawing.RasterGraphicContext) {
	trace := func() {
		for _, part := range s.parts {
			gc.MoveTo(part[0].X*zoom, part[0].Y*zoom)
			for _, p := range part[1:] {
				gc.LineTo(p.X*zoom, p.Y*zoom)
			}
			if s.closed {
				gc.Close()
			}
		}
	}
	if s.fill.A > 0 {
		gc.SetFillColor(s.fill)
		trace()
		gc.Fill()
	}
	if s.pen.Width > 0 {
		dash := each.Map(s.pen.Dash, func(length float64) float64 { return length * zoom })
		gc.SetStrokeColor(s.pen.Color)
		gc.SetLineWidth(s.pen.Width * zoom)
		gc.SetLineDash(dash, 0)
		trace()
		gc.Stroke()
	}
}

func pixel(x float64) int { return int(math.Round(x * zoom)) }

func pixels(b Box) image.Rectangle {
	return image.Rect(pixel(b.X), pixel(b.Y), pixel(b.Right()), pixel(b.Bottom()))
}
