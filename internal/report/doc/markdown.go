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
	shown := each.Keep(d.blocksWith(onPage), func(b block) bool { return b.kind != gap })
	return strings.Join(each.Map(shown, block.markdown), "\n")
}

func (b block) markdown() string {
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
	lines := each.Map(items, func(item string) string { return indent + "- " + escapeMarkdown(item) + "\n" })
	return strings.Join(lines, "")
}

func (t *Table) markdown() string {
	rules := each.Map(t.Columns, func(c Column) string { return phrase.Either(c.Right, "--:", "---") })
	line := func(cells []string) string {
		return "| " + strings.Join(each.Map(cells, escapeMarkdown), " | ") + " |\n"
	}
	return line(t.heading()) + line(rules) + strings.Join(each.Map(t.Rows, line), "")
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
