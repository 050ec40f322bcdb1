package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// MaxLine is the longest line of a CSV file or a timeline, in bytes.
const MaxLine = 1 * units.MiB

// maxSkipped is the longest line that is passed over. With no limit, a file such as /dev/zero would never end.
const maxSkipped = 64 * units.MiB

// Lines reads text a line at a time, whatever its line ends.
type Lines struct {
	// Number is that of the current line, from 1.
	Number int
	// Ended is false for a last line with no line end, which may have been cut short.
	Ended bool
	// SkipsLong makes a line past [MaxLine] read as an empty one, where it would be an error. Skipped counts them.
	SkipsLong bool
	Skipped   int

	dropped  int // how much of the current line's start has been passed over
	searched int // how much of the scanner's buffer is known to have no line end

	name    string
	source  *errorKeeper
	scanner *bufio.Scanner
}

// NewLines returns the lines of text, which messages call name.
func NewLines(text io.Reader, name string) *Lines {
	l := &Lines{name: name, source: &errorKeeper{Reader: text}}
	l.scanner = bufio.NewScanner(l.source)
	l.scanner.Buffer(nil, MaxLine)
	l.scanner.Split(l.split)
	return l
}

// Next returns the next line, without its ending or the characters that do not show.
// It is valid until the next call. After the last line the error is [io.EOF].
func (l *Lines) Next() ([]byte, error) {
	if !l.scanner.Scan() {
		err := l.scanner.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = tooLong(l.name, l.Number+1, MaxLine)
		}
		if err == nil {
			err = io.EOF
		}
		return nil, err
	}
	whole := l.scanner.Bytes()
	line := bytes.TrimRight(whole, "\r\n")
	l.Number++
	l.Ended = len(line) < len(whole)
	if !l.Ended && l.source.err != nil {
		return nil, l.source.err // It was the failed read that cut the line.
	}
	return tidyLine(line), nil
}

// split is the [bufio.SplitFunc]: scanLine, but for what SkipsLong drops.
func (l *Lines) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if advance, _ = scanLine(data[l.searched:], atEOF); advance > 0 || atEOF && len(data) > 0 {
		advance += l.searched
		line = data[:advance]
	}
	l.searched = 0
	switch {
	case line == nil && l.SkipsLong && len(data) >= MaxLine:
		if l.dropped == 0 {
			l.Skipped++
		}
		advance = len(data) - len(lineEnds[0]) // What is left may start the line's ending.
		if l.dropped += advance; l.dropped > maxSkipped {
			return 0, nil, tooLong(l.name, l.Number+1, maxSkipped)
		}
	case line == nil:
		l.searched = max(len(data)-len(lineEnds[0]), 0)
	case l.dropped > 0:
		l.dropped = 0
		line = line[len(bytes.TrimRight(line, "\r\n")):]
	}
	return advance, line, nil
}

func tooLong(name string, line int, limit int64) error {
	return usererr.Errorf("%s:%d: the line is longer than the limit of %s", name, line, units.Bytes(limit))
}

// CheckLines finds a line past [MaxLine] without visiting those above it.
func CheckLines(text []byte, name string) error {
	for start := 0; len(text)-start > MaxLine; {
		end := bytes.LastIndexAny(text[start:start+MaxLine], "\r\n")
		if end < 0 {
			above := bytes.Count(text[:start], []byte("\n"))
			if above == 0 {
				above = bytes.Count(text[:start], []byte("\r"))
			}
			return tooLong(name, above+1, MaxLine)
		}
		start += end + 1
	}
	return nil
}

// An errorKeeper remembers why a read failed, unless it was for the end of the file.
type errorKeeper struct {
	io.Reader
	err error
}

func (k *errorKeeper) Read(p []byte) (int, error) {
	n, err := k.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		k.err = err
	}
	return n, err
}

// lineEnds are tried in order. Python's csv module writes the first on Windows.
var lineEnds = [...]string{"\r\r\n", "\r\n", "\r", "\n"}

// scanLine returns the first line with its ending, or nil if more data is needed.
func scanLine(data []byte, atEOF bool) (advance int, line []byte) {
	end := bytes.IndexAny(data, "\r\n")
	if end < 0 {
		if atEOF && len(data) > 0 {
			return len(data), data
		}
		return 0, nil
	}
	if data[end] == '\r' && len(data)-end < len(lineEnds[0]) && !atEOF {
		return 0, nil // The ending may be longer.
	}
	for _, ending := range lineEnds {
		if bytes.HasPrefix(data[end:], []byte(ending)) {
			end += len(ending)
			break
		}
	}
	return end, data[:end]
}
