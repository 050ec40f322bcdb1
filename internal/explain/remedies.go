package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Remedy is a change that was planned, and helps.
type Remedy struct {
	Kind      remedy.Kind  `json:"kind"`
	Text      string       `json:"text"`
	PeakBytes *int64       `json:"peak_bytes"`
	PeakIs    results.Text `json:"peak_is"`
	Fits      *bool        `json:"fits"` // nil where a workspace is unknown
	// For a split, these are of its first part; TensorCores needs every part.
	Backend     results.Text `json:"backend"`
	Algorithm   results.Text `json:"algorithm"`
	TensorCores *bool        `json:"tensor_cores"`
	// ChangesOutput is false where the result differs by rounding at most.
	ChangesOutput bool `json:"changes_output"`
	// How is the line to write or run, and Code the Python function that it calls, if any.
	How  string `json:"how,omitempty"`
	Code string `json:"code,omitempty"`

	Target   results.Target   `json:"target"`
	Evidence results.Evidence `json:"evidence"`
	Warnings warning.Set      `json:"warnings"`

	function string // the name under which our Python package exports Code
	// isOffSlowPath is set for F.linear on a slow layer. It comes first, though no plan tells of its tensor cores.
	isOffSlowPath bool
	record        results.Record
}

func remedyOf(c remedy.Change) Remedy {
	return Remedy{Kind: c.Kind, Text: phrase.Capital(c.Text), ChangesOutput: c.ChangesOutput,
		How: cmp.Or(c.ForLayer, c.Shell)}
}

// with returns the remedy with a record's figures.
func (r Remedy) with(record results.Record) Remedy {
	r.record = record
	r.PeakBytes = cmp.Or(record.PeakHighBytes, record.PeakBytes)
	r.PeakIs = record.PeakIs
	r.Target = record.Target
	r.Evidence = record.Evidence
	r.Backend, r.Algorithm, r.TensorCores = record.Backend, record.Algorithm, record.TensorCores
	r.Warnings = record.Warnings
	if record.PeakIs != results.PeakAtLeast {
		r.Fits = new(record.Status == results.OK)
	}
	return r
}

func (r Remedy) rank() remedy.Rank {
	return remedy.Rank{StaysSlow: !r.isOffSlowPath, Unknown: r.Fits == nil, ChangesOutput: r.ChangesOutput,
		Slower: !r.record.HasTensorCores(), NeedsInstalling: remedy.NeedsInstalling(r.Kind), PeakBytes: *r.PeakBytes}
}

// compare is negative if r is the better remedy.
func (r Remedy) compare(other Remedy) int { return r.rank().Compare(other.rank()) }

// A remedySearch tries remedies on one subject.
type remedySearch struct {
	subject
	// short is set if memory is known to have run out, even where the record fits.
	short      bool
	onReleases releasePlans
}

// isSound reports whether a record runs, and meets nothing that is known to go wrong on its target.
func isSound(r *results.Record) bool { return remedy.OutcomeOf(r).IsSound() }

// cures reports whether a record runs where the subject's does not, or gets back what that lost.
func (c remedySearch) cures(r *results.Record) bool {
	own := c.record
	switch {
	case !isSound(r):
		return false
	case !isSound(own), c.leavesSlowPath(r):
		return true
	case own.Backend == results.BackendNative:
		return r.Backend == results.BackendCuDNN && (r.HasTensorCores() || lower(r, own))
	case own.LacksTensorCores() && r.HasTensorCores():
		return true
	}
	asGood := r.HasTensorCores() || !own.HasTensorCores() && r.Case.DType == own.Case.DType
	return own.Rule != nil && r.Rule == nil && asGood
}

// helps is cures, or else a peak that is clearly lower, where memory is the trouble.
func (c remedySearch) helps(r *results.Record) bool {
	// If the case fits, do not trade tensor cores for memory.
	notWorthIt := !c.short && (c.isOnlySlow() || c.record.HasTensorCores() && !r.HasTensorCores())
	sameKind := (r.PeakIs == results.PeakAtLeast) == (c.record.PeakIs == results.PeakAtLeast)
	return c.cures(r) || isSound(r) && !notWorthIt && sameKind && lower(r, c.record)
}

// lower reports whether a's peak is clearly below b's, whichever of cudnn.benchmark's candidates win.
func lower(a, b *results.Record) bool {
	_, highestOfA := a.PeakRange()
	lowestOfB, _ := b.PeakRange()
	saved := lowestOfB - highestOfA
	return saved >= notableBytes && saved >= lowestOfB/10
}

func (c remedySearch) remedies(ctx context.Context) ([]Remedy, error) {
	type trial = func(context.Context) ([]Remedy, error)
	trials := []trial{c.withCuDNNOn, c.otherCases, c.asLinear, c.splits, c.smallerBatch, c.otherTorch, c.otherCuDNN}
	found, err := each.Try(trials, func(try trial) ([]Remedy, error) { return try(ctx) })
	list := append([]Remedy{}, slices.Concat(found...)...)
	slices.SortStableFunc(list, Remedy.compare)
	return list, err
}

func (c remedySearch) withCuDNNOn(ctx context.Context) ([]Remedy, error) {
	if c.record.Target.CuDNN != targets.Off {
		return nil, nil
	}
	on := c.target.Spec
	on.CuDNN = ""
	return c.try(ctx, remedy.CuDNNOn, c.record.Case, on)
}

// try plans a case on a target, and returns the change that leads there as a remedy, if it helps.
func (c remedySearch) try(ctx context.Context, change remedy.Change, to conv.Case, on engine.Spec) ([]Remedy, error) {
	r, err := c.target.Engine().Run(ctx, to, on)
	if err != nil || !c.helps(&r) {
		return nil, err
	}
	return []Remedy{remedyOf(change).with(r)}, nil
}

// smallerBatch offers the largest batch that cures. Any batch lowers the peak, which alone is no news.
func (c remedySearch) smallerBatch(ctx context.Context) ([]Remedy, error) {
	line, err := search.NewLine(c.target, c.record.Case, "batch", nil)
	if err != nil || c.record.Case.Batch == 1 {
		return nil, err
	}
	probe := func(steps []int64) ([]search.Finding, error) {
		if err := line.Plan(ctx, steps...); err != nil {
			return nil, err
		}
		r := line.Planned[steps[0]]
		if c.short && c.record.Status == results.OK {
			return []search.Finding{{Fits: c.helps(r)}}, nil
		}
		// Near the limit, a batch runs only by giving up cuDNN's first plan. So it must be planned as a batch of 1 is.
		return []search.Finding{{Fits: c.cures(r) && r.RuleID() == line.Planned[1].RuleID()}}, nil
	}
	last := min(c.record.Case.Batch-1, line.Last)
	found, err := search.Search{Scale: line.Scale, Last: last, Seeds: []int64{1}, Probe: probe}.Run()
	if err != nil || found.Value == 0 {
		return nil, err
	}
	return []Remedy{remedyOf(remedy.ToBatch(found.Value)).with(*line.Planned[found.Value])}, nil
}

// otherTorch offers the best release that helps, and the nearest.
func (c remedySearch) otherTorch(context.Context) ([]Remedy, error) {
	records, err := c.onReleases.records()
	var list []Remedy
	for _, r := range slices.Backward(records) {
		// A release is not worth changing for what only a substitute cuDNN's plan shows.
		substituted := r.Backend == c.record.Backend && r.Substituted()
		if r.Target.Torch != c.record.Target.Torch && !substituted && c.helps(&r) {
			change := remedy.ToRelease(r.Target.Torch)
			change.Text += withCuDNN(&r)
			list = append(list, remedyOf(change).with(r))
		}
	}
	if len(list) == 0 {
		return nil, err
	}
	nearest := 0 // The list is newest first: take the oldest that is newer, or else the newest.
	for i, r := range list {
		if version.Compare(r.Target.Torch, c.record.Target.Torch) > 0 {
			nearest = i
		}
	}
	if best := slices.MinFunc(list, Remedy.compare); best.Text != list[nearest].Text {
		return []Remedy{best, list[nearest]}, err
	}
	return list[nearest : nearest+1], err
}

func withCuDNN(r *results.Record) string {
	if r.Backend != results.BackendCuDNN || r.Target.CuDNN == targets.None {
		return ""
	}
	return " with its cuDNN " + r.Target.CuDNN
}

// otherCuDNN tries the newest and the oldest installed cuDNN that this PyTorch would load.
func (c remedySearch) otherCuDNN(ctx context.Context) ([]Remedy, error) {
	own := c.record
	reachesCuDNN := func(env torch.Env) bool { return !torch.Run(own.Case, env, nil).Native }
	for _, cudnn := range remedy.OtherCuDNNs(c.target, reachesCuDNN) {
		t := c.target.Spec
		t.Torch, t.CuDNN = own.Target.Torch, cudnn
		kept, err := c.try(ctx, remedy.ToCuDNN(c.target, cudnn), own.Case, t)
		if kept != nil || err != nil && !usererr.IsBad(err) {
			return kept, err // A cuDNN that cannot plan for this GPU is bad input, and no remedy.
		}
	}
	return nil, nil
}

// otherCases tries the remedies that are another case on the same target.
func (c remedySearch) otherCases(ctx context.Context) ([]Remedy, error) {
	own := c.record.Case
	found, err := each.Try(remedy.OfCase(own), func(change remedy.CaseChange) ([]Remedy, error) {
		return c.try(ctx, change.Change, change.Of(own), c.target.Spec)
	})
	// A smaller type or layer always takes less, which is news only where memory ran out.
	return each.Keep(slices.Concat(found...), func(r Remedy) bool {
		trivial := r.record.Case.TensorBytes() < own.TensorBytes() && !c.cures(&r.record)
		return !trivial || c.short || c.record.Status != results.OK
	}), err
}
