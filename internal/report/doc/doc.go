// Package doc builds documents for a terminal or as Markdown, and tables for those and as CSV.
// What it is given may come from someone else's file, and stays plain text in each.
package doc

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
)

// A Style is a way to write a document.
type Style int

// The styles.
const (
	Terminal Style = iota
	Markdown
)

// A Doc is a document under way. It keeps the first error for [Doc.Flush].
type Doc struct {
	Style
	out *bufio.Writer
	// indent starts each line of the current section.
	indent string
	// started is whether anything has been written, and gap whether a blank line comes before the next.
	started, gap bool
}

// New starts a document.
func New(w io.Writer, style Style) *Doc { return &Doc{Style: style, out: bufio.NewWriter(w)} }

// Flush writes out what is buffered.
func (d *Doc) Flush() error { return d.out.Flush() }

func (d *Doc) escape(text string) string {
	if d.Style == Markdown {
		return EscapeMarkdown(text)
	}
	return phrase.Printable(text)
}

// write adds lines that are ready to be shown.
func (d *Doc) write(text string) {
	if d.gap && d.started {
		_ = d.out.WriteByte('\n') // Flush reports errors.
	}
	d.started, d.gap = true, false
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		if line != "" {
			line = d.indent + line
		}
		_, _ = d.out.WriteString(line + "\n")
	}
}

// block is write, with the blank lines around it that Markdown needs.
func (d *Doc) block(text string) {
	d.gap = d.gap || d.Style == Markdown
	d.write(text)
	d.gap = d.Style == Markdown
}

// Gap puts one blank line before whatever comes next, and ends the current section.
func (d *Doc) Gap() { d.gap, d.indent = true, "" }

// Heading starts a section, which a terminal indents. In Markdown, level 1 is the largest.
func (d *Doc) Heading(level int, text string) {
	d.Gap()
	if d.Style == Markdown {
		d.block(strings.Repeat("#", level) + " " + d.escape(text))
		return
	}
	d.write(d.escape(text))
	d.indent = "  "
}

// Title is a heading under which nothing is indented.
func (d *Doc) Title(level int, text string) {
	d.Heading(level, text)
	d.indent = ""
}

// Line adds a line, which in Markdown is a paragraph. It is formatted as by fmt.Sprintf.
func (d *Doc) Line(format string, args ...any) { d.block(d.escape(fmt.Sprintf(format, args...))) }

// Markup is Line for a format that has Markdown of its own. Only the texts are escaped.
func (d *Doc) Markup(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = d.escape(text)
	}
	d.block(fmt.Sprintf(format, args...))
}

// Field adds a line that starts with a label, aligned with those of other fields.
func (d *Doc) Field(label, text string) { d.Line("%-8s%s", label+":", text) }

// List adds a line for each item, with a bullet in Markdown.
func (d *Doc) List(items ...string) {
	if len(items) > 0 {
		d.block(d.bullets("", items))
	}
}

// Numbered adds an entry of a numbered list, with its details beneath it.
func (d *Doc) Numbered(number int, text string, details ...string) {
	label := strconv.Itoa(number) + ". "
	d.block(label + d.escape(text) + "\n" + d.bullets(strings.Repeat(" ", len(label)), details))
}

func (d *Doc) bullets(indent string, items []string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(indent + phrase.Either(d.Style == Markdown, "- ", "") + d.escape(item) + "\n")
	}
	return text.String()
}

// Table adds a table.
func (d *Doc) Table(t *Table) {
	var text strings.Builder
	if d.Style == Markdown {
		_ = t.Markdown(&text) // A Builder cannot fail.
	} else {
		_ = t.Text(&text)
	}
	d.block(text.String())
}

// Section adds a heading, a table and some lines, unless the table is nil or empty and there are no lines.
func (d *Doc) Section(title string, t *Table, lines ...string) {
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

// Command adds a line of shell that has been quoted.
func (d *Doc) Command(line string) {
	d.block(phrase.Either(d.Style == Markdown, "    ", "") + phrase.Printable(line))
}

// Code adds lines of a program: in Markdown, in a fence that nothing in them can close.
func (d *Doc) Code(language, code string) {
	code = strings.TrimRight(code, "\n")
	if d.Style == Markdown {
		fence := "```"
		for strings.Contains(code, fence) {
			fence += "`"
		}
		code = fence + language + "\n" + code + "\n" + fence
	}
	d.block(code)
}
