package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/cuda"
	"github.com/convcliff/convcliff/internal/measure"
	"github.com/convcliff/convcliff/internal/planner"
	"github.com/convcliff/convcliff/internal/reference"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/timing"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/worker"
	"github.com/convcliff/convcliff/results"
)

func (b *Bench) cudnnStation(ctx context.Context, resolver *targets.Resolver, t Target, l *live, seat *seat) (*station, error) {
	resolved, err := resolver.ResolveLive(ctx, l.pool, t.Torch, t.CuDNN)
	if err != nil {
		return nil, err
	}
	s, err := newStation(t, resolved)
	if err != nil {
		return nil, err
	}
	s.live, s.Target.Runner, s.Target.API = l, runnerCuDNN, t.API
	l.legacy = t.API == apiLegacy || t.API == "" && resolved.Release.LegacyAPI
	runner, err := b.cudnnOn(ctx, s, seat)
	if err != nil {
		return nil, err
	}
	s.Env.GPU, s.Env.Driver, s.Env.CUDA = l.pool.Profile.GPU, runner.Driver, cuda.Version(runner.CUDA)
	s.Warnings, s.general = slices.Concat(s.Warnings, runner.Warnings), slices.Clip(slices.Concat(s.general, runner.Warnings))
	return s, s.loaded(runner.CuDNN, resolved.Library.Version)
}

func (b *Bench) cudnnOn(ctx context.Context, s *station, seat *seat) (*measure.Runner, error) {
	return workerOn(seat, s.Library, func() (*measure.Runner, error) { return measure.Start(ctx, seat.ordinal, s.Library, b.options.Timeout) })
}

func (b *Bench) livePlans(ctx context.Context, s *station, p conv.Problem, all bool) ([]cudnn.Plan, error) {
	seat, err := b.seats.take(ctx, s.live.ordinals)
	if err != nil {
		return nil, err
	}
	defer b.seats.give(seat)
	runner, err := b.cudnnOn(ctx, s, seat)
	if err != nil {
		return nil, err
	}
	plans, err := runner.Plans(ctx, p, s.live.legacy, all)
	if !all {
		plans = plans[:min(len(plans), 1)]
	}
	return plans, err
}

// runCuDNN fills in a blank record by running its case.
func (b *Bench) runCuDNN(ctx context.Context, s *station, seat *seat, r *results.Record) (measure.Seen, error) {
	runner, err := b.cudnnOn(ctx, s, seat)
	if err != nil {
		return measure.Seen{}, err
	}
	job := measure.Job{
		Case: r.Case, Torch: s.Target.Torch, CuDNN: s.rules.CuDNN, DeviceVer: s.DeviceVer, SMs: s.SMs,
		Capacity: torch.Unlimited, WorkspaceLimit: -1,
		Legacy: s.live.legacy, AllPlans: b.options.AllPlans || s.Target.API == apiLegacy, Verify: b.options.Verify,
		TimeLimit: b.options.MaxTime, Timeline: b.timelineInterval(), Label: timelineLabel(r),
	}
	if s.live.capped {
		job.Capacity = s.reservable()
	}
	if s.rules.WorkspaceLimit != nil {
		job.WorkspaceLimit = *s.rules.WorkspaceLimit
	}
	result, err := runner.Run(ctx, job)
	if failure, ok := errors.AsType[*worker.Failure](err); ok {
		if !torch.Run(r.Case, s.rules, nil).Native {
			s.reachedCuDNN(r)
		}
		r.Evidence, r.Status, r.Reason = results.Measured, results.Crashed, failure.Reason
		if failure.Timeout {
			r.Status = results.Timeout
		}
		return measure.Seen{}, nil
	} else if err != nil {
		return measure.Seen{}, err
	}
	s.recordRun(r, &job, &result)
	return result.Seen, nil
}

// recordRun fills in the record as if the card's plans had been planned, and adds what only running shows.
func (s *station) recordRun(r *results.Record, job *measure.Job, result *measure.Result) {
	o := &result.Outcome
	sheet := &answerSheet{all: job.AllPlans, place: map[planner.Question]int{}}
	for problem, candidates := range result.Candidates {
		var plans []cudnn.Plan
		for _, c := range candidates {
			plans = append(plans, c.Plan)
		}
		sheet.place[planner.Question{Problem: problem}], sheet.place[planner.Question{Problem: problem, All: true}] = len(sheet.answers), len(sheet.answers)
		sheet.answers = append(sheet.answers, planner.Answer{Plans: plans})
	}
	s.recordOutcome(r, o, sheet)
	r.Warnings = append(slices.DeleteFunc(slices.Clone(r.Warnings), func(w string) bool { return w == compiledWarning }), result.Warnings...)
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
	if r.Status == results.OK && s.rules.Release.Bare() {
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
			r.Warnings = append(r.Warnings, fmt.Sprintf("WRONG RESULTS: the %s plan %s differs from the CPU reference by more than the tolerance",
				step.Pass, result.Candidates[step.Problem][step.Rank].Plan.Name))
		}
	}
	if r.Time, r.Verification = whole.Time(), worst.Verification(); r.Time == nil {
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
				r.Warnings = append(r.Warnings, fmt.Sprintf("the %s candidate %s, which was not chosen, gives wrong results", step.Pass, c.Plan.Name))
			}
		}
	}
}
