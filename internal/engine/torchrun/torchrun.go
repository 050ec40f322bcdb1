// Package torchrun runs cases in the user's own PyTorch, through one long-lived
// Python process, and returns what they really allocated and how long they took.
package torchrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// A Runner is a PyTorch on one device, for one goroutine at a time.
type Runner struct {
	Hello Hello

	python  string
	setup   Setup
	process *python.Process // nil after a crash, until the next case.
	// planned holds the problems for which the process may have cached a plan,
	// and whether that is the plan that any fresh process would choose.
	planned map[conv.Problem]bool
	// noKernels is why the profiler is no longer asked.
	noKernels string
}

var deviceName = regexp.MustCompile(`^(cpu|cuda:(0|[1-9]\d{0,2}))$`)

// Start imports PyTorch and opens a device. The caller must Close the Runner.
func Start(ctx context.Context, py python.Env, setup Setup) (*Runner, error) {
	device := setup.Device
	switch {
	case !deviceName.MatchString(device):
		return nil, usererr.Errorf("PyTorch runs on a real device, such as cuda:0 or cpu, and not on %q", phrase.Clip(device))
	case py.Path == "":
		return nil, usererr.Errorf("running cases in PyTorch needs a Python; name one with --python")
	case py.Torch == "":
		return nil, usererr.Errorf("%s has no PyTorch; name another Python with --python", py.Path)
	case version.Compare(py.Torch, "1.13") < 0:
		return nil, usererr.Errorf("%s has PyTorch %s, and running cases needs 1.13 or later", py.Path, py.Torch)
	}
	r := &Runner{python: py.Path, setup: setup}
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// startLimit allows for importing PyTorch from a cold network file system.
const startLimit = 5 * time.Minute

func (r *Runner) start(ctx context.Context) (err error) {
	var hello struct {
		Hello
		CuDNN int `json:"cudnn_number"`
	}
	r.process, err = python.Start(r.python, r.setup.program())
	if err == nil {
		request := map[string]any{"do": "hello", "device": r.setup.Device, "rehearsal": r.setup.Rehearsal != nil}
		err = r.ask(ctx, startLimit, request, &hello)
	}
	if err != nil {
		return fmt.Errorf("start PyTorch in %s: %w", r.python, err)
	}
	r.Hello, r.planned = hello.Hello, map[conv.Problem]bool{}
	r.Hello.CuDNN = phrase.Either(hello.CuDNN == 0, "", version.OfCuDNN(hello.CuDNN))
	return nil
}

// ask sends one request. After any error the process is gone.
func (r *Runner) ask(ctx context.Context, timeout time.Duration, request map[string]any, reply any) error {
	err := exchange(ctx, r.process, timeout, request, reply)
	if err != nil {
		r.Close()
	}
	return err
}

// Close ends the Python process. It may be called again, and a later Run starts another.
func (r *Runner) Close() {
	if r.process != nil {
		r.process.Close()
		r.process = nil
	}
}

// Run runs a normalised, valid case. A crash or a timeout is a Result, and the
// next case gets a new process. The error is the context's, or says why no
// process could be started.
func (r *Runner) Run(ctx context.Context, c conv.Case, o Options) (Result, error) {
	if err := r.reset(ctx, c, o.LimitBytes); err != nil {
		return Result{}, err
	}
	if o.BeforeMemory != nil {
		o.BeforeMemory()
	}
	timeout := cmp.Or(o.Timeout, 5*time.Minute)
	var result Result
	err := r.ask(ctx, timeout, map[string]any{
		"do": "memory", "case": c, "output_size": c.OutputSize(),
		"padding_after": c.PaddingAfter(), "limit_bytes": o.LimitBytes,
		"cudnn_off": o.CuDNNOff,
	}, &result)
	switch {
	case errors.Is(err, python.ErrTimeout):
		return Result{Status: results.Timeout, Reason: err.Error()}, ctx.Err()
	case err != nil:
		return Result{Status: results.Crashed, Reason: err.Error()}, ctx.Err()
	case result.Status == results.Crashed:
		r.Close()
		return result, nil
	}
	for _, problem := range problems(c) {
		r.planned[problem] = !c.Benchmark && result.Refusals == 0
	}
	if o.AfterMemory != nil {
		o.AfterMemory()
	}
	if r.setup.Rehearsal != nil {
		result.FirstCallMS = 0
		return result, ctx.Err()
	}
	if result.Status == results.OK && !o.SkipTiming {
		r.time(ctx, timeout, o, &result)
	}
	if result.Status == results.OK && !o.SkipKernels && r.process != nil {
		r.kernels(ctx, timeout, &result)
	}
	return result, ctx.Err()
}

// reset leaves a process that will run c as a fresh one would: the present one if it can, and else a new one.
func (r *Runner) reset(ctx context.Context, c conv.Case, limitBytes int64) error {
	request := map[string]any{"do": "reset", "limit_bytes": limitBytes}
	var reply struct{ Leftovers bool }
	if r.process != nil && !r.stale(c) && r.ask(ctx, time.Minute, request, &reply) == nil && !reply.Leftovers {
		return nil
	}
	r.Close()
	if err := r.start(ctx); err != nil {
		return err
	}
	return r.ask(ctx, time.Minute, request, &reply)
}

// problems returns the keys of PyTorch's plan cache that a case uses.
func problems(c conv.Case) []conv.Problem {
	return each.Map(c.Pass.Parts(), c.Problem)
}

// stale reports whether a cached plan could make a case differ from a fresh
// process's. PyTorch cannot empty that cache, and its key holds neither
// cudnn.benchmark nor the memory that was free.
func (r *Runner) stale(c conv.Case) bool {
	return slices.ContainsFunc(problems(c), func(problem conv.Problem) bool {
		usual, cached := r.planned[problem]
		return cached && (!usual || c.Benchmark)
	})
}

// time samples by nvbench's rule: at least 10 samples and 0.5 s, until the noise is under 0.5%.
func (r *Runner) time(ctx context.Context, timeout time.Duration, o Options, result *Result) {
	limit := cmp.Or(o.TimeLimit, 3*time.Second)
	err := r.ask(ctx, timeout+limit, map[string]any{
		"do": "time", "least_samples": 10, "least_ms": 500, "noise": 0.005,
		"limit_ms": limit.Seconds() * 1000, "most_samples": cmp.Or(o.MostSamples, 1000),
	}, result)
	if err != nil {
		result.Warnings = append(result.Warnings, "the pass ran once, and timing it failed: "+err.Error())
	} else if o.AfterTiming != nil {
		o.AfterTiming()
	}
}

// kernels comes last, since the profiler is the likeliest part to fail: it needs CUPTI, and leave to use it.
func (r *Runner) kernels(ctx context.Context, timeout time.Duration, result *Result) {
	if r.noKernels == "" {
		if err := r.ask(ctx, timeout, map[string]any{"do": "kernels"}, result); err != nil && ctx.Err() == nil {
			r.noKernels = err.Error()
		}
	}
	if len(result.Kernels) == 0 {
		result.Warnings = append(result.Warnings,
			"PyTorch's profiler named no kernels: "+cmp.Or(r.noKernels, "it recorded none"))
	}
}
