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
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/python"
	"github.com/convcliff/convcliff/internal/replay"
)

// A Tracer holds one subject loaded in Python, to be traced as often as needed. It is for one goroutine.
type Tracer struct {
	subject Subject
	bench   *bench.Bench
	asked   bench.Target
	target  *replay.Target
	process *process
	prelude trace // what loading the model did; each trace continues it
}

// Open starts the Python of b's options and loads a subject for a target. The
// traced code's output goes to b's log. The context governs the Tracer,
// which the caller closes before b.
func Open(ctx context.Context, b *bench.Bench, t bench.Target, subject Subject) (*Tracer, error) {
	env, err := python.Find(b.Options().Python)
	if err != nil {
		return nil, err
	}
	if env.Path == "" {
		return nil, input.Errorf("tracing a model needs a Python with PyTorch, and there is no Python; activate the model's environment, or name its Python with --python")
	}
	s := &Tracer{subject: subject, bench: b, asked: t, prelude: trace{places: map[int]place{}}}
	// Python imports PyTorch while cuDNN loads.
	if s.process, err = startProcess(ctx, env.Path, b.Options().Log); err != nil {
		return nil, err
	}
	if s.target, err = replay.Open(ctx, b, t); err == nil {
		s.process.send(struct {
			Subject
			Folder string         `json:"folder"`
			Device map[string]any `json:"device"`
		}{subject, s.process.folder, s.describeDevice()})
		err = s.record(&s.prelude, "end")
	}
	if err != nil {
		s.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

// Close ends Python, and deletes whatever the traced code wrote.
func (s *Tracer) Close() { s.process.close() }

// describeDevice returns what torch.cuda is to say of the GPU.
func (s *Tracer) describeDevice() map[string]any {
	t := s.target
	profile, _ := devices.FromCuDNN([]byte(t.DeviceJSON)) // A resolved target's description is valid.
	version := 0
	if parts := strings.Split(t.Target.CuDNN+".0.0", "."); t.Target.CuDNN != "none" {
		major, _ := strconv.Atoi(parts[0])
		minor, _ := strconv.Atoi(parts[1])
		patch, _ := strconv.Atoi(parts[2])
		if version = major*1000 + minor*100 + patch; major >= 9 {
			version += major * 9000
		}
	}
	return map[string]any{
		"name": cmp.Or(profile.GPU, t.Target.Device), "major": t.DeviceVer / 100, "minor": t.DeviceVer % 100 / 10,
		"memory": t.Target.CapacityBytes, "multiprocessors": profile.SMs, "cudnn": version,
	}
}

// Run traces the subject and replays the trace. A fault in the traced code is a *[Fault].
// The report has no cliffs or remedies until [Tracer.FindCliffs] and [Tracer.FindRemedies] add them.
func (s *Tracer) Run(ctx context.Context, request Request) (*Report, error) {
	request = request.withDefaults(s.subject)
	t := &trace{events: slices.Clone(s.prelude.events), places: maps.Clone(s.prelude.places)}
	s.process.send(request)
	if err := s.record(t, "exit"); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	report := s.report(request, t)
	return report, ctx.Err()
}

// record adds the tracer's events to t, and answers its questions, up to an event of the last type.
func (s *Tracer) record(t *trace, last string) error {
	var live *replayer
	var end *event
	for {
		e, err := s.process.receive()
		if err != nil {
			return err
		}
		switch e.Type {
		case "site":
			t.places[e.Site] = *e.Place
		case "layout?":
			s.process.send(map[string]bool{"channels_last": e.Conv.givesChannelsLast(s.target.Rules)})
		case "memory?":
			if live == nil {
				live = newReplayer(s.target, true)
			}
			live.catchUp(t.events)
			s.process.send(live.figures())
		case "end":
			end, t.stopped = &e, e.Stopped
		case "exit":
			if end == nil {
				return fmt.Errorf("the traced code ended Python (%s); a CUDA extension does that if it reads a tensor, which here has no memory", e.Text)
			}
		default:
			t.events = append(t.events, e)
		}
		if e.Type == last {
			return end.Error.explain(s.subject, t)
		}
	}
}
