package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// observed is what real PyTorch gave, beside the events. Its IDs are those of the events' storages.
type observed struct {
	PeakBytes      int64 `json:"peak_bytes"`
	ReservedBytes  int64 `json:"reserved_bytes"`
	TrialPeakBytes int64 `json:"trial_peak_bytes"`
	// Refusals counts the requests that did not fit, even those that the run survived.
	Refusals int `json:"refusals"`
	// Failure is the one that ended the run.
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

// reportOn makes the usual report from the events, on a ledger that adds nothing of its own.
// It then puts PyTorch's figures in the place of the ledger's.
func (r *realRunner) reportOn(ctx context.Context, request Request, t *trace, seen *observed) *Report {
	played := newReplayer(ctx, r.bare, false)
	played.catchUp(t.events)
	bufferOf := map[int]int{}
	for i := range played.buffers {
		b := &played.buffers[i]
		bufferOf[t.events[b.born].New[0].ID] = i
		b.result = t.events[b.born].Kind != Workspace && t.events[b.born].Kind != Temporaries
	}
	ran := map[layerKey]*engine.Ran{}
	for _, c := range seen.Calls {
		moment := played.buffers[bufferOf[c.IDs[0]]].born
		for _, id := range c.IDs {
			t.events[played.buffers[bufferOf[id]].born].Conv = c.Conv
		}
		called, err := c.Conv.asCalled()
		played.calls = append(played.calls, call{moment: moment, called: called, err: err})
		if err == nil {
			p := t.places[t.events[moment].Site]
			c.addTo(ran, keyOfConvolution(p.Module, p.Class, p.Line, called))
		}
	}

	report := r.report(request, t, played)
	for _, l := range report.Layers {
		if l.Convolution != nil {
			l.describe(r.torch.Record(l.Case, *ran[keyOfConvolution(l.Module, l.Class, l.Where, l.Case)]))
		}
	}
	r.describeTarget(report, seen)
	report.PeakBytes, report.ReservedBytes, report.TrialPeakBytes = seen.PeakBytes, seen.ReservedBytes, seen.TrialPeakBytes
	report.PeakIs, report.Fits, report.OOM = results.PeakObserved, new(true), nil
	momentOf := func(index int) Moment {
		m := played.moment(t, stepStarts(t.events, findLoops(t.events)), index)
		if b := played.buffers[index]; !b.result {
			m.Allocation = phrase.Either(b.kind == Workspace, "workspace", "temporary")
		}
		return m
	}
	if f := seen.Failure; f != nil {
		report.Timeline.Failure, report.Error = bufferOf[f.ID], f.Message
		report.OOM = &f.OOM
		report.OOM.Moment = momentOf(bufferOf[f.ID])
		report.OOM.Allocation = "a new block"
		report.PeakBytes = max(report.PeakBytes, f.AllocatedBytes+f.RequestedBytes)
		report.PeakIs, report.Fits = results.PeakAtLeast, new(false)
	}
	if report.PeakAt != nil {
		report.PeakAt = new(momentOf(report.Timeline.Peak))
		report.AtPeak[Rounding.index()] += report.PeakBytes - report.AtPeak.Total()
	}
	r.addDoubts(report, seen, played.warnings(t, report.Layers))
	return report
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
func (r *realRunner) addDoubts(report *Report, seen *observed, warnings []string) {
	general := r.torch.Warnings
	if seen.LacksKernels {
		general.Join(rehearse.NoKernels(r.torch.Python.Torch, r.target.Profile))
	}
	whole := results.Record{Backend: results.BackendCuDNN}
	whole.Warnings, whole.WarningCodes = general.Split()
	report.Warnings, report.Unchecked = append(whole.Warnings, warnings...), append([]string{}, whole.Doubts()...)
	if report.Warnings == nil {
		report.Warnings = []string{}
	}
	if seen.Refusals > 0 && seen.Failure == nil {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s did not fit, and the run went on: "+
			"PyTorch passed over a plan, or the code caught the error", phrase.Count(seen.Refusals, "request")))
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
