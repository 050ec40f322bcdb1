package model

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A Remedy is a change, and what trying the run again with it gave.
type Remedy struct {
	Kind remedy.Kind `json:"kind"`
	Text string      `json:"text"`
	// Flags ask for the same run, when added to the command line or put in the place of their namesakes.
	Flags string `json:"flags"`
	// Code makes the change in the user's own program. It is Python, or the one shell line that installs something.
	Code          string `json:"code"`
	ChangesOutput bool   `json:"changes_output"`

	PeakBytes *int64 `json:"peak_bytes"` // nil if the changed run failed
	Fits      *bool  `json:"fits"`
	// Cures is whether it fits and meets no known fault. It is nil while a workspace is unknown.
	Cures *bool `json:"cures"`
	// Obstacle says why it is no cure, unless that is plain from its peak or its error.
	Obstacle  string   `json:"obstacle,omitempty"`
	Error     string   `json:"error,omitempty"`
	Unchecked []string `json:"unchecked"`

	rank    remedy.Rank
	atLeast bool // its peak is a lower bound
	helps   bool // it lowers the peak, or takes something else out of the run's way
}

func (r Remedy) fits() bool { return r.Fits != nil && *r.Fits }

// mayCure reports whether it helps, and nothing is known against it.
func (r Remedy) mayCure() bool { return r.helps && (r.Cures == nil || *r.Cures) }

func (r Remedy) peak() int64 {
	if r.PeakBytes == nil {
		return math.MaxInt64
	}
	return *r.PeakBytes
}

// A trial is a change that was tried.
type trial struct {
	Remedy
	change  change
	changed *Report // nil if the run failed
}

// A remedySearch tries changes on one report.
type remedySearch struct {
	*Tracer
	report *Report
}

// FindRemedies tries the report's run again with each change that applies, and lists them, the lowest peak first.
// Where none cures it alone, it tries those that helped together. Last it tries a smaller batch.
func (s *Tracer) FindRemedies(ctx context.Context, report *Report) error {
	search := remedySearch{s, report}
	report.searched = true
	helpful, err := search.tryEach(ctx)
	if err == nil {
		err = search.combine(ctx, helpful)
	}
	if err == nil {
		err = search.halveBatch(ctx, nil)
	}
	if err == nil && len(helpful) > 0 && !slices.ContainsFunc(report.Remedies, Remedy.mayCure) {
		err = search.halveBatch(ctx, compatible(helpful))
	}
	slices.SortStableFunc(report.Remedies, func(a, b Remedy) int { return cmp.Compare(a.peak(), b.peak()) })
	if cures := report.cures(); len(cures) > 0 && !report.outcome().IsSound() {
		report.Cure = &cures[0]
	}
	return err
}

// cures returns the remedies that may cure the run, the best first.
func (r *Report) cures() []Remedy {
	list := slices.DeleteFunc(slices.Clone(r.Remedies), func(m Remedy) bool { return !m.mayCure() })
	slices.SortStableFunc(list, func(a, b Remedy) int { return a.rank.Compare(b.rank) })
	return list
}

// tryEach tries each change alone, and returns those that help, the lowest peak first.
func (s remedySearch) tryEach(ctx context.Context) (helpful []change, _ error) {
	peaks := map[string]int64{}
	for _, forms := range slices.Concat(s.changesOfTarget(), s.changesOfRun()) {
		best, err := s.tryBest(ctx, forms)
		if err != nil {
			return nil, err
		}
		if best.helps {
			helpful = append(helpful, best.change)
			peaks[best.Flags] = best.peak()
		}
		if best.helps || best.change.isExpected {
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
func (s remedySearch) combine(ctx context.Context, helpful []change) error {
	keepers := compatible(slices.DeleteFunc(slices.Clone(helpful), func(c change) bool { return c.ChangesOutput }))
	for _, changes := range [][]change{keepers, compatible(helpful)} {
		both := together(changes...)
		makesItNeedless := func(r Remedy) bool {
			return r.Flags == both.flags || r.mayCure() && (!r.ChangesOutput || both.ChangesOutput)
		}
		if len(changes) < 2 || slices.ContainsFunc(s.report.Remedies, makesItNeedless) {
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

// halveBatch adds the first half, quarter and so on of the batch that cures the run with the other changes, or else
// the smallest that runs.
func (s remedySearch) halveBatch(ctx context.Context, others []change) error {
	batch := s.report.batch
	if s.subject.Model != nil {
		batch = s.report.request.Inputs[0].Shape[0]
	}
	var found *trial
	for batch /= 2; batch > 0; batch /= 2 {
		tried, err := s.try(ctx, together(append([]change{s.toBatch(batch)}, others...)...))
		if err != nil {
			return err
		}
		if found == nil || tried.Error == "" {
			found = &tried
		}
		if tried.Fits == nil || *tried.Fits {
			break
		}
	}
	if found == nil {
		return nil
	}
	return s.add(ctx, *found)
}

// add lists a trial. One that fails only by what is lost between blocks is tried with the allocator's settings too.
func (s remedySearch) add(ctx context.Context, t trial) error {
	s.report.Remedies = append(s.report.Remedies, t.Remedy)
	if t.changed == nil || t.Kind == remedy.Allocator {
		return nil
	}
	for _, setting := range s.againstFragments(t.changed) {
		spec := t.changed.spec
		setting.retarget(&spec)
		changed, err := s.replayOn(ctx, t.changed, spec)
		both, err := s.judge(together(t.change, setting), changed, err)
		if err != nil {
			return err
		}
		if both.mayCure() {
			s.report.Remedies = append(s.report.Remedies, both.Remedy)
			break
		}
	}
	return nil
}

// tryBest returns the form of a change that cures, or else has the lowest peak.
func (s remedySearch) tryBest(ctx context.Context, forms []change) (best trial, _ error) {
	for i, c := range forms {
		tried, err := s.try(ctx, c)
		if err != nil {
			return best, err
		}
		if i == 0 || tried.mayCure() || tried.helps && !best.helps || tried.peak() < best.peak()-best.peak()/50 {
			best = tried
		}
		if best.mayCure() {
			break
		}
	}
	return best, nil
}

// try traces the run again with a change, or replays its trace if only the target changes.
func (s remedySearch) try(ctx context.Context, c change) (trial, error) {
	spec := s.report.spec
	if c.retarget != nil {
		c.retarget(&spec)
	}
	if c.apply == nil {
		changed, err := s.replayOn(ctx, s.report, spec)
		return s.judge(c, changed, err)
	}
	request := s.report.request
	request.Quiet = true
	if len(s.report.Growth) == 0 && s.report.PeakAt != nil && s.report.trains {
		request.Steps = min(request.Steps, 3) // Later steps repeat these.
	}
	c.apply(&request)
	tracer, err := s.on(ctx, spec)
	if err != nil {
		return s.judge(c, nil, err)
	}
	changed, err := tracer.Run(ctx, request)
	return s.judge(c, changed, err)
}

// judge makes a trial of what a changed run gave. Bad input is the change's failure, and no error.
func (s remedySearch) judge(c change, changed *Report, err error) (trial, error) {
	r := Remedy{Kind: c.Kind, Text: c.Text, Flags: c.flags, Code: c.code(), ChangesOutput: c.ChangesOutput,
		Cures: new(false), Unchecked: []string{}}
	if fault, raised := errors.AsType[*Fault](err); raised {
		r.Error = fault.Exception()
	} else if usererr.IsBad(err) {
		r.Error = err.Error()
	} else if err != nil {
		return trial{}, err
	}
	if err != nil {
		return trial{r, c, nil}, nil //nolint:nilerr // The remedy holds it.
	}
	own, outcome := s.report.outcome(), changed.outcome()
	r.PeakBytes, r.Fits, r.Cures, r.Unchecked = &changed.PeakBytes, changed.Fits, outcome.Cures(), changed.Unchecked
	r.atLeast = outcome.AtLeast
	r.Obstacle = cmp.Or(outcome.Refusal, outcome.Hazard)
	if r.Obstacle == "" && changed.isFragmented() {
		r.Obstacle = "too much is lost between the allocator's blocks"
	}
	isLower := changed.PeakBytes < s.report.PeakBytes-s.report.PeakBytes/50
	r.helps = isLower && (outcome.Refusal == "" || own.Refusal != "") || own.OutOfMemory && outcome.IsSound() ||
		own.Refusal != "" && outcome.Refusal == "" || own.Hazard != "" && outcome.Hazard == ""
	if c.apply == nil && c.Kind != remedy.Allocator && s.restsOnAStandIn(changed) {
		r.helps = false
	}
	r.rank = remedy.Rank{Unknown: r.Cures == nil || !changed.Coverage.Finished && s.report.Coverage.Finished,
		ChangesOutput: c.ChangesOutput, Slower: len(changed.unfolded()) > 0, NeedsInstalling: c.installs,
		PeakBytes: changed.PeakBytes}
	return trial{r, c, changed}, nil
}

// restsOnAStandIn reports whether another target differs only in plans that were not made by its own cuDNN.
func (s remedySearch) restsOnAStandIn(changed *Report) bool {
	isSubstituted := func(l *Layer) bool { return l.Backend == results.BackendCuDNN && l.record.Substituted() }
	sameRules := len(changed.unfolded()) >= len(s.report.unfolded()) &&
		(changed.Refused == nil) == (s.report.Refused == nil)
	return sameRules && slices.ContainsFunc(changed.convolutions(), isSubstituted)
}

// outcome gathers what the rule for a cure asks about.
func (r *Report) outcome() remedy.Outcome {
	o := remedy.Outcome{OutOfMemory: r.OOM != nil, AtLeast: r.PeakIs == results.PeakAtLeast}
	if r.Refused != nil {
		o.Refusal = "PyTorch refuses " + r.Refused.Operator + ": " + r.Refused.Reason
	}
	for _, l := range r.convolutions() {
		o.Refusal = cmp.Or(o.Refusal, l.Unsupported)
		o.Hazard = cmp.Or(o.Hazard, remedy.OutcomeOf(&l.record).Hazard)
	}
	return o
}
