package torch

import (
	"slices"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

// numbered plans are engines 20 to 39, with workspaces of 0, 1, 2, … MiB, but for a huge engine 21.
func numbered(_ conv.Problem, rank int) (Plan, Answer) {
	switch {
	case rank == 1:
		return Plan{Engine: 21, Workspace: units.GiB}, Found
	case rank < 20:
		return Plan{Engine: 20 + int64(rank), Workspace: int64(rank) * units.MiB}, Found
	}
	return Plan{}, NoMore
}

func TestCandidates(t *testing.T) {
	p := newCase(t, fourGiB).Problem(conv.Forward)
	for _, test := range []struct {
		release string
		room    int64
		want    []int64
	}{
		{"2.11", Unlimited, []int64{20, 21, 22, 23, 24, 25, 26, 27, 28, 29}},
		{"2.10", Unlimited, []int64{20, 21, 22, 24, 25, 26, 27, 28, 29, 30}}, // Engine 23 is an erratum.
		{"2.10", 100 * units.MiB, []int64{20, 22, 24, 25, 26, 27, 28, 29, 30, 31}},
		{"2.11", 2 * units.MiB, []int64{20, 22}},
	} {
		var engines []int64
		for _, c := range Candidates(newEnv(t, test.release), p, numbered, test.room) {
			engines = append(engines, c.Engine)
		}
		if !slices.Equal(engines, test.want) {
			t.Errorf("%+v: got %v", test, engines)
		}
	}
}

func TestTheRangeEndsAreThePeaksOfThoseWinners(t *testing.T) {
	const gib = units.GiB
	env := newEnv(t, "2.11")
	env.Capacity = 20 * gib
	for _, pass := range []string{"fwd", "train"} {
		c := newCase(t, fourGiB+"benchmark=true pass="+pass)
		got := Run(c, env, workspaces(2*gib, 30*gib, 5*gib+12345, gib+777)).PeakRange
		want := Range{Low: Run(c, env, workspaces(gib+777)).Peak, High: Run(c, env, workspaces(5*gib+12345)).Peak}
		if got == nil || *got != want {
			t.Errorf("%s: got %v, want %v", pass, got, want)
		}
	}
	if got := Run(newCase(t, fourGiB), env, workspaces(gib, 2*gib)).PeakRange; got != nil {
		t.Errorf("without benchmark: %v", got)
	}
	if got := Run(newCase(t, fourGiB+"benchmark=true"), env, nil).PeakRange; got != nil {
		t.Errorf("without cuDNN: %v", got)
	}
}

func TestAFaultyCandidateMayWin(t *testing.T) {
	for settings, want := range map[string]int{"": 0, "benchmark=true": 1} {
		if faults := Run(newCase(t, fourGiB+settings), newEnv(t, "2.8"), numbered).Faults; len(faults) != want {
			t.Errorf("%q: %v", settings, faults)
		}
	}
}
