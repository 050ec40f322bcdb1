package doc

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
)

// Width returns $COLUMNS, or else the width of the terminal that w is. It is 0, for no limit, for a pipe or a file.
func Width(w io.Writer) int {
	const narrowest = 60
	width, err := strconv.Atoi(os.Getenv("COLUMNS"))
	if file, isFile := w.(*os.File); err != nil && isFile {
		width, _, err = term.GetSize(int(file.Fd()))
	}
	if err != nil || width <= 0 {
		return 0
	}
	return max(width, narrowest)
}

// Text returns the document for a terminal of a width, or with lines of any length for 0.
// Code and single words stay whole, even if they are wider.
func (d *Document) Text(width int) string {
	t := terminal{width: width}
	for _, b := range d.blocksWith(onTerminal) {
		t.write(&b)
	}
	return t.out.String()
}

// A terminal is the state of [Document.Text].
type terminal struct {
	out    strings.Builder
	width  int
	indent string // starts each line of the current section
	under  string // indents code and commands further, beneath the text that they belong to
	gap    bool   // whether a blank line comes before the next
}

func (t *terminal) write(b *block) {
	under := "  "
	switch b.kind {
	case gap:
		t.gap, t.indent, under = true, "", ""
	case heading, title:
		t.gap, t.indent, under = true, "", ""
		t.prose("", "", b.text)
		t.indent = phrase.Either(b.kind == heading, "  ", "")
	case paragraph:
		t.prose("", "  ", b.text)
	case markup:
		t.prose("", "  ", fillIn(b.text, b.items, strings.Clone))
	case field:
		under = spaces(8)
		t.prose(fmt.Sprintf("%-7s ", b.label+":"), under, b.text)
	case list:
		for _, item := range b.items {
			t.prose("", "  ", item)
		}
	case entry:
		label := fmt.Sprintf("%d. ", b.level)
		under = spaces(len(label))
		t.prose(label, under, b.text)
		for _, item := range b.items {
			t.prose(under, under+"  ", item)
		}
	case table:
		t.table(b.table)
	case code:
		under = phrase.Either(b.level == 0, t.under, "") // A numbered entry belongs to no text above it.
		for line := range strings.SplitSeq(b.text, "\n") {
			if b.label == shell {
				t.command(under, phrase.Printable(line))
			} else {
				t.line(under + phrase.Printable(line))
			}
		}
	}
	t.under = under
}

func (t *terminal) line(text string) {
	if t.gap && t.out.Len() > 0 {
		t.out.WriteByte('\n')
	}
	t.gap = false
	t.out.WriteString(strings.TrimRight(t.indent+text, " ") + "\n")
}

// prose writes a text between words. Its first line starts with first, and the others with rest.
func (t *terminal) prose(first, rest, text string) {
	for _, line := range wrap(first, rest, phrase.Printable(text), max(t.width-len(t.indent), 0)) {
		t.line(line)
	}
}

// shellWord matches a comment, or a word of the shell with its quotes. A flag and its value count as one word.
var shellWord = regexp.MustCompile(`#.*|(--?[\w-]+ (\b|\B'[^']*'))?('[^']*'|"(\\.|[^"\\])*"|\\.|[^ ])*`)

// command writes a line of shell. If that is too long, it goes on after a backslash, so that it can still be pasted.
func (t *terminal) command(under, text string) {
	room := t.width - len(t.indent)
	if t.width == 0 || length(under+text) <= room {
		t.line(under + text)
		return
	}
	under += text[:len(text)-len(strings.TrimLeft(text, " "))]
	line := under
	for _, word := range shellWord.FindAllString(text, -1) {
		if word == "" {
			continue
		} else if line != under && length(line+word)+2 > room && !strings.HasPrefix(word, "#") {
			t.line(line + `\`)
			line = under + "    "
		}
		line += word + " "
	}
	t.line(line)
}

// Wrap breaks the long lines of a text between words, and starts each new line with an indent. A line that is
// indented already is taken for code, and stays as it is. So does all for a width of 0.
func Wrap(text, indent string, width int) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.TrimSpace(line) == line {
			lines[i] = strings.Join(wrap("", indent, line, width), "\n")
		}
	}
	return strings.Join(lines, "\n")
}

func wrap(first, rest, text string, width int) (lines []string) {
	if width == 0 || length(first+text) <= width {
		return []string{first + text}
	}
	words := wordsOf(text)
	line := first + words[0]
	for _, word := range words[1:] {
		if word == "" || length(line)+1+length(word) <= width {
			line += " " + word
		} else {
			lines, line = append(lines, strings.TrimRight(line, " ")), rest+word
		}
	}
	return append(lines, line)
}

// sizeUnits stay on the line of the number before them.
var sizeUnits = []string{"B", "KiB", "MiB", "GiB", "TiB"}

// wordsOf splits a text at the spaces where a line may end: not between backticks, nor before a size's unit.
func wordsOf(text string) (words []string) {
	isPaired := strings.Count(text, "`")%2 == 0
	for word := range strings.SplitSeq(text, " ") {
		last := len(words) - 1
		isUnit := slices.Contains(sizeUnits, strings.TrimRight(word, ".,;:)"))
		if last >= 0 && (isUnit || isPaired && strings.Count(words[last], "`")%2 == 1) {
			words[last] += " " + word
		} else {
			words = append(words, word)
		}
	}
	return words
}

func length(text string) int { return utf8.RuneCountInString(text) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func (t *terminal) table(whole *Table) {
	shown, widths := whole.narrowed(max(t.width-len(t.indent), 0))
	cells := make([][]string, len(widths)) // the lines of each cell of one row
	shorteners := make([]*shortener, len(widths))
	for i, c := range shown.Columns {
		if slices.Contains(shown.Shorten, c.Name) {
			shorteners[i] = shown.shortener(i)
		}
	}
	for _, row := range append([][]string{shown.heading()}, shown.Rows...) {
		height := 1
		for i, cell := range row {
			if shorteners[i] != nil && length(cell) > widths[i] {
				cells[i] = shorteners[i].lines(phrase.Printable(cell), widths[i])
			} else {
				cells[i] = wrap("", " ", phrase.Printable(cell), widths[i])
			}
			height = max(height, len(cells[i]))
		}
		for n := range height {
			var line strings.Builder
			for i := range row {
				text := ""
				if n < len(cells[i]) {
					text = cells[i][n]
				}
				padding := spaces(widths[i] - length(text))
				line.WriteString(phrase.Either(shown.Columns[i].Right, padding+text, text+padding) + "  ")
			}
			t.line(line.String())
		}
	}
	isShown := func(name string) bool { return slices.Contains(shown.heading(), name) }
	if left := slices.DeleteFunc(cmp.Or(whole.Narrow, whole).heading(), isShown); len(left) > 0 {
		t.prose("", "  ", "A wider terminal adds: "+strings.Join(left, ", ")+".")
	}
}

// narrowed returns the columns to show in a width, and the width of each. They may still come to more.
func (t *Table) narrowed(width int) (*Table, []int) {
	widths, least := t.widths()
	excess := 2*(len(widths)-1) - width
	for _, w := range widths {
		excess += w
	}
	if width > 0 && excess > 0 && t.Narrow != nil {
		return t.Narrow.narrowed(width)
	}
	for ; width > 0 && excess > 0; excess-- {
		widest := -1
		for i := range widths {
			if widths[i] > least[i] && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	for _, name := range t.Drop {
		if i := slices.Index(t.heading(), name); width > 0 && excess > 0 && i >= 0 {
			return t.without(i).narrowed(width)
		}
	}
	return t, widths
}

// widths returns each column's full width, and the least that it can be given. A column of figures is never narrowed.
func (t *Table) widths() (full, least []int) {
	const wrapped, shortened, longestName = 12, 24, 36
	full, least = make([]int, len(t.Columns)), make([]int, len(t.Columns))
	for i, c := range t.Columns {
		full[i] = max(length(c.Name), each.Most(t.Rows, func(row []string) int { return length(row[i]) }))
		switch {
		case slices.Contains(t.Shorten, c.Name):
			least[i] = shortened
			names := t.shortener(i)
			for _, row := range t.Rows {
				if partsOf(row[i]) != nil {
					least[i] = max(least[i], min(length(names.within(row[i], 0)), longestName))
				}
			}
		case c.Right || full[i] <= wrapped || slices.Contains(t.Drop, c.Name):
			least[i] = full[i]
		default:
			longestWord := each.Most(t.Rows, func(row []string) int { return each.Most(wordsOf(row[i]), length) })
			least[i] = max(wrapped, longestWord+1)
		}
	}
	return full, least
}
