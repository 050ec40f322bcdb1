package report

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
)

// terminalWidth returns $COLUMNS, or else the width of the terminal on standard output, or else that of a wide page.
func terminalWidth() int {
	const narrowest, widePage = 60, 120
	width, err := strconv.Atoi(os.Getenv("COLUMNS"))
	if err != nil {
		width, _, err = term.GetSize(int(os.Stdout.Fd()))
	}
	if err != nil || width <= 0 {
		return widePage
	}
	return max(width, narrowest)
}

// wrap breaks a line between words. Later lines get its own indent, and hang more. A shell command is continued with
// backslashes, and never inside quotes. A word that is too long stays whole, so that it can be copied.
func wrap(line string, width, hang int, isCommand bool) (lines []string) {
	text := strings.TrimLeft(line, " ")
	indent := line[:len(line)-len(text)]
	if utf8.RuneCountInString(line) <= width {
		return []string{line}
	}
	end := ""
	if isCommand {
		end = ` \`
	}
	// A flag stays with its value.
	space := phrase.Either(isCommand, " --", " ")
	words := strings.Split(text, space)
	current := indent + words[0]
	for _, word := range words[1:] {
		word = space[1:] + word
		isQuoted := isCommand && strings.Count(strings.ReplaceAll(current, `\'`, ""), "'")%2 == 1
		if isQuoted || utf8.RuneCountInString(current+" "+word+end) <= width {
			current += " " + word
		} else {
			lines, current = append(lines, current+end), indent+strings.Repeat(" ", hang)+word
		}
	}
	return append(lines, current)
}

// shorten cuts the middle out of a text that is longer than width. It keeps more of the end, where names differ.
func shorten(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	start := width / 4
	return string(runes[:start]) + "…" + string(runes[len(runes)-(width-start-1):])
}

// A fitting says how a table is made narrower. Columns are named by their headings.
type fitting struct {
	shortened []string // the columns whose cells may be cut
	dropped   []string // the columns that may be left out, the first to go first
}

// fit makes a table no wider than width, as far as it may be. Empty columns are left out.
func (f fitting) fit(t *doc.Table, width int) {
	const shortest = 24
	for i := len(t.Columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(t.Rows, func(row []string) bool { return row[i] != "" && row[i] != "-" }) {
			dropColumn(t, i)
		}
	}
	for dropped := f.dropped; ; dropped = dropped[1:] {
		widths := columnWidths(t)
		excess := 2*(len(widths)-1) - width
		for _, w := range widths {
			excess += w
		}
		for ; excess > 0; excess-- {
			widest := -1
			for i, c := range t.Columns {
				if slices.Contains(f.shortened, c.Name) && widths[i] > shortest && (widest < 0 || widths[i] > widths[widest]) {
					widest = i
				}
			}
			if widest < 0 {
				break
			}
			widths[widest]--
		}
		if excess <= 0 || len(dropped) == 0 {
			for _, row := range t.Rows {
				for i := range row {
					row[i] = shorten(row[i], widths[i])
				}
			}
			return
		}
		if i := slices.IndexFunc(t.Columns, func(c doc.Column) bool { return c.Name == dropped[0] }); i >= 0 {
			dropColumn(t, i)
		}
	}
}

func dropColumn(t *doc.Table, column int) {
	t.Columns = slices.Delete(t.Columns, column, column+1)
	for i, row := range t.Rows {
		t.Rows[i] = slices.Delete(row, column, column+1)
	}
}

func columnWidths(t *doc.Table) []int {
	widths := make([]int, len(t.Columns))
	for i, c := range t.Columns {
		widths[i] = utf8.RuneCountInString(c.Name)
		for _, row := range t.Rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	return widths
}

// Wrap breaks a sentence to the terminal's width.
func Wrap(line string) []string { return wrap(line, terminalWidth(), 2, false) }
