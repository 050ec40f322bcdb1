//go:build linux && cgo

package measure

import (
	"cmp"
	"fmt"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
)

// A run is one case on the card.
type run struct {
	*card
	job      *Job
	env      torch.Env
	rankings map[conv.Problem]*ranking
	result   Result
}

func (c *card) run(job *Job) (Result, error) {
	release, err := torch.Lookup(job.Torch)
	if err != nil {
		return Result{}, err
	}
	r := &run{card: c, job: job, rankings: map[conv.Problem]*ranking{}}
	if r.result.FreeBytes, _, err = c.Memory(); err != nil {
		return Result{}, err
	}
	r.env = torch.Env{Release: release, CuDNN: job.CuDNN, DeviceVer: job.DeviceVer,
		SMs: job.SMs, Variables: job.Variables, Capacity: min(job.Capacity, r.result.FreeBytes)}
	if job.WorkspaceLimit >= 0 {
		r.env.WorkspaceLimit = &job.WorkspaceLimit
	}
	err = r.choosePlans()
	r.result.Candidates = map[conv.Problem][]Candidate{}
	for problem, known := range r.rankings {
		r.result.Candidates[problem] = known.candidates
	}
	return r.result, err
}

// choosePlans runs the rules and replays what they give, until no plan has to be passed over.
func (r *run) choosePlans() error {
	for {
		o := torch.Run(r.job.Case, r.env, r.plan)
		if o.Unsupported != "" {
			if !r.result.Refused { // Else the last plan went for lack of memory, and that outcome stands.
				r.keep(o)
				r.result.Trials = nil
			}
			return nil
		}
		if r.job.Case.Benchmark && !o.Native && o.OOM == nil {
			if raced, err := r.race(o.Steps); err != nil {
				return err
			} else if raced {
				continue
			}
		}
		r.keep(o)
		r.monitor.Begin(r.job.Label, r.job.Timeline)
		again, err := r.follow(&o)
		r.result.Seen = r.monitor.End()
		if err != nil || !again {
			return err
		}
	}
}

// keep makes an outcome the result, with ranks that count in cuDNN's order.
func (r *run) keep(o torch.Outcome) {
	o.Steps = append([]torch.Step(nil), o.Steps...)
	for i, step := range o.Steps {
		if step.Rank >= 0 {
			o.Steps[i].Rank = r.rankings[step.Problem].order[step.Rank]
		}
	}
	r.result.Outcome, r.result.Refused, r.result.HeldPeak = o, false, 0
}

// follow makes and frees the outcome's buffers in order, and unless it is out of
// memory, runs its plans. It reports whether one was dropped, so that all must be done again.
func (r *run) follow(o *torch.Outcome) (again bool, err error) {
	calls, err := launches(&r.job.Case, o)
	if err != nil {
		return false, err
	}
	r.result.Trials = nil
	addresses, held := make([]cuda.Address, len(o.Allocations)), int64(0)
	free := func(i int) (err error) {
		if addresses[i] != 0 {
			r.linger()
			err, addresses[i], held = r.Free(addresses[i]), 0, held-o.Allocations[i].Bytes
		}
		return err
	}
	defer func() {
		for i := range addresses {
			err = cmp.Or(err, free(i))
		}
	}()
	var trials []Trial
	for i, a := range o.Allocations {
		for j, earlier := range o.Allocations[:i] {
			if earlier.FreedBefore == i {
				err = cmp.Or(err, free(j))
			}
		}
		doomed := o.OOM != nil && o.OOM.Index == i
		if err != nil || doomed && r.job.Capacity < r.result.FreeBytes { // The user's cap refuses it, and not the card.
			return false, err
		}
		r.say("allocating the %s", a.Name)
		var fits bool
		if addresses[i], fits, err = r.alloc(a.Bytes); err != nil {
			return false, err
		}
		l, isLaunch := calls[i]
		if !fits {
			return r.refused(o, i, held, calls), nil
		}
		held += a.Bytes
		r.result.HeldPeak = max(r.result.HeldPeak, held)
		r.monitor.NoteMemory()
		if doomed {
			r.result.Warnings.Add(warning.RulesDiffer,
				"the card gave the %s to a plain request, but it would not fit beside what PyTorch's allocator reserves", a.Name)
			return false, nil
		}
		if !isLaunch || o.OOM != nil {
			continue
		}
		taken := r.taken(o, l, a.Bytes)
		candidate := &r.rankings[l.problem].candidates[taken]
		trial, err := r.execute(attempt{l.problem, candidate.Plan, l.repeats, r.job.Verify, r.job.TimeLimit},
			[3]cuda.Address{addresses[l.tensors[0]], addresses[l.tensors[1]], addresses[l.tensors[2]]}, addresses[i])
		if err != nil {
			return false, err
		} else if trial.Reason != "" {
			r.drop(l.problem, taken, trial.Reason)
			return true, nil
		}
		candidate.Trial = trial
		if !l.last {
			trials = append(trials, Trial{})
		}
		trials[l.step] = Trial{Series: trials[l.step].Then(trial.Series), Check: trials[l.step].Check.Worse(trial.Check)}
	}
	r.result.Trials = trials
	return false, nil
}

// refused notes that the card had no room for an allocation. It reports whether PyTorch would go on to another plan.
func (r *run) refused(o *torch.Outcome, index int, held int64, calls map[int]launch) bool {
	a := o.Allocations[index]
	r.result.Refused = true
	if o.OOM != nil && o.OOM.Index == index {
		return false
	}
	failure := &torch.Failure{Allocation: a.Name, Index: index, Requested: a.Request(), Allocated: held}
	r.result.Outcome.OOM = failure
	if r.env.Release.Bare() {
		failure.Requested = a.Bytes
		return false
	}
	l, isLaunch := calls[index]
	if isLaunch {
		r.drop(l.problem, r.taken(o, l, a.Bytes), fmt.Sprintf("the card refused its workspace of %s", units.Bytes(a.Bytes)))
	}
	return isLaunch
}

// linger gives a timeline the time to see the memory as it is.
func (r *run) linger() {
	if r.job.Timeline > 0 {
		time.Sleep(min(2*r.job.Timeline, 20*time.Millisecond))
	}
}
