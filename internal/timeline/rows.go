package timeline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A row holds the text of each key of one line of our own format.
type row map[string]string

func (c *collector) readJSON(lines *input.Lines) error {
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		r, rowErr := parseJSON(line)
		if err := c.addRow(r, rowErr, lines.Number, lines.Ended); err != nil {
			return err
		}
	}
}

func parseJSON(line []byte) (row, error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(line, &object); err != nil {
		return nil, errors.New("this line is not one whole JSON object")
	}
	r := make(row, len(object))
	for key, raw := range object {
		text := string(raw)
		if raw[0] == '"' || raw[0] == 'n' {
			text = ""
			_ = json.Unmarshal(raw, &text) // It has been parsed once.
		}
		r[key] = text
	}
	return r, nil
}

// isOwnHeader reports whether a CSV is in our own format. A script's
// log may have the two main keys too, and then other names for the card.
func isOwnHeader(headings []string) bool {
	keys := foldAll(headings)
	if !slices.Contains(keys, "time_ms") || !slices.Contains(keys, "used_bytes") {
		return false
	}
	namesCard := func(key string) bool {
		role := input.ReadHeading(key).Role
		return role == input.CardIndex || role == input.CardID
	}
	return slices.Contains(keys, "gpu") || slices.Contains(keys, "run") || slices.Contains(keys, "gpu_uuid") ||
		!slices.ContainsFunc(keys, namesCard)
}

func foldAll(headings []string) []string {
	keys := make([]string, len(headings))
	for i, heading := range headings {
		keys[i] = usererr.Fold(heading)
	}
	return keys
}

func (c *collector) readCSV(table *input.CSV) error {
	keys, err := keysOf(table.Header)
	if err != nil {
		return c.errorAt(table.HeaderLine, err)
	}
	for {
		next, err := table.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// Joined files have a header each.
		if slices.ContainsFunc(next.Cells, isUsedBytes) && isOwnHeader(next.Cells) {
			if keys, err = keysOf(next.Cells); err != nil {
				return c.errorAt(next.Line, err)
			}
			continue
		}
		r, rowErr := parseCells(keys, next.Cells)
		if rowErr == nil {
			r["time_ms"] = withDecimalPoint(r["time_ms"], table.Separator)
		}
		if err := c.addRow(r, rowErr, next.Line, next.Ended); err != nil {
			return err
		}
	}
}

func isUsedBytes(cell string) bool { return len(cell) < 16 && usererr.Fold(cell) == "used_bytes" }

// withDecimalPoint mends a number from a file whose cells end in semicolons, where the comma is the decimal mark.
func withDecimalPoint(number string, separator rune) string {
	if separator != ';' {
		return number
	}
	return strings.Replace(number, ",", ".", 1)
}

func keysOf(header []string) ([]string, error) {
	keys := foldAll(header)
	for _, key := range columns {
		first := slices.Index(keys, key)
		if first >= 0 && slices.Contains(keys[first+1:], key) {
			return nil, fmt.Errorf("two columns are called %s", key)
		}
	}
	return keys, nil
}

func parseCells(keys, cells []string) (row, error) {
	r := make(row, len(keys))
	for i := range max(len(cells), len(keys)) {
		switch {
		case i < len(cells) && i < len(keys):
			r[keys[i]] = cells[i]
		case i < len(cells) && cells[i] != "", i < len(keys) && slices.Contains(columns, keys[i]):
			return nil, wrongCellCount(len(cells), len(keys))
		}
	}
	return r, nil
}

func wrongCellCount(cells, headings int) error {
	return fmt.Errorf("this row has %d cells, and the header has %d", cells, headings)
}

// addRow takes a row, or the error that came in its place. A last line that is not ended may be cut short.
func (c *collector) addRow(r row, err error, line int, ended bool) error {
	var s Sample
	if err == nil {
		s, err = r.sample()
	}
	// A CSV row that is cut in its last cell still parses, with a total that no card has.
	hasTotal := func(other Series) bool { return other.TotalBytes == s.TotalBytes }
	isCut := !ended && len(c.series) > 0 && (err != nil || !slices.ContainsFunc(c.series, hasTotal))
	switch {
	case isCut:
		c.warnOfCut(line)
	case err != nil:
		return c.errorAt(line, err)
	default:
		c.add(s)
	}
	return nil
}

// The largest time and size that a timeline may hold.
const (
	mostMS    = 1e13
	mostBytes = 1 << 52
)

// sample validates the row.
func (r row) sample() (Sample, error) {
	var err error
	number := func(key string, most float64, whole bool) float64 {
		text := strings.TrimSpace(r[key])
		if text == "" && key != "time_ms" && key != "used_bytes" {
			return 0
		}
		value, bad := strconv.ParseFloat(text, 64)
		switch {
		case text == "":
			err = cmp.Or(err, fmt.Errorf("%s is missing", key))
		case bad != nil || !(0 <= value && value <= most) || whole && value != math.Trunc(value):
			err = cmp.Or(err, input.CheckUTF8(text),
				fmt.Errorf("%s cannot be %q; it is a plain number, 0 or more", key, phrase.Clip(text)))
		case whole && strings.ContainsAny(text, "eE"):
			err = cmp.Or(err, rounded(key, text))
		}
		return value
	}
	version := number("format", math.MaxInt32, true)
	if err == nil && version > Format {
		return Sample{}, fmt.Errorf("format %.0f is newer than this convcliff reads (%d); update convcliff",
			version, Format)
	}
	text := func(key string) string { return strings.TrimSpace(phrase.Printable(r[key])) }
	s := Sample{
		Point{TimeMS: number("time_ms", mostMS, false), UsedBytes: int64(number("used_bytes", mostBytes, true))},
		Track{
			Run: text("run"), Started: text("started"),
			GPU: int(number("gpu", math.MaxInt32, true)), Name: text("gpu_name"), UUID: text("gpu_uuid"),
			TotalBytes: int64(number("total_bytes", mostBytes, true)),
		},
	}
	if err == nil && s.TotalBytes != 0 && s.UsedBytes > s.TotalBytes {
		err = fmt.Errorf("used_bytes (%d) is more than total_bytes (%d)", s.UsedBytes, s.TotalBytes)
	}
	return s, err
}

func rounded(key, text string) error {
	return fmt.Errorf("%s is %s, which a spreadsheet has rounded; use the original file", key, phrase.Clip(text))
}
