package replay

import (
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/torch"
)

// setUp is the phase in which weights and inputs are first put on the GPU.
const setUp = "set-up"

func (r *replayer) timeline() report.Timeline {
	events, steps := r.trace.Events, r.steps
	t := report.Timeline{
		Points: make([]report.Breakdown, len(r.buffers)), Peak: max(int(r.ledger.PeakID())-1, 0), Failure: -1,
	}
	if f := r.ledger.Failure(); f != nil {
		t.Failure = min(f.Index, len(r.buffers)-1)
	}
	for i, b := range r.buffers {
		t.Points[i][b.kind.Index()] += b.bytes
		if freed := r.ledger.Allocation(torch.ID(i + 1)).FreedBefore; freed != 0 && freed < len(t.Points) {
			t.Points[freed][b.kind.Index()] -= b.bytes
		}
	}
	for i, b := range r.buffers {
		for k := 0; i > 0 && k < len(report.Kinds); k++ {
			t.Points[i][k] += t.Points[i-1][k]
		}
		span := plot.ModelSpan{From: i, To: i + 1, Step: stepAt(steps, b.born), Phase: events[b.born].Phase}
		isGiven := b.kind == report.Parameters || b.kind == report.Inputs
		if span.Phase == trace.Recompute {
			span.Phase = trace.Backward
		} else if span.Phase == trace.Forward && len(t.Spans) <= 1 && isGiven && (i == 0 || t.Spans[0].Phase == setUp) {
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
