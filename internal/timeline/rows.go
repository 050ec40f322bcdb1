package timeline

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
)

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// scanLines splits after LF, CRLF or CR, and keeps the ending, which only a last line can lack.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case len(data) == 0, !atEOF && (end == 0 || end == len(data) && data[end-1] == '\r'):
		return 0, nil, nil
	case end == 0:
		end = len(data)
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}

// parseJSON returns the text of each key of one line, or nil for a blank line.
func parseJSON(line string) (map[string]string, error) {
	if strings.TrimSpace(line) == "" {
		return nil, nil
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &object); err != nil {
		return nil, errors.New("this line is not one whole JSON object")
	}
	row := make(map[string]string, len(object))
	for key, raw := range object {
		text := string(raw)
		if raw[0] == '"' || raw[0] == 'n' {
			text = ""
			_ = json.Unmarshal(raw, &text) // It has been parsed once.
		}
		row[key] = text
	}
	return row, nil
}

// csvParser reads CSV a line at a time, as spreadsheets save it too: with any
// usual separator, titles above the header, and empty rows.
type csvParser struct {
	header    []string
	separator rune
}

// parse returns the text of each column of one line, or nil for a line that holds no sample.
func (p *csvParser) parse(line string) (map[string]string, error) {
	if namesKeys([]byte(line)) { // Joined files have a header each.
		for _, separator := range ",;\t|" {
			cells, _ := split(line, separator)
			for i := range cells {
				cells[i] = input.Fold(cells[i])
			}
			if slices.Contains(cells, "used_bytes") && slices.Contains(cells, "time_ms") {
				for _, key := range columns {
					if i := slices.Index(cells, key); i >= 0 && slices.Contains(cells[i+1:], key) {
						return nil, fmt.Errorf("two columns are called %s", key)
					}
				}
				p.header, p.separator = cells, separator
				return nil, nil
			}
		}
	}
	if p.header == nil || strings.Trim(line, ",;|\t \"") == "" {
		return nil, nil
	}
	cells, err := split(line, p.separator)
	if err != nil {
		return nil, errors.New("a quotation mark is out of place")
	}
	row := make(map[string]string, len(p.header))
	for i := range max(len(cells), len(p.header)) {
		switch {
		case i < len(cells) && i < len(p.header):
			row[p.header[i]] = cells[i]
		case i < len(cells) && strings.TrimSpace(cells[i]) != "", i < len(p.header) && slices.Contains(columns, p.header[i]):
			return nil, fmt.Errorf("this row has %d cells, and the header has %d", len(cells), len(p.header))
		}
	}
	if p.separator == ';' { // Where cells end in semicolons, the comma is the decimal mark.
		row["time_ms"] = strings.Replace(row["time_ms"], ",", ".", 1)
	}
	return row, nil
}

func split(line string, separator rune) ([]string, error) {
	if !strings.Contains(line, `"`) {
		return strings.Split(line, string(separator)), nil
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
	return reader.Read()
}
