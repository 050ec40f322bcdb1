package logs

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/version"
)

// A cudnnReader reads cuDNN's API log, which has an entry for each call with all its arguments spelled out:
//
//	I! CuDNN (v91002 21) function cudnnConvolutionForward() called:
//	i!     xDesc: type=cudnnTensorDescriptor_t:
//	i!         dimA: type=int; val=[8,16,32,48];
//	i! Time: ...
//
// A field belongs to the last descriptor that was opened. Indentation is not used, since pasting often loses it.
type cudnnReader struct {
	tally       *tally
	versionText string // as the last heading had it

	function []byte      // of the current entry
	entry    *cudnnEntry // nil unless the current entry is being read
	// awaitsField is true from the heading of one of cudnnFunctions to its first field, which says if it matters.
	awaitsField bool
	// isError is true in a warning or an error from the function of the last entry.
	isError bool
	line    int // of the current heading

	// last waits to be counted, since a later entry may say that it failed.
	last *cudnnEntry
}

var cudnnStatus = regexp.MustCompile(`CUDNN_STATUS_\w+`)

func newCuDNNReader(t *tally) reader { return &cudnnReader{tally: t} }

func (r *cudnnReader) take(line []byte, number int) {
	// Each line has a mark such as "i! ", perhaps after a launcher's prefix.
	at := bytes.Index(line, []byte("! "))
	if at < 1 {
		return
	}
	level, rest := line[at-1], bytes.TrimSpace(line[at+2:])
	switch level {
	case 'I', 'W', 'E':
		r.takeHeading(rest, level != 'I', number)
	case 'i':
		if r.entry != nil || r.awaitsField {
			r.takeField(rest)
		}
	case 'w', 'e':
		if r.isError && bytes.Contains(rest, []byte("CUDNN_STATUS_")) {
			r.last.failure = identifier(string(cudnnStatus.Find(rest)))
		}
	}
}

func (r *cudnnReader) end() {
	if r.entry != nil {
		r.entry.engine = "" // The log is cut short, perhaps among the knobs.
	}
	r.closeEntry()
	r.countLast()
}

// takeHeading reads "CuDNN (v91002 21) function cudnnCreate() called:".
func (r *cudnnReader) takeHeading(text []byte, isError bool, number int) {
	text, isHeading := bytes.CutPrefix(text, []byte("CuDNN (v"))
	if !isHeading {
		return
	}
	r.closeEntry()
	r.tally.isSeen = true
	versionText, function, _ := bytes.Cut(text, []byte(") function "))
	function, _, _ = bytes.Cut(function, []byte("("))
	if string(versionText) != r.versionText {
		r.takeVersion(string(versionText))
	}
	_, isKnown := cudnnFunctions[string(function)]
	r.function, r.line = append(r.function[:0], function...), number
	r.awaitsField = isKnown && !isError
	r.isError = isError && r.followsLast()
}

// takeVersion reads "8907", or "91002 21" with the build's number.
func (r *cudnnReader) takeVersion(text string) {
	r.versionText = text
	digits, _, _ := strings.Cut(text, " ")
	number, err := strconv.Atoi(digits)
	if err == nil && number >= 1000 && number < 1_000_000 {
		r.tally.setCuDNN(version.OfCuDNN(number))
	}
}

// followsLast reports whether the current entry is from the same function as the one that waits.
func (r *cudnnReader) followsLast() bool {
	return r.last != nil && r.last.function == string(r.function)
}

// takeField reads "dimA: type=int; val=[8,16];", or "xDesc: type=cudnnTensorDescriptor_t:", which opens a descriptor.
func (r *cudnnReader) takeField(text []byte) {
	name, rest, _ := bytes.Cut(text, []byte(": "))
	kind, value, hasValue := bytes.Cut(bytes.TrimPrefix(rest, []byte("type=")), []byte("; val="))
	kind, opens := bytes.CutSuffix(kind, []byte(":"))
	value, isWhole := bytes.CutSuffix(value, []byte(";"))
	if r.awaitsField {
		r.awaitsField = false
		r.openEntry(name, kind, value)
	}
	switch {
	case r.entry == nil:
	case string(name) == "Time":
		r.closeEntry()
	case opens:
		r.entry.open(name, kind)
	case hasValue && isWhole:
		r.entry.set(name, value)
	}
}

// openEntry looks at an entry's first field, and starts to read the entry if it may describe a convolution.
func (r *cudnnReader) openEntry(name, kind, value []byte) {
	if string(name) == "status" { // cuDNN 9 gives the result of some calls an entry of its own.
		if r.followsLast() {
			r.last.failure = strings.TrimPrefix(identifier(constantOf(value)), "CUDNN_STATUS_SUCCESS")
			r.countLast()
		}
		return
	}
	if r.followsLast() {
		r.countLast() // Any failure from here on is another call's.
	}
	function := cudnnFunctions[string(r.function)]
	if function.stage == "" {
		function.stage = finalizedStages[string(kind)]
	}
	if function.stage == "" {
		return
	}
	r.entry = &cudnnEntry{
		function: string(r.function), line: r.line, stage: function.stage, fused: slices.Clip(function.fused),
	}
	if function.pass != "" {
		r.entry.addCall(function.pass)
	}
}

func (r *cudnnReader) closeEntry() {
	if r.entry != nil {
		r.countLast()
		r.last, r.entry = r.entry, nil
	}
}

func (r *cudnnReader) countLast() {
	e := r.last
	if e == nil {
		return
	}
	r.last, r.isError = nil, false
	if e.card.deviceVer > 0 && e.card.sms > 0 && e.card.totalBytes > 0 {
		r.tally.setCard(e.card)
	}
	if e.stage == Built && e.failure != "" {
		e.stage = Tried
	}
	if len(e.calls) > 1 {
		e.fused = append(e.fused, "another convolution")
	}
	for _, c := range e.calls {
		c.stage, c.plan, c.workspace, c.failure = e.stage, e.planName(), e.workspace, e.failure
		c.fuse(e.fused)
		if c.y.dims == nil {
			c.fault = errIncomplete.Error()
		}
		r.tally.add(c, e.line)
	}
}
