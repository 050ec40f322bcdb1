package search

import (
	"errors"
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/convcliff/convcliff/conv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func scale(t rapid.TB, like, multiple conv.Shape) Scale {
	s, err := NewScale(like, multiple)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t rapid.TB, s Search, verdict func(int64) Finding) Result {
	asked := map[int64]bool{}
	s.Probe = func(steps []int64) (findings []Finding, _ error) {
		for _, step := range steps {
			if asked[step] {
				t.Fatalf("step %d is asked for twice", step)
			}
			asked[step], findings = true, append(findings, verdict(step))
		}
		return findings, nil
	}
	r, err := s.Run()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSearchFindsTheEdgeWhateverTheLoadsSay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		edge, start := rapid.Int64Range(0, 100_000).Draw(t, "edge"), rapid.Int64Range(1, 5000).Draw(t, "start")
		under, over := rapid.Float64Range(0, 1).Draw(t, "under"), rapid.Float64Range(0, 50).Draw(t, "over")
		r := run(t, Search{Scale: scale(t, conv.Shape{start}, nil), Thorough: rapid.Bool().Draw(t, "thorough")}, func(step int64) Finding {
			if step <= edge {
				return Finding{Fits: true, Load: under}
			}
			return Finding{Load: over}
		})
		if r.Value != edge || r.FirstFailure != edge+1 || r.Beyond != nil || r.Tried > 220 {
			t.Fatalf("got %+v", r)
		}
	})
}

func TestLoadsMakeProbesFew(t *testing.T) {
	s := scale(t, conv.Shape{128, 160, 112}, conv.Shape{32, 32, 16})
	for capacity := 2e6; capacity < 1e9; capacity *= 1.7 {
		load := func(step int64) float64 { return (s.volume(step) + 5e5) / capacity }
		r := run(t, Search{Scale: s}, func(step int64) Finding { return Finding{Fits: load(step) <= 1, Load: load(step)} })
		if load(r.Value) > 1 || load(r.Value+1) <= 1 || r.Tried > 6 {
			t.Errorf("capacity %g: got %+v", capacity, r)
		}
	}
}

func TestAFailureJustShortOfFullLeadsToItsNeighbours(t *testing.T) {
	for capacity := 30.0; capacity < 250; capacity += 7 {
		r := run(t, Search{Scale: scale(t, conv.Shape{256}, nil), Last: 256}, func(step int64) Finding {
			load := float64(step) / capacity
			return Finding{Fits: load <= 0.985, Load: load}
		})
		if r.Value != int64(0.985*capacity) || r.Tried > 7 {
			t.Errorf("capacity %g: got %+v", capacity, r)
		}
	}
}

func TestThoroughSearchSeesOddAndEvenApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := 2 * rapid.Int64Range(1, 400).Draw(t, "half of the first failure")
		r := run(t, Search{Scale: scale(t, conv.Shape{1}, nil), Last: 1200, Seeds: []int64{1, 1200}, Thorough: true}, func(step int64) Finding {
			return Finding{Fits: step < first || step%2 == 1 && step < 1000}
		})
		if r.FirstFailure != first || r.Value != first-1 || !slices.Contains(r.Beyond, first+1) || r.Beyond[len(r.Beyond)-1] != 999 || r.Tried > 100 {
			t.Fatalf("got %+v", r)
		}
	})
}

func TestSearchPassesOverWhatIsNoCandidate(t *testing.T) {
	r := run(t, Search{Scale: scale(t, conv.Shape{30}, nil)}, func(step int64) Finding { return Finding{Fits: step < 100, Skip: step%16 != 0} })
	if r.Value != 96 || r.FirstFailure != 112 {
		t.Errorf("got %+v", r)
	}
	r = run(t, Search{Scale: scale(t, conv.Shape{30}, nil)}, func(int64) Finding { return Finding{Skip: true} })
	if r.Value != 0 || r.FirstFailure != 0 {
		t.Errorf("with no candidate, got %+v", r)
	}
}

func TestLeadingFailures(t *testing.T) {
	verdict := func(step int64) Finding { return Finding{Fits: step > 3 && step < 40} }
	s := Search{Scale: scale(t, conv.Shape{1}, nil), Last: 100, Seeds: []int64{1, 8, 100}}
	if r := run(t, s, verdict); r.Value != 0 || r.FirstFailure != 1 || r.Beyond[len(r.Beyond)-1] != 39 {
		t.Errorf("got %+v", r)
	}
	s.SkipLeading = true
	if r := run(t, s, verdict); r.Value != 39 || r.FirstFailure != 40 {
		t.Errorf("with SkipLeading, got %+v", r)
	}
}

func TestSearchStopsAtAnError(t *testing.T) {
	broken := errors.New("broken")
	_, err := Search{Scale: scale(t, conv.Shape{1}, nil), Probe: func([]int64) ([]Finding, error) { return nil, broken }}.Run()
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestScaleKeepsProportionsAndMultiples(t *testing.T) {
	s := scale(t, conv.Shape{128, 160, 112}, conv.Shape{32, 32, 16})
	for step, want := range map[int64]string{1: "32x32x16", s.Start(): "128x160x112", 2 * s.Start(): "256x320x224"} {
		if got := s.At(step).String(); got != want {
			t.Errorf("step %d is %s, want %s", step, got, want)
		}
	}
}
