package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine/measure"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/engine/timing"
	"github.com/convcliff/convcliff/internal/engine/torchrun"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A torchWorker is a PyTorch on a device, and NVML's view of that device.
type torchWorker struct {
	*torchrun.Runner
	monitor *measure.Monitor // nil on the CPU, and without NVML
	blind   error            // why a GPU has none
}

func (w *torchWorker) Close() {
	w.Runner.Close()
	w.monitor.Close()
}

func torchOn(ctx context.Context, l *live, spec Spec, slot *deviceSlot) (*torchWorker, error) {
	setup := torchrun.Setup{Device: slot.device(), Allocator: spec.Allocator, Rehearsal: l.rehearsal}
	return workerOn(slot, fmt.Sprint(l.python.Path, setup), func() (*torchWorker, error) {
		runner, err := torchrun.Start(ctx, l.python, setup)
		if err != nil {
			return nil, err
		}
		w := &torchWorker{Runner: runner}
		if i := slices.Index(l.ordinals, slot.ordinal); slot.ordinal >= 0 {
			w.monitor, w.blind = measure.NewMonitor(l.pool.Cards[i].UUID)
		}
		return w, nil
	})
}

func (e *Engine) openTorchRunner(ctx context.Context, resolver *targets.Resolver,
	spec Spec, l *live, slot *deviceSlot) (_ *Target, err error) {
	if err := checkTorchKeys(spec); err != nil {
		return nil, err
	}
	if l.python, err = resolver.Python(); err != nil {
		return nil, &targets.Error{Key: "python", Err: err}
	}
	w, err := torchOn(ctx, l, spec, slot)
	if err != nil {
		return nil, err
	}
	release, err := torch.Lookup(w.Hello.Torch)
	if err != nil {
		return nil, &targets.Error{Key: "python", Err: err}
	}
	resolved := targets.Resolved{Profile: l.pool.Profile, Release: release, CuDNN: cmp.Or(w.Hello.CuDNN, targets.None),
		Warnings: e.torchWarnings(w, spec, release)}
	if l.rehearsal != nil {
		resolved.Warnings.Join(rehearsalWarnings(l.pool.Profile, w.Hello)...)
	}
	if slot.ordinal == cpuOrdinal {
		resolved.Profile.Name, resolved.Profile.TotalBytes = targets.CPU, w.Hello.TotalBytes
	}
	if err := checkOwnVersions(spec, l.python.Path, w.Hello.Torch, resolved.CuDNN); err != nil {
		return nil, err
	}
	if spec.CuDNN == targets.Off {
		resolved.CuDNN = targets.Off
	}
	t, err := newTarget(spec, resolved)
	if err != nil {
		return nil, err
	}
	t.live, t.Runner = l, runnerTorch
	if l.rehearsal == nil {
		t.Env.GPU = w.Hello.GPU
	}
	t.Env.CUDA = w.Hello.CUDA
	t.Env.TorchBuild = w.Hello.Torch
	t.Env.CuDNNLoaded = results.Text(w.Hello.CuDNN)
	if w.monitor != nil {
		t.Env.Driver = w.monitor.Driver
	}
	for _, other := range e.targets {
		if other.Target == t.Target && other.live.python.Path != l.python.Path {
			return nil, badKey("python", "%s and %s both have PyTorch %s with cuDNN %s, "+
				"so their records could not be told apart; sweep each into a file, and compare the files",
				other.live.python.Path, l.python.Path, t.Torch, t.CuDNN)
		}
	}
	return t, nil
}

func (e *Engine) torchWarnings(w *torchWorker, spec Spec, release torch.Release) (warnings warning.List) {
	if e.options.Verify || e.options.AllPlans {
		warnings.Add(warning.OptionIgnored, "only the cudnn runner verifies results and lists plans")
	}
	if w.blind != nil {
		warnings.Add(warning.NVMLMissing, "the device's own peak, its clocks and its timeline are unknown: %v", w.blind)
	}
	inherited := torch.Env{Release: release, Variables: torch.VariablesIn(os.Environ())}
	if spec.Allocator == "" {
		warnings.Join(inherited.UnreadAllocator()...)
		if text := release.AllocatorIn(inherited.Variables); text != "" {
			warnings.Add(warning.AllocatorSet, "the allocator is set to %s, which changes its peaks", text)
		}
	}
	for _, setting := range inherited.Variables.PlanSettings(release) {
		warnings.Join(torch.VariableApplied(setting))
	}
	return warnings
}

// runTorch fills in a blank record by running its case in PyTorch.
func (e *Engine) runTorch(ctx context.Context, t *Target, slot *deviceSlot, r *results.Record) (measure.Seen, error) {
	w, err := torchOn(ctx, t.live, t.Spec, slot)
	if err != nil {
		return measure.Seen{}, err
	}
	options := torchrun.Options{
		Timeout: e.options.Timeout, TimeLimit: e.options.MaxTime, AfterTiming: w.monitor.NoteConditions,
		CuDNNOff: t.Rules.CuDNNOff,
	}
	if w.monitor != nil {
		options.BeforeMemory = func() { w.monitor.Begin(timelineLabel(r), e.timelineInterval()) }
		options.AfterMemory = func() { w.monitor.NoteMemory(); w.monitor.EndTimeline() }
	}
	if t.live.capped {
		options.LimitBytes = t.reservable()
	}
	result, err := w.Run(ctx, r.Case, options)
	seen := w.monitor.End()
	if err == nil {
		t.recordTorch(r, &result)
	}
	if err == nil && t.live.rehearsal != nil {
		err = e.addPlannedRace(ctx, t.Spec, r)
	}
	return seen, err
}

// nativeKernels gives aten's name for each answer of PyTorch's selector.
var nativeKernels = map[string]string{
	"CudaDepthwise2d": "conv_depthwise2d", "CudaDepthwise3d": "conv_depthwise3d",
	"Slow2d": "slow_conv2d", "Slow3d": "slow_conv3d",
	"SlowDilated2d": "slow_conv_dilated2d", "SlowDilated3d": "slow_conv_dilated3d",
	"SlowTranspose2d": "slow_conv_transpose2d", "SlowTranspose3d": "slow_conv_transpose3d",
}

func (t *Target) recordTorch(r *results.Record, result *torchrun.Result) {
	r.Evidence, r.Status, r.Reason, r.Env = results.Measured, result.Status, result.Reason, t.Env
	for _, text := range result.Warnings {
		r.Warn(warning.Warning{Code: warning.RunIncomplete, Text: text})
	}
	if strings.HasPrefix(result.Backend, "Cudnn") {
		r.Backend = results.BackendCuDNN
	} else if result.Backend != "" {
		r.Backend = results.BackendNative
		r.Algorithm = results.Text(cmp.Or(nativeKernels[result.Backend], strings.ToLower(result.Backend)))
	}
	if result.Status == results.OK {
		r.PeakBytes = result.PeakBytes
		r.ReservedBytes = result.ReservedBytes
		r.TrialPeakBytes = result.TrialPeakBytes
		r.PeakIs = results.PeakObserved
		if result.Refusals > 0 {
			r.Warn(warning.New(warning.PlanPassedOver, "PyTorch passed over a plan whose workspace did not fit"))
		}
	}
	if f := result.Failure; f != nil {
		needed := f.RequestedBytes + *cmp.Or(f.AllocatedBytes, new(int64))
		r.Failure, r.PeakBytes, r.PeakIs = &f.Failure, new(max(needed, r.Case.TensorBytes())), results.PeakAtLeast
		if !f.Exact {
			r.Warn(warning.New(warning.RoundedMessage, "this PyTorch rounds the sizes in its out-of-memory message"))
		}
	}
	r.Time = timing.Series{SamplesMS: result.SamplesMS, FirstCallMS: result.FirstCallMS, Stopped: result.Stopped}.Time()
	if r.Time != nil {
		r.Time.Covers = "PyTorch's whole pass, with its bias, padding and layout copies"
		if result.ColdCache {
			r.Time.Covers += ", and a cold L2"
		}
	}
	r.Kernels = result.Kernels
	if t.Device != targets.CPU && r.Backend != "" {
		t.explainTorch(r)
	}
	if t.live.rehearsal != nil {
		t.recordRehearsal(r, result)
	}
}

// explainTorch adds what PyTorch does not tell and its rules do, where they agree on the kernel.
func (t *Target) explainTorch(r *results.Record) {
	o := t.ByRules(r.Case)
	if o.Kernel != string(r.Algorithm) {
		r.Warn(warning.New(warning.RulesDiffer,
			"PyTorch took %s, where convcliff's rules expect %s", cmp.Or(r.Algorithm, "cuDNN"), cmp.Or(o.Kernel, "cuDNN")))
		return
	}
	if !o.Native || o.Unsupported != "" {
		return
	}
	t.recordChoice(r, &o.Choice)
	summarize(r, each.Map(o.Steps, func(s torch.Step) results.Step { return t.recordStep(r, &o.Choice, &s, nil) }))
	if r.Status == results.OOM && o.OOM != nil {
		recordMemory(r, &o)
	}
}
