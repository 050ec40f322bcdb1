package torch

import (
	"reflect"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

// fourGiB has an input and an output of 2 GiB each.
const fourGiB = "in_channels=32 out_channels=32 size=256x256x256 kernel=1 bias=false "

func ruleID(out Outcome) string {
	if out.Rule == nil {
		return ""
	}
	return out.Rule.ID
}

func TestWhichPlanIsTaken(t *testing.T) {
	const gib = units.GiB
	for name, test := range map[string]struct {
		release         string
		capacity, limit int64
		list            []int64
		rank, asked     int
		rule, oom, says string
	}{
		"the first fits":      {release: "2.10", capacity: 9 * gib, list: []int64{4 * gib, 0}, asked: 1},
		"the next that fits":  {release: "2.10", capacity: 7 * gib, list: []int64{4 * gib, 5 * gib, 2 * gib, 0}, rank: 2, asked: 3, rule: RuleWorkspaceMemory},
		"none fits":           {release: "2.10", capacity: 5 * gib, list: []int64{4 * gib, 2 * gib, 3 * gib}, rank: 1, asked: 4, oom: "workspace"},
		"tensors do not fit":  {release: "2.10", capacity: 3 * gib, list: []int64{4 * gib, 0, gib}, rank: 1, asked: 2, oom: "output"},
		"within the limit":    {release: "2.10", capacity: 9 * gib, limit: gib, list: []int64{gib + 1, gib}, rank: 1, asked: 2, rule: RuleWorkspaceLimit},
		"none in the limit":   {release: "2.10", capacity: 9 * gib, limit: 5, list: []int64{gib}, rank: -1, asked: 2, says: "within the workspace limit of 5 B"},
		"no plan":             {release: "2.10", capacity: 9 * gib, rank: -1, asked: 1, says: "no fwd plan"},
		"bare keeps its plan": {release: "none", capacity: 7 * gib, list: []int64{4 * gib, 0}, asked: 1, oom: "workspace"},
		"bare has the limit":  {release: "none", capacity: 9 * gib, limit: gib, list: []int64{4 * gib, 0}, rank: 1, asked: 2, rule: RuleWorkspaceLimit},
	} {
		env, asked := newEnv(t, test.release), 0
		if env.Capacity = test.capacity; test.limit != 0 {
			env.WorkspaceLimit = &test.limit
		}
		out := Run(newCase(t, fourGiB), env, func(p conv.Problem, rank int) (Plan, Answer) {
			asked++
			return workspaces(test.list...)(p, rank)
		})
		var oom string
		if out.OOM != nil {
			oom = out.OOM.Allocation
		}
		if out.Steps[0].Rank != test.rank || asked != test.asked || ruleID(out) != test.rule || oom != test.oom ||
			!strings.Contains(out.Unsupported, test.says) || (out.Unsupported == "") != (test.says == "") {
			t.Errorf("%s: rank %d after %d questions, rule %v, oom %q, unsupported %q", name, out.Steps[0].Rank, asked, out.Rule, oom, out.Unsupported)
		}
		if test.rank >= 0 && out.Peak != 4*gib+4096+test.list[test.rank] {
			t.Errorf("%s: peak %d", name, out.Peak)
		}
	}
}

func TestUnknownWorkspacesDoNotStopLaterPasses(t *testing.T) {
	c := newCase(t, fourGiB+"pass=train transposed=true")
	var asked []conv.Problem
	out := Run(c, newEnv(t, "2.10"), func(p conv.Problem, _ int) (Plan, Answer) {
		asked = append(asked, p)
		return Plan{}, Unknown
	})
	if !out.AtLeast || out.Peak != c.TensorBytes() || len(asked) != 3 || !find(t, out, "wgrad workspace").Unknown {
		t.Fatalf("%+v", out)
	}
	for i, pass := range []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad} {
		if want := (Step{Pass: pass, Problem: c.Problem(pass), Rank: -1}); !reflect.DeepEqual(out.Steps[i], want) || asked[i] != want.Problem {
			t.Errorf("step %+v, want %+v", out.Steps[i], want)
		}
	}
}

func TestAPlanTakenUnderPressureStays(t *testing.T) {
	env, c := newEnv(t, "2.10"), newCase(t, fourGiB)
	env.Capacity = 8 * units.GiB
	l := NewLedger(env)
	ballast := l.Alloc("ballast", Input, 4*units.GiB)
	for range 2 {
		y, choice := l.Convolution(c, Tensor{}, Tensor{}, workspaces(4*units.GiB, units.GiB))
		if choice.Steps[0].Rank != 1 {
			t.Errorf("took %+v", choice.Steps[0])
		}
		l.Free(y.ID)
		l.Free(ballast)
	}
}

func TestTrialTakesTheLargestWorkspaceThatFits(t *testing.T) {
	env := newEnv(t, "2.10")
	env.Capacity = 10 * units.GiB
	out := Run(newCase(t, fourGiB+"benchmark=true"), env, workspaces(units.GiB, 7*units.GiB, 3*units.GiB))
	if out.Peak != 5*units.GiB+4096 || out.TrialPeak != 7*units.GiB+4096 {
		t.Errorf("peak %d, in the trial %d", out.Peak, out.TrialPeak)
	}
}

func TestErrata(t *testing.T) {
	for _, test := range []struct {
		release, settings string
		deviceVer         int
		engine            int64
		skipped           bool
	}{
		{"2.9", "", 800, 23, false},
		{"2.10", "", 800, 23, true},
		{"2.10", "dims=2 size=8x8", 800, 23, false},
		{"2.11", "", 800, 23, false}, // It is built against a cuDNN that is mended.
		{"2.11", "transposed=true", 800, 23, true},
		{"2.14", "pass=wgrad", 1200, 63, true},
		{"2.14", "pass=wgrad", 1000, 63, false},
	} {
		env := newEnv(t, test.release)
		env.DeviceVer = test.deviceVer
		out := Run(newCase(t, fourGiB+test.settings), env, func(_ conv.Problem, rank int) (Plan, Answer) {
			return Plan{Engine: test.engine + int64(rank)}, Found
		})
		if (out.Steps[0].Rank == 1) != test.skipped || (ruleID(out) == RuleErratum) != test.skipped {
			t.Errorf("%+v: rank %d, rule %v", test, out.Steps[0].Rank, out.Rule)
		}
	}
}

func TestOnlyTheLegacyAPISplitsABatch(t *testing.T) {
	c := newCase(t, "batch=100 in_channels=32 out_channels=32 size=1024x1024 kernel=1 dtype=fp16 pass=train")
	for release, want := range map[string][3]int64{"1.13": {8, 4, 16}, "2.0": {100, 100, 100}} {
		steps := Run(c, newEnv(t, release), workspaces(0)).Steps
		if got := [3]int64{steps[0].Problem.Batch, steps[1].Problem.Batch, steps[2].Problem.Batch}; got != want {
			t.Errorf("%s: chunks of %v, want %v", release, got, want)
		}
	}
}
