// Package logs reads the convolutions of a real program from what it wrote: cuDNN's API log,
// cudnn-frontend's JSON, XLA's convolution lines and PyTorch's profiler trace.
//
// [Read] streams, so its memory grows with the distinct convolutions and not with the log. No result
// holds free text from a log: only numbers, identifiers such as a type's name, and this package's own words.
package logs

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A Format is one of the forms that are read. Records keep it, so it never changes.
type Format string

// The formats.
const (
	CuDNN    Format = "cudnn"
	Frontend Format = "cudnn-frontend"
	XLA      Format = "xla"
	Profiler Format = "pytorch-profiler"
)

// A Stage says how far a log follows a convolution, and so what its count and its plan mean.
// Records keep it, so it never changes.
type Stage string

// The stages.
const (
	Named Stage = "named" // It is described, with no plan.
	Tried Stage = "tried" // A plan was tried while tuning, and may not have been kept.
	Built Stage = "built" // A plan was made ready, but the log does not show it run.
	Ran   Stage = "ran"
)

// stages are in rising order.
var stages = []Stage{Named, Tried, Built, Ran}

// A Log is what a program's log says of its convolutions.
type Log struct {
	Format Format
	// Kind names the format for a message: "a cuDNN log".
	Kind input.Kind
	// Convolutions are distinct, and in the order in which they first came. There is at least one.
	Convolutions []Convolution
	// Omissions are the convolutions of which no case could be made.
	Omissions []Omission
	// Shapeless is what a trace measured of convolutions whose shapes it lacks, slowest first.
	Shapeless []Shapeless

	// Torch is the value of --torch that the log calls for: "none", or ""
	// for PyTorch's own trace, which does not tell its release.
	Torch string
	// CuDNN is the version that wrote the log, such as "9.10.2", or "". It may not be installed, or able to plan.
	CuDNN string
	// CUDA is the version of the runtime that a trace names, such as "12.4", or "".
	CUDA string
	// CuDNNIsOff is true if PyTorch ran every convolution with torch.backends.cudnn.enabled = False.
	CuDNNIsOff bool
	// Device is a value of --device for the log's card, or "". It is never a path.
	Device string
	// IsPartial is true if the cases may not be all the convolutions: some are omitted, or text was not read.
	IsPartial bool
	// Warnings say what else to know of the log as a whole.
	Warnings []string
}

// A Convolution is one case, and what the log says of it.
type Convolution struct {
	// Case is normalised and valid.
	Case conv.Case
	// Line is where it first came, from 1, or 0 in a trace.
	Line int
	// Stage is the furthest that the log shows, and Count how often it shows that.
	Stage Stage
	Count int64
	// Plan is the last at that stage, spelled as a record's algorithm is. It is "" if the log names none,
	// or if several were built and none is seen to run.
	Plan string
	// HasSeveralPlans is true if the stage has more than one, as when a program times them all.
	HasSeveralPlans bool
	// Failure is the status with which cuDNN failed the last call at that stage, or one of XLA's, or "".
	// FailedPlans are those that XLA says failed.
	Failure     string
	FailedPlans []string
	// Traced is what a trace measured of it, or nil. Time is nil too if that is of both gradients together.
	Traced *results.Traced
	Time   *results.Time
	// WorkspaceBytes is what the program gave that plan, or nil.
	WorkspaceBytes *int64
	// Differences say what the logged convolution has that a case cannot express, such as a fused activation.
	Differences []string
}

// An Omission is a convolution of which no case could be made.
type Omission struct {
	// What describes it as far as the log does, and Reason says why it is no case.
	What, Reason string
	// Line is where it first came, from 1, or 0 in a trace.
	Line  int
	Count int64
}

func (o Omission) String() string {
	text := o.What
	if o.Line > 0 {
		text += fmt.Sprint(" at line ", o.Line)
	}
	if o.Count > 1 {
		text += ", " + phrase.Count(int(o.Count), "time")
	}
	return text + ": " + o.Reason
}

// ErrNotALog is what [Read] returns for text in which it finds none of the formats.
var ErrNotALog = errors.New("it is none of the logs that convcliff reads")

// A NoShapesError is what [Read] returns for a trace that timed convolutions, and describes none. It is bad input.
type NoShapesError struct {
	// Shapeless is what the trace does show, slowest first.
	Shapeless []Shapeless
	Warnings  []string
	why       error
}

func (e *NoShapesError) Error() string { return e.why.Error() }

// Unwrap returns why there is no case.
func (e *NoShapesError) Unwrap() error { return e.why }

// A reader finds the convolutions of one format, and adds them to the tally that it was made with.
type reader interface {
	// take is given each line of the log in turn. It is only valid during the call.
	take(line []byte, number int)
	// end is called after the last line.
	end()
}

// A format is a row of the table of readers.
type format struct {
	id        Format
	kind      input.Kind
	newReader func(*tally) reader // nil for a trace, which is not read by lines
	// ifEmpty says what to do about a log with no convolution in it.
	ifEmpty string
}

// lineFormats may share one stream, such as a program's standard error. They then tell of the same
// convolutions, so only the first that has any is kept.
var lineFormats = []format{
	{CuDNN, input.CuDNNLog, newCuDNNReader, "cuDNN logs its calls with " + CuDNNLogging},
	{Frontend, input.FrontendGraph, newFrontendReader, "cuDNN's own log has every convolution, with " + CuDNNLogging},
	{XLA, input.XLAText, newXLAReader, "give the module that has the convolutions"},
}

var traceFormat = format{
	id: Profiler, kind: input.Trace, ifEmpty: "convcliff reads those of torch.profiler.profile(record_shapes=True)",
}

// CuDNNLogging is the environment that makes cuDNN write its log.
const CuDNNLogging = "CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=cudnn.log (in cuDNN 8, CUDNN_LOGINFO_DBG=1 for the first)"

// MayHide reports whether a file that starts as this kind may be a program's output, with a log's lines further down.
func MayHide(kind input.Kind) bool {
	return slices.Contains([]input.Kind{"", input.Log, input.Code, input.Table, input.Notebook}, kind)
}

// Is reports whether a file of this kind is one of the logs.
func Is(kind input.Kind) bool {
	return kind == traceFormat.kind || slices.ContainsFunc(lineFormats, func(f format) bool { return f.kind == kind })
}

// Read reads a log to its end. Messages call it name. It may be gzipped, and have other
// output between its lines. A log that gives no case is bad input that says why.
// For text that is no log, the error is [ErrNotALog].
func Read(r io.Reader, name string) (*Log, error) {
	text := input.NewReader(r, name)
	kind := text.Kind()
	if kind == traceFormat.kind {
		return readTrace(text, name)
	}
	log, err := readLines(text, name)
	if errors.Is(err, ErrNotALog) && Is(kind) {
		return nil, usererr.Errorf("%s starts like %s, but no convolution can be read from it", name, kind)
	}
	return log, err
}

// readLines gives every line to the reader of every format.
func readLines(text io.Reader, name string) (*Log, error) {
	tallies := each.Map(lineFormats, newTally)
	readers := each.Map(tallies, func(t *tally) reader { return t.format.newReader(t) })
	lines := input.NewLines(text, name)
	lines.SkipsLong = true
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for i, one := range readers {
			one.take(line, lines.Number)
			if tallies[i].isOverLimit {
				return nil, tooMany(name)
			}
		}
	}
	for _, one := range readers {
		one.end()
	}

	kept := slices.MaxFunc(tallies, func(a, b *tally) int { return a.worth() - b.worth() })
	if kept.worth() == 0 {
		return nil, ErrNotALog
	}
	for _, other := range tallies {
		if other != kept && len(other.log.Convolutions) > 0 {
			kept.warn(fmt.Sprintf("it is read as %s; what it has of %s is passed over, so that nothing counts twice",
				kept.format.kind, other.format.kind))
		}
	}
	if lines.Skipped > 0 {
		kept.log.IsPartial = true
		kept.warn(fmt.Sprintf("passed over %s longer than the limit of %s",
			phrase.Count(lines.Skipped, "line"), units.Bytes(input.MaxLine)))
	}
	return kept.finish(name)
}

// Notes returns all that a user should be told of a log beside its cases: what was left out, and the warnings.
func (l *Log) Notes() []string {
	return append(each.Map(l.Omissions, func(o Omission) string { return "left out " + o.String() }), l.Warnings...)
}
