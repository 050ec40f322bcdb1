package results

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
)

// maxLine is the longest record that is read, in bytes.
const maxLine = 64 * units.MiB

// A LineError is a line that holds no record. Reading goes on after it.
type LineError struct {
	File string
	Line int // from 1
	// Torn is true for a last line that was cut short, as by a killed sweep.
	Torn bool
	Err  error
}

func (e *LineError) Error() string {
	if e.Torn {
		return fmt.Sprintf("%s:%d: the last line is torn (cut short)", e.File, e.Line)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *LineError) Unwrap() error { return e.Err }

// Read yields the records of r, which errors call name. After a [*LineError]
// it goes on; any other error, such as a newer format, is the last thing yielded.
// It also reads what jq makes of a file: indented records, or an array of them.
func Read(r io.Reader, name string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		s := splitter{Scanner: bufio.NewScanner(input.Text(r))}
		s.Buffer(make([]byte, 64*units.KiB), maxLine)
		s.Split(s.next)
		for s.Scan() {
			record, err := decode(s.Bytes())
			var newer newerFormat
			var syntax *json.SyntaxError
			switch {
			case errors.As(err, &newer):
				yield(Record{}, input.Errorf("%s:%d: %w", name, s.line, err))
				return
			case err != nil:
				err = &LineError{File: name, Line: s.line, Torn: s.last && errors.As(err, &syntax), Err: err}
			}
			if !yield(record, err) {
				return
			}
		}
		if errors.Is(s.Err(), bufio.ErrTooLong) {
			yield(Record{}, input.Errorf("%s:%d: a record is longer than the limit of %s", name, s.passed+1, units.Bytes(maxLine)))
		} else if s.Err() != nil {
			yield(Record{}, fmt.Errorf("read %s: %w", name, s.Err()))
		}
	}
}

// A splitter cuts a file into the text of its records.
type splitter struct {
	*bufio.Scanner
	line   int  // where the current record starts
	passed int  // line ends before the next one
	last   bool // nothing follows the current record
}

// recordStart opens every record that we write.
var recordStart = []byte(`{"format":`)

func (s *splitter) next(data []byte, atEOF bool) (advance int, token []byte, err error) {
	rest := bytes.TrimLeft(data, " \t\r\n,[]\ufeff\x1a")
	start := len(data) - len(rest)
	end := recordEnd(rest)
	if end < 0 && atEOF {
		end = len(rest)
	}
	if end <= 0 {
		s.passed += bytes.Count(data[:start], []byte("\n"))
		return start, nil, nil
	}
	s.line = s.passed + bytes.Count(data[:start], []byte("\n")) + 1
	s.passed = s.line - 1 + bytes.Count(rest[:end], []byte("\n"))
	s.last = atEOF && end == len(rest)
	return start + end, bytes.TrimRight(rest[:end], " \t\r\n,]"), nil
}

// recordEnd returns the length of the record that opens data, or -1 if more is needed.
func recordEnd(data []byte) int {
	end := bytes.IndexByte(data, '\n')
	if end >= 0 && bytes.HasPrefix(data, []byte("{")) && len(bytes.TrimSpace(data[1:end])) == 0 {
		var indented json.RawMessage
		if err := json.NewDecoder(bytes.NewReader(data)).Decode(&indented); err == nil {
			return len(indented)
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			return -1
		}
	}
	line := data
	if end >= 0 {
		line = data[:end]
	}
	// Joining files with cat puts the next record on a torn line.
	if len(line) > 1 {
		if next := bytes.Index(line[1:], recordStart); next >= 0 {
			return next + 1
		}
	}
	return end
}

type newerFormat int

func (f newerFormat) Error() string {
	return fmt.Sprintf("the record is in format %d, and this convcliff reads up to format %d; upgrade convcliff", int(f), Format)
}

// pointZero matches a whole number as pandas writes it in a column that has nulls.
var pointZero = regexp.MustCompile(`((?:":|\[|,)\s*\d+)\.0\b`)

func decode(text []byte) (Record, error) {
	r := Record{Case: conv.Default()}
	err := json.Unmarshal(text, &r) // A key of the wrong type does not stop the others from being read.
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		err = json.Unmarshal(pointZero.ReplaceAll(text, []byte("$1")), &r)
	}
	switch {
	case r.Format > Format:
		return Record{}, newerFormat(r.Format)
	case err != nil:
		return Record{}, fmt.Errorf("not a record: %w", err)
	}
	r.Case = r.Case.Normalize()
	if err := r.check(); err != nil {
		return Record{}, err
	}
	return r, nil
}

// check is the one place where a loaded record is validated.
func (r *Record) check() error {
	switch {
	case r.Format < 1:
		return errors.New(`not a record: it has no "format"`)
	case !slices.Contains([]Status{OK, Invalid, Unsupported, OOM, Crashed, Timeout}, r.Status):
		return fmt.Errorf("unknown status %q", input.Clip(string(r.Status)))
	case !slices.Contains([]Evidence{Measured, Replayed, Planned, Derived}, r.Evidence):
		return fmt.Errorf("unknown evidence %q", input.Clip(string(r.Evidence)))
	case r.Sweep != nil && (r.Sweep.Index < 0 || r.Sweep.Shard < 0 || r.Sweep.Shard >= max(r.Sweep.Shards, 1)):
		return errors.New("its place in the sweep is out of range")
	}
	negative := func(n *int64) bool { return n != nil && *n < 0 }
	if slices.ContainsFunc([]*int64{r.PeakBytes, r.WorkspaceBytes, r.ReservedBytes, &r.Target.CapacityBytes}, negative) ||
		slices.ContainsFunc(r.Allocations, func(a Allocation) bool { return negative(a.Bytes) }) {
		return errors.New("a size is negative")
	}
	if r.Status == Invalid {
		return nil
	}
	return r.Case.Validate()
}
