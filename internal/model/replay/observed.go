package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// Observed is what real PyTorch gave, beside the events. Its IDs are those of the events' storages.
type Observed struct {
	PeakBytes      int64 `json:"peak_bytes"`
	ReservedBytes  int64 `json:"reserved_bytes"`
	TrialPeakBytes int64 `json:"trial_peak_bytes"`
	// PassedOver counts the plans whose workspaces did not fit.
	PassedOver int `json:"passed_over"`
	// Caught has the figures of each operator that allocates nothing, in order.
	Caught  []report.OOM    `json:"caught"`
	Refused *report.Refusal `json:"refused"`
	// Failure is the request that ended the run.
	Failure *struct {
		report.OOM
		ID      int    `json:"id"`
		Message string `json:"message"`
	} `json:"failure"`
	Calls []observedCall `json:"calls"`

	GPU          string          `json:"gpu"`
	LacksKernels bool            `json:"lacks_kernels"`
	CuDNN        int             `json:"cudnn_number"`
	Variables    torch.Variables `json:"variables"`
}

type observedCall struct {
	Conv      *trace.Convolution `json:"conv"`
	Kernel    string             `json:"kernel"` // the operator that computed a forward call
	IDs       []int              `json:"ids"`    // of all that it allocated
	Workspace int64              `json:"workspace"`
	Plans     []rehearse.Plan    `json:"plans"`
}

func (c *observedCall) addTo(layers map[layerKey]*engine.Ran, key layerKey) {
	if layers[key] == nil {
		layers[key] = &engine.Ran{CuDNNOff: c.Conv.CuDNNOff}
	}
	ran := layers[key]
	if c.Kernel != "" && !strings.HasPrefix(c.Kernel, "cudnn") {
		ran.Kernel = c.Kernel
	}
	ran.WorkspaceBytes = max(ran.WorkspaceBytes, c.Workspace)
	ran.Plans = append(ran.Plans, c.Plans...)
}

// anyBlock is what a refused request is called, since nothing tells what it was for.
const anyBlock = "a new block"

// Observe reports a run in real PyTorch, with PyTorch's own figures.
func Observe(ctx context.Context, pyTorch *engine.PyTorch, t *trace.Trace, seen *Observed) (*Counted, error) {
	target := pyTorch.Planned
	// The real allocator has done its rounding, so this ledger counts each request's own bytes, and never runs out.
	bare, err := target.Engine().Open(ctx,
		engine.Spec{Device: devices.Default, Torch: targets.None, CuDNN: targets.None, Memory: 1 << 60})
	if err != nil {
		return nil, err
	}
	seen.markCaught(t)
	r := play(ctx, bare, t)
	bufferOf := r.nameObservedBuffers()
	ran := r.addObservedCalls(seen.Calls, bufferOf)
	run := r.begin(target.Rules, &report.Report{
		Fits: new(true), Refused: seen.Refused, PeakBytes: seen.PeakBytes,
		PeakIs: results.PeakObserved, ReservedBytes: seen.ReservedBytes, TrialPeakBytes: seen.TrialPeakBytes,
	})
	seen.describeTarget(run.Report, pyTorch)
	r.addLayers(run, func(l *report.Layer, _ []torch.Choice) results.Record {
		at := trace.Place{Module: l.Module, Class: l.Class, Line: l.Where}
		record := pyTorch.Record(l.Case, *ran[keyOf(at, l.Case.Problem(conv.Forward))])
		err = cmp.Or(err, pyTorch.AddCandidates(ctx, &record))
		return record
	})
	if f := seen.Failure; f != nil {
		run.Timeline.Failure, run.Error, run.OOM = bufferOf[f.ID], f.Message, &f.OOM
		run.OOM.Moment = r.moment(r.buffers[bufferOf[f.ID]].born, anyBlock)
		run.PeakBytes = max(run.PeakBytes, f.AllocatedBytes+f.RequestedBytes)
	}
	r.addCarried(run.Report)
	if err == nil && run.Evidence == results.Rehearsed {
		err = r.addRace(ctx, run.Report, pyTorch, seen.Calls, bufferOf)
	}
	run.PinnedBytes = min(r.pinnedUnder(target.Rules, run.Target.Allocator), seen.ReservedBytes)
	warnings := seen.warnings(pyTorch)
	for _, l := range run.Convolutions() {
		run.Env.RestoredBy = cmp.Or(run.Env.RestoredBy, l.Record.Env.RestoredBy)
		if i := slices.Index(l.Record.WarningCodes, warning.EnginesDropped); i >= 0 {
			run.Unchecked.Add(l.Record.Warnings[i])
		}
	}
	for _, w := range warnings {
		if warning.ReachOf(w.Code) != warning.Nothing {
			run.Unchecked.Add(w.Text)
		}
	}
	if run.HasUnseen(report.UnseenShape) {
		run.Unchecked.Add("a tensor's size depends on values, which a rehearsal lacks")
	}
	if run.HasUnseen(report.UnseenHandle) {
		run.Unchecked.Add("cuDNN sizes a recurrent layer's memory only on a GPU")
	}
	r.complete(run.Report)
	run.Take(warnings)
	if run.OOM != nil || run.Refused != nil || run.HasUnseen(report.UnseenHandle) {
		run.PeakIs = results.PeakAtLeast
	}
	return run, cmp.Or(ctx.Err(), err)
}

// pinnedUnder returns what the allocator could not give back, which PyTorch does not report, by making the
// observed requests again under its rules.
func (r *replayer) pinnedUnder(rules torch.Env, allocator string) int64 {
	rules.Allocator, _ = torch.NormalizeAllocator(allocator) // PyTorch has taken them; none count as the defaults.
	ledger := torch.NewLedger(rules)
	ledger.Replay(r.ledger.Allocations())
	return ledger.PeakPinned()
}

// addCarried raises PyTorch's own peak by what the skipped turns of loops would have kept.
func (r *replayer) addCarried(run *report.Report) {
	if len(r.trace.OfType(trace.Skip)) == 0 || r.ledger.Peak() <= run.PeakBytes {
		return
	}
	run.PeakBytes, run.PeakIs = r.ledger.Peak(), results.PeakComputed
	run.ReservedBytes = max(run.ReservedBytes, run.PeakBytes)
	first := slices.IndexFunc(run.Timeline.Points, func(b report.Breakdown) bool { return b.Total() > run.UsableBytes })
	if first >= 0 && run.OOM == nil {
		bytes := r.buffers[first].bytes
		run.Timeline.Failure = first
		run.OOM = &report.OOM{RequestedBytes: bytes, AllocatedBytes: run.Timeline.Points[first].Total() - bytes,
			Moment: r.momentOf(first)}
	}
}

// markCaught turns the operators that allocated nothing into the out-of-memory errors that they were.
func (seen *Observed) markCaught(t *trace.Trace) {
	caught := seen.Caught
	for _, e := range t.OfType(trace.Op) {
		if len(e.New) == 0 {
			e.Type, e.Failure = trace.Caught,
				&torch.Failure{Allocation: anyBlock, Requested: caught[0].RequestedBytes, Allocated: caught[0].AllocatedBytes}
			caught = caught[1:]
		}
	}
}

// nameObservedBuffers says which buffers are scratch, since each has an event of its own.
// It returns the index of each storage's buffer.
func (r *replayer) nameObservedBuffers() map[int]int {
	bufferOf := map[int]int{}
	for i := range r.buffers {
		b := &r.buffers[i]
		e := &r.trace.Events[b.born]
		bufferOf[e.New[0].ID] = i
		if b.result = e.Kind != report.Workspace && e.Kind != report.Temporaries; !b.result {
			b.name = phrase.Either(b.kind == report.Workspace, "workspace", "temporary")
		}
	}
	return bufferOf
}

// addObservedCalls adds the convolutions, which the ledger must not play again. It returns what each layer ran.
func (r *replayer) addObservedCalls(calls []observedCall, bufferOf map[int]int) map[layerKey]*engine.Ran {
	layers := map[layerKey]*engine.Ran{}
	events := r.trace.Events
	for _, c := range calls {
		for _, id := range c.IDs {
			events[r.buffers[bufferOf[id]].born].Conv = c.Conv
		}
		moment := r.buffers[bufferOf[c.IDs[0]]].born
		called, err := c.Conv.AsCalled()
		r.calls = append(r.calls, call{moment: moment, called: called, err: err})
		if err == nil {
			c.addTo(layers, keyOf(r.trace.Places[events[moment].Site], called.Problem(conv.Forward)))
		}
	}
	return layers
}

// describeTarget says what ran, in PyTorch's own words where it gave them.
func (seen *Observed) describeTarget(run *report.Report, pyTorch *engine.PyTorch) {
	target := pyTorch.Planned
	run.Evidence, run.Target, run.UsableBytes = pyTorch.Evidence, target.Target, target.Rules.Capacity
	run.Target.Runner, run.Target.Allocator = "torch", target.Rules.Release.AllocatorIn(seen.Variables)
	run.Expandable = strings.Contains(run.Target.Allocator, "expandable_segments:True")
	run.Env = results.Env{Convcliff: target.Env.Convcliff, UsualCapacityBytes: target.Env.UsualCapacityBytes}
	run.Env.Variables = strings.Join(seen.Variables.PlanSettings(target.Rules.Release), " ")
	run.Env.CUDA, run.Env.TorchBuild = pyTorch.Python.TorchCUDA, pyTorch.Python.Torch
	if seen.CuDNN != 0 && !target.Rules.CuDNNOff {
		run.Target.CuDNN = version.OfCuDNN(seen.CuDNN)
		run.Env.CuDNNLoaded = results.Text(run.Target.CuDNN)
	}
	if pyTorch.Evidence == results.Measured {
		run.Env.GPU, run.Env.RanOn = seen.GPU, target.Spec.Device
	} else {
		run.Env.Planning = results.PlanningMethod
	}
}

func (seen *Observed) warnings(pyTorch *engine.PyTorch) warning.List {
	list, rules := pyTorch.Warnings, pyTorch.Planned.Rules
	rules.Variables = seen.Variables
	list.Join(rules.UnreadAllocator()...)
	for _, setting := range seen.Variables.PlanSettings(rules.Release) {
		list.Join(torch.VariableApplied(setting))
	}
	if seen.LacksKernels {
		list.Join(rehearse.NoKernels(pyTorch.Python.Torch, pyTorch.Planned.Profile))
	}
	if seen.PassedOver > 0 {
		list.Add(warning.PlanPassedOver, "PyTorch passed over %s whose workspace did not fit",
			phrase.Count(seen.PassedOver, "plan"))
	}
	return list
}
