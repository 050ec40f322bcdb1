package advice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/fit"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/usererr"
)

var errRefused = errors.New("the traced code refuses a value")

// A fitSearch runs a model or a script at the values that searches ask for, each only once.
type fitSearch struct {
	noun string // "model" or "script"
	run  func(value conv.Shape) (*model.Run, error)
	// givesUp reports whether the value that was just refused ends the search, with errRefused.
	givesUp func() bool

	reports    map[string]*report.Report // by value; nil for one that was refused
	steps      map[int64]bool            // those of the last scale that were asked for
	refused    []string                  // a clause for each
	firstFault error
	sight      foresight
	guessed    map[string]bool // the values that a search took from sight
}

func newFitSearch(noun string, run func(value conv.Shape) (*model.Run, error)) *fitSearch {
	return &fitSearch{noun: noun, run: run, givesUp: func() bool { return false }, reports: map[string]*report.Report{},
		guessed: map[string]bool{}}
}

// fits counts a run that may fit as one that does, which makes the answer an upper bound.
func fits(r *report.Report) bool { return !r.Fails() }

// keepsPreferredPlans reports whether a run fits with the first plan of cuDNN's for each convolution.
func keepsPreferredPlans(r *report.Report) bool {
	return fits(r) && !slices.ContainsFunc(r.Layers, (*report.Layer).LosesPreferredPlan)
}

// largest runs a search, which lacks only its Probe, for the last value at which a condition holds.
func (f *fitSearch) largest(ctx context.Context, along search.Search,
	holds func(*report.Report) bool) (fit.Limit[report.Report], error) {
	f.steps = map[int64]bool{}
	along.Probe = func(steps []int64) ([]search.Finding, error) {
		return each.Try(steps, func(step int64) (search.Finding, error) {
			f.steps[step] = true
			r, err := f.guessAt(ctx, along.Scale.At(step))
			if r == nil {
				return search.Finding{Skip: true}, err
			}
			return search.Finding{Fits: holds(r), Load: r.Load()}, nil
		})
	}
	result, err := f.sight.search(along, func(step int64, shouldHold bool) (bool, error) {
		r, err := f.reportAt(along.Scale.At(step))
		return r != nil && holds(r) == shouldHold, err
	})
	if f.sight.isOff { // What was only guessed has not been tried.
		maps.DeleteFunc(f.steps, func(step int64, _ bool) bool { return f.guessed[along.Scale.At(step).String()] })
		clear(f.guessed)
	}
	return fit.NewLimit(result, along.Scale, func(step int64) *report.Report {
		return f.reports[along.Scale.At(step).String()]
	}), err
}

// guessAt is reportAt, but takes a guess where there is one.
func (f *fitSearch) guessAt(ctx context.Context, value conv.Shape) (*report.Report, error) {
	if _, known := f.reports[value.String()]; !known && len(value) == 1 {
		if r := f.sight.guess(ctx, value[0]); r != nil {
			f.guessed[value.String()] = true
			return r, nil
		}
	}
	return f.reportAt(value)
}

// note keeps a value's run.
func (f *fitSearch) note(value conv.Shape, run *model.Run) {
	f.reports[value.String()] = run.Report
	if len(value) == 1 {
		f.sight.learn(value[0], run)
	}
}

// reportAt returns the report of a value, or nil if the traced code refuses it.
func (f *fitSearch) reportAt(value conv.Shape) (*report.Report, error) {
	if r, known := f.reports[value.String()]; known {
		return r, nil
	}
	delete(f.guessed, value.String())
	run, err := f.run(value)
	if err != nil && !usererr.IsBad(err) {
		return nil, err
	}
	if err == nil {
		f.note(value, run)
		return run.Report, nil
	}
	f.reports[value.String()] = nil
	how := "fails: " + phrase.Clip(err.Error())
	if fault, raised := errors.AsType[*trace.Fault](err); raised {
		how = "raises " + phrase.Clip(fault.Exception())
	}
	f.refused = append(f.refused, fmt.Sprintf("at %v the %s %s", value, f.noun, how))
	f.firstFault = cmp.Or(f.firstFault, err)
	if f.givesUp() {
		return nil, errRefused
	}
	return nil, nil
}

// answer completes the limit that the last search found. Some value must have run.
func (f *fitSearch) answer(ctx context.Context, key string, along search.Search, limit fit.Limit[report.Report],
	warnings []string) (*Fit, error) {
	a := &Fit{noun: f.noun}
	a.Key, a.Limit, a.Fits = key, limit, new(false)
	if limit.Record != nil {
		a.Fits = limit.Record.Fits
	}
	if a.Fits != nil && *a.Fits {
		along.Seeds = slices.Collect(maps.Keys(f.steps))
		preferred, err := f.largest(ctx, along, keepsPreferredPlans)
		if err != nil {
			return nil, err
		}
		a.Preferred = &preferred
	}
	if len(f.refused) > 0 {
		warnings = append(warnings, fmt.Sprintf("%d values were passed over; %s", len(f.refused), f.refused[0]))
	}
	shown := cmp.Or(limit.Record, limit.FailureRecord)
	if shown == nil {
		return nil, f.firstFault
	}
	a.Tried, a.Target, a.Evidence, a.Notes = len(f.reports)+len(f.guessed), shown.Target, shown.Evidence, shown.Notes
	a.Warnings.Add(warnings...)
	return a, nil
}
