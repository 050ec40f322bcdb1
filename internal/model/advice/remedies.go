package advice

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A trial is a change that was tried.
type trial struct {
	report.Remedy
	change  change
	changed *model.Run // nil if the run failed
	rank    remedy.Rank
}

func (t trial) peak() int64 {
	if t.PeakBytes == nil {
		return math.MaxInt64
	}
	return *t.PeakBytes
}

// A remedySearch tries changes on one run.
type remedySearch struct{ run *model.Run }

// FindRemedies tries a run again with each change that applies, and lists them in its report, the lowest peak first.
// Where none cures it alone, it tries those that helped together. Meanwhile it tries a smaller batch.
func FindRemedies(ctx context.Context, run *model.Run) error {
	s := &remedySearch{run: run}
	var smaller []trial
	var jobs errgroup.Group
	jobs.SetLimit(run.Planned.Engine().Options().Jobs)
	waitForEach := s.tryEach(ctx, &jobs)
	jobs.Go(func() (err error) { // It comes last, since nothing else can run beside the combined changes.
		smaller, err = s.shrinkBatch(ctx, nil)
		return err
	})
	listed, helpful, err := waitForEach()
	if err == nil {
		listed, err = s.combine(ctx, listed, helpful)
	}
	if err = cmp.Or(err, jobs.Wait()); err != nil {
		return err
	}
	if listed = append(listed, smaller...); len(helpful) > 0 && !slices.ContainsFunc(listed, trial.MayCure) {
		smaller, err = s.shrinkBatch(ctx, compatible(helpful))
		listed = append(listed, smaller...)
	}
	slices.SortStableFunc(listed, func(a, b trial) int { return cmp.Compare(a.peak(), b.peak()) })
	remedyOf := func(t trial) report.Remedy { return t.Remedy }
	run.Remedies = each.Map(listed, remedyOf)
	slices.SortStableFunc(listed, func(a, b trial) int { return a.rank.Compare(b.rank) })
	run.Cures = each.Map(each.Keep(listed, trial.MayCure), remedyOf)
	if len(run.Cures) > 0 && !run.Outcome().IsSound() {
		run.Cure = &run.Cures[0]
	}
	return err
}

// tryEach starts to try each change alone. The function that it returns waits for them, and gives the trials to list,
// and the changes that help, the lowest peak first.
func (s *remedySearch) tryEach(ctx context.Context, jobs *errgroup.Group) func() ([]trial, []change, error) {
	changes := slices.Concat(s.changesOfTarget(), s.changesOfRun())
	tried, errs := make([][]trial, len(changes)), make([]error, len(changes))
	var running sync.WaitGroup
	for i, forms := range slices.Backward(changes) { // The last take longest.
		running.Add(1)
		jobs.Go(func() error {
			defer running.Done()
			var best trial
			if best, errs[i] = s.tryBest(ctx, forms); errs[i] == nil && (best.Helps || best.change.isExpected) {
				tried[i], errs[i] = s.withAllocator(ctx, best)
			}
			return errs[i]
		})
	}
	return func() (listed []trial, helpful []change, _ error) {
		running.Wait()
		listed = slices.Concat(tried...)
		tried = slices.DeleteFunc(tried, func(t []trial) bool { return len(t) == 0 || !t[0].Helps })
		slices.SortStableFunc(tried, func(a, b []trial) int { return cmp.Compare(a[0].peak(), b[0].peak()) })
		return listed, each.Map(tried, func(t []trial) change { return t[0].change }), cmp.Or(errs...)
	}
}

// combine adds to a list the changes that keep the output together, and then all, unless it has such a cure already.
func (s *remedySearch) combine(ctx context.Context, listed []trial, helpful []change) ([]trial, error) {
	keepers := compatible(slices.DeleteFunc(slices.Clone(helpful), func(c change) bool { return c.ChangesOutput }))
	for _, changes := range [][]change{keepers, compatible(helpful)} {
		both := together(changes...)
		makesItNeedless := func(r trial) bool {
			return r.Flags == both.flags || r.MayCure() && (!r.ChangesOutput || both.ChangesOutput)
		}
		if len(changes) < 2 || slices.ContainsFunc(listed, makesItNeedless) {
			continue
		}
		tried, err := s.try(ctx, both)
		if err != nil {
			return nil, err
		}
		more, err := s.withAllocator(ctx, tried)
		if err != nil {
			return nil, err
		}
		listed = append(listed, more...)
	}
	return listed, nil
}

// withAllocator returns a trial to list. One that fails only by what is lost between blocks is followed by the same
// with the allocator's settings, if those cure it.
func (s *remedySearch) withAllocator(ctx context.Context, t trial) ([]trial, error) {
	if t.changed == nil || t.Kind == remedy.Allocator {
		return []trial{t}, nil
	}
	for _, setting := range s.againstFragments(t.changed) {
		spec := t.changed.Planned.Spec
		setting.retarget(&spec)
		changed, err := t.changed.On(ctx, spec)
		if both, err := s.trialOf(together(t.change, setting), changed, err); err != nil || both.MayCure() {
			return []trial{t, both}, err
		}
	}
	return []trial{t}, nil
}

// tryBest returns the form of a change that cures, or else has the lowest peak.
func (s *remedySearch) tryBest(ctx context.Context, forms []change) (best trial, _ error) {
	for i, c := range forms {
		tried, err := s.try(ctx, c)
		if err != nil {
			return best, err
		}
		if i == 0 || tried.MayCure() || tried.Helps && !best.Helps || tried.peak() < best.peak()-best.peak()/50 {
			best = tried
		}
		if best.MayCure() {
			break
		}
	}
	return best, nil
}

// try traces the run again with a change, or replays its trace if only the target changes.
func (s *remedySearch) try(ctx context.Context, c change) (trial, error) {
	spec := s.run.Planned.Spec
	if c.retarget != nil {
		c.retarget(&spec)
	}
	if c.apply == nil {
		changed, err := s.run.On(ctx, spec)
		return s.trialOf(c, changed, err)
	}
	request := s.run.Trace.Request
	if len(s.run.Growth) == 0 && s.run.PeakAt != nil && s.run.Trace.Trains() {
		request.Steps = min(request.Steps, 3) // Later steps repeat these.
	}
	c.apply(&request)
	changed, err := s.run.Again(ctx, request, spec)
	return s.trialOf(c, changed, err)
}

// trialOf makes a trial of what a changed run gave. Bad input is the change's failure, and no error.
func (s *remedySearch) trialOf(c change, changed *model.Run, err error) (trial, error) {
	r := report.Remedy{Kind: c.Kind, Text: c.Text, Flags: c.flags, Code: c.code(), ChangesOutput: c.ChangesOutput,
		Cures: new(false)}
	if fault, raised := errors.AsType[*trace.Fault](err); raised {
		r.Error = fault.Exception()
	} else if usererr.IsBad(err) {
		r.Error = err.Error()
	} else if err != nil {
		return trial{}, err
	}
	if err != nil {
		return trial{Remedy: r, change: c}, nil //nolint:nilerr // The remedy holds it.
	}
	own, outcome := s.run.Outcome(), changed.Outcome()
	_, highest := changed.PeakRange()
	lowest, _ := s.run.PeakRange()
	r.PeakBytes, r.Fits, r.Cures, r.Unchecked = &highest, changed.Fits, outcome.Cures(), changed.Unchecked
	r.AtLeast = outcome.AtLeast
	r.Obstacle = cmp.Or(outcome.Refusal, outcome.Hazard)
	if r.Obstacle == "" && changed.IsFragmented() {
		r.Obstacle = "too much is lost between the allocator's blocks"
	}
	lowersPeak := highest < lowest-lowest/50 && (outcome.Refusal == "" || own.Refusal != "")
	makesItFit := own.OutOfMemory && outcome.IsSound()
	endsRefusal := own.Refusal != "" && outcome.Refusal == ""
	endsFault := own.Hazard != "" && outcome.Hazard == ""
	r.Helps = lowersPeak || makesItFit || endsRefusal || endsFault ||
		c.Kind == remedy.Benchmark && outcome.IsSound() && s.regainsTensorCores(changed)
	if c.apply == nil && c.Kind != remedy.Allocator && s.restsOnASubstitute(changed) {
		r.Helps = false
	}
	rank := remedy.Rank{Unknown: r.Cures == nil || !changed.Coverage.Finished && s.run.Coverage.Finished,
		ChangesOutput: c.ChangesOutput, Slower: len(changed.Unfolded()) > 0, NeedsInstalling: c.installs,
		PeakBytes: highest}
	return trial{r, c, changed, rank}, nil
}

// restsOnASubstitute reports whether another target differs only in plans that were not made by its own cuDNN.
func (s *remedySearch) restsOnASubstitute(changed *model.Run) bool {
	isSubstituted := func(l *report.Layer) bool { return l.Backend == results.BackendCuDNN && l.Record.Substituted() }
	sameRules := len(changed.Unfolded()) >= len(s.run.Unfolded()) &&
		(changed.Refused == nil) == (s.run.Refused == nil)
	return sameRules && slices.ContainsFunc(changed.Convolutions(), isSubstituted)
}
