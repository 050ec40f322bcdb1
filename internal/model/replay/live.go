package replay

import (
	"context"
	"fmt"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

// A liveLedger answers the traced code's questions about memory, from the trace so far.
type liveLedger struct {
	ctx      context.Context // of the one run that it serves
	target   *engine.Target
	trace    *trace.Trace
	replayer *replayer // nil until the first question
}

// Live returns what a session needs to answer for a target.
func Live(ctx context.Context, target *engine.Target) func(*trace.Trace) trace.Ledger {
	return func(t *trace.Trace) trace.Ledger { return &liveLedger{ctx: ctx, target: target, trace: t} }
}

func (l *liveLedger) catchUp() *replayer {
	if l.replayer == nil {
		l.replayer = newReplayer(l.ctx, l.target, l.trace, capacityOf(l.ctx, l.target, l.trace))
		l.replayer.live = true
	}
	l.replayer.catchUp()
	return l.replayer
}

func (l *liveLedger) GivesChannelsLast(v *trace.Convolution) bool {
	return v.GivesChannelsLast(l.target.Rules)
}

func (l *liveLedger) Figures() map[string]int64 {
	ledger := l.catchUp().ledger
	return map[string]int64{
		"allocated": ledger.Allocated(), "peak_allocated": max(ledger.Peak(), ledger.TrialPeak()),
		"reserved": ledger.Reserved(), "peak_reserved": ledger.PeakReserved(),
		"free": max(l.replayer.capacity-ledger.Reserved(), 0), "usable": ledger.Usable(),
	}
}

func (l *liveLedger) FailLastOperator() string {
	r := l.catchUp()
	failure := r.ledger.Failure()
	if failure == nil {
		return ""
	}
	moment := r.buffers[min(failure.Index, len(r.buffers)-1)].born
	if trace.HasOperator(l.trace.Events[moment+1:]) {
		return ""
	}
	e := &l.trace.Events[moment]
	e.Type, e.Failure = trace.Caught, failure
	l.replayer = nil // A ledger cannot go back.
	return fmt.Sprintf("CUDA out of memory. Tried to allocate %s (GPU 0; %s total capacity; %s already allocated)",
		units.Bytes(failure.Requested), units.Bytes(l.target.CapacityBytes), units.Bytes(failure.Allocated))
}
