package input

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// headSize is how much of a file's start tells its kind.
const headSize = 64 * units.KiB

// A Kind is a kind of file, as a message calls it. It is "" for a file that is not recognised.
type Kind string

// The kinds that commands read. The tables of formats have others, which are only named.
const (
	Results  Kind = "a results file"
	Timeline Kind = "a timeline"
	Spec     Kind = "a sweep's spec"
	Profile  Kind = "a device profile"
	// ModelReport is the JSON of a whole model's run.
	ModelReport Kind = "a report from `convcliff model`"
	// Code is Python source.
	Code Kind = "Python code"
	// Log is a program's output with an error about memory in it.
	Log Kind = "an error log"
	// Notebook is Jupyter's JSON, whose cells' output may hold a log.
	Notebook Kind = "a Jupyter notebook"
	// Table is a CSV file whose headings are not recognised.
	Table Kind = "a CSV file"

	// The logs of programs' convolutions, which package logs reads.
	CuDNNLog      Kind = "a cuDNN log"
	FrontendGraph Kind = "text from cudnn-frontend"
	XLAText       Kind = "text from XLA"
	Trace         Kind = "a profiler's trace"
)

// Kind tells what the file is from its start, and uses none of it up.
func (r *Reader) Kind() Kind {
	if format := identify(r.head()); format != nil {
		return format.kind
	}
	return ""
}

// WrongKind returns bad input that says what the file is and what to do with it, or
// nil if it is of a wanted kind or of none that is known. The message names the first wanted kind.
//
// Call it once reading has failed, and prefer its error: then a file
// that can be read is never refused for looking like something else.
func (r *Reader) WrongKind(wanted Kind, others ...Kind) error {
	format := identify(r.head())
	if format == nil || format.kind == wanted || slices.Contains(others, format.kind) {
		return nil
	}
	return format.mistakenFor(r.name, wanted)
}

// KindOf is [Reader.Kind] for a file by its name. It is "" for
// all but a regular file, since reading a pipe would use it up.
func KindOf(path string) Kind {
	return NewReader(bytes.NewReader(startOf(path)), path).Kind()
}

// WrongKind is [Reader.WrongKind] for a file by its name. It is nil for all but a regular file.
func WrongKind(path string, wanted Kind, others ...Kind) error {
	return NewReader(bytes.NewReader(startOf(path)), path).WrongKind(wanted, others...)
}

// startOf returns the start of a regular file, or what of it can be read. The reader proper reports faults.
func startOf(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, headSize))
	return start
}

// A format is one way to recognise a kind of file.
type format struct {
	kind    Kind
	advice  string // what to do with such a file
	matches func(*head) bool
}

func identify(h *head) *format {
	if format := find(binaryFormats, h); format != nil {
		return format
	}
	return find(textFormats, h)
}

func find(formats []format, h *head) *format {
	return each.Find(formats, func(f format) bool { return f.matches(h) })
}

func (f *format) mistakenFor(name string, wanted Kind) error {
	if f.advice == "" {
		return usererr.Errorf("%s is %s, not %s", name, f.kind, wanted)
	}
	return usererr.Errorf("%s is %s, not %s; %s", name, f.kind, wanted, f.advice)
}

// A head is the start of a file, in the forms that formats look at.
type head struct {
	raw  []byte
	text []byte
	keys []string // of the first JSON object that opens a line, or a list
}

var objectStart = regexp.MustCompile(`(?m)^\s*\[?\s*\{`)

func newHead(raw []byte) *head {
	text, _ := io.ReadAll(decode(bytes.NewReader(raw))) // Neither memory nor the decoder fails.
	h := &head{raw: raw, text: Tidy(text)}
	if at := objectStart.FindIndex(h.text); at != nil {
		h.keys = keysOf(h.text[at[1]-1:])
	}
	return h
}

// keysOf returns the keys of a JSON object, as far as it can be read.
func keysOf(object []byte) (keys []string) {
	decoder := jsontext.NewDecoder(bytes.NewReader(object), jsontext.AllowDuplicateNames(true))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		var key jsontext.Token
		if key, err = decoder.ReadToken(); err == nil {
			keys = append(keys, usererr.Fold(key.String()))
			err = decoder.SkipValue()
		}
	}
	return keys
}

// magic matches a file that starts with one of the prefixes.
func magic(prefixes ...string) func(*head) bool { return magicAt(0, prefixes...) }

func magicAt(offset int, marks ...string) func(*head) bool {
	return func(h *head) bool {
		rest := h.raw[min(offset, len(h.raw)):]
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(rest, []byte(mark)) })
	}
}

// zipWith matches a zip file with a member whose name has this part.
func zipWith(part string) func(*head) bool {
	return func(h *head) bool {
		return bytes.HasPrefix(h.raw, []byte("PK\x03\x04")) && bytes.Contains(h.raw, []byte(part))
	}
}

// pickleWith matches a Python pickle with this text near its start, where a dictionary has its first keys.
func pickleWith(part string) func(*head) bool {
	const near = 64
	isPickle := magic("\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05")
	return func(h *head) bool { return isPickle(h) && bytes.Contains(h.raw[:min(near, len(h.raw))], []byte(part)) }
}

// withKeys matches JSON whose first object has all the keys.
func withKeys(keys ...string) func(*head) bool {
	return func(h *head) bool { return hasAll(h.keys, keys) }
}

// withColumns matches a CSV file whose header has all the names.
func withColumns(names ...string) func(*head) bool {
	return withHeader(func(headings []string) bool { return hasAll(each.Map(headings, usererr.Fold), names) })
}

func withHeader(accept func(headings []string) bool) func(*head) bool {
	score := func(headings []string) int {
		if accept(headings) {
			return 1
		}
		return 0
	}
	return func(h *head) bool { return h.keys == nil && findHeader(h.text, score) != nil }
}

// withText matches text in which a regular expression is found.
func withText(expression string) func(*head) bool {
	return func(h *head) bool { return regexp.MustCompile(expression).Match(h.text) }
}

func hasAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(word string) bool { return !slices.Contains(list, word) })
}
