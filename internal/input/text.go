package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/convcliff/convcliff/internal/units"
)

// Text returns r as UTF-8 with no byte-order mark. It recognises UTF-16, which
// PowerShell and spreadsheets write, by its mark or by its zero bytes.
func Text(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(3) // A read error comes again with the first Read.
	order := xunicode.LittleEndian
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, _ = buffered.Discard(3)
		return buffered
	case len(head) < 2:
		return buffered
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		order = xunicode.BigEndian
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
	default:
		return buffered
	}
	return transform.NewReader(buffered, xunicode.UTF16(order, xunicode.UseBOM).NewDecoder())
}

// Open opens a file that the user named. A missing file or a folder is bad input.
func Open(path string) (*os.File, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Errorf("%s: no such file", path)
	} else if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, errors.Join(Errorf("%s is a folder, not a file", path), f.Close())
	}
	return f, nil
}

// ReadFile reads a text file that the user named through Text, and refuses one past limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(Text(f), limit+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if int64(len(data)) > limit {
		return nil, Errorf("%s is larger than the limit of %s", path, units.Bytes(limit))
	}
	return data, nil
}

// Printable replaces what could move a terminal's cursor, break a line or
// reorder text with a space. Text from a file passes through it before it is shown.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, text)
}
