package results_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// training makes a training step from its passes' workspaces in MiB. Each pass holds 100 MiB more of tensors than
// the one before, and its engine is named after its workspace.
func training(forward, data, weights int64) tweak {
	return func(r *results.Record) {
		r.Case.Pass, r.PeakBytes, r.WorkspaceBytes = conv.Train, new(int64), new(int64(-1))
		for i, mib := range []int64{forward, data, weights} {
			step := results.Step{Pass: []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad}[i],
				Algorithm: results.Text(fmt.Sprint("eng", mib)), TensorCores: new(true), WorkspaceBytes: new(mib << 20)}
			r.Steps = append(r.Steps, step)
			if mib<<20 > *r.WorkspaceBytes {
				r.Algorithm, r.WorkspaceBytes = step.Algorithm, step.WorkspaceBytes
			}
			*r.PeakBytes = max(*r.PeakBytes, (100*int64(i+1)+mib)<<20)
		}
		for i, step := range r.Steps {
			r.Allocations = append(r.Allocations, results.Allocation{Name: string(step.Pass) + " workspace", Kind: "workspace",
				Bytes: step.WorkspaceBytes, NotAtPeak: int64(100*(i+1))<<20+*step.WorkspaceBytes < *r.PeakBytes})
		}
	}
}

func passNames(passes []results.PassChange) (names string) {
	for _, p := range passes {
		names += fmt.Sprintf("%s %s→%s ", p.Pass, p.Old.Algorithm, p.New.Algorithm)
	}
	return strings.TrimSpace(names)
}

func TestARegressionNamesThePassThatChanged(t *testing.T) {
	erratum := func(pass string, change tweak) tweak {
		return func(r *results.Record) {
			change(r)
			r.Rule = &results.Rule{ID: "erratum", Pass: conv.Pass(pass)}
		}
	}
	for name, c := range map[string]struct {
		before, after tweak
		passes, code  string
	}{
		"the largest workspace is another pass's": {training(0, 1, 0), training(0, 1, 13), "wgrad eng0→eng13", "plan"},
		"a larger one falls":                      {training(150, 0, 0), training(2, 0, 60), "wgrad eng0→eng60", "plan"},
		"two grow, and one makes the peak":        {training(0, 0, 0), training(190, 0, 20), "wgrad eng0→eng20 fwd eng0→eng190", "plan"},
		"a rule that both sides meet":             {erratum("wgrad", training(0, 0, 0)), erratum("wgrad", training(0, 0, 9)), "wgrad eng0→eng9", "plan"},
		"a rule of another pass":                  {training(0, 0, 0), erratum("fwd", training(0, 0, 9)), "wgrad eng0→eng9", "plan"},
		"a rule of that pass":                     {training(0, 0, 0), erratum("wgrad", training(0, 0, 9)), "wgrad eng0→eng9", "rule:erratum"},
	} {
		got := comparePair(t, c.before, c.after).Regressions[0]
		if passNames(got.Passes) != c.passes || got.CauseCode != c.code || strings.Count(got.Cause, "goes from") != len(got.Passes) {
			t.Errorf("%s: got %s, %s: %s", name, passNames(got.Passes), got.CauseCode, got.Cause)
		}
	}
}

func TestACliffInTrainingIsPutDownToThePassThatMadeThePeakRise(t *testing.T) {
	low, high := compared(32, training(499, 0, 0)), compared(33, training(0, 0, 0))
	high.Allocations = append(high.Allocations, results.Allocation{Name: "padded input", Kind: "copy", Bytes: new(int64(1 << 30))})
	*high.PeakBytes += 1 << 30
	if cliff, _ := results.Between("in_channels", &low, &high); cliff.CauseCode != "copy:padded input" || len(cliff.Passes) > 0 {
		t.Errorf("a copy makes the peak rise, but got %+v", cliff)
	}
	// The forward workspace falls by more than the weight gradient's rises.
	low, high = compared(32, training(199, 0, 0)), compared(33, training(0, 0, 180))
	for want, pair := range map[string][2]*results.Record{"wgrad eng0→eng180": {&low, &high}, "wgrad eng180→eng0": {&high, &low}} {
		cliff, _ := results.Between("in_channels", pair[0], pair[1])
		if passNames(cliff.Passes) != want || !strings.HasPrefix(cliff.Cause, "wgrad goes from") || strings.Contains(cliff.Cause, "fwd") {
			t.Errorf("want %s, got %s: %s", want, passNames(cliff.Passes), cliff.Cause)
		}
	}
}

func TestRegressionsAreRankedByBytesAgainstTheCard(t *testing.T) {
	var before, after []results.Record
	for i, c := range []struct{ card, old, now int64 }{{80, 7, 13 << 10}, {80, 8 << 20, 9 << 20}, {8, 1 << 20, 3 << 19}} {
		card := onCard(fmt.Sprint("gpu", c.card), c.card)
		before, after = append(before, compared(int64(i+1), card, scratchKiB(c.old))), append(after, compared(int64(i+1), card, scratchKiB(c.now)))
	}
	for minChange, want := range map[int64][]int64{0: {3, 2, 1}, 64 << 20: {3, 2}, 1 << 30: {2}, 2 << 30: nil} {
		m, err := results.Match(results.TableOf(before), results.TableOf(after))
		if err != nil {
			t.Fatal(err)
		}
		m.MinChange = minChange
		c, err := m.Whole()
		if err != nil {
			t.Fatal(err)
		}
		var order []int64
		for _, changes := range results.ByPair(c.Regressions) {
			order = append(order, changes[0].Case.InChannels)
		}
		if v, _ := c.Check(results.Gate{}); !slices.Equal(order, want) || v.FailedCases != len(want) {
			t.Errorf("from %d bytes: got %v and %d failures, want %v", minChange, order, v.FailedCases, want)
		}
	}
}

func TestNnUNetsRegressionsComeInOrderOfHarm(t *testing.T) {
	records, _, err := results.Load("baselines/nnunet-3d.jsonl.gz")
	if err == nil {
		records, err = results.Where(records, "device=a100-80gb", "cudnn=9.17.1,9.20.0")
	}
	if err != nil {
		t.Fatal(err)
	}
	c, err := results.CompareBy(records, "cudnn")
	if err != nil || c.Counts.Worse < 3 {
		t.Fatal(c, err)
	}
	harm := func(changes []results.Change) int64 {
		first := changes[0]
		return int64(results.Severity(first.Metric))<<50 + max(*first.After.PeakBytes-*first.Before.PeakBytes, 0)>>20
	}
	if !slices.IsSortedFunc(results.ByPair(c.Regressions), func(a, b []results.Change) int { return int(harm(b) - harm(a)) }) {
		t.Error("a small regression comes before a larger one")
	}
}

func TestAnotherPassesWorkspaceDoesNotKeepARegressionAlive(t *testing.T) {
	good, bad, later := compared(8, training(0, 1, 0)), compared(8, training(0, 1, 13)), compared(8, training(6, 1, 0))
	if pair := (results.Pair{Before: &good, After: &bad}); !pair.IsMendedIn(&later) || pair.IsMendedIn(&bad) {
		t.Error("want it mended only where the weight gradient is")
	}
}

func TestAStoredRuleGetsItsPassFromItsText(t *testing.T) {
	const stored = `{"format":1,"case":{"in_channels":8,"out_channels":8,"size":[8,8],"kernel":[3,3],"pass":"train"},` +
		`"evidence":"planned","status":"ok","steps":[{"pass":"fwd"},{"pass":"dgrad"},{"pass":"wgrad"}],` +
		`"rule":{"id":"erratum","text":"PyTorch passes over cuDNN's first dgrad plan."}}`
	var got []conv.Pass
	for r, err := range results.Read(strings.NewReader(stored), "old") {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, r.Rule.Pass)
	}
	if !slices.Equal(got, []conv.Pass{conv.DataGrad}) {
		t.Errorf("got %q", got)
	}
}
