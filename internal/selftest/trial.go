package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/results"
)

// A trial is one check under way.
type trial struct {
	*suite
	Check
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
	err := limited.Err()
	if err == nil {
		err = next.run(t, limited)
	}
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
	for i := range records {
		if r := &records[i]; r.Target == target && r.Case.Equal(layer) {
			return r
		}
	}
	return nil
}

// plan returns a planned record, and keeps it.
func (t *trial) plan(ctx context.Context, layer conv.Case, spec engine.Spec) (*results.Record, error) {
	r, err := t.planning.Run(ctx, layer, spec)
	if err == nil && find(t.Records, r.Case, r.Target) == nil {
		t.Records = append(t.Records, r)
	}
	return &r, err
}

// mostHangs is how many hung calls a check waits for. More would tell nothing new.
const mostHangs = 2

var errHangs = errors.New("calls hang, so the other cases were left")

// prepare sets the engine up for one layer, and opens its target.
func (t *trial) prepare(ctx context.Context, layer conv.Case, spec engine.Spec) (*engine.Target, error) {
	if t.hangs >= mostHangs && !t.patient {
		return nil, errHangs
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
	return t.measuring.Open(ctx, spec)
}

// measure returns the record of a layer that ran, and keeps it. The cudnn runner's results are verified.
func (t *trial) measure(ctx context.Context, layer conv.Case, spec engine.Spec) (*results.Record, error) {
	target, err := t.prepare(ctx, layer, spec)
	if err != nil {
		return nil, err
	}
	r := find(t.earlier.Records, layer.Normalize(), target.Target)
	if r == nil || r.Status == results.Timeout {
		r = new(results.Record)
		if *r, err = target.Run(ctx, layer); cmp.Or(err, ctx.Err()) != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
	}
	if r.Status == results.Timeout {
		t.hangs++
	}
	t.Records = append(t.Records, *r)
	return r, nil
}
