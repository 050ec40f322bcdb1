package plain

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/units"
)

// systemWords are words, in lower case, of which every line about the machine has one.
var systemWords = []string{"torch", "cudnn", "nvidia", "tesla", "geforce", "quadro", "vram", "cudamalloc"}

// telling are words, in lower case, of which every error, layer and description of a machine has one nearby.
var telling = append([]string{
	"error", "exception", "warning", "of memory", "to allocate", "currently allocated", "traceback", "resource_exhausted",
	"onnxruntime", "algorithm",
	"conv1d", "conv2d", "conv3d", "convtranspose", "convolution", "slow_conv", "vol2col", "kernel_size",
}, systemWords...)

// Limits on an excerpt.
const (
	wholeBytes   = units.MiB // A text up to this long, as any pasted code is, is kept whole.
	nearLines    = 50
	longestPiece = 16 * units.KiB // A longer line is taken in pieces.
	// Once an excerpt is this long, a telling line counts only if few like it have come. From then on only the latest
	// text is kept, up to twice this length.
	startBytes = units.MiB
	mostAlike  = 3
	mostKinds  = 100_000
)

// Excerpt is [ReadExcerpt] for text at hand. A text of up to 1 MiB is returned whole.
func Excerpt(text string) string {
	if len(text) <= wholeBytes {
		return text
	}
	excerpt, _ := ReadExcerpt(strings.NewReader(text)) // Reading a string cannot fail.
	return excerpt.Text
}

// An Excerpted is what is kept of a text.
type Excerpted struct {
	Text string
	// HasGap is true if there were so many different telling lines that some in the middle are left out.
	HasGap bool
}

// ReadExcerpt returns the lines of a long log that lie near a telling word, which spares the patterns the progress
// lines between. Its memory does not grow with the log.
func ReadExcerpt(r io.Reader) (Excerpted, error) {
	start, err := io.ReadAll(io.LimitReader(r, wholeBytes+1))
	if err != nil || len(start) <= wholeBytes {
		return Excerpted{Text: string(start)}, err
	}
	lines := bufio.NewScanner(io.MultiReader(bytes.NewReader(start), r))
	lines.Buffer(make([]byte, 4*longestPiece), 4*longestPiece)
	lines.Split(scanPiece)
	e := excerpter{kinds: map[uint64]int{}}
	for lines.Scan() {
		e.take(lines.Bytes())
	}
	return Excerpted{string(e.start) + string(e.earlier) + string(e.latest), e.hasGap}, lines.Err()
}

// scanPiece is a [bufio.SplitFunc] that gives a line with its ending, or the next piece of a long one.
func scanPiece(data []byte, atEOF bool) (advance int, piece []byte, _ error) {
	piece = data[:min(len(data), longestPiece)]
	if at := bytes.IndexAny(piece, "\r\n"); at >= 0 { // A progress bar ends its lines with "\r" alone.
		end := at + 1
		if bytes.HasPrefix(data[at:], []byte("\r\n")) {
			end++
		}
		return end, data[:end], nil
	}
	if len(piece) == 0 || len(piece) < longestPiece && !atEOF {
		return 0, nil, nil
	}
	return len(piece), piece, nil
}

type excerpter struct {
	start, earlier, latest []byte
	hasGap                 bool

	// passed is a ring of the latest lines that were not kept, and passedCount how many those are since one was.
	passed      [nearLines][]byte
	passedCount int
	toKeep      int
	// kinds counts the telling lines that differ only in their digits.
	kinds map[uint64]int
}

func (e *excerpter) take(line []byte) {
	if hasAny(string(line), telling) && (len(e.start) < startBytes || e.isNews(line)) {
		for i := max(0, e.passedCount-nearLines); i < e.passedCount; i++ {
			e.keep(e.passed[i%nearLines])
		}
		e.passedCount, e.toKeep = 0, 1+nearLines
	}
	if e.toKeep > 0 {
		e.keep(line)
		e.toKeep--
		return
	}
	slot := &e.passed[e.passedCount%nearLines]
	*slot = append((*slot)[:0], line...)
	e.passedCount++
}

// isNews counts a line, and reports whether few like it have come.
func (e *excerpter) isNews(line []byte) bool {
	var kind uint64
	for _, c := range line {
		if c < '0' || c > '9' {
			kind = kind*131 + uint64(c)
		}
	}
	if len(e.kinds) == mostKinds {
		clear(e.kinds)
	}
	e.kinds[kind]++
	return e.kinds[kind] <= mostAlike
}

func (e *excerpter) keep(line []byte) {
	if len(e.start) < startBytes {
		e.start = append(e.start, line...)
		return
	}
	if len(e.latest) >= startBytes {
		e.hasGap = len(e.earlier) > 0
		e.earlier, e.latest = e.latest, e.earlier[:0]
	}
	e.latest = append(e.latest, line...)
}

// hasAny reports whether a line has any of some words, which are in lower case.
func hasAny(line string, words []string) bool {
	lower := strings.ToLower(line)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}

// AboutSystem returns the lines that may describe the machine, which spares the patterns most of a long log.
func AboutSystem(lines string) string {
	var b strings.Builder
	for line := range strings.Lines(lines) {
		if hasAny(line, systemWords) {
			b.WriteString(line)
		}
	}
	return b.String()
}
