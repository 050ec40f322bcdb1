// Package selftest checks convcliff on this machine: that planning works, and on
// a GPU that measuring does, and how well plans and peaks were predicted.
//
// parts.go lists the checks, and budget.go shares the time among them. Each runs as a trial, which keeps
// every record that it makes. The report is saved after each check, so that a later run can go on from it.
package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// Options say what is checked, and who is told.
type Options struct {
	Engine engine.Options
	// Target may name a device and a cuDNN. The device is by default the first GPU, if there is one.
	Target engine.Spec
	// Full adds the checks that gather evidence about the card.
	Full bool
	// Limit is the time for all the checks, or 0 for the usual one.
	Limit time.Duration
	// Earlier is the report of a run to go on from, or nil.
	Earlier *Report
	// Ended is called as each check ends, with the report so far. Its error ends the run.
	Ended func(*Report, *Check) error
}

// A suite is one run of the checks.
type suite struct {
	Options
	planning, measuring *engine.Engine
	python              python.Env
	live                *engine.Target // nil without a GPU that works
	report              *Report
	began               time.Time // as if the earlier runs had been just before this one
}

// Run runs the checks. An error means that what the user named cannot be used, or is the context's or Ended's.
// The report is nil if no check ended.
func Run(ctx context.Context, o Options) (*Report, error) { return run(ctx, o, parts) }

func run(ctx context.Context, o Options, all []part) (*Report, error) {
	start := time.Now()
	s := &suite{Options: o, planning: engine.New(o.Engine), began: start}
	defer s.planning.Close()
	o.Engine.Measure = true
	s.measuring = engine.New(o.Engine)
	defer s.measuring.Close()

	s.Full = s.Full || s.Earlier != nil && s.Earlier.Full
	opened, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(p part) bool { return p.onlyFull && !s.Full })
	if err := s.startReport(opened, chosen); err != nil {
		return nil, err
	}
	if err := s.ended(opened); err != nil {
		return s.report, err
	}
	if o.Engine.Install {
		start = time.Now() // A download is not counted.
	}
	return s.report, s.runAll(ctx, chosen, start.Add(s.limit()))
}

// open starts cuDNN on the GPU.
func (s *suite) open(ctx context.Context) (_ Check, err error) {
	check, named := Check{Name: "the GPU", Outcome: Passed}, s.Target.Device != ""
	if named && !targets.IsCUDA(s.Target.Device) {
		return check, &targets.Error{Key: "device", Err: usererr.Errorf("the self-test runs on a real GPU, such as cuda:0")}
	}
	resolver := targets.NewResolver(s.Engine.Python, false, io.Discard)
	if s.python, err = resolver.Python(); err != nil {
		return check, err
	}
	if s.Target.CuDNN != "" && s.Target.CuDNN != targets.None && !s.Engine.Install {
		if _, err := resolver.Named(ctx, s.Target.CuDNN); err != nil {
			return check, &targets.Error{Key: "cudnn", Err: err}
		}
	}
	s.Target.Device = cmp.Or(s.Target.Device, targets.FirstGPU)
	limited := ctx
	if !s.Engine.Install {
		var cancel func()
		limited, cancel = context.WithTimeout(ctx, s.limit())
		defer cancel()
	}
	s.live, err = s.measuring.Open(limited, s.Target)
	missing, none := errors.AsType[*targets.NoGPUError](err)
	switch {
	case ctx.Err() != nil:
		return check, ctx.Err()
	case named && (none || usererr.IsBad(err)):
		return check, err
	case none:
		check.Outcome, check.Summary = NotChecked, missing.Err.Error()
	case errors.Is(err, context.DeadlineExceeded):
		check.Outcome, check.Summary = Failed, fmt.Sprintf("cuDNN did not start on it in %v", s.limit())
	case err != nil:
		check.Outcome, check.Summary = Failed, err.Error()
	default:
		env := s.live.Env
		check.Summary = fmt.Sprintf("%s, driver %s, cuDNN %s for CUDA %s",
			env.GPU, cmp.Or(env.Driver, "unknown"), env.CuDNNLoaded, env.CUDA)
	}
	return check, nil
}

// startReport lists every check: as an earlier run left it, or else as not reached.
func (s *suite) startReport(opened Check, chosen []part) error {
	s.report = &Report{
		Format: format, Convcliff: version.Number, Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Torch: results.Text(s.python.Torch), Full: s.Full, Checks: []Check{opened},
	}
	if s.live != nil {
		s.report.Target, s.report.Env, s.report.Device = &s.live.Target, &s.live.Env, results.Text(s.live.DeviceJSON())
		if own := s.live.About().Properties; len(own) > 0 {
			s.report.Device = results.Text(own)
		}
	}
	for _, p := range chosen {
		s.report.Checks = append(s.report.Checks,
			Check{Name: p.name, Outcome: NotChecked, Summary: "the run ended before it", Unfinished: true})
	}
	if s.Earlier == nil {
		return nil
	}
	if then, now := s.Earlier.machine(), s.report.machine(); then != now {
		return usererr.Errorf("--resume: the file is from %s, and this run has %s; name another file with -o", then, now)
	}
	for _, earlier := range s.Earlier.Checks {
		if c := s.check(earlier.Name); c != nil && c.Unfinished {
			*c = earlier
		}
	}
	s.began = s.began.Add(-duration(s.Earlier.Seconds))
	return nil
}

// check returns the report's entry of a name, or nil.
func (s *suite) check(name string) *Check {
	return each.Find(s.report.Checks, func(c Check) bool { return c.Name == name })
}

func (s *suite) ended(c Check) error {
	*s.check(c.Name) = c
	s.report.Seconds = secondsSince(s.began)
	return s.Ended(s.report, &c)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func secondsSince(start time.Time) float64 {
	return float64(time.Since(start).Milliseconds()) / 1000
}

// runAll gives each unfinished check its share of the time. One that runs out of
// its share gets a second turn, once all but the slowest kernels have had their first.
func (s *suite) runAll(ctx context.Context, chosen []part, end time.Time) error {
	var queue []turn
	for _, p := range chosen {
		if c := s.check(p.name); c.Unfinished {
			queue = append(queue, s.turnOf(ctx, p))
		} else if err := s.ended(*c); err != nil {
			return err
		}
	}
	for len(queue) > 0 && ctx.Err() == nil {
		next, share := queue[0], firstShare(queue, max(time.Until(end), 0))
		queue = queue[1:]
		c := s.try(ctx, next, share)
		if err := s.ended(c); err != nil {
			return err
		}
		if c.Unfinished && c.Outcome != Failed && !next.isSecond && !next.last {
			next.isSecond = true
			place := slices.IndexFunc(queue, func(t turn) bool { return t.last })
			if place < 0 {
				place = len(queue)
			}
			queue = slices.Insert(queue, place, next)
		}
	}
	return ctx.Err()
}
