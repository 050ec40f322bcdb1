package canvas

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/unicode/norm"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
)

// A Font is a size in pixels, a weight and a colour of the Go typeface.
type Font struct {
	Size  float64
	Bold  bool
	Color Color
}

// In returns the font in another colour.
func (f Font) In(c Color) Font { f.Color = c; return f }

// An Align is the share of a text's width that lies left of its place.
type Align float64

// The alignments.
const (
	Left   Align = 0
	Center Align = 0.5
	Right  Align = 1
)

// A Label is a line of text as it was placed.
type Label struct {
	Box
	Text string
	font Font
}

func (l Label) baseline() float64 { return l.Center().Y + 0.35*l.font.Size }

// Place returns the box that text would take, with its middle at the height of at.
func (f Font) Place(at Point, align Align, text string) Box {
	w := f.Width(text)
	return Box{at.X - float64(align)*w, at.Y - f.Size/2, w, f.Size}
}

// Text draws one line, placed as by [Font.Place], and returns its box.
func (c *Canvas) Text(at Point, align Align, f Font, text string) Box {
	text = clean(text)
	box := f.Place(at, align, text)
	if text != "" && finite(at) {
		c.labels = append(c.labels, Label{box, text, f})
	}
	return box
}

// Free reports whether no text so far touches the box.
func (c *Canvas) Free(b Box) bool {
	return !slices.ContainsFunc(c.labels, func(l Label) bool { return l.Overlaps(b) })
}

// Labels returns all the text, in the order drawn.
func (c *Canvas) Labels() []Label { return c.labels }

// Width returns the width of one line.
func (f Font) Width(text string) float64 {
	face, ems := f.face(), 0.0
	for _, r := range clean(text) {
		ems += face.advance(r)
	}
	return ems * f.Size
}

// Clip shortens text to a width, and ends it with an ellipsis if it did.
func (f Font) Clip(text string, width float64) string {
	text = clean(text)
	if f.Width(text) <= width {
		return text
	}
	if head := f.prefix(text, width-f.Width("…")); head != "" {
		return strings.TrimRight(head, " ") + "…"
	}
	return ""
}

// ClipMiddle shortens text to a width from its middle, since names in a list often differ only at their ends.
func (f Font) ClipMiddle(text string, width float64) string {
	text = clean(text)
	if f.Width(text) <= width {
		return text
	}
	backwards := []rune(text)
	slices.Reverse(backwards)
	tail := text[len(text)-len(f.prefix(string(backwards), width*0.4)):]
	return f.Clip(text, width-f.Width(tail)) + tail
}

// Wrap breaks text into lines no wider than width, and clips the last of the most that are allowed.
func (f Font) Wrap(text string, width float64, most int) []string {
	var lines []string
	for text = clean(text); text != ""; {
		head := f.prefix(text, width)
		if head == text || head == "" || len(lines) == most-1 {
			return append(lines, f.Clip(text, width))
		}
		if space := strings.LastIndexByte(text[:len(head)+1], ' '); space > 0 {
			head = text[:space]
		}
		lines, text = append(lines, head), strings.TrimLeft(text[len(head):], " ")
	}
	return lines
}

// prefix returns as much of text as fits in width.
func (f Font) prefix(text string, width float64) string {
	face, ems := f.face(), 0.0
	for i, r := range text {
		ems += face.advance(r)
		if ems*f.Size > width {
			return text[:i]
		}
	}
	return text
}

// clean makes text one printable line, with single spaces as SVG shows them, and with nothing private.
func clean(text string) string {
	const longest = 4000 // more than any paragraph holds
	text = private.Text(text)
	text = phrase.Printable(strings.ToValidUTF8(text[:min(len(text), longest)], "?"))
	return strings.Join(strings.Fields(norm.NFC.String(text)), " ") // The fonts have no combining accents.
}

type typeface struct {
	*sfnt.Font
	ascii [utf8.RuneSelf]float64
}

var (
	regular = sync.OnceValue(func() *typeface { return parseFace(goregular.TTF) })
	bold    = sync.OnceValue(func() *typeface { return parseFace(gobold.TTF) })
)

func (f Font) face() *typeface {
	if f.Bold {
		return bold()
	}
	return regular()
}

func parseFace(ttf []byte) *typeface {
	parsed, err := sfnt.Parse(ttf)
	if err != nil {
		panic(err) // The fonts are compiled in.
	}
	face := &typeface{Font: parsed}
	for r := range face.ascii {
		face.ascii[r] = face.measure(rune(r))
	}
	return face
}

// advance returns a character's width in ems.
func (t *typeface) advance(r rune) float64 {
	if r < utf8.RuneSelf {
		return t.ascii[r]
	}
	return t.measure(r)
}

func (t *typeface) measure(r rune) float64 {
	const em = 2048
	glyph, err := t.GlyphIndex(nil, r)
	if err != nil || glyph == 0 {
		return 1 // A browser finds it in another font, most often a square one.
	}
	width, err := t.GlyphAdvance(nil, glyph, fixed.I(em), font.HintingNone)
	if err != nil {
		return 1
	}
	return float64(width) / 64 / em
}
