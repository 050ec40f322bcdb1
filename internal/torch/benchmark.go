package torch

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
)

// benchmarkLimit is the default of torch.backends.cudnn.benchmark_limit.
const benchmarkLimit = 10

// A Candidate is a plan that cudnn.benchmark times.
type Candidate struct {
	Plan
	Rank int // as the [Planner] counts
}

// Candidates returns the plans of a problem that PyTorch times under cudnn.benchmark, in cuDNN's order: the first ten
// that its errata and the workspace limit allow, and whose workspace is at most room. PyTorch keeps the fastest.
// It returns nil if none fits, or the planner answers [Unknown].
func Candidates(env Env, p conv.Problem, plans Planner, room int64) []Candidate {
	usable := usablePlans(&env, &p, plans, room)
	return usable[:min(len(usable), benchmarkLimit)]
}

// usablePlans returns every plan that is allowed and fits the room.
func usablePlans(env *Env, p *conv.Problem, plans Planner, room int64) (usable []Candidate) {
	for rank := 0; plans != nil; rank++ {
		plan, answer := plans(*p, rank)
		switch {
		case answer == Unknown:
			return nil
		case answer == NoMore:
			return usable
		case plan.Workspace <= room && env.forbids(p, plan) == "":
			usable = append(usable, Candidate{plan, rank})
		}
	}
	return nil
}

// A Range holds the peak under cudnn.benchmark if the candidates with the smallest workspaces win, and if those
// with the largest do.
type Range struct{ Low, High int64 }

// PeakRange returns how far the winners of cudnn.benchmark can move [Ledger.Peak]. It is nil if no convolution ran
// under cudnn.benchmark, or a workspace is unknown.
func (l *Ledger) PeakRange() *Range {
	if !l.benchmarked || l.AtLeast() {
		return nil
	}
	return &Range{Low: min(l.peakRange.Low, l.peak), High: max(l.peakRange.High, l.peak)}
}

// race runs one pass under cudnn.benchmark. Without a clock the winner is unknown, so the first candidate stands for
// it on the ledger, and the others widen the range of the peak.
func (o *operator) race(pass conv.Pass, p *conv.Problem, name string) (Step, int64) {
	candidates, raced := o.candidates[*p]
	if !raced {
		candidates = o.trial(p)
	}
	// A winner that no longer fits is replaced by one that does.
	candidates = slices.DeleteFunc(slices.Clone(candidates),
		func(c Candidate) bool { return add(o.Allocated(), c.Workspace) > o.Usable() })
	if len(candidates) == 0 {
		return o.takePlan(pass, p, name)
	}
	peaks := each.Map(candidates, func(c Candidate) int64 { return add(o.Allocated(), o.heap.charge(c.Workspace)) })
	before := o.peakRange
	step, engine := o.takePlan(pass, p, name)
	o.peakRange = Range{Low: max(before.Low, slices.Min(peaks)), High: max(before.High, slices.Max(peaks))}
	step.Candidates = candidates
	return step, engine
}

// trial is cudnn.benchmark's first call for a problem, and returns the candidates. That call holds the largest
// workspace of any plan that seems to fit, halved until it does.
func (o *operator) trial(p *conv.Problem) []Candidate {
	if _, answer := o.plan(p, 0); answer == Unknown {
		return nil
	}
	usable := usablePlans(&o.env, p, o.plans, o.heap.largestRoom())
	largest := each.Most(usable, func(c Candidate) int64 { return c.Workspace })
	for ; ; largest /= 2 {
		if r, fits := o.heap.alloc(largest, false); fits {
			o.trialPeak = max(o.trialPeak, o.Allocated())
			o.heap.free(r)
			break
		}
	}
	o.EmptyCache()
	if o.candidates == nil {
		o.candidates = map[conv.Problem][]Candidate{}
	}
	o.candidates[*p] = Candidates(o.env, *p, o.plans, largest)
	return o.candidates[*p]
}
