package model

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/torch"
)

// A replayer plays events on a ledger, and keeps what the ledger does not: whose each buffer is, and what for.
// A moment is an index into the events.
type replayer struct {
	target  *engine.Target
	program *engine.Program
	ledger  *torch.Ledger // the program's
	// live is set where the figures answer the script, whose resetting of the peak then counts.
	live bool

	next      int              // the first event not yet played
	buffers   []buffer         // by the ledger's ID, less 1
	ids       map[int]torch.ID // of the tracer's live storages
	unsettled []torch.ID       // activations that may yet turn out to be saved
	calls     []call

	allocator   string // the settings in force
	badSettings error  // why those of the environment are not
}

type buffer struct {
	kind       Kind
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
	// squeeze is nil if it had the memory it wanted.
	squeeze *squeeze
}

func newReplayer(ctx context.Context, target *engine.Target, live bool) *replayer {
	program := target.NewProgram(ctx)
	return &replayer{target: target, program: program, ledger: program.Ledger, live: live, ids: map[int]torch.ID{},
		allocator: target.Allocator}
}

// startAllocator takes the allocator's settings from the traced code's environment, unless the target has its own.
// It comes before any allocation.
func (r *replayer) startAllocator(variables map[string]string) {
	env := r.target.Rules
	if text := env.Release.AllocatorIn(variables); env.Allocator == "" && text != "" && !env.Release.Bare() {
		env.Allocator, r.badSettings = torch.NormalizeAllocator(text)
	}
	*r.ledger, r.allocator = *torch.NewLedger(env), env.Allocator
}

// catchUp plays the events that have been added since the last call.
func (r *replayer) catchUp(events []event) {
	for ; r.next < len(events); r.next++ {
		switch e := &events[r.next]; e.Type {
		case "op":
			r.operator(e)
		case "free":
			for _, storage := range e.IDs {
				if id := r.ids[storage]; id != 0 {
					r.ledger.Free(id)
					r.buffers[id-1].died = r.next
					delete(r.ids, storage)
				}
			}
		case "kind":
			for _, storage := range e.IDs {
				if id := r.ids[storage]; id != 0 {
					r.buffers[id-1].kind = e.Kind
				}
			}
		case "saved":
			r.settle()
		case "allocator":
			r.startAllocator(e.Variables)
		case "cublas":
			r.ledger.SetCuBLASConfig(e.Text)
		case "fraction":
			r.ledger.SetMemoryFraction(e.Fraction)
		case "empty_cache", "caught": // PyTorch empties its cache before it gives up.
			r.ledger.EmptyCache()
		case "reset_peak":
			if r.live {
				r.ledger.ResetPeak()
			}
		}
	}
}

// settle takes the activations that are still alive as saved for backward.
func (r *replayer) settle() {
	for _, id := range r.unsettled {
		if b := &r.buffers[id-1]; b.died == never && b.kind == Activations {
			b.kind = SavedActivations
		}
	}
	r.unsettled = r.unsettled[:0]
}

func (r *replayer) operator(e *event) {
	kind := Temporaries
	switch e.Phase {
	case forward, recompute:
		kind = Activations
	case backward:
		r.settle()
		kind = ActivationGradients
	}
	results := r.allocate(e)
	for id := torch.ID(len(r.buffers) + 1); int(id) <= r.ledger.Len(); id++ {
		a := r.ledger.Allocation(id)
		b := buffer{kind: Temporaries, bytes: a.Bytes, born: r.next, died: never}
		if a.FreedBefore != 0 {
			b.died = r.next
		}
		if a.Kind == torch.Workspace {
			b.kind = Workspace
		}
		r.buffers = append(r.buffers, b)
	}
	for i, id := range results {
		r.ids[e.New[i].ID] = id
		r.buffers[id-1].kind, r.buffers[id-1].result = cmp.Or(e.Kind, kind), true
		if kind == Activations {
			r.unsettled = append(r.unsettled, id)
		}
	}
}

// allocate runs an operator on the ledger, and returns an ID for each of its new storages.
func (r *replayer) allocate(e *event) []torch.ID {
	if e.Conv != nil && len(e.New) > 0 {
		c, err := e.Conv.asCalled()
		r.calls = append(r.calls, call{moment: r.next, called: c, err: err})
		if err == nil {
			hadFailed := r.ledger.Failure() != nil
			results, choice := e.Conv.replay(r.ledger, c, r.program.Planner)
			if isForMemory(choice.Rule) && r.ledger.Failure() != nil {
				choice.Rule = nil // Past the failure, nothing fits.
			}
			last := &r.calls[len(r.calls)-1]
			last.choice = choice
			last.squeeze = r.squeezeOf(*last, e.Conv.Gradient != nil, hadFailed)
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
		r.multiply(*e.BLAS, e.Phase == backward || e.Phase == recompute)
	}
	for _, id := range temporaries {
		r.ledger.Free(id)
	}
	return results
}

// multiply takes the workspace of the library that PyTorch would use for a product.
func (r *replayer) multiply(p product, onAutogradsThread bool) {
	skips := p.OneRow && r.ledger.OneRowSkipsCuBLASLt()
	if p.FusesBias && !skips {
		r.ledger.UseCuBLASLt(onAutogradsThread)
	} else {
		r.ledger.UseCuBLAS(onAutogradsThread)
	}
}

// withTargetFirst moves the making of the target to just after that of the inputs, where a training loop has it.
func withTargetFirst(events []event) []event {
	start := slices.IndexFunc(events, func(e event) bool { return e.Type == "start" }) + 1
	var targets, rest []event
	for _, e := range events[start:] {
		if e.Kind == lateTarget {
			e.Kind = Inputs
			targets = append(targets, e)
		} else {
			rest = append(rest, e)
		}
	}
	return slices.Concat(events[:start], targets, rest)
}
