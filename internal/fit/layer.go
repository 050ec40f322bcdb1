package fit

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/replay"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// A Question asks how far one key of a convolution can grow.
type Question struct {
	Case   conv.Case // normalised; for size, its own gives the proportions
	Target bench.Target
	Key    string // one of Keys
	// Multiple restricts the values. Channels are multiples of the groups as well.
	Multiple        conv.Shape
	KeepTensorCores bool
}

// A Limit is where one condition stops holding.
type Limit struct {
	// Value is the last before the first failure, or nil if the smallest value fails.
	Value        *results.Value `json:"value"`
	FirstFailure *results.Value `json:"first_failure"`
	// FitsBeyond lists the values tried past the first failure that fit.
	FitsBeyond    []results.Value `json:"fits_beyond"`
	Record        *results.Record `json:"record"`         // of Value
	FailureRecord *results.Record `json:"failure_record"` // of FirstFailure
}

// An Answer holds the largest value that runs at all, and the largest that gets cuDNN's first plan.
type Answer struct {
	Key string `json:"key"`
	Limit
	// Fits is nil where a workspace is unknown, so that Value is only an upper bound.
	Fits *bool `json:"fits"`
	// Preferred is nil if no cuDNN can say.
	Preferred       *Limit           `json:"preferred"`
	KeepTensorCores bool             `json:"keep_tensor_cores"`
	Tried           int              `json:"tried"` // how many values were planned
	Target          results.Target   `json:"target"`
	Evidence        results.Evidence `json:"evidence"`
	Warnings        []string         `json:"warnings"`
	// Unchecked says why the answer may not be the target's own.
	Unchecked []string `json:"unchecked"`
}

// Layer answers a question about one convolution.
func Layer(ctx context.Context, b *bench.Bench, q Question) (Answer, error) {
	target, err := replay.Open(ctx, b, q.Target)
	if err != nil {
		return Answer{}, err
	}
	if q.KeepTensorCores && target.Library == "" {
		return Answer{}, input.Errorf("--keep-tensor-cores needs a cuDNN to say which plans use them; add --install")
	}
	line, err := NewLine(q.Case, q.Key, q.Multiple, target.Rules)
	if err != nil {
		return Answer{}, err
	}
	planned := map[int64]*results.Record{}
	search := func(holds func(*results.Record) bool) (Limit, error) {
		seeds := line.seeds()
		for step := range planned {
			seeds = append(seeds, step)
		}
		r, err := Search{
			Scale: line.Scale, First: line.First, Last: line.Last, Seeds: seeds, Thorough: true, SkipLeading: true,
			Probe: func(steps []int64) ([]Verdict, error) {
				if err := line.Plan(ctx, b, q.Target, steps, planned); err != nil {
					return nil, err
				}
				verdicts := make([]Verdict, len(steps))
				for i, step := range steps {
					r := planned[step]
					verdicts[i] = Verdict{Fits: holds(r) && (!q.KeepTensorCores || r.TensorCores != nil && *r.TensorCores), Skip: r.Status == results.Invalid}
				}
				return verdicts, nil
			},
		}.Run()
		limit := Limit{Record: planned[r.Value], FailureRecord: planned[r.FirstFailure]}
		limit.Value, limit.FirstFailure, limit.FitsBeyond = r.Values(line.Scale)
		return limit, err
	}

	a := Answer{Key: q.Key, KeepTensorCores: q.KeepTensorCores, Target: target.Target}
	if a.Limit, err = search(func(r *results.Record) bool { return r.Status == results.OK }); err != nil {
		return Answer{}, err
	}
	if target.Library != "" {
		preferred, err := search(Preferred)
		if err != nil {
			return Answer{}, err
		}
		a.Preferred = &preferred
	}
	a.sumUp(len(planned))
	return a, nil
}

// Preferred reports whether a case runs with the first plan that cuDNN ranks and the target allows.
func Preferred(r *results.Record) bool {
	return r.Status == results.OK && r.Backend == results.BackendCuDNN && r.Get("rule") != torch.RuleWorkspaceMemory
}

func (a *Answer) sumUp(tried int) {
	a.Tried, a.Warnings, a.Evidence = tried, []string{}, results.Derived
	if a.Record == nil || a.Record.PeakIs != results.PeakAtLeast {
		a.Fits = new(a.Record != nil)
	}
	records := []*results.Record{a.Record, a.FailureRecord}
	if a.Preferred != nil {
		records = append(records, a.Preferred.Record)
	}
	for _, r := range slices.Backward(records) {
		if r != nil {
			a.Evidence = r.Evidence
			a.Warnings = append(a.Warnings, r.Warnings...)
			a.Unchecked = append(a.Unchecked, r.Doubts()...)
		}
	}
	slices.Sort(a.Unchecked)
	a.Unchecked = append([]string{}, slices.Compact(a.Unchecked)...)
	slices.Sort(a.Warnings)
	a.Warnings = slices.Compact(a.Warnings)
}

// Values spells a result's steps: nil for none, and an empty list for none beyond.
func (r Result) Values(s Scale) (value, firstFailure *results.Value, beyond []results.Value) {
	spell := func(step int64) *results.Value {
		if step == 0 {
			return nil
		}
		return new(results.Value(s.At(step).String()))
	}
	beyond = make([]results.Value, len(r.Beyond))
	for i, step := range r.Beyond {
		beyond[i] = *spell(step)
	}
	return spell(r.Value), spell(r.FirstFailure), beyond
}
