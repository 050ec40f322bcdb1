package input

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// maxTitle is how many lines may stand above a header, which must also be within headSize.
const maxTitle = 50

const separators = ",;\t|"

// ErrNoHeader is the error of [NewCSV] for text that has no header.
var ErrNoHeader = errors.New("no header found")

// A CSV reads a table as programs and spreadsheets save it: with any usual
// separator and line end, a title above the header, spaces and empty rows.
type CSV struct {
	// Header holds the headings, trimmed.
	Header     []string
	HeaderLine int
	Separator  rune

	feed   *lineFeed
	parser *csv.Reader
}

// A Row is one row of a [CSV] that is not empty.
type Row struct {
	Line  int      // where it starts
	Cells []string // trimmed, and valid until the next row is read
	// Ended is false for a last row with no line end, which may have been cut short.
	Ended bool
}

// notComment matches a row's number, "#3", and a spreadsheet's error, "#DIV/0!".
var notComment = regexp.MustCompile(`^#(\d+|N/A|[A-Z/0]+[!?])$`)

// IsComment reports whether the row starts with "#" and is no data.
func (r Row) IsComment() bool {
	return strings.HasPrefix(r.Cells[0], "#") && !notComment.MatchString(r.Cells[0])
}

// NewCSV finds the header of text: of its first lines, split at each separator, the
// one that score rates highest. A line that is no header must score 0.
func NewCSV(text io.Reader, name string, score func(headings []string) int) (*CSV, error) {
	buffered := bufio.NewReaderSize(text, headSize)
	start, readErr := buffered.Peek(headSize)
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		return nil, readErr
	}
	c := findHeader(start, score)
	if c == nil {
		return nil, ErrNoHeader
	}
	lines := NewLines(buffered, name)
	for range c.HeaderLine {
		if _, err := lines.Next(); err != nil {
			return nil, err
		}
	}
	c.feed = &lineFeed{lines: lines}
	c.parser = newParser(c.feed, c.Separator)
	return c, nil
}

// findHeader returns a CSV that has only its exported fields, or nil.
func findHeader(start []byte, score func([]string) int) *CSV {
	var best *CSV
	highest, number := 0, 0
	for line := range bytes.Lines(Tidy(start)) {
		number++
		if number > maxTitle+1 {
			break
		}
		for _, separator := range separators {
			cells, _ := newParser(bytes.NewReader(line), separator).Read() // An empty line has no cells.
			trimAll(cells)
			if len(cells) == 0 || strings.HasPrefix(cells[0], "#") && cells[0] != "#" {
				continue // It is a comment.
			}
			if points := score(cells); points > highest {
				best, highest = &CSV{Header: cells, HeaderLine: number, Separator: separator}, points
			}
		}
	}
	return best
}

func newParser(r io.Reader, separator rune) *csv.Reader {
	parser := csv.NewReader(r)
	parser.Comma = separator
	parser.FieldsPerRecord = -1
	parser.ReuseRecord = true
	parser.LazyQuotes = true
	parser.TrimLeadingSpace = separator != '\t'
	return parser
}

func trimAll(cells []string) {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
}

// Rows yields the rows that follow the header, and ends after an error. A header that comes again, as in joined
// files, is a row like any other.
func (c *CSV) Rows(yield func(Row, error) bool) {
	for {
		row, err := c.next()
		if errors.Is(err, io.EOF) || !yield(row, err) || err != nil {
			return
		}
	}
}

func (c *CSV) next() (Row, error) {
	for {
		c.feed.rowBytes = 0
		cells, err := c.parser.Read()
		if err != nil {
			return Row{}, err
		}
		line, _ := c.parser.FieldPos(0)
		row := Row{Line: c.HeaderLine + line, Cells: cells, Ended: c.feed.lines.Ended}
		if row.Line < c.feed.lines.Number {
			if column := slices.IndexFunc(cells, c.swallowsRows); column >= 0 {
				return Row{}, usererr.Errorf("%s:%d: a quotation mark in column %d is never closed",
					c.feed.lines.name, row.Line, column+1)
			}
		}
		trimAll(cells)
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			return row, nil
		}
	}
}

// swallowsRows tells a stray quotation mark from a note of several lines.
func (c *CSV) swallowsRows(cell string) bool {
	return strings.Contains(cell, "\n") && strings.Count(cell, string(c.Separator)) >= len(c.Header)-1
}

// A lineFeed gives the parser one line at a time, so that it is known which lines make a row.
type lineFeed struct {
	lines    *Lines
	pending  bytes.Buffer
	rowBytes int
	rowLine  int
}

func (f *lineFeed) Read(p []byte) (int, error) {
	if f.pending.Len() == 0 {
		line, err := f.lines.Next()
		if err != nil {
			return 0, err
		}
		if f.rowBytes == 0 {
			f.rowLine = f.lines.Number
		}
		if f.rowBytes > 0 || len(line) > 0 {
			f.rowBytes += len(line) + 1
		}
		if f.rowBytes > MaxLine {
			return 0, usererr.Errorf("%s:%d: the row is longer than the limit of %s; is a quotation mark never closed?",
				f.lines.name, f.rowLine, units.Bytes(MaxLine))
		}
		f.pending.Write(line)
		f.pending.WriteByte('\n')
	}
	return f.pending.Read(p)
}
