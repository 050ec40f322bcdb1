package model

import (
	"cmp"
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// A Tracer runs a subject on tensors that have no memory. Unlike real PyTorch, it can answer for any target.
type Tracer struct {
	*trace.Session
	target *engine.Target
	python python.Env
}

func openTracer(ctx context.Context, e *engine.Engine, spec engine.Spec, subject trace.Subject) (Runner, error) {
	env, err := python.Find(e.Options().Python)
	if err != nil {
		return nil, err
	}
	if env.Path == "" {
		return nil, usererr.Errorf("tracing a model needs a Python with PyTorch, and there is no Python; " +
			"activate the model's environment, or name its Python with --python")
	}
	// The traced code takes no real GPU, and hides no module in TorchScript.
	environment := func(string) []string { return []string{"CUDA_VISIBLE_DEVICES=", "PYTORCH_JIT=0"} }
	s := &Tracer{python: env}
	// Python imports PyTorch while cuDNN loads.
	if s.Session, err = trace.StartSession(env.Path, subject, environment, e.Options().Log); err != nil {
		return nil, err
	}
	if s.target, err = e.Open(ctx, spec); err == nil {
		settings := trace.Settings{Device: s.describeDevice(), Rules: s.describeRules(), Jobs: e.Options().Jobs}
		err = s.Load(ctx, subject, settings, replay.Live(ctx, s.target))
	}
	if err != nil {
		s.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

// describeDevice returns what torch.cuda is to say of the GPU.
func (s *Tracer) describeDevice() map[string]any {
	t, card := s.target, s.target.Profile
	return map[string]any{
		"name": cmp.Or(card.GPU, t.Device), "major": card.DeviceVer / 100, "minor": card.DeviceVer % 100 / 10,
		"memory": t.CapacityBytes, "multiprocessors": card.SMs, "cudnn": version.CuDNNNumber(t.CuDNN),
	}
}

func (s *Tracer) describeRules() trace.Rules {
	rules := s.target.Rules
	cudnn := cmp.Or(version.CuDNNNumber(rules.CuDNN), version.CuDNNNumber(rules.Release.CuDNN))
	if rules.CuDNNOff {
		cudnn = 0
	}
	return trace.Rules{rules.Release.Version, cudnn}
}

// Run traces the subject, and counts the trace on the target.
func (s *Tracer) Run(ctx context.Context, request trace.Request) (*Run, error) {
	request.Rules = s.describeRules()
	t, err := s.Session.Run(ctx, request, replay.Live(ctx, s.target))
	if err != nil {
		return nil, err
	}
	return s.count(ctx, t)
}

func (s *Tracer) count(ctx context.Context, t *trace.Trace) (*Run, error) {
	counted, err := replay.Count(ctx, s.target, t)
	if err != nil {
		return nil, err
	}
	return &Run{counted, s, s.target, s}, nil
}

// CanRetarget reports whether the run's runner can answer for other targets. Real PyTorch is its own target.
func (r *Run) CanRetarget() bool { return r.tracer != nil }

// tracerOn returns a tracer that shares the run's Python, and counts for another target.
func (r *Run) tracerOn(ctx context.Context, spec engine.Spec) (*Tracer, error) {
	if r.tracer == nil {
		return nil, usererr.Errorf("a run in real PyTorch cannot be replayed on another target")
	}
	target, err := r.Planned.Engine().Open(ctx, spec)
	return &Tracer{r.tracer.Session, target, r.tracer.python}, err
}

// Again runs the subject again, with another request and perhaps another target. The code's output is dropped.
func (r *Run) Again(ctx context.Context, request trace.Request, spec engine.Spec) (*Run, error) {
	request.Quiet = true
	if spec == r.Planned.Spec {
		return r.Runner.Run(ctx, request)
	}
	other, err := r.tracerOn(ctx, spec)
	if err != nil {
		return nil, err
	}
	return other.Run(ctx, request)
}

// On returns the same run on another target. It needs no Python, unless the code would have gone another way
// there: with a convolution's result in another layout, other slabs or attention, or other errors to catch.
func (r *Run) On(ctx context.Context, spec engine.Spec) (*Run, error) {
	other, err := r.tracerOn(ctx, spec)
	if err != nil {
		return nil, err
	}
	t := r.Trace.Processes()[0]
	hasOtherLayouts := slices.ContainsFunc(t.Layouts,
		func(told trace.Layout) bool {
			return told.Conv.GivesChannelsLast(other.target.Rules) != told.ChannelsLast
		})
	hasOtherRules := other.target.Torch != r.Target.Torch || other.target.CuDNN != r.Target.CuDNN
	hasOtherCalls := hasOtherRules && (r.Trace.IsGuarded() || len(r.Trace.OfType(trace.ByRelease)) > 0)
	if len(r.Caught) == 0 && !hasOtherCalls && !hasOtherLayouts {
		replayed, err := other.count(ctx, t)
		if err != nil || replayed.OOM == nil || !t.MayCatch {
			return replayed, err
		}
	}
	return r.Again(ctx, t.Request, spec)
}
