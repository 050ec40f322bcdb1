package sweeps

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A sheet is a CSV file of cases.
type sheet struct {
	file       string
	text       []byte
	keys       []string // for each column; "" for one that is passed over
	nameColumn int      // or -1
}

func parseCSV(text []byte, file string) (*Spec, error) {
	if err := input.CheckLines(text, file); err != nil {
		return nil, err
	}
	s := &sheet{file: file, text: text}
	table, err := s.open()
	if errors.Is(err, input.ErrNoHeader) {
		return nil, usererr.Errorf("%s: no header found; a CSV of cases names a key in each column, "+
			"such as in_channels,out_channels,size,kernel", file)
	} else if err != nil {
		return nil, err
	}
	s.nameColumn = namePlace(table.Header)
	for i, name := range table.Header {
		key, err := knownKey(name)
		switch {
		case name == "" || isLabel(name) || strings.HasPrefix(name, "Unnamed: "):
			key = ""
		case err != nil:
			return nil, usererr.Errorf("%s:%d: column %d: %w; a column headed comment is passed over",
				file, table.HeaderLine, i+1, err)
		case slices.Contains(s.keys, key):
			return nil, usererr.Errorf("%s:%d: there are two columns for %s", file, table.HeaderLine, key)
		}
		s.keys = append(s.keys, key)
	}
	for range s.entries {
		return &Spec{entries: s.entries, columns: s.keys}, nil
	}
	return nil, usererr.Errorf("%s has a header but no cases", file)
}

// open starts to read the sheet. Its header is the line that names the most keys.
func (s *sheet) open() (*input.CSV, error) {
	return input.NewCSV(bytes.NewReader(s.text), s.file, func(headings []string) int {
		return len(each.Keep(headings, func(heading string) bool { return keyOf(heading) != "" }))
	})
}

func (s *sheet) entries(yield func(entry, error) bool) {
	table, err := s.open()
	if err != nil {
		yield(entry{}, err)
		return
	}
	// Most cells repeat one above them, and so need no reading.
	parsed := make([]map[string]*setting, len(s.keys))
	for row, err := range table.Rows {
		if err != nil {
			yield(entry{}, err)
			return
		} else if s.isComment(row) || slices.Equal(row.Cells, table.Header) {
			continue
		}
		e, err := s.entry(table, row, parsed)
		if !yield(e, err) || err != nil {
			return
		}
	}
}

// isComment reports whether a row is a comment. In a column of labels, "#3" is a label.
func (s *sheet) isComment(row input.Row) bool {
	rest, marked := strings.CutPrefix(row.Cells[0], "#")
	return row.IsComment() || marked && s.keys[0] != "" && isDigits(rest)
}

// mostRemembered bounds the cells of one column that are kept parsed, and the values of each.
const mostRemembered = 1000

func (s *sheet) entry(table *input.CSV, row input.Row, parsed []map[string]*setting) (entry, error) {
	where := s.file + ":" + strconv.Itoa(row.Line)
	e := entry{where: where, settings: make(settings, 0, len(s.keys))}
	for i, cell := range row.Cells {
		if cell == "" {
			continue
		}
		if (i == 0 || i == s.nameColumn) && totalLabel.MatchString(cell) {
			return e, usererr.Errorf("%s: %q looks like a spreadsheet's row of totals, which is no case; "+
				"delete the row, or give the layer another name", where, cell)
		}
		if i >= len(s.keys) || i > 0 && table.Header[i] == "" {
			return e, usererr.Errorf("%s: %q is in column %d, which has no heading; a value with %q in it needs quotes",
				where, phrase.Clip(cell), i+1, table.Separator)
		}
		if i == s.nameColumn {
			e.settings = append(e.settings, nameSetting(keptAsText.ReplaceAllString(cell, "$1$2")))
		}
		if s.keys[i] == "" {
			continue
		}
		if strings.Contains(cell, "\n") {
			return e, usererr.Errorf("%s: a quotation mark in column %d is never closed", where, i+1)
		}
		known := parsed[i][cell]
		if known == nil {
			var err error
			if known, err = cellSetting(s.keys[i], where, cell); err != nil {
				return e, err
			}
			if parsed[i] == nil || len(parsed[i]) > mostRemembered || known.size > mostRemembered {
				parsed[i] = map[string]*setting{}
			}
			parsed[i][strings.Clone(cell)] = known
		}
		here := *known
		here.where = where
		e.settings = append(e.settings, &here)
	}
	return e, nil
}

var (
	// keptAsText matches ="007" and '=x, which keep a spreadsheet from making a cell a number or a formula.
	keptAsText    = regexp.MustCompile(`(?s)^="(.*)"$|^'([=+@\d-].*)$`)
	totalLabel    = regexp.MustCompile(`(?i)^(grand |sub-?)?totals?:?$`)
	groupedNumber = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)
	scientific    = regexp.MustCompile(`^(\d)\.(\d+)[eE]\+(\d\d)$`)
)

func cellSetting(key, where, cell string) (*setting, error) {
	// ="2.10" and '2.10 both keep a spreadsheet from making the cell a number.
	cell = strings.TrimSuffix(strings.TrimPrefix(cell, `="`), `"`)
	cell = strings.TrimPrefix(cell, "'")
	if m := scientific.FindStringSubmatch(cell); m != nil {
		exponent, _ := strconv.Atoi(m[3]) // It is two digits.
		if exponent != len(m[2]) {
			return nil, usererr.Errorf("%s: %s: %s may have been rounded; write all its digits", where, key, cell)
		}
		cell = m[1] + m[2]
	}
	one, err := newSetting(key, where, cell)
	switch {
	case err != nil:
		return nil, err
	case one.bare == nil && strings.Contains(cell, ",") && groupedNumber.MatchString(cell):
		return nil, one.errorf("%q could be one number or a list; write %s, or put a space after each comma",
			cell, strings.ReplaceAll(cell, ",", ""))
	case key == "torch" && cell == "2.1":
		return nil, one.errorf("a spreadsheet saves both 2.1 and 2.10 as 2.1; write 2.1.2 or 2.10.0")
	}
	return one, nil
}
