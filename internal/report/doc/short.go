package doc

import (
	"strings"

	"github.com/convcliff/convcliff/internal/each"
)

// A short answer fits a screen of this size.
const (
	ScreenWidth = 80
	ScreenLines = 60
)

// Part adds a part that has shorter forms, longest first. A nil form leaves the part out.
// The writers show the whole one. [Document.Short] chooses among the others.
func (d *Document) Part(whole *Document, shorter ...*Document) {
	d.add(block{kind: part, forms: append([]*Document{whole}, shorter...)})
}

// Short returns the whole document if it takes at most so many lines of a screen. Otherwise it tries the first
// shorter form of each part, then the second, and so on until the forms run out.
// It does not depend on the real terminal, so that an answer has the same content everywhere.
func (d *Document) Short(lines int) *Document {
	for level := 0; ; level++ {
		short, isShortest := new(Document), true
		for _, b := range d.blocks {
			if b.kind == part {
				isShortest = isShortest && level >= len(b.forms)-1
				b.forms = b.forms[min(level, len(b.forms)-1):]
			}
			short.add(b)
		}
		if isShortest || short.Height() <= lines {
			return short
		}
	}
}

// Height returns how many lines of a screen the document takes.
func (d *Document) Height() (lines int) {
	for line := range strings.Lines(d.Text(ScreenWidth)) {
		lines += max(length(line)-2, 0)/ScreenWidth + 1 // The terminal itself wraps a long line of code.
	}
	return lines
}

// PartBy adds a part with a form for each of some sizes, such as the most rows of a table. fill makes each form.
func (d *Document) PartBy(fill func(d *Document, size int), sizes ...int) {
	forms := each.Map(sizes, func(size int) *Document { return Build(func(d *Document) { fill(d, size) }) })
	d.Part(forms[0], forms[1:]...)
}

// Build returns a new document, which a function fills.
func Build(fill func(*Document)) *Document {
	d := new(Document)
	fill(d)
	return d
}
