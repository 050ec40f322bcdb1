package doc

import "io"

// A Doc is a Document with its destination. It goes once every answer returns a Document.
type Doc struct {
	Document
	Style
	w io.Writer
}

// New starts a document.
func New(w io.Writer, style Style) *Doc { return &Doc{Style: style, w: w} }

// Flush writes the document.
func (d *Doc) Flush() error {
	if d.Style == Markdown {
		return d.Write(d.w, Markdown)
	}
	_, err := io.WriteString(d.w, d.Text(0))
	return err
}
