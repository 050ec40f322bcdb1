package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/host/dl"
	"github.com/convcliff/convcliff/internal/host/worker"
)

const (
	listTimeout = 2 * time.Minute
	// openTimeout is generous, since cuDNN is a gigabyte that may come over a cluster's network.
	openTimeout = 10 * time.Minute
	// retireAfter is how many requests a worker answers. cuDNN's caches grow with each.
	retireAfter = 5000
)

type process = worker.Process[request, reply]

// noGPU is an error of a worker's that wrapped cuda.ErrNoGPU.
type noGPU string

func (e noGPU) Error() string { return string(e) }
func (noGPU) Unwrap() error   { return cuda.ErrNoGPU }

// List asks the driver for its GPUs, and makes no context on any. Its error wraps
// cuda.ErrNoGPU where there is no driver or no GPU, and not where one is at fault.
func List(ctx context.Context) (System, error) {
	if !dl.Available {
		return System{}, fmt.Errorf("%w: %w", cuda.ErrNoGPU, dl.ErrUnavailable)
	}
	p, err := worker.Start[request, reply](role, environment())
	if err != nil {
		return System{}, err
	}
	defer p.Close()
	r, err := exchange(ctx, p, request{}, listTimeout)
	if r.NoGPU {
		err = noGPU(r.Err)
	}
	return r.System, err
}

// environment is ours without what would change cuDNN's answers or its times.
func environment() []string {
	return worker.EnvironmentWithout("CUDNN_", "CUBLAS", "NVIDIA_TF32_OVERRIDE=", "CUDA_LAUNCH_BLOCKING=")
}

// exchange returns the last reply to a request. The timeout runs from each sign
// of life. Its error is a *worker.Failure or the context's, and says what was under way.
func exchange(ctx context.Context, p *process, q request, timeout time.Duration) (reply, error) {
	p.Send(q)
	for doing := ""; ; {
		r, err := p.Receive(ctx, timeout)
		if err == nil && r.Err != "" {
			err = &worker.Failure{Reason: r.Err}
		}
		if failure, ok := errors.AsType[*worker.Failure](err); ok && doing != "" {
			failure.Reason = "while " + doing + ": " + failure.Reason
		} else if errors.Is(err, context.DeadlineExceeded) && doing != "" {
			err = fmt.Errorf("while %s: %w", doing, err)
		}
		if doing = r.Doing; err != nil || doing == "" {
			return r, err
		}
	}
}

// A Runner is one cuDNN on one GPU, for one goroutine at a time. After a crash,
// a hang or a CUDA error, its next call starts another worker.
type Runner struct {
	About
	// Timeout is how long one call to cuDNN or the driver may take. It may be changed between requests.
	Timeout time.Duration

	source   source
	process  *process
	answered int
}

// Start opens a GPU with the cuDNN at a path. timeout is how long one call to
// either may take. The caller must Close the Runner.
func Start(ctx context.Context, ordinal int, library string, timeout time.Duration) (*Runner, error) {
	r := &Runner{source: source{ordinal, library}, Timeout: timeout}
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Runner) start(ctx context.Context) (err error) {
	if r.process, err = worker.Start[request, reply](role, environment()); err != nil {
		return err
	}
	opened, err := exchange(ctx, r.process, request{Open: &r.source}, openTimeout)
	if err != nil {
		r.Close()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// Not wrapped: it is no case's failure.
		return fmt.Errorf("cannot measure on cuda:%d: %s", r.source.Ordinal, err.Error())
	}
	r.About, r.answered = opened.About, 0
	return nil
}

// Close ends the worker, which frees all that it had on the GPU. It may be called again.
func (r *Runner) Close() {
	if r.process != nil {
		r.process.Close()
		r.process = nil
	}
}

func (r *Runner) ask(ctx context.Context, q request) (reply, error) {
	r.answered++
	if r.answered > retireAfter {
		r.Close()
	}
	if r.process == nil {
		if err := r.start(ctx); err != nil {
			return reply{}, err
		}
	}
	answer, err := exchange(ctx, r.process, q, r.Timeout)
	if err != nil {
		r.Close()
	}
	return answer, err
}

// Plans returns the card's first plan for a problem, or all of them, and runs none.
func (r *Runner) Plans(ctx context.Context, p conv.Problem, legacy, all bool) ([]cudnn.Plan, error) {
	answer, err := r.ask(ctx, request{Plans: &question{p, legacy, all}})
	return answer.Plans, err
}

// Run runs a case. If the error is a *worker.Failure, the case crashed or hung;
// any other means that the GPU cannot be used.
func (r *Runner) Run(ctx context.Context, job Job) (Result, error) {
	answer, err := r.ask(ctx, request{Job: &job})
	if err == nil && job.AllPlans && len(answer.Result.Trials) > 0 {
		err = r.tryTheRest(ctx, &job, &answer.Result)
	}
	return answer.Result, err
}

// tryTheRest times the candidates that have not been, each in a request of its own, so that a crash costs only
// that one.
func (r *Runner) tryTheRest(ctx context.Context, job *Job, result *Result) error {
	for _, step := range result.Outcome.Steps {
		for i := range result.Candidates[step.Problem] {
			c := &result.Candidates[step.Problem][i]
			if len(c.SamplesMS) > 0 || c.Reason != "" {
				continue
			}
			if job.WorkspaceLimit >= 0 && c.Plan.Workspace > job.WorkspaceLimit {
				c.Reason = "its workspace is above the limit"
				continue
			}
			answer, err := r.ask(ctx,
				request{Try: &attempt{step.Problem, c.Plan, job.Case.Batch / step.Problem.Batch, job.Verify, job.TimeLimit}})
			if failure, ok := errors.AsType[*worker.Failure](err); ok {
				answer.Trial.Reason = failure.Reason
			} else if err != nil {
				return err
			}
			c.Trial = answer.Trial
		}
	}
	return nil
}
