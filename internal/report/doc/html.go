package doc

import (
	"fmt"
	"html"
	"html/template"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
)

// HTML returns the document as elements for the body of a page.
func (d *Document) HTML() template.HTML {
	return template.HTML(strings.Join(each.Map(d.blocksWith(onPage), block.html), "")) // Every text has been escaped.
}

func escapeHTML(text string) string { return html.EscapeString(phrase.Printable(private.Text(text))) }

func (b block) html() string {
	text := escapeHTML(b.text)
	switch b.kind {
	case gap:
		return ""
	case heading, title:
		return fmt.Sprintf("<h%d>%s</h%[1]d>\n", b.level, text)
	case markup:
		text = escapeHTML(fillIn(b.text, b.items, strings.Clone))
	case field:
		text = "<strong>" + escapeHTML(b.label) + ":</strong> " + text
	case list:
		return htmlList(b.items)
	case entry:
		return fmt.Sprintf("<ol start=\"%d\"><li>%s%s</li></ol>\n", b.level, text, htmlList(b.items))
	case table:
		return b.table.html()
	case code:
		return `<div class="code"><pre>` + html.EscapeString(private.Text(b.text)) + "</pre></div>\n"
	}
	return "<p>" + text + "</p>\n"
}

func htmlList(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "<ul><li>" + strings.Join(each.Map(items, escapeHTML), "</li><li>") + "</li></ul>\n"
}

func (t *Table) html() string {
	var text strings.Builder
	for n, row := range append([][]string{t.heading()}, t.Rows...) {
		text.WriteString("<tr>")
		for i, cell := range row {
			fmt.Fprintf(&text, "<%s%s>%s</%[1]s>", phrase.Either(n == 0, "th", "td"),
				phrase.Either(t.Columns[i].Right, ` class="right"`, ""), escapeHTML(cell))
		}
		text.WriteString("</tr>\n")
	}
	return `<div class="scroll"><table>` + text.String() + "</table></div>\n"
}
