package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/measure"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/timing"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/torchrun"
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

func torchOn(ctx context.Context, l *live, seat *seat) (*torchWorker, error) {
	return workerOn(seat, l.python.Path, func() (*torchWorker, error) {
		runner, err := torchrun.Start(ctx, l.python, seat.device())
		if err != nil {
			return nil, err
		}
		w := &torchWorker{Runner: runner}
		if i := slices.Index(l.ordinals, seat.ordinal); seat.ordinal != cpuSeat {
			w.monitor, w.blind = measure.NewMonitor(l.pool.Cards[i].UUID)
		}
		return w, nil
	})
}

func (b *Bench) torchStation(ctx context.Context, resolver *targets.Resolver, t Target, l *live, seat *seat) (_ *station, err error) {
	switch {
	case t.API != "":
		return nil, badKey("api", "PyTorch chooses its own API; set TORCH_CUDNN_V8_API_DISABLED=1 for the legacy one, or use --runner cudnn")
	case t.WorkspaceLimit != "":
		return nil, badKey("workspace_limit", "PyTorch has no such limit; use --memory, or --runner cudnn")
	}
	if l.python, err = resolver.Python(); err != nil {
		return nil, &targets.Error{Key: "python", Err: err}
	}
	w, err := torchOn(ctx, l, seat)
	if err != nil {
		return nil, err
	}
	resolved := targets.Resolved{Profile: l.pool.Profile, CuDNN: cmp.Or(w.Hello.CuDNN, targets.None), Warnings: b.torchWarnings(w)}
	if seat.ordinal == cpuSeat {
		resolved.Profile.Name, resolved.Profile.TotalBytes = targets.CPU, w.Hello.TotalBytes
	}
	if resolved.Release, err = torch.Lookup(w.Hello.Torch); err != nil {
		return nil, &targets.Error{Key: "python", Err: err}
	}
	if !names(t.Torch, resolved.Release.Version) && !names(t.Torch, w.Hello.Torch) {
		return nil, badKey("torch", "%s has PyTorch %s, not %s; name another Python with --python", l.python.Path, w.Hello.Torch, t.Torch)
	} else if !names(t.CuDNN, resolved.CuDNN) {
		return nil, badKey("cudnn", "PyTorch runs with its own cuDNN (%s); to choose one, use --runner cudnn", resolved.CuDNN)
	}
	s, err := newStation(t, resolved)
	if err != nil {
		return nil, err
	}
	s.live, s.Target.Runner = l, runnerTorch
	s.Env.GPU, s.Env.CUDA, s.Env.TorchBuild, s.Env.CuDNNLoaded = w.Hello.GPU, w.Hello.CUDA, w.Hello.Torch, results.Text(w.Hello.CuDNN)
	if w.monitor != nil {
		s.Env.Driver = w.monitor.Driver
	}
	for _, other := range b.stations {
		if other.Target == s.Target && other.live.python.Path != l.python.Path {
			return nil, badKey("python", "%s and %s both have PyTorch %s with cuDNN %s, so their records could not be told apart; sweep each into a file, and compare the files",
				other.live.python.Path, l.python.Path, s.Target.Torch, s.Target.CuDNN)
		}
	}
	return s, nil
}

// names reports whether what a user asked for, if anything, is a version or its beginning.
func names(asked, version string) bool {
	return asked == "" || strings.HasPrefix(version+".", asked+".")
}

func (b *Bench) torchWarnings(w *torchWorker) (warnings []string) {
	if b.options.Verify || b.options.AllPlans {
		warnings = append(warnings, "only the cudnn runner verifies results and lists plans")
	}
	if w.blind != nil {
		warnings = append(warnings, "the device's own peak, its clocks and its timeline are unknown: "+w.blind.Error())
	}
	if w.Hello.AllocatorConfig != "" {
		warnings = append(warnings, "the allocator is set to "+w.Hello.AllocatorConfig+", which changes its peaks")
	}
	return warnings
}

// runTorch fills in a blank record by running its case in PyTorch.
func (b *Bench) runTorch(ctx context.Context, s *station, seat *seat, r *results.Record) (measure.Seen, error) {
	w, err := torchOn(ctx, s.live, seat)
	if err != nil {
		return measure.Seen{}, err
	}
	options := torchrun.Options{
		Timeout: b.options.Timeout, TimeLimit: b.options.MaxTime, AfterTiming: w.monitor.NoteConditions,
	}
	if w.monitor != nil {
		options.BeforeMemory = func() { w.monitor.Begin(timelineLabel(r), b.timelineInterval()) }
		options.AfterMemory = func() { w.monitor.NoteMemory(); w.monitor.EndTimeline() }
	}
	if s.live.capped {
		options.LimitBytes = s.reservable()
	}
	result, err := w.Run(ctx, r.Case, options)
	seen := w.monitor.End()
	if err == nil {
		s.recordTorch(r, &result)
	}
	return seen, err
}

// nativeKernels gives aten's name for each answer of PyTorch's selector.
var nativeKernels = map[string]string{
	"CudaDepthwise2d": "conv_depthwise2d", "CudaDepthwise3d": "conv_depthwise3d", "Slow2d": "slow_conv2d", "Slow3d": "slow_conv3d",
	"SlowDilated2d": "slow_conv_dilated2d", "SlowDilated3d": "slow_conv_dilated3d",
	"SlowTranspose2d": "slow_conv_transpose2d", "SlowTranspose3d": "slow_conv_transpose3d",
}

func (s *station) recordTorch(r *results.Record, result *torchrun.Result) {
	r.Evidence, r.Status, r.Reason, r.Env = results.Measured, result.Status, result.Reason, s.Env
	r.Warnings = append(r.Warnings, result.Warnings...)
	if strings.HasPrefix(result.Backend, "Cudnn") {
		r.Backend = results.BackendCuDNN
	} else if result.Backend != "" {
		r.Backend, r.Algorithm = results.BackendNative, results.Text(cmp.Or(nativeKernels[result.Backend], strings.ToLower(result.Backend)))
	}
	if result.Status == results.OK {
		r.PeakBytes, r.ReservedBytes, r.TrialPeakBytes, r.PeakIs = result.PeakBytes, result.ReservedBytes, result.TrialPeakBytes, results.PeakObserved
		if result.Refusals > 0 {
			r.Warnings = append(r.Warnings, "PyTorch passed over a plan whose workspace did not fit")
		}
	}
	if f := result.Failure; f != nil {
		r.Failure, r.PeakBytes, r.PeakIs = &f.Failure, new(max(f.RequestedBytes, r.Case.TensorBytes())), results.PeakAtLeast
		if f.AllocatedBytes != nil && f.RequestedBytes+*f.AllocatedBytes > *r.PeakBytes {
			*r.PeakBytes = f.RequestedBytes + *f.AllocatedBytes
		}
		if !f.Exact {
			r.Warnings = append(r.Warnings, "this PyTorch rounds the sizes in its out-of-memory message")
		}
	}
	if r.Time = (timing.Series{SamplesMS: result.SamplesMS, FirstCallMS: result.FirstCallMS, Stopped: result.Stopped}).Time(); r.Time != nil {
		if r.Time.Covers = "PyTorch's whole pass, with its bias, padding and layout copies"; result.ColdCache {
			r.Time.Covers += ", and a cold L2"
		}
	}
	for _, kernel := range result.Kernels {
		r.Kernels = append(r.Kernels, results.Kernel(kernel))
	}
	if s.Target.Device != targets.CPU && r.Backend != "" {
		s.explainTorch(r)
	}
}

// explainTorch adds what PyTorch does not tell and its rules do, where they agree on the kernel.
func (s *station) explainTorch(r *results.Record) {
	o := torch.Run(r.Case, s.rules, nil)
	if o.Kernel != string(r.Algorithm) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("PyTorch took %s, where convcliff's rules expect %s", cmp.Or(r.Algorithm, "cuDNN"), cmp.Or(o.Kernel, "cuDNN")))
		return
	}
	if !o.Native || o.Unsupported != "" {
		return
	}
	if o.Rule != nil {
		r.Rule = &results.Rule{ID: o.Rule.ID, Owner: o.Rule.Owner, Text: o.Rule.Text}
	}
	recordSteps(r, &o, &answerSheet{})
	if r.Status == results.OOM && o.OOM != nil {
		recordMemory(r, &o)
	}
}
