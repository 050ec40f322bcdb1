package model

import (
	"context"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// observed is what real PyTorch gave, beside the events. Its IDs are those of the events' storages.
type observed struct {
	PeakBytes      int64 `json:"peak_bytes"`
	ReservedBytes  int64 `json:"reserved_bytes"`
	TrialPeakBytes int64 `json:"trial_peak_bytes"`
	// PassedOver counts the plans whose workspaces did not fit.
	PassedOver int `json:"passed_over"`
	// Caught has the figures of each operator that allocates nothing, in order.
	Caught  []OOM    `json:"caught"`
	Refused *Refusal `json:"refused"`
	// Failure is the request that ended the run.
	Failure *struct {
		OOM
		ID      int    `json:"id"`
		Message string `json:"message"`
	} `json:"failure"`
	Calls []observedCall `json:"calls"`

	GPU          string `json:"gpu"`
	LacksKernels bool   `json:"lacks_kernels"`
	CuDNN        int    `json:"cudnn_number"`
	Allocator    string `json:"allocator"`
}

type observedCall struct {
	Conv      *convolution    `json:"conv"`
	Kernel    string          `json:"kernel"` // the operator that computed a forward call
	IDs       []int           `json:"ids"`    // of all that it allocated
	Workspace int64           `json:"workspace"`
	Plans     []rehearse.Plan `json:"plans"`
}

// unseenHandle is the reason where cuDNN could size its memory only on a GPU, and that memory may be large.
const unseenHandle = "handle"

// A realRun is the events of a run in PyTorch, played on a ledger that adds nothing of its own.
type realRun struct {
	*replayer
	trace    *trace
	seen     *observed
	bufferOf map[int]int // by the ID of a storage
}

func (r *realRunner) play(ctx context.Context, t *trace, seen *observed) *realRun {
	caught := seen.Caught
	for i := range t.events {
		if e := &t.events[i]; e.Type == "op" && len(e.New) == 0 {
			e.Type = "caught"
			e.failure = &torch.Failure{
				Allocation: anyBlock, Requested: caught[0].RequestedBytes, Allocated: caught[0].AllocatedBytes,
			}
			caught = caught[1:]
		}
	}
	run := &realRun{newReplayer(ctx, r.bare, false), t, seen, map[int]int{}}
	run.catchUp(t.events)
	for i := range run.buffers {
		b := &run.buffers[i]
		e := &t.events[b.born]
		run.bufferOf[e.New[0].ID] = i
		b.result = e.Kind != Workspace && e.Kind != Temporaries
	}
	return run
}

// anyBlock is what a refused request is called, since nothing tells what it was for.
const anyBlock = "a new block"

// addConvolutions adds the calls, which the ledger must not play again, and returns what was seen of each layer.
func (run *realRun) addConvolutions() map[layerKey]*engine.Ran {
	layers := map[layerKey]*engine.Ran{}
	events := run.trace.events
	for _, c := range run.seen.Calls {
		for _, id := range c.IDs {
			events[run.buffers[run.bufferOf[id]].born].Conv = c.Conv
		}
		moment := run.buffers[run.bufferOf[c.IDs[0]]].born
		called, err := c.Conv.asCalled()
		run.calls = append(run.calls, call{moment: moment, called: called, err: err})
		if err == nil {
			p := run.trace.places[events[moment].Site]
			c.addTo(layers, keyOfConvolution(p.Module, p.Class, p.Line, called))
		}
	}
	return layers
}

// reportOn makes the usual report from the events, and then puts PyTorch's figures in the place of the ledger's.
func (r *realRunner) reportOn(ctx context.Context, request Request, t *trace, seen *observed) *Report {
	run := r.play(ctx, t, seen)
	ran := run.addConvolutions()
	report := r.report(request, t, run.replayer)
	for _, l := range report.Layers {
		if l.Convolution != nil {
			l.describe(r.torch.Record(l.Case, *ran[keyOfConvolution(l.Module, l.Class, l.Where, l.Case)]))
		}
	}
	r.describeTarget(report, seen)
	run.judge(report)
	r.addDoubts(report, run)
	return report
}

// judge gives a report PyTorch's own peaks and verdict.
func (run *realRun) judge(report *Report) {
	seen := run.seen
	report.PeakBytes, report.ReservedBytes, report.TrialPeakBytes = seen.PeakBytes, seen.ReservedBytes, seen.TrialPeakBytes
	report.PeakIs, report.Fits, report.OOM, report.Refused = results.PeakObserved, new(true), nil, seen.Refused
	if f := seen.Failure; f != nil {
		report.Timeline.Failure, report.Error, report.OOM = run.bufferOf[f.ID], f.Message, &f.OOM
		report.OOM.Moment = run.momentOf(report.Timeline.Failure)
		report.OOM.Allocation = anyBlock
		report.PeakBytes = max(report.PeakBytes, f.AllocatedBytes+f.RequestedBytes)
	}
	if report.OOM != nil || report.Refused != nil {
		report.PeakIs, report.Fits = results.PeakAtLeast, new(false)
	}
	if report.PeakAt != nil {
		report.PeakAt = new(run.momentOf(report.Timeline.Peak))
		report.AtPeak[Rounding.index()] += report.PeakBytes - report.AtPeak.Total()
	}
	report.Close = report.isClose()
}

func (run *realRun) momentOf(buffer int) Moment {
	events := run.trace.events
	m := run.moment(run.trace, stepStarts(events, findLoops(events)), buffer)
	if b := run.buffers[buffer]; !b.result {
		m.Allocation = phrase.Either(b.kind == Workspace, "workspace", "temporary")
	}
	return m
}

// keyOfConvolution tells layers apart as the table of layers does.
func keyOfConvolution(module, class, line string, c conv.Case) layerKey {
	return layerKey{module, class, phrase.Either(module == "", line, ""), c.Problem(conv.Forward)}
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

// describeTarget says what ran, in PyTorch's own words where it gave them.
func (r *realRunner) describeTarget(report *Report, seen *observed) {
	report.Evidence, report.Target.Runner, report.Target.Allocator = r.torch.Evidence, "torch", seen.Allocator
	report.UsableBytes = r.target.Rules.Capacity
	report.expandable = strings.Contains(seen.Allocator, "expandable_segments:True")
	report.Env = results.Env{Convcliff: report.Env.Convcliff, UsualCapacityBytes: r.target.Env.UsualCapacityBytes}
	report.Env.CUDA, report.Env.TorchBuild = r.torch.Python.TorchCUDA, r.torch.Python.Torch
	if seen.CuDNN != 0 && !r.target.Rules.CuDNNOff {
		report.Target.CuDNN = version.OfCuDNN(seen.CuDNN)
		report.Env.CuDNNLoaded = results.Text(report.Target.CuDNN)
	}
	if r.torch.Evidence == results.Measured {
		report.Env.GPU, report.Env.RanOn = seen.GPU, r.target.Spec.Device
	}
}

// addDoubts gives the report its warnings, and names in its verdict what a rehearsal could not know.
func (r *realRunner) addDoubts(report *Report, run *realRun) {
	general := r.torch.Warnings
	if run.seen.LacksKernels {
		general.Join(rehearse.NoKernels(r.torch.Python.Torch, r.target.Profile))
	}
	if run.seen.PassedOver > 0 {
		general.Add(warning.PlanPassedOver, "PyTorch passed over %s whose workspace did not fit",
			phrase.Count(run.seen.PassedOver, "plan"))
	}
	texts, _ := general.Split()
	report.Warnings = append(run.warnings(run.trace, report.Layers), texts...)
	report.Unchecked = append([]string{}, run.trace.gaps()...)
	for _, w := range general {
		if warning.ReachOf(w.Code) != warning.Nothing {
			report.Unchecked = append(report.Unchecked, w.Text)
		}
	}
	hasUnseen := func(reason string) bool {
		return slices.ContainsFunc(report.Unseen, func(u Unseen) bool { return u.Reason == reason })
	}
	if hasUnseen(unseenShape) {
		report.Unchecked = append(report.Unchecked, "a tensor's size depends on values, which a rehearsal lacks")
	}
	if hasUnseen(unseenHandle) {
		report.PeakIs = results.PeakAtLeast
		report.Unchecked = append(report.Unchecked, "cuDNN sizes a recurrent layer's memory only on a GPU")
	}
	if slices.ContainsFunc(report.Layers, func(l *Layer) bool {
		return l.Convolution != nil && l.Case.Benchmark && l.Backend == results.BackendCuDNN
	}) && r.torch.Evidence == results.Rehearsed {
		report.Unchecked = append(report.Unchecked, "cudnn.benchmark may choose other plans on a GPU")
	}
}
