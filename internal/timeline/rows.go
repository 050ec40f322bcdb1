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

	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/timeline/heading"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A row holds the text of each key of one line of our own format.
type row map[string]string

func (c *collector) readJSON(lines *input.Lines) error {
	reader := jsonReader{row: row{}}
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
		r, err := reader.read(line)
		if err == nil {
			err = c.addRow(r, lines.Ended)
		}
		if err := c.endRow(err, lines.Number, lines.Ended); err != nil {
			return err
		}
	}
}

// A jsonReader turns lines of JSON into rows. Most of a line repeats the one before, so it keeps what it can.
type jsonReader struct {
	decoder jsontext.Decoder
	// keys and values are the last line's, in its order.
	keys, values []jsonText
	row          row
}

// A jsonText is a key or a value as a line spells it, and its text.
type jsonText struct{ spelled, text string }

var errNoObject = errors.New("this line is not one whole JSON object")

// read returns a line's row, which is valid until the next call.
func (j *jsonReader) read(line []byte) (row, error) {
	j.decoder.Reset(bytes.NewBuffer(line), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if start, err := j.decoder.ReadToken(); err != nil || start.Kind() != '{' {
		return nil, errNoObject
	}
	clear(j.row)
	for i := 0; j.decoder.PeekKind() != '}'; i++ {
		if i == len(j.keys) {
			j.keys, j.values = append(j.keys, jsonText{}), append(j.values, jsonText{})
		}
		if !j.next(&j.keys[i]) || !j.next(&j.values[i]) {
			return nil, errNoObject
		}
		j.row[j.keys[i].text] = j.values[i].text
	}
	if _, err := j.decoder.ReadToken(); err != nil || len(bytes.TrimSpace(line[j.decoder.InputOffset():])) > 0 {
		return nil, errNoObject
	}
	return j.row, nil
}

// next reads a key or a value over the one that the last line had there. The text of null is "".
func (j *jsonReader) next(into *jsonText) bool {
	value, err := j.decoder.ReadValue()
	if err == nil && string(value) != into.spelled {
		into.spelled = string(value)
		if into.text = into.spelled; value[0] == '"' || value[0] == 'n' {
			into.text = ""
			_ = json.Unmarshal(value, &into.text) // It has been parsed once.
		}
	}
	return err == nil
}

// isOwnHeader reports whether a CSV is in our own format. A script's
// log may have the two main keys too, and then other names for the card.
func isOwnHeader(headings []string) bool {
	keys := each.Map(headings, usererr.Fold)
	if !slices.Contains(keys, "time_ms") || !slices.Contains(keys, "used_bytes") {
		return false
	}
	namesCard := func(key string) bool {
		role := heading.Read(key).Role
		return role == heading.CardIndex || role == heading.CardID
	}
	return slices.Contains(keys, "gpu") || slices.Contains(keys, "run") || slices.Contains(keys, "gpu_uuid") ||
		!slices.ContainsFunc(keys, namesCard)
}

func (c *collector) readCSV(table *input.CSV) error {
	var keys []string
	takeHeader := func(header []string) error {
		keys = each.Map(header, usererr.Fold)
		for i, key := range keys {
			if slices.Contains(columns, key) && slices.Contains(keys[:i], key) {
				return fmt.Errorf("two columns are called %s", key)
			}
		}
		return nil
	}
	if err := takeHeader(table.Header); err != nil {
		return c.errorAt(table.HeaderLine, err)
	}
	isNeeded, r := func(place int) bool { return slices.Contains(columns, keys[place]) }, row{}
	return c.readRows(table, func(next input.Row) error {
		if slices.ContainsFunc(next.Cells, isUsedBytes) && isOwnHeader(next.Cells) { // Joined files have one each.
			clear(r)
			return takeHeader(next.Cells)
		} else if err := checkCells(next.Cells, len(keys), isNeeded); err != nil {
			return err
		}
		for i, cell := range next.Cells[:min(len(next.Cells), len(keys))] {
			r[keys[i]] = cell
		}
		r["time_ms"] = withDecimalPoint(r["time_ms"], table.Separator)
		return c.addRow(r, next.Ended)
	})
}

func isUsedBytes(cell string) bool { return len(cell) < 16 && usererr.Fold(cell) == "used_bytes" }

// withDecimalPoint mends a number from a file whose cells end in semicolons, where the comma is the decimal mark.
func withDecimalPoint(number string, separator rune) string {
	if separator != ';' {
		return number
	}
	return strings.Replace(number, ",", ".", 1)
}

func (c *collector) addRow(r row, isEnded bool) error {
	s, err := r.sample()
	// A CSV row that is cut in its last cell still parses, with a total that no card has.
	hasTotal := func(other Series) bool { return other.TotalBytes == s.TotalBytes }
	if err != nil {
		return err
	} else if !isEnded && c.rows > 0 && !slices.ContainsFunc(c.series, hasTotal) {
		return errCut
	}
	c.add(s)
	c.rows++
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
