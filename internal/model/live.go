package model

import (
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/units"
)

// A liveLedger answers the traced code's questions about memory, from the trace so far.
type liveLedger struct {
	target   *engine.Target
	trace    *trace
	replayer *replayer // nil until the first question
}

func (l *liveLedger) catchUp(ctx context.Context) *replayer {
	if l.replayer == nil {
		l.replayer = newReplayer(ctx, l.target, true)
	}
	l.replayer.catchUp(l.trace.events)
	return l.replayer
}

// figures answers torch.cuda's questions.
func (l *liveLedger) figures(ctx context.Context) map[string]int64 {
	ledger := l.catchUp(ctx).ledger
	return map[string]int64{
		"allocated": ledger.Allocated(), "peak_allocated": max(ledger.Peak(), ledger.TrialPeak()),
		"reserved": ledger.Reserved(), "peak_reserved": ledger.PeakReserved(),
		"free": max(l.target.Rules.Capacity-ledger.Reserved(), 0),
	}
}

// failLastOperator returns PyTorch's message if the last operator is the first that does not fit, and
// takes that operator back. Otherwise it returns "".
func (l *liveLedger) failLastOperator(ctx context.Context) string {
	r := l.catchUp(ctx)
	failure := r.ledger.Failure()
	if failure == nil {
		return ""
	}
	moment := r.buffers[min(failure.Index, len(r.buffers)-1)].born
	if hasOperator(l.trace.events[moment+1:]) {
		return ""
	}
	e := &l.trace.events[moment]
	e.Type, e.failure = "caught", failure
	l.replayer = nil // A ledger cannot go back.
	return fmt.Sprintf("CUDA out of memory. Tried to allocate %s (GPU 0; %s total capacity; %s already allocated)",
		units.Bytes(failure.Requested), units.Bytes(l.target.CapacityBytes), units.Bytes(failure.Allocated))
}

func hasOperator(events []event) bool {
	return slices.ContainsFunc(events, func(e event) bool { return e.Type == "op" })
}

// gaveUp reports whether the code was told that it is out of memory, and did nothing more on the GPU.
func (t *trace) gaveUp() bool {
	for moment := range slices.Backward(t.events) {
		if t.events[moment].Type == "caught" {
			return !hasOperator(t.events[moment:])
		}
	}
	return false
}

// caught lists the out-of-memory errors that the code recovered from.
func (t *trace) caught(steps []int) []OOM {
	list := []OOM{}
	for moment := range t.events {
		if f := t.events[moment].failure; f != nil {
			list = append(list, OOM{f.Requested, f.Allocated, t.moment(steps, moment, f.Allocation)})
		}
	}
	return list
}
