package remedy

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// An Outcome is how a layer or a model fared when it was tried.
type Outcome struct {
	OutOfMemory bool
	// Refusal says why PyTorch or cuDNN would raise an error however much memory there is, or is "".
	Refusal string
	// Hazard says what is known to go wrong although it runs, or is "".
	Hazard string
	// AtLeast is set where a workspace is unknown.
	AtLeast bool
}

// OutcomeOf returns the outcome of one case.
func OutcomeOf(r *results.Record) Outcome {
	o := Outcome{OutOfMemory: r.Status == results.OOM, AtLeast: r.PeakIs == results.PeakAtLeast}
	if r.Status != results.OK && r.Status != results.OOM {
		o.Refusal = cmp.Or(r.Reason, string(r.Status))
	}
	if len(r.Faults) > 0 {
		o.Hazard = "it meets the known fault " + r.Faults[0]
	}
	if fault := words.KnownFault(r); fault != nil {
		o.Hazard = fault.String()
	}
	if slices.Contains(r.WarningCodes, warning.CardUnsupported) {
		o.Hazard = cmp.Or(o.Hazard, "its PyTorch or cuDNN does not support this card")
	}
	return o
}

// IsSound reports whether nothing is known against it: it fits, is not refused, and meets no known fault.
func (o Outcome) IsSound() bool { return !o.OutOfMemory && o.Refusal == "" && o.Hazard == "" }

// Cures is the one rule for a cure: it is sound. That stays unknown, and the answer nil, while a workspace is.
func (o Outcome) Cures() *bool {
	if o.IsSound() && o.AtLeast {
		return nil
	}
	return new(o.IsSound())
}

// A Rank holds what speaks against a cure, the weightiest first.
type Rank struct {
	StaysSlow, Unknown, ChangesOutput, Slower, NeedsInstalling bool
	PeakBytes                                                  int64
}

// Compare is negative if a is the better cure.
func (a Rank) Compare(b Rank) int {
	return cmp.Or(a.demerits()-b.demerits(), cmp.Compare(a.PeakBytes, b.PeakBytes))
}

func (a Rank) demerits() (n int) {
	for _, bad := range []bool{a.StaysSlow, a.Unknown, a.ChangesOutput, a.Slower, a.NeedsInstalling} {
		n *= 2
		if bad {
			n++
		}
	}
	return n
}
