package doc

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
)

// Markdown returns the document as GitHub's Markdown.
func (d *Document) Markdown() string {
	var parts []string
	for _, b := range d.blocksWith(onPage) {
		if b.kind != gap {
			parts = append(parts, b.markdown())
		}
	}
	return strings.Join(parts, "\n")
}

func (b *block) markdown() string {
	text := escapeMarkdown(b.text)
	switch b.kind {
	case heading, title:
		text = strings.Repeat("#", b.level) + " " + text
	case field:
		text = "**" + escapeMarkdown(b.label) + ":** " + text
	case markup:
		text = fillIn(b.text, b.items, escapeMarkdown)
	case list:
		return bullets("", b.items)
	case entry:
		label := fmt.Sprintf("%d. ", b.level)
		return label + text + "\n" + bullets(strings.Repeat(" ", len(label)), b.items)
	case table:
		return b.table.markdown()
	case code:
		fence := "```"
		for strings.Contains(b.text, fence) {
			fence += "`"
		}
		text = fence + b.label + "\n" + private.Text(b.text) + "\n" + fence
	}
	return text + "\n"
}

func bullets(indent string, items []string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(indent + "- " + escapeMarkdown(item) + "\n")
	}
	return text.String()
}

func (t *Table) markdown() string {
	var text strings.Builder
	row := func(cells []string) {
		for _, cell := range cells {
			text.WriteString("| " + escapeMarkdown(cell) + " ")
		}
		text.WriteString("|\n")
	}
	rules := each.Map(t.Columns, func(c Column) string { return phrase.Either(c.Right, "--:", "---") })
	row(t.heading())
	row(rules)
	for _, cells := range t.Rows {
		row(cells)
	}
	return text.String()
}

var (
	special = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`, "#", `\#`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "&#64;", "://", `\://`)
	// An underscore inside a word is not emphasis, and keys are full of them.
	edgeUnderscores = regexp.MustCompile(`\b_+|_+\b`)
)

// escapeMarkdown returns text as one line of Markdown that shows just that text, less what is private.
func escapeMarkdown(text string) string {
	text = special.Replace(phrase.Printable(private.Text(text)))
	if !strings.Contains(text, "_") {
		return text
	}
	return edgeUnderscores.ReplaceAllStringFunc(text, func(run string) string { return strings.Repeat(`\_`, len(run)) })
}
