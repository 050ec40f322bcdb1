// Package table writes rows of text for a terminal, as Markdown or as CSV.
// Cells may come from someone else's file, and stay plain text in each.
package table

import (
	"bufio"
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/convcliff/convcliff/internal/input"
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
				line.WriteString(gap + input.Printable(cell) + "  ")
			} else {
				line.WriteString(input.Printable(cell) + gap + "  ")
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
		rules[i] = map[bool]string{true: "--:", false: "---"}[c.Right]
	}
	line(rules, strings.Clone)
	for _, row := range t.Rows {
		line(row, EscapeMarkdown)
	}
	return out.Flush()
}

// CSV writes comma-separated values. A cell that a spreadsheet would run as a
// formula gets an apostrophe before it.
func (t *Table) CSV(w io.Writer) error {
	out := csv.NewWriter(w)
	safe := make([]string, len(t.Columns))
	for _, row := range append([][]string{t.heading()}, t.Rows...) {
		for i, cell := range row {
			safe[i] = input.Printable(cell)
			if start := strings.TrimSpace(safe[i]); start != "" && strings.ContainsAny(start[:1], "=+-@") && !plainNumber.MatchString(start) {
				safe[i] = "'" + safe[i]
			}
		}
		if err := out.Write(safe); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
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
	text = markup.Replace(input.Printable(text))
	if !strings.Contains(text, "_") {
		return text
	}
	return edgeUnderscores.ReplaceAllStringFunc(text, func(run string) string { return strings.Repeat(`\_`, len(run)) })
}
