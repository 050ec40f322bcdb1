package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Reader gives a user's file as UTF-8 text, unpacked if it is gzip. Bytes that are
// not UTF-8 pass through, so that they do harm only where they are needed: see [CheckUTF8].
//
// Its errors name the file. A file that is known not to be text, such as an
// image, is bad input at the first Read.
type Reader struct {
	name   string
	source io.Reader
	raw    *recorder // nil until the first use
	text   io.Reader
	err    error
}

// NewReader returns the text of r, which messages call name.
func NewReader(r io.Reader, name string) *Reader { return &Reader{name: name, source: r} }

// decode is the one place where bytes become text: UTF-8, unless a byte-order mark says UTF-16.
func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, xunicode.BOMOverride(transform.Nop))
}

// start looks at what one read gives, and no further, so that a live pipe is not held up.
func (r *Reader) start() {
	if r.raw != nil {
		return
	}
	r.raw = &recorder{source: unpacked(r.source, r.name)}
	r.text = decode(r.raw)
	r.raw.readAhead(1)
	if format := find(binaryFormats, &head{raw: r.raw.head}); format != nil {
		r.err = format.mistakenFor(r.name, "text")
	}
}

func (r *Reader) Read(p []byte) (int, error) {
	r.start()
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.text.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !usererr.IsBad(err) {
		err = fmt.Errorf("read %s: %w", r.name, err)
	}
	return n, err
}

// head returns the file's start, however much of it has been read, and uses none of it up.
func (r *Reader) head() *head {
	r.start()
	r.raw.readAhead(headSize)
	return newHead(r.raw.head)
}

// A recorder passes a file on, and keeps its first headSize bytes.
type recorder struct {
	source io.Reader
	head   []byte
	passed int   // how much of head has been passed on
	err    error // what ended the source while head was filled
}

// readAhead fills head until it has at least size bytes, or the source ends.
func (r *recorder) readAhead(size int) {
	if r.head == nil {
		r.head = make([]byte, 0, headSize)
	}
	for len(r.head) < size && r.err == nil {
		var n int
		n, r.err = r.source.Read(r.head[len(r.head):headSize])
		r.head = r.head[:len(r.head)+n]
	}
}

func (r *recorder) Read(p []byte) (int, error) {
	r.readAhead(min(r.passed+1, headSize))
	switch {
	case r.passed < len(r.head):
		n := copy(p, r.head[r.passed:])
		r.passed += n
		return n, nil
	case r.err != nil:
		return 0, r.err
	}
	return r.source.Read(p)
}

// CheckUTF8 returns bad input if a key or a value from a [Reader] had bytes that were not UTF-8.
func CheckUTF8(text string) error {
	if strings.ContainsRune(text, utf8.RuneError) {
		return usererr.Errorf("%q has bytes that are not UTF-8; save the file as UTF-8", phrase.Clip(text))
	}
	return nil
}

// oddCharacters are what editors and web pages leave in text, and what each stands for.
var oddCharacters = [...][2]string{{"\u00a0", " "}, {"\u202f", " "}, {"\u200b", ""}, {"\ufeff", ""}, {"\x1a", ""}}

// tidyLine takes spaces that do not break or do not show, and an end-of-file
// mark, out of a line with no ending. What is not UTF-8 becomes U+FFFD, and a Markdown fence an empty line.
func tidyLine(line []byte) []byte {
	if bytes.HasPrefix(line, []byte("```")) {
		return nil
	}
	if isPlainASCII(line) {
		return line
	}
	for _, swap := range oddCharacters {
		line = bytes.ReplaceAll(line, []byte(swap[0]), []byte(swap[1]))
	}
	return bytes.ToValidUTF8(line, []byte(string(utf8.RuneError)))
}

func isPlainASCII(line []byte) bool {
	for _, b := range line {
		if b >= utf8.RuneSelf || b == '\x1a' {
			return false
		}
	}
	return true
}

// Tidy returns text as [Lines] would give it, with each line ended by "\n".
func Tidy(text []byte) []byte {
	tidy := make([]byte, 0, len(text)+1)
	for len(text) > 0 {
		length, line := scanLine(text, true)
		tidy = append(tidy, tidyLine(bytes.TrimRight(line, "\r\n"))...)
		tidy = append(tidy, '\n')
		text = text[length:]
	}
	return tidy
}
