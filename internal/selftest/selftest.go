// Package selftest checks convcliff on this machine: that planning works, and on
// a GPU that measuring does, and how well plans and peaks were predicted.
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

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// An Outcome is how a check ended.
type Outcome string

// The outcomes. Only Failed is a fault on this machine; Differs tells of a prediction that was off.
const (
	Passed     Outcome = "passed"
	Differs    Outcome = "differs"
	Failed     Outcome = "failed"
	NotChecked Outcome = "not checked"
)

// A Check is one part of the self-test.
type Check struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary"`
	Cases   int     `json:"cases"`
	Agreed  int     `json:"agreed"`
	// Findings has a line for each case that did not agree.
	Findings []string `json:"findings,omitempty"`
	// Records are those of the cases that ran, or for a comparison, both sides of those that differ.
	Records []results.Record `json:"records,omitempty"`
}

// A Report is the whole self-test, as its file holds it.
type Report struct {
	Format    int    `json:"format"`
	Convcliff string `json:"convcliff"`
	Platform  string `json:"platform"`
	// Target, Env and Device, which is cuDNN's kind of description of the card, are null without a GPU.
	Target  *results.Target `json:"target"`
	Env     *results.Env    `json:"env"`
	Device  results.Text    `json:"device"`
	Seconds float64         `json:"seconds"`
	Checks  []Check         `json:"checks"`
}

// Failed reports whether any check did.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Outcome == Failed })
}

// A suite is one run of the checks.
type suite struct {
	planning, measuring *engine.Engine
	// asked is the user's target, with a live card as its device if there is one.
	asked engine.Spec
	live  *engine.Target
	// deadline is when the current check is to start no more cases.
	deadline time.Time
}

type part struct {
	name     string
	needsGPU bool
	budget   time.Duration
	run      func(*suite, context.Context, *Check) error
}

// The budgets leave a minute of the five for starting workers.
var parts = []part{
	{"planning with no GPU", false, 0, (*suite).plansTheUNetLayer},
	{"PyTorch on the CPU", false, 0, (*suite).runsPyTorchOnCPU},
	{"results, backend API", true, time.Minute,
		func(s *suite, ctx context.Context, c *Check) error { return s.verifies(ctx, c, "backend") }},
	{"results, legacy API", true, 45 * time.Second,
		func(s *suite, ctx context.Context, c *Check) error { return s.verifies(ctx, c, "legacy") }},
	{"out of memory", true, 0, (*suite).survivesOOM},
	{"planned against live plans", true, time.Minute, (*suite).comparesPlans},
	{"predicted against PyTorch's peaks", true, 75 * time.Second, (*suite).comparesPeaks},
}

// Run runs the checks, and writes each one's outcome to out as it ends. A target
// with no device is the first GPU, if there is one. An error means that what the
// user named cannot be used, or is the context's.
func Run(ctx context.Context, options engine.Options, target engine.Spec, out io.Writer) (*Report, error) {
	start := time.Now()
	report := &Report{Format: 1, Convcliff: version.Number, Platform: runtime.GOOS + "/" + runtime.GOARCH}
	s := &suite{planning: engine.New(options), asked: target}
	defer s.planning.Close()
	options.Measure, options.Verify, options.MaxTime = true, true, 10*time.Millisecond
	s.measuring = engine.New(options)
	defer s.measuring.Close()

	opened, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	if opened.Outcome == Passed {
		report.Target, report.Env, report.Device = &s.live.Target, &s.live.Env, results.Text(s.live.DeviceJSON())
	}
	report.add(opened, out)
	for _, p := range parts {
		check := Check{Name: p.name, Outcome: Passed}
		s.deadline = time.Now().Add(p.budget)
		if p.needsGPU && opened.Outcome != Passed {
			check.skip("it needs a GPU")
		} else if err := p.run(s, ctx, &check); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			check.Outcome, check.Summary = Failed, err.Error()
		}
		report.add(check, out)
	}
	report.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	return report, nil
}

// open starts cuDNN on the GPU.
func (s *suite) open(ctx context.Context) (Check, error) {
	check, named := Check{Name: "the GPU", Outcome: Passed}, s.asked.Device != ""
	if named && !targets.IsCUDA(s.asked.Device) {
		return check, &targets.Error{Key: "device", Err: usererr.Errorf("the self-test runs on a real GPU, such as cuda:0")}
	}
	resolver := targets.NewResolver(s.planning.Options().Python, false, io.Discard)
	if _, err := resolver.Python(); err != nil {
		return check, err
	}
	if s.asked.CuDNN != "" && s.asked.CuDNN != targets.None && !s.planning.Options().Install {
		if _, err := resolver.Named(ctx, s.asked.CuDNN); err != nil {
			return check, &targets.Error{Key: "cudnn", Err: err}
		}
	}
	s.asked.Device = cmp.Or(s.asked.Device, targets.FirstGPU)
	var err error
	s.live, err = s.measuring.Open(ctx, s.asked)
	missing, none := errors.AsType[*targets.NoGPUError](err)
	switch {
	case ctx.Err() != nil:
		return check, ctx.Err()
	case named && (none || usererr.IsBad(err)):
		return check, err
	case none:
		check.skip("%v", missing.Err)
	case err != nil:
		check.Outcome, check.Summary = Failed, err.Error()
	default:
		env := s.live.Env
		check.Summary = fmt.Sprintf("%s, driver %s, cuDNN %s for CUDA %s",
			env.GPU, cmp.Or(env.Driver, "unknown"), env.CuDNNLoaded, env.CUDA)
	}
	return check, nil
}

func (c *Check) skip(format string, args ...any) {
	c.Outcome, c.Summary = NotChecked, fmt.Sprintf(format, args...)
}

// tally counts a case. One that does not agree gives the check that outcome, unless it has failed already.
func (c *Check) tally(agrees bool, otherwise Outcome, format string, args ...any) {
	c.Cases++
	if agrees {
		c.Agreed++
		return
	}
	c.Findings = append(c.Findings, fmt.Sprintf(format, args...))
	if c.Outcome != Failed {
		c.Outcome = otherwise
	}
}

func (r *Report) add(c Check, out io.Writer) {
	const shown = 3
	r.Checks = append(r.Checks, c)
	fmt.Fprintf(out, "%-12s %s: %s\n", c.Outcome, c.Name, phrase.Printable(c.Summary))
	for _, finding := range c.Findings[:min(shown, len(c.Findings))] {
		fmt.Fprintf(out, "%15s%s\n", "", phrase.Printable(finding))
	}
	if more := len(c.Findings) - shown; more > 0 {
		fmt.Fprintf(out, "%15sand %d more, in the file\n", "", more)
	}
}
