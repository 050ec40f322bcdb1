package timeline

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/timeline/heading"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Load reads timeline files, and returns their series in order of appearance.
func Load(paths ...string) (series []Series, warnings []string, err error) {
	for _, path := range paths {
		f, err := input.Open(path)
		if err != nil {
			return nil, nil, err
		}
		more, noted, err := Read(f, path)
		if err = errors.Join(err, f.Close()); err != nil {
			return nil, nil, err
		}
		series, warnings = append(series, more...), append(warnings, noted...)
	}
	return series, warnings, nil
}

// Read reads one timeline: our own, as JSON Lines or CSV, or a memory log in CSV from
// nvidia-smi or a script. name stands in its messages. A last line that was cut short is
// a warning. Any other bad line, and a file with no samples, are bad input.
func Read(r io.Reader, name string) (series []Series, warnings []string, err error) {
	text := input.NewReader(r, name)
	c := &collector{file: name, index: map[Track]int{}}
	err = c.read(text)
	if err == nil && len(c.series) == 0 {
		err = usererr.Errorf("%s holds no samples", name)
	}
	if err != nil {
		return nil, nil, cmp.Or(text.WrongKind(input.Timeline, input.Table), err)
	}
	for _, s := range c.series {
		slices.SortStableFunc(s.Points, byTime)
	}
	return c.series, c.warnings, nil
}

func byTime(a, b Point) int { return cmp.Compare(a.TimeMS, b.TimeMS) }

// A collector gathers the samples of one file into series.
type collector struct {
	file     string
	series   []Series
	index    map[Track]int // into series, by what tells tracks apart
	warnings []string
	rows     int // that were taken so far
}

// jsonRow finds a row of JSON even below a stray line, which is then named as the fault.
var jsonRow = regexp.MustCompile(`\A\s*\{|(?m)^\{.*"used_bytes"\s*:`)

func (c *collector) read(text io.Reader) error {
	const headSize = 1 << 14
	buffered := bufio.NewReaderSize(text, headSize)
	head, err := buffered.Peek(headSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(head) < headSize && len(bytes.TrimSpace(head)) == 0:
		return nil
	case jsonArray.Match(head):
		return usererr.Errorf("%s is a JSON array, and a timeline has one object a line; `jq -c '.[]'` converts it",
			c.file)
	case jsonRow.Match(head):
		return c.readJSON(input.NewLines(buffered, c.file))
	}
	table, err := input.NewCSV(buffered, c.file, rateHeader)
	switch {
	case errors.Is(err, input.ErrNoHeader):
		return usererr.Errorf("%s has no column of used memory; a timeline has one, such as used_bytes, "+
			"memory.used [MiB] or gpu0_mib, and one of time, such as time_ms, time_s or timestamp", c.file)
	case err != nil:
		return err
	case isOwnHeader(table.Header):
		return c.readCSV(table)
	}
	return c.readLog(table)
}

var jsonArray = regexp.MustCompile(`\A\s*\[\s*[{\]]`)

// rateHeader counts the headings that mean something, in a line that names used memory.
func rateHeader(headings []string) int {
	known, hasUsed := 0, false
	for _, name := range headings {
		role := heading.Read(name).Role
		hasUsed = hasUsed || role == heading.UsedMemory
		if role != "" {
			known++
		}
	}
	if !hasUsed {
		return 0
	}
	return known
}

// add puts a sample in its series, and returns that.
func (c *collector) add(s Sample) *Series {
	key := Track{Run: s.Run, Started: s.Started, GPU: s.GPU, UUID: s.UUID}
	i, seen := c.index[key]
	if !seen {
		i = len(c.series)
		c.index[key] = i
		c.series = append(c.series, Series{Track: s.Track, File: c.file})
	}
	c.series[i].Points = append(c.series[i].Points, s.Point)
	return &c.series[i]
}

func (c *collector) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, c.file+": "+fmt.Sprintf(format, args...))
}

func (c *collector) errorAt(line int, err error) error {
	return usererr.Errorf("%s:%d: %w", c.file, line, err)
}

// errCut is the error of a last row that has no line end, and whose last cell looks cut short.
var errCut = errors.New("the last line is cut short, and was left out")

// readRows is the one loop over a CSV, ours or another program's. add takes all of a row, or none of it.
func (c *collector) readRows(table *input.CSV, add func(row input.Row) error) error {
	for row, err := range table.Rows {
		if err == nil && !row.IsComment() {
			err = c.endRow(add(row), row.Line, row.Ended)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// endRow places a row's error in the file. A bad last line with no line end, after good ones, is only a warning.
func (c *collector) endRow(err error, line int, isEnded bool) error {
	switch {
	case err == nil:
	case !isEnded && c.rows > 0:
		c.warnings = append(c.warnings, fmt.Sprintf("%s:%d: %v", c.file, line, errCut))
	default:
		return c.errorAt(line, err)
	}
	return nil
}

// checkCells refuses a row with cells past its header, or one that lacks a cell which is needed.
func checkCells(cells []string, headings int, isNeeded func(place int) bool) error {
	for i := min(len(cells), headings); i < max(len(cells), headings); i++ {
		if i < len(cells) && cells[i] != "" || i < headings && isNeeded(i) {
			return fmt.Errorf("this row has %d cells, and the header has %d", len(cells), headings)
		}
	}
	return nil
}
