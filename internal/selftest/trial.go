package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/results"
)

// A trial is one check under way.
type trial struct {
	*suite
	Check
	ctx   context.Context // ends with the check's share of the time
	cases []conv.Case
	// earlier is the check as an unfinished turn left it. What that measured is not measured again.
	earlier *Check
	// how says how cases are measured. A check may change MaxTime, AllPlans and Timeline.
	how engine.Options
	// patient gives each call the user's whole timeout, and makes passing that no fault.
	patient bool
	notes   []string
	hangs   int
}

// try runs one turn, and ends it and its workers if it takes longer than its share.
func (s *suite) try(ctx context.Context, next turn, share time.Duration) Check {
	if next.lacks != "" {
		return Check{Name: next.name, Outcome: NotChecked, Summary: next.lacks}
	}
	start := time.Now()
	t := &trial{suite: s, Check: Check{Name: next.name, Outcome: Passed}, cases: next.cases,
		earlier: s.check(next.name), how: engine.Options{MaxTime: 10 * ms}}
	limited, cancel := context.WithTimeout(ctx, share)
	defer cancel()
	err := t.run(limited, next.run)
	if next.tooLarge > 0 {
		t.note("%s too large for this card", phrase.Count(next.tooLarge, "more case"))
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		t.stop("it was interrupted")
	case limited.Err() != nil:
		doing, _ := strings.CutSuffix(err.Error(), context.DeadlineExceeded.Error())
		t.stop(strings.TrimRight(fmt.Sprintf("its %v ran out %s", share.Round(time.Second), doing), ": "))
	default:
		t.worsen(Failed)
		t.note("%v", err)
	}
	if t.Unfinished && t.Outcome != Failed && t.earlier.Cases > t.Cases {
		return *t.earlier // This turn did not get as far as the last.
	}
	if next.agreeing != "" && t.Outcome != NotChecked {
		t.notes = slices.Insert(t.notes, 0, fmt.Sprintf("%d of %d %s", t.Agreed, t.Cases, next.agreeing))
	}
	t.Summary, t.Seconds = strings.Join(t.notes, "; "), secondsSince(start.Add(-duration(t.earlier.Seconds)))
	return t.Check
}

// An ending is the error that ends a check early. As in a Go test, a check has no errors to pass up.
type ending struct{ error }

// run runs a check's code, and returns the error with which endOn ended it, if any.
func (t *trial) run(ctx context.Context, check func(*trial)) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case ending:
			err = r.error
		default:
			panic(r)
		}
	}()
	t.ctx = ctx
	endOn(ctx.Err())
	check(t)
	return nil
}

// endOn ends the running check, if there is an error.
func endOn(err error) {
	if err != nil {
		panic(ending{err})
	}
}

// must returns a value, or ends the running check with the error.
func must[T any](value T, err error) T {
	endOn(err)
	return value
}

// note adds a clause to the summary.
func (t *trial) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *trial) worsen(outcome Outcome) {
	if slices.Index(bySeverity, outcome) > slices.Index(bySeverity, t.Outcome) {
		t.Outcome = outcome
	}
}

func (t *trial) skip(format string, args ...any) {
	t.Outcome = NotChecked
	t.note(format, args...)
}

// stop marks the check as one to go on with. What an earlier turn gathered, and this one has not reached, is kept.
func (t *trial) stop(why string) {
	t.worsen(Incomplete)
	t.Unfinished = true
	t.note("%s", why)
	for _, r := range t.earlier.Records {
		if find(t.Records, r.Case, r.Target) == nil {
			t.Records = append(t.Records, r)
		}
	}
}

// tally counts a case. One that does not agree gives the check that outcome, unless it has a worse one.
func (t *trial) tally(agrees bool, otherwise Outcome, format string, args ...any) {
	t.Cases++
	if agrees {
		t.Agreed++
		return
	}
	t.Findings = append(t.Findings, fmt.Sprintf(format, args...))
	t.worsen(otherwise)
}

func (t *trial) figure(name string, value float64) {
	if t.Figures == nil {
		t.Figures = map[string]float64{}
	}
	t.Figures[name] = value
}

// bare is the card with its cuDNN and none of PyTorch's rules, so that each case reaches cuDNN as it is.
func (s *suite) bare() engine.Spec {
	return engine.Spec{Device: s.Target.Device, Torch: targets.None, CuDNN: s.live.Library}
}

// underRules is the card with the rules of the machine's PyTorch, and the cuDNN of that PyTorch's own.
func (s *suite) underRules() engine.Spec { return engine.Spec{Device: s.Target.Device} }

// inPyTorch is the card with the machine's PyTorch itself.
func (s *suite) inPyTorch() engine.Spec { return engine.Spec{Device: s.Target.Device, Runner: "torch"} }

func find(records []results.Record, layer conv.Case, target results.Target) *results.Record {
	return each.Find(records, func(r results.Record) bool { return r.Target == target && r.Case.Equal(layer) })
}

// plan returns a planned record, and keeps it.
func (t *trial) plan(layer conv.Case, spec engine.Spec) *results.Record {
	r := must(t.planning.Run(t.ctx, layer, spec))
	if find(t.Records, r.Case, r.Target) == nil {
		t.Records = append(t.Records, r)
	}
	return &r
}

// mostHangs is how many hung calls a check waits for. More would tell nothing new.
const mostHangs = 2

// prepare sets the engine up for one layer, and opens its target.
func (t *trial) prepare(layer conv.Case, spec engine.Spec) *engine.Target {
	if t.hangs >= mostHangs && !t.patient {
		endOn(errors.New("calls hang, so the other cases were left"))
	}
	how, loading := t.how, loadingInPyTorch
	if how.Verify = spec.Runner == ""; how.Verify {
		loading = loadingInCuDNN
	}
	how.Timeout = t.planning.Options().Timeout
	if !t.patient && t.live != nil {
		how.Timeout = min(how.Timeout, (loading + 10*callTime(layer, t.live.Profile.SMs)).Round(time.Second))
	}
	t.measuring.SetMeasuring(how)
	return must(t.measuring.Open(t.ctx, spec))
}

// measure returns the record of a layer that ran, and keeps it. The cudnn runner's results are verified.
func (t *trial) measure(layer conv.Case, spec engine.Spec) *results.Record {
	target := t.prepare(layer, spec)
	r := find(t.earlier.Records, layer.Normalize(), target.Target)
	if r == nil || r.Status == results.Timeout {
		r = new(must(target.Run(t.ctx, layer)))
		endOn(t.ctx.Err())
	}
	if r.Status == results.Timeout {
		t.hangs++
	}
	t.Records = append(t.Records, *r)
	return r
}
