package model

import (
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/torch"
)

// A Timeline is memory through a run. Its unit of time is one allocation.
type Timeline struct {
	// Points holds what is alive just after each allocation, as requested: without Rounding.
	Points []Breakdown
	// Owners holds, for each point, the index of the layer that made the allocation, or -1.
	Owners []int
	Spans  []plot.ModelSpan
	// Peak and Failure are indices into Points. Failure is -1 if all fits.
	Peak, Failure int
}

// setUp is the phase in which weights and inputs are first put on the GPU.
const setUp = "set-up"

func (r *replayer) timeline(events []event, steps []int) Timeline {
	t := Timeline{Points: make([]Breakdown, len(r.buffers)), Peak: max(int(r.ledger.PeakID())-1, 0), Failure: -1}
	if f := r.ledger.Failure(); f != nil {
		t.Failure = min(f.Index, len(r.buffers)-1)
	}
	for i, b := range r.buffers {
		t.Points[i][b.kind.index()] += b.bytes
		if freed := r.ledger.Allocation(torch.ID(i + 1)).FreedBefore; freed != 0 && freed < len(t.Points) {
			t.Points[freed][b.kind.index()] -= b.bytes
		}
	}
	for i, b := range r.buffers {
		for k := 0; i > 0 && k < len(Kinds); k++ {
			t.Points[i][k] += t.Points[i-1][k]
		}
		span := plot.ModelSpan{From: i, To: i + 1, Step: stepAt(steps, b.born), Phase: events[b.born].Phase}
		if span.Phase == recompute {
			span.Phase = backward
		} else if span.Phase == forward && len(t.Spans) <= 1 && (b.kind == Parameters || b.kind == Inputs) &&
			(i == 0 || t.Spans[0].Phase == setUp) {
			span.Phase = setUp
		}
		if last := len(t.Spans) - 1; last >= 0 && t.Spans[last].Step == span.Step && t.Spans[last].Phase == span.Phase {
			t.Spans[last].To++
		} else {
			t.Spans = append(t.Spans, span)
		}
	}
	return t
}
