//go:build linux && cgo

package measure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
)

// A ranking is the card's plans for a problem.
type ranking struct {
	candidates []Candidate // in cuDNN's order
	whole      bool        // or only the first was asked for
	// order is the candidates that are still in the running, as PyTorch would try them.
	order []int
	raced bool
}

// ranking returns a problem's plans: all of them, or at least the first.
func (r *run) ranking(p conv.Problem, all bool) *ranking {
	known := r.rankings[p]
	if known == nil {
		known = &ranking{}
		r.rankings[p] = known
	} else if known.whole || !all {
		return known
	}
	known.whole = all || r.job.AllPlans || r.job.Legacy
	plans := r.plans(question{p, r.job.Legacy, known.whole})
	for _, plan := range plans {
		if !slices.ContainsFunc(known.candidates, func(c Candidate) bool { return c.Plan == plan }) {
			known.order = append(known.order, len(known.candidates))
			known.candidates = append(known.candidates, Candidate{Plan: plan})
		}
	}
	if r.job.Legacy && p.Deterministic && !r.job.Case.Benchmark && !r.env.Release.Bare() {
		// PyTorch then takes algorithm 1 whatever the ranking: IMPLICIT_PRECOMP_GEMM, or ALGO_1 for a gradient.
		known.order = slices.DeleteFunc(known.order, func(i int) bool { return known.candidates[i].Plan.Engine != 1 })
	}
	return known
}

// plan is a torch.Planner.
func (r *run) plan(p conv.Problem, rank int) (torch.Plan, torch.Answer) {
	known := r.ranking(p, false)
	if rank >= len(known.order) {
		known = r.ranking(p, true)
	}
	if rank >= len(known.order) {
		return torch.Plan{}, torch.NoMore
	}
	plan := known.candidates[known.order[rank]].Plan
	return torch.Plan{Engine: plan.Engine, Workspace: plan.Workspace}, torch.Found
}

// taken returns the index of the candidate that the rules took for a launch with that workspace.
func (r *run) taken(o *torch.Outcome, l launch, workspace int64) int {
	known := r.rankings[l.problem]
	if l.last { // It is no step, and has no rank. The rules take the first that fits.
		return known.order[slices.IndexFunc(known.order,
			func(i int) bool { return known.candidates[i].Plan.Workspace == workspace })]
	}
	return known.order[o.Steps[l.step].Rank]
}

// drop takes a candidate out of the running, as PyTorch silently does with one that fails.
func (r *run) drop(p conv.Problem, index int, reason string) {
	known := r.rankings[p]
	known.candidates[index].Reason = reason
	known.order = slices.DeleteFunc(known.order, func(i int) bool { return i == index })
	r.result.Warnings.Add(warning.PlanPassedOver,
		"the %s plan %s was passed over: %s", p.Pass, known.candidates[index].Plan.Name, reason)
}

// raceTime is how long each candidate is timed: only briefly, as under cudnn.benchmark.
const raceTime = 10 * time.Millisecond

// race times PyTorch's own candidates for each step's problem, and puts the fastest first.
// It reports whether there was a problem left to do that for.
func (r *run) race(steps []torch.Step) (raced bool, err error) {
	for _, step := range steps {
		known := r.ranking(step.Problem, true)
		if known.raced {
			continue
		}
		known.raced, raced = true, true
		times := map[int]float64{}
		for _, racer := range step.Candidates {
			i := known.order[racer.Rank]
			trial, err := r.try(attempt{Problem: step.Problem, Plan: known.candidates[i].Plan, Repeats: 1, TimeLimit: raceTime})
			if err != nil {
				return false, err
			}
			if median, err := stats.Median(trial.SamplesMS); err == nil {
				times[i] = median
			}
		}
		slices.SortStableFunc(known.order, func(a, b int) int {
			return cmp.Compare(cmp.Or(times[a], math.Inf(1)), cmp.Or(times[b], math.Inf(1)))
		})
	}
	return raced, nil
}
