package replay

import (
	"cmp"
	"context"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// Counted is a report, with what advice needs to know of how it came about.
type Counted struct {
	*report.Report
	// Trace is that of the process that the report is of.
	Trace *trace.Trace
	// Rules are the target's, with the allocator's settings that were in force.
	Rules torch.Env
	// Shortages holds, for a convolution that lacked memory, the first call that did.
	Shortages map[*report.Layer]*Shortage
}

// countProcess plays one process's trace on a target, and reports what the ledger gives.
func countProcess(ctx context.Context, target *engine.Target, t *trace.Trace) (*Counted, error) {
	r := play(ctx, target, t)
	if r.badSettings != nil {
		return nil, usererr.Errorf("the allocator's settings in the environment: %w", r.badSettings)
	}
	whole := r.program.Record(conv.Case{})
	run := r.begin(target.Rules, &report.Report{
		Target: target.Target, Env: whole.Env, Evidence: whole.Evidence,
		PeakBytes: r.ledger.Peak(), PeakIs: results.PeakComputed, ReservedBytes: r.ledger.PeakReserved(),
		TrialPeakBytes: r.ledger.TrialPeak(), UsableBytes: r.ledger.Usable(), Expandable: r.ledger.Expandable(),
		Refused: r.firstRefusal(), PinnedBytes: r.ledger.PeakPinned(),
	})
	if peaks := r.ledger.PeakRange(); peaks != nil {
		run.PeakLowBytes, run.PeakHighBytes = peaks.Low, &peaks.High
	}
	run.Target.Allocator, run.Rules.Allocator, run.Rules.Capacity = r.allocator, r.allocator, r.capacity
	r.addLayers(run, func(l *report.Layer, calls []torch.Choice) results.Record {
		record := r.program.Record(l.Case, calls...)
		record.Target.Allocator = r.allocator
		return record
	})
	run.Unchecked.Add(whole.Doubts()...)
	run.Unchecked.Add(r.unprobedLimits()...)
	for _, w := range r.ledger.IgnoredSettings() {
		if warning.ReachOf(w.Code) == warning.Everything {
			run.Unchecked.Add(w.Text)
		}
	}
	for _, l := range run.Convolutions() {
		if l.Record.Evidence == results.Planned {
			restoredBy := cmp.Or(run.Env.RestoredBy, l.Record.Env.RestoredBy)
			run.Evidence, run.Env = l.Record.Evidence, l.Record.Env
			run.Env.RestoredBy = restoredBy
		}
		run.Unchecked.Add(l.Record.Doubts()...)
	}
	run.Env.Variables = strings.Join(r.variables.PlanSettings(target.Rules.Release), " ")
	if r.ledger.AtLeast() || len(run.Unsupported()) > 0 {
		run.PeakIs = results.PeakAtLeast
	} else {
		run.Fits = new(true)
	}
	if f := r.ledger.Failure(); f != nil {
		run.OOM = &report.OOM{RequestedBytes: f.Requested, AllocatedBytes: f.Allocated,
			Moment: r.momentOf(run.Timeline.Failure)}
	}
	r.complete(run.Report)
	return run, cmp.Or(ctx.Err(), r.program.Err())
}

// begin starts a report with what the trace says by itself: its timeline, what it could not see, and its doubts.
func (r *replayer) begin(rules torch.Env, run *report.Report) *Counted {
	run.Timeline, run.Unseen = r.timeline(), r.unseen()
	run.Unchecked.Add(r.trace.Doubts()...)
	return &Counted{Report: run, Trace: r.trace, Rules: rules}
}

// complete adds to a report all that follows from its target, layers, peaks and failure, whoever counted those.
func (r *replayer) complete(run *report.Report) {
	t := r.trace
	run.Steps, run.Coverage, run.Remedies = len(r.steps)+1, coverage(t.Account), []report.Remedy{}
	run.Subject, run.Run = t.Subject.String(), t.Describe(run.Steps)
	run.Growth, run.Caught = r.growth(), r.caught()
	for _, b := range r.buffers {
		if b.held {
			run.HeldForBackward[b.kind.Index()] += b.bytes
		}
	}
	if len(r.buffers) > 0 {
		run.PeakAt = new(r.momentOf(run.Timeline.Peak))
		run.GrownBytes = r.heldBy(run.Growth, r.buffers[run.Timeline.Peak].born)
		run.AtPeak = run.Timeline.Points[run.Timeline.Peak]
		run.AtPeak[report.Rounding.Index()] = run.PeakBytes - run.AtPeak.Total()
	}
	if run.RunsOut() || run.Refused != nil || len(run.Unsupported()) > 0 {
		run.Fits = new(false)
	}
	if run.OOM != nil && run.HasUnseen(report.UnseenShape) {
		run.Unchecked.Add("a size that depends on data was assumed")
	}
	r.weighVariation(run)
	run.HeldBack = append([]string{}, r.trace.Effects.HeldBack...)
	if run.MayGoOn = isOpenEnded(t); run.MayOutgrow() {
		run.Unchecked.Add("memory grows from step to step")
	}
	run.Close = run.IsClose()
	r.addWarnings(run)
	run.Cause = results.Text(run.FindCause())
}

// momentOf says where a buffer, given by its index, was allocated.
func (r *replayer) momentOf(buffer int) report.Moment {
	return r.moment(r.buffers[buffer].born, r.buffers[buffer].name)
}

func (r *replayer) moment(event int, allocation string) report.Moment {
	e := &r.trace.Events[event]
	p := r.trace.Places[e.Site]
	m := report.Moment{
		Operator: e.Name, Allocation: allocation,
		Module: p.Module, Class: p.Class, Where: p.Line, Phase: e.Phase, Step: stepAt(r.steps, event),
	}
	if e.IsCarried() {
		m.Allocation = "what the skipped turns keep"
	}
	if p.Caller != p.Line {
		m.CalledFrom = p.Caller
	}
	return m
}

// caught lists the out-of-memory errors that the code recovered from.
func (r *replayer) caught() []report.OOM {
	list := []report.OOM{}
	for moment := range r.trace.Events {
		if f := r.trace.Events[moment].Failure; f != nil {
			list = append(list,
				report.OOM{RequestedBytes: f.Requested, AllocatedBytes: f.Allocated, Moment: r.moment(moment, f.Allocation)})
		}
	}
	return list
}

// An Allocation is one request for memory in a run.
type Allocation struct {
	report.Moment
	Request torch.Allocation
	// Before is what was allocated when it was asked for.
	Before        int64
	InConvolution bool
}

// Allocations plays a trace on a target, and returns the requests that wanted accepts, in order.
func Allocations(ctx context.Context, target *engine.Target, t *trace.Trace,
	wanted func(torch.Allocation) bool) (found []Allocation) {
	r := play(ctx, target, t)
	var allocated int64
	freedBefore := map[int]int64{}
	for i, a := range r.ledger.Allocations()[:len(r.buffers)] {
		allocated -= freedBefore[i]
		if wanted(a) {
			found = append(found, Allocation{r.momentOf(i), a, allocated, t.Events[r.buffers[i].born].Conv != nil})
		}
		allocated += a.Bytes
		if a.FreedBefore != 0 {
			freedBefore[a.FreedBefore] += a.Bytes
		}
	}
	return found
}
