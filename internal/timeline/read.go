package timeline

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
)

// headSize is how much of a file's start tells what it is.
const headSize = 1 << 14

var (
	usedKey = regexp.MustCompile(`(?i)(^|[",;\t|]\s*)used[_ -]bytes\s*([",;\t|\r\n]|$)`)
	timeKey = regexp.MustCompile(`(?i)(^|[",;\t|]\s*)time[_ -]ms\s*([",;\t|\r\n]|$)`)
	// rowKey finds a JSON row below a stray line, which is then named as the fault.
	rowKey = regexp.MustCompile(`(?m)^\{.*"used_bytes"\s*:`)
)

// namesKeys reports whether a line, a JSON object or a CSV header, has a timeline's two main keys.
func namesKeys(line []byte) bool { return usedKey.Match(line) && timeKey.Match(line) }

// Is reports whether the text that starts with head is a timeline, and not results.
func Is(head []byte) bool {
	head, _ = io.ReadAll(io.LimitReader(input.Text(bytes.NewReader(head)), headSize)) // A cut character changes nothing.
	if isJSON(head) {
		return namesKeys(head)
	}
	return slices.ContainsFunc(bytes.FieldsFunc(head, func(r rune) bool { return r == '\n' || r == '\r' }), namesKeys)
}

func isJSON(head []byte) bool {
	head = bytes.TrimSpace(head)
	return len(head) > 0 && (head[0] == '{' || head[0] == '[')
}

// IsFile is Is for a regular file. It is false for all else, since reading a pipe would use it up.
func IsFile(path string) bool {
	if !isRegular(path) {
		return false
	}
	f, err := input.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, headSize)) // The reader that follows reports a fault.
	return Is(head)
}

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

// Read reads one timeline, JSON Lines or CSV; name stands in its messages. A
// last line that was cut short is a warning. Any other bad line, and a file
// with no samples, are bad input.
func Read(r io.Reader, name string) (series []Series, warnings []string, err error) {
	text := bufio.NewReaderSize(input.Text(r), headSize)
	head, _ := text.Peek(headSize) // A read error comes again below.
	parse := new(csvParser).parse
	if isJSON(head) || rowKey.Match(head) {
		parse = parseJSON
		if bytes.HasPrefix(bytes.TrimSpace(head), []byte("[")) {
			return nil, nil, input.Errorf("%s is a JSON array, and a timeline has one object a line; `jq -c '.[]'` converts it", name)
		}
	}
	index := map[Track]int{}
	lines := bufio.NewScanner(text)
	lines.Split(scanLines)
	for number := 1; lines.Scan(); number++ {
		line := lines.Text()
		atEnd := !strings.ContainsAny(line, "\r\n")
		row, err := parse(strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff"))
		if row == nil && err == nil {
			continue
		}
		var s Sample
		if err == nil {
			s, err = sampleOf(row)
		}
		// A CSV row that is cut in its last cell still parses, with a total that no card has.
		if atEnd && len(series) > 0 && (err != nil || !slices.ContainsFunc(series, func(t Series) bool { return t.TotalBytes == s.TotalBytes })) {
			warnings = append(warnings, fmt.Sprintf("%s:%d: the last line is cut short, and was left out", name, number))
			break
		} else if err != nil {
			return nil, nil, input.Errorf("%s:%d: %w", name, number, err)
		}
		key := Track{Run: s.Run, Started: s.Started, GPU: s.GPU, UUID: s.UUID}
		i, seen := index[key]
		if !seen {
			i, index[key] = len(series), len(series)
			series = append(series, Series{Track: s.Track, File: name})
		}
		series[i].Points = append(series[i].Points, s.Point)
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, nil, input.Errorf("%s has a line far too long for a timeline", name)
	} else if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", name, err)
	} else if len(series) == 0 {
		return nil, nil, input.Errorf("%s holds no samples; a timeline has rows of time_ms and used_bytes", name)
	}
	for _, s := range series {
		slices.SortStableFunc(s.Points, func(a, b Point) int { return cmp.Compare(a.TimeMS, b.TimeMS) })
	}
	return series, warnings, nil
}

// sampleOf validates one row of either format, given as each key's text.
func sampleOf(row map[string]string) (Sample, error) {
	var err error
	number := func(key string, most float64, whole bool) float64 {
		text := strings.TrimSpace(row[key])
		if text == "" && key != "time_ms" && key != "used_bytes" {
			return 0
		}
		value, bad := strconv.ParseFloat(text, 64)
		switch {
		case text == "":
			err = cmp.Or(err, fmt.Errorf("%s is missing", key))
		case bad != nil || !(0 <= value && value <= most) || whole && value != math.Trunc(value):
			err = cmp.Or(err, fmt.Errorf("%s cannot be %q; it is a plain number, 0 or more", key, input.Clip(text)))
		case whole && strings.ContainsAny(text, "eE"):
			err = cmp.Or(err, fmt.Errorf("%s is %s, which a spreadsheet has rounded; use the original file", key, input.Clip(text)))
		}
		return value
	}
	if version := number("format", math.MaxInt32, true); err == nil && version > Format {
		return Sample{}, fmt.Errorf("format %.0f is newer than this convcliff reads (%d); update convcliff", version, Format)
	}
	text := func(key string) string { return strings.TrimSpace(input.Printable(row[key])) }
	s := Sample{
		Point{number("time_ms", 1e13, false), int64(number("used_bytes", 1<<52, true))},
		Track{text("run"), text("started"), int(number("gpu", math.MaxInt32, true)), text("gpu_name"), text("gpu_uuid"), int64(number("total_bytes", 1<<52, true))},
	}
	if err == nil && s.TotalBytes != 0 && s.UsedBytes > s.TotalBytes {
		err = fmt.Errorf("used_bytes (%d) is more than total_bytes (%d)", s.UsedBytes, s.TotalBytes)
	}
	return s, err
}
