package doc

import (
	"bufio"
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/convcliff/convcliff/internal/phrase"
)

// A Column is a heading, and whether its cells are aligned to the right.
type Column struct {
	Name  string
	Right bool
}

// A Table is a heading row and rows with a cell for each column.
type Table struct {
	Columns []Column
	Rows    [][]string
}

// NewTable returns a table with no rows. A column whose name starts with ">" is aligned to the right.
func NewTable(names ...string) *Table {
	t := &Table{}
	for _, name := range names {
		bare, right := strings.CutPrefix(name, ">")
		t.Columns = append(t.Columns, Column{bare, right})
	}
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

func (t *Table) heading() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// Text writes aligned columns for a terminal.
func (t *Table) Text(w io.Writer) error {
	rows := append([][]string{t.heading()}, t.Rows...)
	widths := make([]int, len(t.Columns))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	out := bufio.NewWriter(w)
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			gap := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
			if t.Columns[i].Right {
				line.WriteString(gap + phrase.Printable(cell) + "  ")
			} else {
				line.WriteString(phrase.Printable(cell) + gap + "  ")
			}
		}
		_, _ = out.WriteString(strings.TrimRight(line.String(), " ") + "\n") // Flush reports it.
	}
	return out.Flush()
}

// Markdown writes a GitHub table.
func (t *Table) Markdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	line := func(cells []string, escape func(string) string) {
		for _, cell := range cells {
			_, _ = out.WriteString("| " + escape(cell) + " ") // Flush reports it.
		}
		_, _ = out.WriteString("|\n")
	}
	line(t.heading(), EscapeMarkdown)
	rules := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		rules[i] = phrase.Either(c.Right, "--:", "---")
	}
	line(rules, strings.Clone)
	for _, row := range t.Rows {
		line(row, EscapeMarkdown)
	}
	return out.Flush()
}

// A CSV writes comma-separated values, a row at a time. It keeps the first error for [CSV.Flush].
type CSV struct{ out *csv.Writer }

// NewCSV writes the heading.
func NewCSV(w io.Writer, columns ...string) CSV {
	c := CSV{csv.NewWriter(w)}
	c.Add(columns...)
	return c
}

// Add writes a row. A cell that a spreadsheet would run as a formula gets an apostrophe before it.
func (c CSV) Add(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = phrase.Printable(cell)
		if start := strings.TrimSpace(safe[i]); start != "" && strings.ContainsAny(start[:1], "=+-@") &&
			!plainNumber.MatchString(start) {
			safe[i] = "'" + safe[i]
		}
	}
	_ = c.out.Write(safe) // Flush reports it.
}

// Flush writes out what is buffered.
func (c CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}

var (
	plainNumber = regexp.MustCompile(`^[+-]?[0-9.]+$`)
	markup      = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`, "#", `\#`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "&#64;", "://", `\://`)
	// An underscore inside a word is not emphasis, and keys are full of them.
	edgeUnderscores = regexp.MustCompile(`\b_+|_+\b`)
)

// EscapeMarkdown returns text as one line of Markdown that shows just that text.
func EscapeMarkdown(text string) string {
	text = markup.Replace(phrase.Printable(text))
	if !strings.Contains(text, "_") {
		return text
	}
	return edgeUnderscores.ReplaceAllStringFunc(text, func(run string) string { return strings.Repeat(`\_`, len(run)) })
}
