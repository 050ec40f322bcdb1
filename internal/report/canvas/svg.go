package canvas

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
)

// WriteSVG writes the drawing as one svg element, which can stand alone or in a page.
// Each text is held to its measured width, whichever font the viewer has.
func (c *Canvas) WriteSVG(out io.Writer) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]s" height="%[2]s" viewBox="0 0 %[1]s %[2]s" role="img" aria-label="%s" `+
		`font-family="Go,Helvetica,Arial,'Liberation Sans',sans-serif" fill="none" stroke-linejoin="round">`+"\n",
		number(c.W), number(c.H), escape(clean(c.Title)))
	fmt.Fprintln(w, `<rect width="100%" height="100%" fill="#fff"/>`)
	for _, s := range c.shapes {
		s.writeSVG(w)
	}
	for _, l := range c.labels {
		weight := phrase.Either(l.font.Bold, ` font-weight="bold"`, "")
		fmt.Fprintf(w, `<text x="%s" y="%s" font-size="%s"%s%s textLength="%s" lengthAdjust="spacingAndGlyphs">%s</text>`+"\n",
			number(l.X), number(l.baseline()), number(l.font.Size), weight,
			paint("fill", l.font.Color), number(l.W), escape(l.Text))
	}
	fmt.Fprintln(w, "</svg>")
	return w.Flush()
}

func (s shape) writeSVG(w io.Writer) {
	style := paint("fill", s.fill)
	if s.pen.Width > 0 {
		style += paint("stroke", s.pen.Color) + ` stroke-width="` + number(s.pen.Width) + `"`
	}
	if len(s.pen.Dash) > 0 {
		lengths := each.Map(s.pen.Dash, number)
		style += ` stroke-dasharray="` + strings.Join(lengths, " ") + `"`
	}
	switch b := s.box; {
	case s.parts == nil:
		x, y := tenth(b.X), tenth(b.Y)
		fmt.Fprintf(w, `<rect x="%s" y="%s" width="%s" height="%s"%s shape-rendering="crispEdges"/>`+"\n",
			number(x), number(y), number(tenth(b.Right())-x), number(tenth(b.Bottom())-y), style)
	case b.W > 0:
		fmt.Fprintf(w, `<circle cx="%s" cy="%s" r="%s"%s/>`+"\n",
			number(b.Center().X), number(b.Center().Y), number(b.W/2), style)
	default:
		fmt.Fprint(w, `<path d="`)
		for _, part := range s.parts {
			before := "M"
			for _, p := range part {
				fmt.Fprint(w, before, number(p.X), ",", number(p.Y))
				before = " "
			}
		}
		if s.closed {
			fmt.Fprint(w, "Z")
		}
		fmt.Fprintf(w, `"%s/>`+"\n", style)
	}
}

func paint(attribute string, c Color) string {
	if c.A == 0 {
		return ""
	}
	text := fmt.Sprintf(` %s="#%02x%02x%02x"`, attribute, c.R, c.G, c.B)
	if c.A < 255 {
		text += fmt.Sprintf(` %s-opacity="%.2f"`, attribute, float64(c.A)/255)
	}
	return text
}

func tenth(x float64) float64 { return math.Round(x*10) / 10 }

func number(x float64) string { return strconv.FormatFloat(tenth(x), 'f', -1, 64) }

func escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // A Builder cannot fail.
	return b.String()
}
