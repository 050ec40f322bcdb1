// Package replay counts a trace into a report.
//
// The trace's events are played on the ledger that a sweep uses, which gives each allocation a place, each convolution
// its plan, and the run its peak. [Count] takes the ledger's figures. [Observe] takes those that real PyTorch gave, and
// plays the events only to learn whose each buffer is. Layers, growth and the timeline then follow in one way for both.
package replay

import (
	"cmp"
	"context"
	"math"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/torch"
)

// A replayer plays events on a ledger, and keeps what the ledger does not: whose each buffer is, and what for.
// A moment is an index into the events.
type replayer struct {
	trace   *trace.Trace
	target  *engine.Target
	program *engine.Program
	ledger  *torch.Ledger // the program's
	// live is set where the figures answer the script, whose resetting of the peak then counts.
	live bool
	// steps holds the moments at which the second and later steps start. Only play sets it.
	steps []int

	next        int              // the first event not yet played
	buffers     []buffer         // by the ledger's ID, less 1
	ids         map[int]torch.ID // of the tracer's live storages
	activations []torch.ID       // those that may yet turn out to be saved
	calls       []call

	capacity    int64           // what other processes leave the allocator
	allocator   string          // the settings in force
	variables   torch.Variables // of the traced code's environment
	badSettings error           // why those of the environment are not
}

type buffer struct {
	kind       report.Kind
	name       string // which of its operator's buffers it is, such as "output"
	bytes      int64
	born, died int  // moments; died is never for one that outlives the trace
	result     bool // false for what lives only inside its operator
	held       bool // see markHeld
}

const never = math.MaxInt

func (b *buffer) aliveAt(moment int) bool { return b.born < moment && moment < b.died }

// A call is one convolution, forward or backward, and how it was computed.
type call struct {
	moment int
	called conv.Case
	choice torch.Choice
	err    error // why the ledger could not take it
	// shortage is nil if it had the memory it wanted.
	shortage *Shortage
}

func newReplayer(ctx context.Context, target *engine.Target, t *trace.Trace, capacity int64) *replayer {
	program := target.NewProgram(ctx)
	return &replayer{target: target, program: program, ledger: program.Ledger, trace: t, ids: map[int]torch.ID{},
		allocator: target.Allocator, capacity: capacity}
}

// play returns a replayer that has played a whole trace.
func play(ctx context.Context, target *engine.Target, t *trace.Trace) *replayer {
	r := newReplayer(ctx, target, t, capacityOf(ctx, target, t))
	r.catchUp()
	r.steps = stepStarts(t.Events, findLoops(t.Events))
	return r
}

// startAllocator takes the allocator's settings from the traced code's environment, unless the target has its own.
// It comes before any allocation.
func (r *replayer) startAllocator(variables torch.Variables) {
	env := r.target.Rules
	env.Variables, r.variables, env.Capacity = variables, variables, r.capacity
	if text := env.Release.AllocatorIn(variables); env.Allocator == "" && text != "" && !env.Release.Bare() {
		env.Allocator, r.badSettings = torch.NormalizeAllocator(text)
	}
	*r.ledger, r.allocator = *torch.NewLedger(env), env.Allocator
}

// catchUp plays the events that have been added since the last call.
func (r *replayer) catchUp() {
	events := r.trace.Events
	for ; r.next < len(events); r.next++ {
		switch e := &events[r.next]; e.Type {
		case trace.Op:
			r.operator(e)
		case trace.Free:
			for _, storage := range e.IDs {
				if id := r.ids[storage]; id != 0 {
					r.ledger.Free(id)
					r.buffers[id-1].died = r.next
					delete(r.ids, storage)
				}
			}
		case trace.Purpose:
			for _, storage := range e.IDs {
				if id := r.ids[storage]; id != 0 {
					r.buffers[id-1].kind = e.Kind
				}
			}
		case trace.Saved:
			r.markSaved()
		case trace.Allocator:
			r.startAllocator(e.Variables)
		case trace.CuBLAS:
			r.ledger.SetCuBLASConfig(e.Text)
		case trace.Fraction:
			r.ledger.SetMemoryFraction(e.Fraction)
		case trace.EmptyCache, trace.Caught: // PyTorch empties its cache before it gives up.
			r.ledger.EmptyCache()
		case trace.ResetPeak:
			if r.live {
				r.ledger.ResetPeak()
			}
		}
	}
}

// markSaved takes the activations that are still alive as saved for backward.
func (r *replayer) markSaved() {
	for _, id := range r.activations {
		if b := &r.buffers[id-1]; b.died == never && b.kind == report.Activations {
			b.kind = report.SavedActivations
		}
	}
	r.activations = r.activations[:0]
}

func (r *replayer) operator(e *trace.Event) {
	kind := report.Temporaries
	switch e.Phase {
	case trace.Forward, trace.Recompute:
		kind = report.Activations
	case trace.Backward:
		r.markSaved()
		kind = report.ActivationGradients
	}
	results := r.allocate(e)
	for id := torch.ID(len(r.buffers) + 1); int(id) <= r.ledger.Len(); id++ {
		a := r.ledger.Allocation(id)
		b := buffer{kind: report.Temporaries, name: a.Name, bytes: a.Bytes, born: r.next, died: never}
		if a.FreedBefore != 0 {
			b.died = r.next
		}
		if a.Kind == torch.Workspace {
			b.kind = report.Workspace
		}
		r.buffers = append(r.buffers, b)
	}
	for i, id := range results {
		r.ids[e.New[i].ID] = id
		r.buffers[id-1].kind, r.buffers[id-1].result = cmp.Or(e.Kind, kind), true
		if kind == report.Activations {
			r.activations = append(r.activations, id)
		}
	}
}

// allocate runs an operator on the ledger, and returns an ID for each of its new storages.
func (r *replayer) allocate(e *trace.Event) []torch.ID {
	if e.Conv != nil && len(e.New) > 0 {
		c, err := e.Conv.AsCalled()
		r.calls = append(r.calls, call{moment: r.next, called: c, err: err})
		if err == nil {
			hadFailed := r.ledger.Failure() != nil
			results, choice := e.Conv.Replay(r.ledger, c, r.program.Planner)
			if isForMemory(choice.Rule) && r.ledger.Failure() != nil {
				choice.Rule = nil // Past the failure, nothing fits.
			}
			last := &r.calls[len(r.calls)-1]
			last.choice = choice
			last.shortage = r.shortageOf(*last, e.Conv.Gradient != nil, hadFailed)
			return results
		}
	}
	var results, temporaries []torch.ID
	for _, size := range e.Copies {
		temporaries = append(temporaries, r.ledger.Alloc("input copy", torch.Copy, size))
	}
	for _, s := range e.New {
		results = append(results, r.ledger.Alloc("output", torch.Output, s.Bytes))
	}
	for _, size := range e.Scratch {
		temporaries = append(temporaries, r.ledger.Alloc("temporary", torch.Copy, size))
	}
	if shape := e.Reduces; shape != nil {
		r.ledger.Reduce(shape[0], shape[1], shape[2], shape[3])
	}
	if e.BLAS != nil {
		r.multiply(*e.BLAS, e.Phase == trace.Backward || e.Phase == trace.Recompute)
	}
	for _, id := range temporaries {
		r.ledger.Free(id)
	}
	return results
}

// multiply takes the workspace of the library that PyTorch would use for a product.
func (r *replayer) multiply(p trace.Product, onAutogradsThread bool) {
	skips := p.OneRow && r.ledger.OneRowSkipsCuBLASLt()
	if p.FusesBias && !skips {
		r.ledger.UseCuBLASLt(onAutogradsThread)
	} else {
		r.ledger.UseCuBLAS(onAutogradsThread)
	}
}
