package advice

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/search"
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
type remedySearch struct {
	run    *model.Run
	listed []trial
}

// FindRemedies tries a run again with each change that applies, and lists them in its report, the lowest peak first.
// Where none cures it alone, it tries those that helped together. Last it tries a smaller batch.
func FindRemedies(ctx context.Context, run *model.Run) error {
	s := &remedySearch{run: run}
	helpful, err := s.tryEach(ctx)
	if err == nil {
		err = s.combine(ctx, helpful)
	}
	if err == nil {
		err = s.shrinkBatch(ctx, nil)
	}
	if err == nil && len(helpful) > 0 && !slices.ContainsFunc(s.listed, trial.MayCure) {
		err = s.shrinkBatch(ctx, compatible(helpful))
	}
	slices.SortStableFunc(s.listed, func(a, b trial) int { return cmp.Compare(a.peak(), b.peak()) })
	for _, t := range s.listed {
		run.Remedies = append(run.Remedies, t.Remedy)
	}
	slices.SortStableFunc(s.listed, func(a, b trial) int { return a.rank.Compare(b.rank) })
	run.Cures = []report.Remedy{}
	for _, t := range s.listed {
		if t.MayCure() {
			run.Cures = append(run.Cures, t.Remedy)
		}
	}
	if len(run.Cures) > 0 && !run.Outcome().IsSound() {
		run.Cure = &run.Cures[0]
	}
	return err
}

// tryEach tries each change alone, and returns those that help, the lowest peak first.
func (s *remedySearch) tryEach(ctx context.Context) (helpful []change, _ error) {
	peaks := map[string]int64{}
	for _, forms := range slices.Concat(s.changesOfTarget(), s.changesOfRun()) {
		best, err := s.tryBest(ctx, forms)
		if err != nil {
			return nil, err
		}
		if best.Helps {
			helpful = append(helpful, best.change)
			peaks[best.Flags] = best.peak()
		}
		if best.Helps || best.change.isExpected {
			err = s.add(ctx, best)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(helpful, func(a, b change) int { return cmp.Compare(peaks[a.flags], peaks[b.flags]) })
	return helpful, nil
}

// combine tries the changes that keep the output together, and then all, unless there is already such a cure.
func (s *remedySearch) combine(ctx context.Context, helpful []change) error {
	keepers := compatible(slices.DeleteFunc(slices.Clone(helpful), func(c change) bool { return c.ChangesOutput }))
	for _, changes := range [][]change{keepers, compatible(helpful)} {
		both := together(changes...)
		makesItNeedless := func(r trial) bool {
			return r.Flags == both.flags || r.MayCure() && (!r.ChangesOutput || both.ChangesOutput)
		}
		if len(changes) < 2 || slices.ContainsFunc(s.listed, makesItNeedless) {
			continue
		}
		tried, err := s.try(ctx, both)
		if err == nil {
			err = s.add(ctx, tried)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shrinkBatch adds the largest smaller batch that cures the run with the other changes, or else the smallest that runs.
func (s *remedySearch) shrinkBatch(ctx context.Context, others []change) error {
	own := s.run.Trace.Batch()
	if own < 2 {
		return nil
	}
	scale, err := search.NewScale(conv.Shape{own}, nil)
	if err != nil {
		return err
	}
	trials, refused := map[int64]trial{}, 0
	// The run's own batch is known to fail, and its load says where to look first.
	along := search.Search{Scale: scale, Last: own, Seeds: []int64{own}}
	if s.run.Fits == nil || *s.run.Fits { // There is no limit to find, so show what half would save.
		along.First, along.Last, along.Seeds = own/2, own/2, nil
	}
	var sight foresight
	if others == nil {
		sight.learn(own, s.run)
	}
	run := func(batch int64) (_ *model.Run, err error) {
		if _, isKnown := trials[batch]; !isKnown {
			trials[batch], err = s.try(ctx, together(append([]change{s.toBatch(batch)}, others...)...))
			sight.learn(batch, trials[batch].changed)
		}
		return trials[batch].changed, err
	}
	along.Probe = func(batches []int64) ([]search.Finding, error) {
		batch := batches[0]
		if batch == own {
			return []search.Finding{{Load: loadOf(s.run.Report)}}, nil
		}
		if _, isKnown := trials[batch]; !isKnown {
			if r := sight.guess(ctx, batch); r != nil {
				return []search.Finding{{Fits: fits(r), Load: loadOf(r)}}, nil
			}
		}
		changed, err := run(batch)
		if changed != nil {
			return []search.Finding{{Fits: fits(changed.Report), Load: loadOf(changed.Report)}}, err
		}
		if refused++; err == nil && refused == mostRefusedBatches {
			err = errRefused
		}
		return []search.Finding{{Skip: true}}, err
	}
	_, err = sight.search(along, func(batch int64, shouldFit bool) (bool, error) {
		// The batch that fails is not shown. Its guess will do if that of the batch before was right to the byte.
		below, guess := trials[batch-1].changed, sight.guesses[batch-1]
		if batch == own || !shouldFit && below != nil && guess != nil && guess.ReservedBytes == below.ReservedBytes &&
			guess.PeakBytes == below.PeakBytes {
			return true, nil
		}
		changed, err := run(batch)
		return changed != nil && fits(changed.Report) == shouldFit, err
	})
	if err != nil && !errors.Is(err, errRefused) {
		return err
	}
	var found trial
	for _, batch := range slices.Sorted(maps.Keys(trials)) {
		if t := trials[batch]; found.changed == nil || t.changed != nil && fits(t.changed.Report) {
			found = t
		}
	}
	return s.add(ctx, found)
}

// mostRefusedBatches ends the search in code that takes hardly any batch but its own.
const mostRefusedBatches = 4

func loadOf(r *report.Report) float64 { return float64(r.PeakBytes) / float64(r.UsableBytes) }

// add lists a trial. One that fails only by what is lost between blocks is tried with the allocator's settings too.
func (s *remedySearch) add(ctx context.Context, t trial) error {
	s.listed = append(s.listed, t)
	if t.changed == nil || t.Kind == remedy.Allocator {
		return nil
	}
	for _, setting := range s.againstFragments(t.changed) {
		spec := t.changed.Planned.Spec
		setting.retarget(&spec)
		changed, err := t.changed.On(ctx, spec)
		both, err := s.trialOf(together(t.change, setting), changed, err)
		if err != nil {
			return err
		}
		if both.MayCure() {
			s.listed = append(s.listed, both)
			break
		}
	}
	return nil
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
