package results

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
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

// Read yields the records of r, which errors call name. After a [*LineError] it goes on;
// any other error, such as a newer format or a file of another kind, is the last thing yielded.
//
// It also reads a file that is gzipped, and what jq and pandas make of one:
// indented records, an array of them, or a table of columns. Of a self-test's file it yields the checks' records.
func Read(r io.Reader, name string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for found, err := range scan(r, name, func() bool { return true }) {
			if !yield(*found.Record, err) {
				return
			}
		}
	}
}

// A scanned record holds until the next is read.
type scanned struct {
	*Record
	// text is nil for a whole record. Otherwise the record is an outline of it, and it starts at offset in the file's
	// text.
	text   []byte
	offset int64
}

// scan is Read. It asks wantWhole before each record, and is quicker where the answer is no.
func scan(r io.Reader, name string, wantWhole func() bool) iter.Seq2[scanned, error] {
	return func(yield func(scanned, error) bool) {
		text := input.NewReader(r, name)
		s := newSplitter(text)
		var outlines outliner
		found := false
		for s.Scan() {
			if !wantWhole() {
				if record := outlines.decode(s.Bytes()); record != nil {
					found = true
					if !yield(scanned{record, s.Bytes(), s.offset}, nil) {
						return
					}
					continue
				}
			}
			for record, err := range decodeAll(s.Bytes()) {
				if _, newer := errors.AsType[newerFormat](err); newer {
					yield(scanned{Record: &Record{}}, usererr.Errorf("%s:%d: %w", name, s.line, err))
					return
				}
				if err != nil {
					err = &LineError{File: name, Line: s.line, Torn: s.last && errors.Is(err, errNotJSON), Err: err}
				}
				found = found || err == nil
				if !yield(scanned{Record: &record}, err) {
					return
				}
			}
		}
		err := s.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = usererr.Errorf("%s:%d: a record is longer than the limit of %s", name, s.passed+1, units.Bytes(maxLine))
		}
		if !found {
			err = cmp.Or(text.WrongKind(input.Results), err)
		}
		if err != nil {
			yield(scanned{Record: &Record{}}, err)
		}
	}
}

// A splitter cuts a file into the text of its records.
type splitter struct {
	*bufio.Scanner
	line             int   // where the current record starts
	passed           int   // line ends before the next one
	offset, consumed int64 // where the current record starts, and where the next is looked for
	last             bool  // nothing follows the current record
	// wanted is how much of a long record to wait for. Searching it again after each read would take minutes.
	wanted int
}

const firstBuffer = 64 * units.KiB

func newSplitter(text io.Reader) *splitter {
	s := &splitter{Scanner: bufio.NewScanner(text)}
	s.Buffer(make([]byte, firstBuffer), maxLine)
	s.Split(s.next)
	return s
}

// recordStart opens every record that we write, and so must open no object inside one.
var recordStart = []byte(`{"format":`)

// selfTestStart opens the file of `convcliff selftest`.
var selfTestStart = []byte(`{"format":1,"convcliff":`)

func (s *splitter) next(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if len(data) < s.wanted && !atEOF {
		return 0, nil, nil
	}
	s.wanted = 0
	rest := bytes.TrimLeft(data, " \t\r\n,[]\ufeff\x1a")
	start := len(data) - len(rest)
	end := recordEnd(rest)
	if end < 0 && atEOF {
		end = len(rest)
	}
	if end <= 0 {
		if len(rest) >= firstBuffer {
			s.wanted = min(2*len(rest), maxLine)
		}
		s.passed += bytes.Count(data[:start], []byte("\n"))
		s.consumed += int64(start)
		return start, nil, nil
	}
	s.line = s.passed + bytes.Count(data[:start], []byte("\n")) + 1
	s.passed = s.line - 1 + bytes.Count(rest[:end], []byte("\n"))
	s.offset, s.consumed = s.consumed+int64(start), s.consumed+int64(start+end)
	s.last = atEOF && end == len(rest)
	return start + end, bytes.TrimRight(rest[:end], " \t\r\n,]"), nil
}

// recordEnd returns the length of the record that opens data, or -1 if more is needed.
func recordEnd(data []byte) int {
	end := bytes.IndexByte(data, '\n')
	line := data
	if end >= 0 {
		line = data[:end]
	}
	switch {
	case bytes.HasPrefix(line, selfTestStart): // The records inside it do not end it.
		return end
	case !bytes.HasPrefix(line, []byte("{")) || bytes.HasPrefix(line, recordStart):
		// What a sweep wrote is cut without being parsed, for speed.
	case end >= 0 && len(bytes.TrimSpace(line)) == 1: // It is indented.
		length, err := valueLength(data)
		if err == nil {
			return length
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return -1
		}
	default: // Its keys are in another order, and it may be one of an array on one line.
		if length, err := valueLength(line); err == nil {
			return length
		}
	}
	// Joining files with cat puts the next record on a torn line.
	if len(line) > 1 {
		if next := bytes.Index(line[1:], recordStart); next >= 0 {
			return next + 1
		}
	}
	return end
}

// valueLength returns the length of the JSON value that opens data.
func valueLength(data []byte) (int, error) {
	value, err := jsontext.NewDecoder(bytes.NewBuffer(data), plainJSON).ReadValue() // A Buffer is read in place.
	return len(value), err
}
