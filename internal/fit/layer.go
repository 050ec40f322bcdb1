// Package fit finds the largest batch, channel count or size at which a convolution runs.
//
// [Layer] plans the case at the values that package search picks along one key, and gathers the last that fits and
// the first that fails into an [Answer]. A model's search fills in the same Answer, and so shares its document.
package fit

import (
	"context"
	"maps"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Question asks how far one key of a convolution can grow.
type Question struct {
	intake.Request        // For size, the case's own gives the proportions.
	Key            string // one of search.Keys
	// Multiple restricts the values. Channels are multiples of the groups as well.
	Multiple        conv.Shape
	KeepTensorCores bool
}

// A Limit is where one condition stops holding. R is the record of a layer, or the report of a model.
type Limit[R any] struct {
	// Value is the last before the first failure, or nil if the smallest value fails.
	Value        *results.Value `json:"value"`
	FirstFailure *results.Value `json:"first_failure"`
	// FitsBeyond lists the values tried past the first failure that fit.
	FitsBeyond    []results.Value `json:"fits_beyond"`
	Record        *R              `json:"record"`         // of Value
	FailureRecord *R              `json:"failure_record"` // of FirstFailure
}

// NewLimit returns the limit that a search found. recordAt gives the record of a step.
func NewLimit[R any](r search.Result, s search.Scale, recordAt func(step int64) *R) Limit[R] {
	spell := func(step int64) results.Value { return results.Value(s.At(step).String()) }
	limit := Limit[R]{FitsBeyond: each.Map(r.Beyond, spell)}
	if r.Value != 0 {
		limit.Value, limit.Record = new(spell(r.Value)), recordAt(r.Value)
	}
	if r.FirstFailure != 0 {
		limit.FirstFailure, limit.FailureRecord = new(spell(r.FirstFailure)), recordAt(r.FirstFailure)
	}
	return limit
}

// An Answer holds the largest value that runs at all, and the largest that gets cuDNN's first plans.
type Answer[R any] struct {
	Key string `json:"key"`
	Limit[R]
	// Fits is nil where a workspace is unknown, so that Value is only an upper bound.
	Fits *bool `json:"fits"`
	// Preferred is nil if no cuDNN can say.
	Preferred *Limit[R]        `json:"preferred"`
	Tried     int              `json:"tried"` // how many values were planned
	Target    results.Target   `json:"target"`
	Evidence  results.Evidence `json:"evidence"`
	warning.Notes
	// HeadroomBytes is what the caller took off the target's capacity.
	HeadroomBytes int64 `json:"-"`
}

// Records returns the records of the convolutions on both sides of the limit.
func (a Answer[R]) Records() (records []*results.Record) {
	for _, side := range []*R{a.Record, a.FailureRecord} {
		if side == nil {
			continue
		}
		switch side := any(side).(type) {
		case *results.Record:
			records = append(records, side)
		case interface{ Records() []*results.Record }:
			records = append(records, side.Records()...)
		}
	}
	return records
}

// A LayerAnswer is the answer for one convolution.
type LayerAnswer struct {
	Answer[results.Record]
	KeepTensorCores bool `json:"keep_tensor_cores"`
}

// Layer answers a question about one convolution.
func Layer(ctx context.Context, e *engine.Engine, q Question) (LayerAnswer, error) {
	target, err := e.Open(ctx, q.Target)
	if err != nil {
		return LayerAnswer{}, err
	}
	if q.KeepTensorCores && target.Library == "" {
		return LayerAnswer{}, usererr.Errorf("--keep-tensor-cores needs a cuDNN to say which plans use them; add --install")
	}
	line, err := search.NewLine(target, q.Case, q.Key, q.Multiple)
	if err != nil {
		return LayerAnswer{}, err
	}
	planned := line.Planned
	largest := func(holds func(*results.Record) bool) (Limit[results.Record], error) {
		seeds := slices.AppendSeq(line.Seeds(), maps.Keys(planned))
		r, err := search.Search{
			Scale: line.Scale, First: line.First, Last: line.Last, Seeds: seeds, Thorough: true, SkipLeading: true,
			Probe: func(steps []int64) ([]search.Finding, error) {
				if err := line.Plan(ctx, steps...); err != nil {
					return nil, err
				}
				return each.Map(steps, func(step int64) search.Finding {
					r := planned[step]
					fits := holds(r) && (!q.KeepTensorCores || r.HasTensorCores())
					return search.Finding{Fits: fits, Skip: r.Status == results.Invalid}
				}), nil
			},
		}.Run()
		return NewLimit(r, line.Scale, func(step int64) *results.Record { return planned[step] }), err
	}

	a := LayerAnswer{Answer[results.Record]{Key: q.Key, Target: target.Target}, q.KeepTensorCores}
	if a.Limit, err = largest(func(r *results.Record) bool { return r.Status == results.OK }); err != nil {
		return LayerAnswer{}, err
	}
	if target.Library != "" {
		preferred, err := largest(Preferred)
		if err != nil {
			return LayerAnswer{}, err
		}
		a.Preferred = &preferred
	}
	a.Take(q.Notes)
	if q.Subclass != "" {
		a.Warnings.Add(q.Subclass + " is a subclass, and may pad by itself; give the size as the convolution gets it")
	}
	a.sumUp(len(planned))
	return a, nil
}

// Preferred reports whether a case runs with the first plan that cuDNN ranks and the target allows.
func Preferred(r *results.Record) bool {
	return r.Status == results.OK && r.Backend == results.BackendCuDNN && r.RuleID() != torch.RuleWorkspaceMemory
}

func (a *LayerAnswer) sumUp(tried int) {
	a.Tried, a.Evidence = tried, results.Derived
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
			a.Warnings.Add(r.Warnings...)
			a.Unchecked.Add(r.Doubts()...)
		}
	}
	slices.Sort(a.Unchecked)
	slices.Sort(a.Warnings)
}
