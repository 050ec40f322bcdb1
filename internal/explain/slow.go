package explain

import (
	"context"
	"fmt"
	"math"

	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/slowpath"
	"github.com/convcliff/convcliff/results"
)

// withSlowPath adds to the diagnosis of a record that runs the slow path that it is on, which may be nil.
// Time is the cause unless memory is the larger harm, or the record has a fault or gave up a plan.
func (d Diagnosis) withSlowPath(r *results.Record, slow *slowpath.Finding) Diagnosis {
	d.Slow = slow
	switch {
	case slow == nil:
	case d.Trouble == Native && !isNotable(r, orZero(r.WorkspaceBytes)):
		d.Cause = fmt.Sprintf("The harm is time, not memory. %sThe layer runs on PyTorch's own %s. %v",
			ruleText(r), r.Algorithm, slow)
	case d.Trouble == NoTrouble:
		d.Cause, d.Trouble = "The first call is slow. "+slow.String(), SlowStart
	case slow.Is(slowpath.LongTrials) && (d.Trouble == Workspace || d.Trouble == Copies):
		d = Diagnosis{"The first call is slow. " + slow.String() + " " + d.Cause, SlowStart, "", slow}
	default:
		d.Cause += " " + slow.String()
	}
	return d
}

// slowPathOf returns the slow path of a record on the subject's card, or nil.
func (s subject) slowPathOf(r *results.Record) *slowpath.Finding {
	return slowpath.Of(r, s.target.Profile.DeviceVer)
}

// isOnlySlow reports whether the subject's trouble is time alone, so that a lower peak is no help.
func (c remedySearch) isOnlySlow() bool {
	d := Diagnose(c.record, c.target)
	loopsInLittleMemory := d.Slow.Is(slowpath.SampleLoop) && !isNotable(c.record, orZero(c.record.WorkspaceBytes))
	return d.Trouble == NoTensorCores || d.Trouble == SlowStart || loopsInLittleMemory
}

// leavesSlowPath reports whether a record is rid of the subject's loop over samples, or of its slow first call.
func (c remedySearch) leavesSlowPath(r *results.Record) bool {
	switch own := Diagnose(c.record, c.target); {
	case r.Backend != results.BackendCuDNN:
		return false
	case own.Trouble != SlowStart:
		return own.Slow.Is(slowpath.SampleLoop)
	case own.Slow.Is(slowpath.LongTrials):
		return !r.Case.Benchmark
	}
	return c.slowPathOf(r) == nil && r.PeakIs != results.PeakAtLeast && (r.HasTensorCores() || !c.record.HasTensorCores())
}

// asLinear offers F.linear for a layer that is one matrix product. Only its memory is planned: cuBLAS is not asked.
func (c remedySearch) asLinear(context.Context) ([]Remedy, error) {
	own := c.record
	if !slowpath.IsMatrixProduct(own.Case) || own.Case.PastInt32() ||
		own.Case.WeightBytes()/own.Case.DType.Bytes() > math.MaxInt32 {
		return nil, nil
	}
	program := c.target.NewProgramByRules()
	program.NewSplit(own.Case, nil).Linear()
	r := program.Record(own.Case)
	r.Backend, r.Algorithm, r.WorkspaceBytes = results.BackendNative, "F.linear", new(int64(0))

	// By default PyTorch gives TF32 to convolutions and not to matrix products.
	slow := c.slowPathOf(own)
	isOffSlowPath := slow.Is(slowpath.SampleLoop) || slow != nil && own.Case.DType.Bytes() == 2
	if !c.helps(&r) && (!isSound(&r) || !isOffSlowPath) {
		return nil, nil
	}
	found := remedyOf(remedy.AsLinear(own.Case)).with(r)
	found.isOffSlowPath = isOffSlowPath
	return []Remedy{found}, nil
}
