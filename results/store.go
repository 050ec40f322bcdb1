package results

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"sort"
)

// A store gives back the whole records of the files that a table was read from. It keeps some in
// memory, and reads the others again: from their file, or from a copy of their text if the file
// is a pipe, gzipped or in another encoding.
//
// A handle below 0 counts into the records in memory. Any other is an offset, in all texts laid
// end to end, above a length.
type store struct {
	whole []*Record
	texts []storedText
	end   int64 // of the last text
}

type storedText struct {
	name  string
	start int64
	file  *os.File
	// copy is where a text that cannot be read again is written, or nil.
	copy *bufio.Writer
}

const lengthBits = 27 // more than maxLine needs

// keepWhole returns the handle of a record that stays in memory.
func (s *store) keepWhole(r *Record) int64 {
	s.whole = append(s.whole, r)
	return -int64(len(s.whole))
}

// begin starts a text with its first record that is not kept whole. It takes over the file if it reports true.
func (s *store) begin(file *os.File, name string, first scanned) (keepsFile bool, err error) {
	again := make([]byte, len(first.text))
	if _, err := file.ReadAt(again, first.offset); err == nil && bytes.Equal(again, first.text) && file != os.Stdin {
		s.texts = append(s.texts, storedText{name: name, start: s.end, file: file})
		return true, nil
	}
	spool, err := os.CreateTemp("", "convcliff-*.jsonl")
	if err != nil {
		return false, fmt.Errorf("make room for a copy of %s: %w", name, err)
	}
	s.texts = append(s.texts, storedText{name, s.end, spool, bufio.NewWriterSize(spool, 1<<18)})
	return false, os.Remove(spool.Name()) // It lasts as long as it is open.
}

// keepText returns the handle of a record of the text that was last begun.
func (s *store) keepText(r scanned) int64 {
	current := &s.texts[len(s.texts)-1]
	offset := current.start + r.offset
	if current.copy != nil {
		offset = s.end
		_, _ = current.copy.Write(r.text) // flush reports it.
	}
	s.end = offset + int64(len(r.text))
	return offset<<lengthBits | int64(len(r.text))
}

func (s *store) flush() error {
	for _, text := range s.texts {
		if text.copy == nil {
			continue
		}
		if err := text.copy.Flush(); err != nil {
			return fmt.Errorf("keep a copy of %s, for which TMPDIR needs room: %w", text.name, err)
		}
	}
	return nil
}

func (s *store) fetch(handle int64) (*Record, error) {
	if handle < 0 {
		return s.whole[-handle-1], nil
	}
	offset, line := handle>>lengthBits, make([]byte, handle&(1<<lengthBits-1))
	text := &s.texts[sort.Search(len(s.texts), func(i int) bool { return s.texts[i].start > offset })-1]
	if _, err := text.file.ReadAt(line, offset-text.start); err != nil {
		return nil, fmt.Errorf("read %s again: %w", text.name, err)
	}
	r, err := decode(line)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, or changed while it was read: %w", text.name, err)
	}
	return &r, nil
}

func (s *store) close() (err error) {
	for _, text := range s.texts {
		err = errors.Join(err, text.file.Close())
	}
	s.texts = nil
	return err
}
