package sweeps

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
)

// headerWithin is how many lines a title may take above the header.
const headerWithin = 50

// A sheet is a CSV file of cases.
type sheet struct {
	file      string
	body      []byte // from the header on
	skipped   int    // lines above the header
	separator rune
	header    []string
	keys      []string // for each column; "" for one that is passed over
}

func parseCSV(text []byte, file string) (*Spec, error) {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; len(line) > maxCSVLine {
			return nil, input.Errorf("%s:%d: the line is longer than the limit of %s", file, number, units.Bytes(maxCSVLine))
		}
	}
	s := findHeader(text, file)
	if s == nil {
		return nil, input.Errorf("%s: no header found; a CSV of cases names a key in each column, such as in_channels,out_channels,size,kernel", file)
	}
	for i, name := range s.header {
		key, err := knownKey(name)
		switch {
		case name == "" || isLabel(name) || strings.HasPrefix(name, "Unnamed: "):
			key = ""
		case err != nil:
			return nil, input.Errorf("%s:%d: column %d: %w; a column headed name or comment is passed over", file, s.skipped+1, i+1, err)
		case slices.Contains(s.keys, key):
			return nil, input.Errorf("%s:%d: there are two columns for %s", file, s.skipped+1, key)
		}
		s.keys = append(s.keys, key)
	}
	for range s.entries {
		return &Spec{entries: s.entries}, nil
	}
	return nil, input.Errorf("%s has a header but no cases", file)
}

// findHeader takes the line and the separator that give the most keys, among the first lines.
func findHeader(text []byte, file string) *sheet {
	var best *sheet
	most, skipped, offset := 0, 0, 0
	for line := range bytes.Lines(text) {
		for _, separator := range ",;\t|" {
			s := &sheet{file: file, body: text[offset:], skipped: skipped, separator: separator}
			cells, _ := s.reader(line).Read() // A line that is no CSV has no keys.
			known := 0
			for _, cell := range cells {
				s.header = append(s.header, strings.TrimSpace(cell))
				if _, err := knownKey(cell); err == nil {
					known++
				}
			}
			if known > most && (s.header[0] == "#" || !strings.HasPrefix(s.header[0], "#")) {
				best, most = s, known
			}
		}
		if skipped, offset = skipped+1, offset+len(line); skipped > headerWithin {
			break
		}
	}
	return best
}

func (s *sheet) reader(text []byte) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = s.separator, -1, true
	r.TrimLeadingSpace, r.LazyQuotes = s.separator != '\t', true
	return r
}

func (s *sheet) entries(yield func(entry, error) bool) {
	r := s.reader(s.body)
	// Most cells repeat one above them, and so need no reading.
	parsed := make([]map[string]*setting, len(s.keys))
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			yield(entry{}, input.Errorf("%s: %w", s.file, err))
			return
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if s.isComment(cells[0]) || slices.Equal(cells, s.header) || !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			continue
		}
		line, _ := r.FieldPos(0)
		e, err := s.entry(s.file+":"+strconv.Itoa(s.skipped+line), cells, parsed)
		if !yield(e, err) || err != nil {
			return
		}
	}
}

// isComment reports whether a row's first cell makes it a comment. In a column of labels, "#3" is a label.
func (s *sheet) isComment(first string) bool {
	rest, marked := strings.CutPrefix(first, "#")
	return marked && (s.keys[0] != "" || !isDigits(rest))
}

var groupedNumber = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)

func (s *sheet) entry(where string, cells []string, parsed []map[string]*setting) (entry, error) {
	e := entry{where: where, settings: make(settings, 0, len(cells))}
	for i, cell := range cells {
		if cell == "" {
			continue
		}
		if i >= len(s.keys) || i > 0 && s.header[i] == "" {
			return e, input.Errorf("%s: %q is in column %d, which has no heading; a value with %q in it needs quotes", where, input.Clip(cell), i+1, s.separator)
		}
		if strings.Contains(cell, "\n") && (s.keys[i] != "" || strings.Count(cell, string(s.separator)) >= len(s.keys)-1) {
			return e, input.Errorf("%s: a quotation mark in column %d is never closed", where, i+1)
		}
		if s.keys[i] == "" {
			continue
		}
		known := parsed[i][cell]
		if known == nil {
			var err error
			if known, err = s.setting(s.keys[i], where, cell); err != nil {
				return e, err
			}
			if parsed[i] == nil || len(parsed[i]) > 1000 || len(known.values) > 1000 {
				parsed[i] = map[string]*setting{}
			}
			parsed[i][cell] = known
		}
		here := *known
		here.where = where
		e.settings = append(e.settings, &here)
	}
	return e, nil
}

func (s *sheet) setting(key, where, cell string) (*setting, error) {
	cell = strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(cell, `="`), `"`), "'") // Both keep a spreadsheet from making it a number.
	one, err := newSetting(key, where, cell)
	switch {
	case err != nil:
		return nil, err
	case groupedNumber.MatchString(cell) && one.bare == nil:
		return nil, one.errorf("%q could be one number or a list; write %s, or put a space after each comma", cell, strings.ReplaceAll(cell, ",", ""))
	case key == "torch" && cell == "2.1":
		return nil, one.errorf("a spreadsheet saves both 2.1 and 2.10 as 2.1; write 2.1.2 or 2.10.0")
	}
	return one, nil
}
