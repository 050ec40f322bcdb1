// Package doc holds an answer as a [Document], and writes that for a terminal, as Markdown or as HTML.
//
// An answer adds its headings, fields, tables and code to a document once, and knows nothing of widths or escaping.
// Each writer then walks the same blocks. What a document is given may come from someone else's file, and stays
// plain text in each. [CSV] is apart: it streams rows, for tables that are too long to hold.
package doc

import (
	"fmt"
	"io"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
)

// A Document is a list of blocks. The zero Document is empty and ready to use.
type Document struct{ blocks []block }

type kind int

const (
	gap kind = iota
	heading
	title
	paragraph
	markup
	field
	list
	entry
	table
	code
	onTerminal
	onPage
	part
)

// A block is what one method of [Document] adds.
type block struct {
	kind  kind
	level int    // a heading's level, or an entry's number
	label string // a field's label, or the language of code
	text  string
	items []string // a list's items, an entry's details, or the texts for markup
	table *Table
	more  *Document   // for onTerminal and onPage
	forms []*Document // a part's, of which the first is shown
}

// A Style is a way to write a document for people to read as text.
type Style int

// The styles.
const (
	Terminal Style = iota
	Markdown
)

// Write writes the document. For [Terminal], it keeps within the [Width] of w.
func (d *Document) Write(w io.Writer, style Style) error {
	var text string
	if style == Markdown {
		text = d.Markdown()
	} else {
		text = d.Text(Width(w))
	}
	_, err := io.WriteString(w, text)
	return err
}

func (d *Document) add(b block) { d.blocks = append(d.blocks, b) }

// Append adds all of another document.
func (d *Document) Append(more *Document) { d.blocks = append(d.blocks, more.blocks...) }

// OnTerminal adds another document, which Markdown and HTML leave out.
func (d *Document) OnTerminal(more *Document) { d.add(block{kind: onTerminal, more: more}) }

// OnPage adds another document, which only Markdown and HTML show.
func (d *Document) OnPage(more *Document) { d.add(block{kind: onPage, more: more}) }

// blocksWith returns the blocks that a writer shows, given its kind: onTerminal or onPage.
func (d *Document) blocksWith(own kind) (shown []block) {
	for _, b := range d.blocks {
		switch {
		case b.kind == part:
			if form := b.forms[0]; form != nil {
				shown = append(shown, form.blocksWith(own)...)
			}
		case b.more == nil:
			shown = append(shown, b)
		case b.kind == own:
			shown = append(shown, b.more.blocksWith(own)...)
		}
	}
	return shown
}

// Gap puts one blank line before whatever comes next, and ends the current section.
func (d *Document) Gap() { d.add(block{kind: gap}) }

// Heading starts a section, which a terminal indents. Level 1 is the largest.
func (d *Document) Heading(level int, text string) {
	d.add(block{kind: heading, level: level, text: text})
}

// Title is a heading under which nothing is indented.
func (d *Document) Title(level int, text string) { d.add(block{kind: title, level: level, text: text}) }

// Line adds a paragraph, formatted as by fmt.Sprintf. A terminal never breaks what stands between backticks.
func (d *Document) Line(format string, args ...any) {
	d.add(block{kind: paragraph, text: fmt.Sprintf(format, args...)})
}

// Markup is Line for a format that has Markdown of its own, which the other writers show as it is.
// Only the texts are escaped.
func (d *Document) Markup(format string, texts ...string) {
	d.add(block{kind: markup, text: format, items: texts})
}

func fillIn(format string, texts []string, escape func(string) string) string {
	return fmt.Sprintf(format, each.Map(texts, func(text string) any { return escape(text) })...)
}

// Field adds a paragraph that starts with a label, unless its text is "".
func (d *Document) Field(label, text string) {
	if text != "" {
		d.add(block{kind: field, label: label, text: text})
	}
}

// List adds a line for each item. Markdown and HTML give each a bullet.
func (d *Document) List(items ...string) {
	if len(items) > 0 {
		d.add(block{kind: list, items: items})
	}
}

// Numbered adds an entry of a numbered list, with its details beneath it.
func (d *Document) Numbered(number int, text string, details ...string) {
	d.add(block{kind: entry, level: number, text: text, items: details})
}

// NumberedCode adds an entry of a numbered list that is lines of a program.
func (d *Document) NumberedCode(number int, text string) {
	label := fmt.Sprintf("%d. ", number)
	text = label + strings.ReplaceAll(text, "\n", "\n"+spaces(len(label)))
	d.add(block{kind: code, level: number, label: "text", text: text})
}

// Table adds a table, which must not change afterwards.
func (d *Document) Table(t *Table) { d.add(block{kind: table, table: t}) }

// Section adds a heading, a table and some lines, unless the table is nil or empty and there are no lines.
func (d *Document) Section(title string, t *Table, lines ...string) {
	hasRows := t != nil && len(t.Rows) > 0
	if !hasRows && len(lines) == 0 {
		return
	}
	d.Heading(3, title)
	if hasRows {
		d.Table(t)
	}
	d.List(lines...)
}

// shell is the language of a command.
const shell = "sh"

// Command adds a line of shell that has been quoted, unless it is "". A terminal breaks a long one with backslashes.
func (d *Document) Command(line string) { d.Code(shell, phrase.Printable(line)) }

// Code adds lines of a program, unless there are none. No writer breaks any but the shell's.
func (d *Document) Code(language, text string) {
	if text != "" {
		d.add(block{kind: code, label: language, text: strings.TrimRight(text, "\n")})
	}
}
