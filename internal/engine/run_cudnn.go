package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine/measure"
	"github.com/convcliff/convcliff/internal/engine/reference"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/engine/timing"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/host/worker"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

func (e *Engine) openCuDNNRunner(ctx context.Context, resolver *targets.Resolver,
	spec Spec, l *live, slot *deviceSlot) (*Target, error) {
	resolved, err := resolver.ResolveLive(ctx, l.pool, spec.Torch, spec.CuDNN)
	if err != nil {
		return nil, err
	}
	t, err := newTarget(spec, resolved)
	if err != nil {
		return nil, err
	}
	t.live, t.Runner, t.API = l, runnerCuDNN, spec.API
	l.legacy = spec.API == apiLegacy || spec.API == "" && resolved.Release.LegacyAPI
	runner, err := e.cudnnOn(ctx, t, slot)
	if err != nil {
		return nil, err
	}
	l.about = runner.About
	t.Env.GPU, t.Env.Driver, t.Env.CUDA = l.pool.Profile.GPU, runner.Driver, cuda.Version(runner.CUDA)
	t.Warnings.Join(runner.Warnings...)
	t.general.Join(runner.Warnings...)
	return t, t.loaded(runner.CuDNN, resolved.Library.Version)
}

func (e *Engine) cudnnOn(ctx context.Context, t *Target, slot *deviceSlot) (*measure.Runner, error) {
	runner, err := workerOn(slot, t.Library,
		func() (*measure.Runner, error) { return measure.Start(ctx, slot.ordinal, t.Library, e.options.Timeout) })
	if err == nil {
		runner.Timeout = e.options.Timeout
	}
	return runner, err
}

func (e *Engine) livePlans(ctx context.Context, t *Target, p conv.Problem, all bool) ([]cudnn.Plan, error) {
	slot, err := e.slots.take(ctx, t.live.ordinals)
	if err != nil {
		return nil, err
	}
	defer e.slots.give(slot)
	runner, err := e.cudnnOn(ctx, t, slot)
	if err != nil {
		return nil, err
	}
	plans, err := runner.Plans(ctx, p, t.live.legacy, all)
	if !all {
		plans = plans[:min(len(plans), 1)]
	}
	return plans, err
}

// runCuDNN fills in a blank record by running its case.
func (e *Engine) runCuDNN(ctx context.Context, t *Target, slot *deviceSlot, r *results.Record) (measure.Seen, error) {
	runner, err := e.cudnnOn(ctx, t, slot)
	if err != nil {
		return measure.Seen{}, err
	}
	job := measure.Job{
		Case: r.Case, Torch: t.Torch, CuDNN: t.Rules.CuDNN, DeviceVer: t.Profile.DeviceVer, SMs: t.Profile.SMs,
		Capacity: torch.Unlimited, WorkspaceLimit: -1,
		Legacy: t.live.legacy, AllPlans: e.options.AllPlans || t.API == apiLegacy, Verify: e.options.Verify,
		TimeLimit: e.options.MaxTime, Timeline: e.timelineInterval(), Label: timelineLabel(r),
		Variables: t.Rules.Variables,
	}
	if t.live.capped {
		job.Capacity = t.reservable()
	}
	if t.Rules.WorkspaceLimit != nil {
		job.WorkspaceLimit = *t.Rules.WorkspaceLimit
	}
	result, err := runner.Run(ctx, job)
	if failure, ok := errors.AsType[*worker.Failure](err); ok {
		if !t.ByRules(r.Case).Native {
			t.reachedCuDNN(r)
		}
		r.Evidence, r.Status, r.Reason = results.Measured, statusOf(failure), failure.Reason
		return measure.Seen{}, nil
	} else if err != nil {
		return measure.Seen{}, err
	}
	t.recordRun(r, &job, &result)
	return result.Seen, nil
}

// recordRun fills in the record as if the card's plans had been planned, and adds what only running shows.
func (t *Target) recordRun(r *results.Record, job *measure.Job, result *measure.Result) {
	o := &result.Outcome
	plansOf := func(step *torch.Step) []cudnn.Plan {
		return each.Map(result.Candidates[step.Problem], func(c measure.Candidate) cudnn.Plan { return c.Plan })
	}
	t.recordOutcome(r, o, plansOf, job.AllPlans)
	r.Warn(result.Warnings...)
	if !o.Native {
		r.Evidence = results.Measured
	}
	if r.Status == results.Unsupported {
		return
	}
	if o.Native {
		r.Evidence = results.Replayed
	}
	r.HeldPeakBytes = &result.HeldPeak
	if r.Status == results.OK && t.Rules.Release.Bare() {
		r.PeakBytes, r.PeakIs = r.HeldPeakBytes, results.PeakObserved
	}
	if result.Refused {
		r.Reason = fmt.Sprintf("the card refused %s for the %s, with %s already allocated and %s free before the case",
			units.Bytes(o.OOM.Requested), o.OOM.Allocation, units.Bytes(o.OOM.Allocated), units.Bytes(result.FreeBytes))
	}
	if job.Legacy && r.Case.DType == conv.FP32 && r.Case.TF32 {
		forgetTensorCores(r)
	}
	recordTrials(r, result)
	if job.AllPlans {
		recordCandidates(r, result)
	}
}

// forgetTensorCores makes each "no" unknown: the legacy API's default math may use TF32, and does not say.
func forgetTensorCores(r *results.Record) {
	forget := func(uses **bool) {
		if *uses != nil && !**uses {
			*uses = nil
		}
	}
	forget(&r.TensorCores)
	for i := range r.Steps {
		forget(&r.Steps[i].TensorCores)
	}
}

func recordTrials(r *results.Record, result *measure.Result) {
	var whole timing.Series
	var worst reference.Check
	for i, trial := range result.Trials {
		whole, worst = whole.Then(trial.Series), worst.Worse(trial.Check)
		if r.Case.Pass == conv.Train {
			r.Steps[i].Time = trial.Time()
		}
		if step := result.Outcome.Steps[i]; trial.Check.Failed() {
			r.Warn(warning.New(warning.WrongResults,
				"WRONG RESULTS: the %s plan %s differs from the CPU reference by more than the tolerance",
				step.Pass, result.Candidates[step.Problem][step.Rank].Plan.Name))
		}
	}
	r.Time, r.Verification = whole.Time(), worst.Verification()
	if r.Time == nil {
		return
	}
	r.Time.Covers = "cuDNN's convolution alone, with a cold L2; not the bias, padding or layout copies"
	if r.Case.Pass == conv.Train {
		r.Time.Covers = "the sum of three passes, each " + r.Time.Covers
	}
}

// recordCandidates adds each plan's trial. The record lists them step by step, in cuDNN's order.
func recordCandidates(r *results.Record, result *measure.Result) {
	next := 0
	for _, step := range result.Outcome.Steps {
		for _, c := range result.Candidates[step.Problem] {
			plan := &r.Plans[next]
			next++
			plan.Time, plan.Reason = c.Time(), c.Reason
			if c.Plan.Legacy {
				plan.Heuristic = ""
			}
			if c.Check.Failed() {
				plan.Notes = append(plan.Notes, "wrong results")
			}
			if c.Check.Failed() && !plan.Chosen {
				r.Warn(warning.New(warning.WrongResults,
					"the %s candidate %s, which was not chosen, gives wrong results", step.Pass, c.Plan.Name))
			}
		}
	}
}
