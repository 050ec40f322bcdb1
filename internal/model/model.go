// Package model works out the GPU memory of a whole PyTorch model or script, with no GPU.
//
// An embedded tracer runs the code in the user's Python, on tensors that have
// no memory, and reports its operators, allocations and frees. This package
// replays them on the ledger that a sweep uses, with cuDNN's own plans, and
// makes a [Report] of the result. docs/models.md describes both halves.
package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// A Tracer holds one subject loaded in Python, to be traced as often as needed. It is for one goroutine.
type Tracer struct {
	subject Subject
	target  *engine.Target
	python  string
	process *python.Process
	prelude trace // what loading the model did; each trace continues it
	// observe, if set, takes the place of the replay: the run was real, and PyTorch has given its own figures.
	observe func(context.Context, Request, *trace) (*Report, error)
}

// Open starts the Python of an engine's options and loads a subject for a target. The traced
// code's output goes to the engine's log. The caller closes the Tracer before the engine.
func Open(ctx context.Context, b *engine.Engine, t engine.Spec, subject Subject) (*Tracer, error) {
	env, err := python.Find(b.Options().Python)
	if err != nil {
		return nil, err
	}
	if env.Path == "" {
		return nil, usererr.Errorf("tracing a model needs a Python with PyTorch, and there is no Python; " +
			"activate the model's environment, or name its Python with --python")
	}
	s := &Tracer{subject: subject, python: env.Path, prelude: trace{places: map[int]place{}}}
	// Python imports PyTorch while cuDNN loads.
	if s.process, err = startTracer(env.Path, b.Options().Log); err != nil {
		return nil, err
	}
	if s.target, err = b.Open(ctx, t); err == nil {
		s.process.Send(struct {
			Subject
			Folder string         `json:"folder"`
			Device map[string]any `json:"device"`
			Rules  []any          `json:"rules"`
		}{subject, s.process.Folder, s.describeDevice(), s.describeRules()})
		err = s.record(ctx, &s.prelude, "end")
	}
	if err != nil {
		s.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

// Close ends Python, and deletes whatever the traced code wrote.
func (s *Tracer) Close() { s.process.Close() }

// describeDevice returns what torch.cuda is to say of the GPU.
func (s *Tracer) describeDevice() map[string]any {
	t, card := s.target, s.target.Profile
	return map[string]any{
		"name": cmp.Or(card.GPU, t.Device), "major": card.DeviceVer / 100, "minor": card.DeviceVer % 100 / 10,
		"memory": t.CapacityBytes, "multiprocessors": card.SMs, "cudnn": version.CuDNNNumber(t.CuDNN),
	}
}

// describeRules returns the PyTorch release and the cuDNN by which convcliff.guard() is to decide.
func (s *Tracer) describeRules() []any {
	rules := s.target.Rules
	cudnn := cmp.Or(version.CuDNNNumber(rules.CuDNN), version.CuDNNNumber(rules.Release.CuDNN))
	if rules.CuDNNOff {
		cudnn = 0
	}
	return []any{rules.Release.Version, cudnn}
}

// Run traces the subject and replays the trace. A fault in the traced code is a *[Fault].
// The report has no cliffs or remedies until [Tracer.FindCliffs] and [Tracer.FindRemedies] add them.
func (s *Tracer) Run(ctx context.Context, request Request) (*Report, error) {
	request = request.withDefaults(s.subject)
	t, err := s.trace(ctx, request)
	// Where the code does not recover, what matters is the first failure and the whole need.
	if t.gaveUp() || usererr.IsBad(err) && len(t.ofType("caught")) > 0 {
		again := request
		again.GrantsAll, again.Quiet = true, true
		t, err = s.trace(ctx, again)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if s.observe == nil {
		return s.replay(ctx, request, t)
	}
	report, err := s.observe(ctx, request, t)
	if err == nil {
		report.Cause = results.Text(report.findCause())
	}
	return report, err
}

// replay counts a trace on the target.
func (s *Tracer) replay(ctx context.Context, request Request, t *trace) (*Report, error) {
	r := newReplayer(ctx, s.target, false)
	report := s.report(request, t, r)
	report.Cause = results.Text(report.findCause())
	if r.badSettings != nil {
		return nil, usererr.Errorf("the allocator's settings in the environment: %w", r.badSettings)
	}
	return report, cmp.Or(ctx.Err(), r.program.Err())
}

// trace runs a request. With an error, it returns the trace so far.
func (s *Tracer) trace(ctx context.Context, request Request) (*trace, error) {
	t := &trace{events: slices.Clone(s.prelude.events), places: maps.Clone(s.prelude.places)}
	if s.observe == nil {
		request.Changes.GuardRules = s.describeRules()
	}
	s.process.Send(request)
	return t, s.record(ctx, t, "exit")
}

// record adds the tracer's events to t, and answers its questions, up to an event of the last type.
func (s *Tracer) record(ctx context.Context, t *trace, last string) error {
	live := liveLedger{target: s.target, trace: t}
	var end *event
	for {
		e, err := s.receive(ctx)
		if err != nil {
			return err
		}
		switch e.Type {
		case "site":
			t.places[e.Site] = *e.Place
		case "layout?":
			answer := layoutAnswer{e.Conv, e.Conv.givesChannelsLast(s.target.Rules)}
			t.layouts = append(t.layouts, answer)
			s.process.Send(map[string]bool{"channels_last": answer.channelsLast})
		case "memory?":
			s.process.Send(live.figures(ctx))
		case "fits?":
			t.mayCatch = true
			s.process.Send(live.failLastOperator(ctx))
		case "end":
			end, t.stopped, t.coverage = &e, e.Stopped, e.Coverage
		case "exit":
			if end == nil {
				return fmt.Errorf("the traced code ended Python (%s); a CUDA extension does that if it reads a tensor, "+
					"which here has no memory", e.Text)
			}
		default:
			t.events = append(t.events, e)
		}
		if e.Type == last {
			return end.Error.explain(s.subject, t)
		}
	}
}
