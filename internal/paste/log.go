package paste

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/usererr"
)

// ErrNoError is the error of [Log.Check].
var ErrNoError = usererr.Errorf(`found no out-of-memory message, which has the words "Tried to allocate" and a size, ` +
	"and no other error that convcliff knows")

// A Log is what a log or a bug report says of a failure, and of where it happened.
type Log struct {
	// OOMs are the messages that name a request, one for each size, in order.
	OOMs []OOM
	// Symptoms are the other errors and warnings, those that tell the most first.
	Symptoms []Symptom
	// Call is where the traceback of the first of those ends.
	Call   Call
	System System
}

// ReadLog reads any text. A bare size, such as "110.16 GiB", is a request.
func ReadLog(text string) *Log {
	lines := plainLines(unescape(excerpt(text)), errorPrefix)
	squeezed := squeeze(lines)
	l := &Log{OOMs: readOOMs(squeezed), System: readSystem(lines)}
	l.Symptoms, l.Call = readSymptoms(squeezed, len(l.OOMs) > 0 && !l.OOMs[0].Recovered)
	return l
}

// Check returns ErrNoError if the log has no error or warning that is known.
func (l *Log) Check() error {
	if len(l.OOMs) == 0 && len(l.Symptoms) == 0 {
		return ErrNoError
	}
	return nil
}

// Has reports whether the log has a symptom with any of the codes.
func (l *Log) Has(codes ...Code) bool {
	return slices.ContainsFunc(l.Symptoms, func(s Symptom) bool { return slices.Contains(codes, s.Code) })
}

// CallOf returns where the traceback of one of the log's messages ends, or that of the log for the zero OOM.
func (l *Log) CallOf(o OOM) Call {
	if o.Requested.Known() && !o.Recovered {
		return o.Call
	}
	return cmp.Or(o.Call, l.Call)
}
