// Package errlog reads PyTorch's errors, and says what they show with no layer at hand.
//
// [Read] turns any text into a [Log]: its out-of-memory messages, its other errors, the operator in which each
// traceback ends, and the versions and the card. A [Reading] takes one of those errors, and gives its findings.
// [OOM.AsksFor] and [OOM.Find] compare a message's request with planned allocations.
//
// No result holds any of the text but numbers and short plain names, so it cannot act in a script or a report.
package errlog

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/paste/plain"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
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

	// hasLargeSample is true if PyTorch warns that it kept a large sample from cuDNN.
	hasLargeSample bool
}

// Read reads any text. A bare size, such as "110.16 GiB", is a request.
func Read(text string) *Log {
	lines := plain.Log(plain.Excerpt(text))
	compact := plain.Compact(lines)
	l := &Log{OOMs: readOOMs(compact), System: readSystem(lines)}
	l.hasLargeSample = strings.Contains(compact, largeSampleWarning)
	l.Symptoms, l.Call = readSymptoms(compact, len(l.OOMs) > 0 && !l.OOMs[0].Recovered)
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

// largeSampleWarning is from PyTorch's Convolution.cpp, as compact text.
const largeSampleWarning = "non-batch-splittable"

// Releases returns those of PyTorch, oldest first, that print the log's warnings. cudnn is the version that they
// would load, or "" for the one that each ships. It is nil if no warning tells, or if no release fits.
func (l *Log) Releases(cudnn string) []string {
	const ampere = 800
	if !l.hasLargeSample && !l.Has(Harmless) {
		return nil
	}
	return torch.Versions(func(release torch.Release) bool {
		fits := !release.Bare() && (release.Version == "2.3.0" || !l.Has(Harmless))
		if fits && l.hasLargeSample {
			// Releases before 2.5 keep such a sample from cuDNN too, but say nothing.
			env := torch.Env{Release: release, CuDNN: cudnn, DeviceVer: ampere, Capacity: torch.Unlimited}
			rule := torch.Run(probe(conv.FP32, 400), env, nil).Rule
			fits = version.Compare(release.Version, "2.5") >= 0 && rule != nil && rule.ID == torch.RuleIndex32
		}
		return fits
	})
}
