package results_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

func onCuDNN(release string, tweaks ...tweak) results.Record {
	return compared(8, append([]tweak{onSoftware("2.10.0", release)}, tweaks...)...)
}

func historyLines(t *testing.T, key string, records ...results.Record) (lines []string) {
	t.Helper()
	c, err := results.CompareBy(records, key)
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range c.Histories {
		if results.ByPair(c.Regressions)[h.Regression-1][0].History != h {
			t.Errorf("history %d is not that of its regression", h.Regression)
		}
		lines = append(lines, fmt.Sprintf("%v %s | %s", h.Bad.Pinned, words.FirstBad(key, h), words.FirstMended(key, h)))
	}
	return lines
}

func TestHistories(t *testing.T) {
	doubled, tripled := scratchKiB(200<<10), scratchKiB(300<<10)
	substituted := func(r *results.Record) { r.Env.CuDNNLoaded = "9.10.2" }
	otherLayer := func(r *results.Record) { r.Case.InChannels = 16 }
	otherCard := onCard("other", 32)
	for name, c := range map[string]struct {
		records []results.Record
		want    []string
	}{
		"neighbours, given in any order": {
			[]results.Record{onCuDNN("9.19.1"), onCuDNN("9.19.0", doubled), onCuDNN("9.18.1")},
			[]string{"true cuDNN 9.19.0 | cuDNN 9.19.1"},
		},
		"releases between": {
			[]results.Record{onCuDNN("9.17.1"), onCuDNN("9.20.0", doubled), onCuDNN("9.24.1")},
			[]string{"false cuDNN 9.20.0 or an earlier one after 9.17.1; not tried: 9.18.0, 9.18.1, 9.19.0, 9.19.1 | " +
				"cuDNN 9.24.1 or an earlier one after 9.20.0; not tried: the 7 releases from 9.21.0 to 9.24.0"},
		},
		"half the growth stays, then a twentieth": {
			[]results.Record{onCuDNN("9.8.0"), onCuDNN("9.9.0", doubled), onCuDNN("9.10.0", scratchKiB(150<<10)), onCuDNN("9.10.1", scratchKiB(105<<10))},
			[]string{"true cuDNN 9.9.0 | cuDNN 9.10.1"},
		},
		"worse twice": {
			[]results.Record{onCuDNN("9.8.0"), onCuDNN("9.9.0", doubled), onCuDNN("9.10.0", tripled), onCuDNN("9.10.1", doubled), onCuDNN("9.10.2")},
			[]string{"true cuDNN 9.9.0 | cuDNN 9.10.2", "true cuDNN 9.10.0 | cuDNN 9.10.1"},
		},
		"a release that lacks the case, and another card": {
			[]results.Record{onCuDNN("9.8.0"), onCuDNN("9.9.0", doubled), onCuDNN("9.10.0", otherLayer), onCuDNN("9.10.0", otherCard), onCuDNN("9.10.1")},
			[]string{"true cuDNN 9.9.0 | cuDNN 9.10.1 or an earlier one after 9.9.0; not tried: 9.10.0"},
		},
		"one step's tensor cores": {
			[]results.Record{onCuDNN("9.8.0", withStepCores(false, true)), onCuDNN("9.9.0", withStepCores(false, false)),
				onCuDNN("9.10.0", withStepCores(true, false)), onCuDNN("9.10.1", withStepCores(false, true))},
			[]string{"true cuDNN 9.9.0 | cuDNN 9.10.1"},
		},
		"a substitute": {
			[]results.Record{onCuDNN("9.8.0", substituted), onCuDNN("9.9.0", doubled), onCuDNN("9.10.0")},
			[]string{"false cuDNN 9.9.0; not certain: cuDNN 9.10.2 stood in for 9.8.0 | cuDNN 9.10.0"},
		},
		"past the known releases": {
			[]results.Record{onCuDNN("9.98.0"), onCuDNN("9.99.0", doubled)},
			[]string{"false cuDNN 9.99.0; not certain: convcliff knows no release after cuDNN " + version.NewestCuDNN() + " | not fixed in any release up to cuDNN 9.99.0"},
		},
		"no release": {[]results.Record{onCuDNN("none"), onCuDNN("9.9.0", doubled)}, nil},
	} {
		got := historyLines(t, "cudnn", c.records...)
		if name == "one step's tensor cores" {
			got = got[:1] // The forward pass then loses what it had gained.
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func TestAFallbackIsPinnedWhicheverCuDNNPlannedTheRest(t *testing.T) {
	substituted := func(r *results.Record) { r.Env.CuDNNLoaded = "9.20.0" }
	got := historyLines(t, "torch", compared(8, onSoftware("2.8.0", "9.10.2"), substituted),
		compared(8, onSoftware("2.9.0", "9.10.2"), offCuDNN), compared(8, onSoftware("2.10.0", "9.10.2")))
	want := "true PyTorch 2.9.0 | PyTorch 2.10.0 or an earlier one after 2.9.0; not tried: 2.9.1"
	if !slices.Equal(got, []string{want}) {
		t.Errorf("got %q", got)
	}
}

func TestWhatFailsOrIsUnknownMendsNothing(t *testing.T) {
	p := results.Pair{Before: new(compared(8)), After: new(compared(8, scratchKiB(200<<10)))}
	unknown := func(r *results.Record) { r.WorkspaceBytes, r.PeakIs = nil, results.PeakAtLeast }
	for i, change := range []tweak{unchanged, withOutcome(results.Crashed), offCuDNN, unknown} {
		if got := p.IsMendedIn(new(compared(8, change))); got != (i == 0) {
			t.Errorf("record %d: mended is %v", i, got)
		}
	}
}

func TestComparisonsKnowEveryCuDNNThatInstalls(t *testing.T) {
	c, err := results.CompareBy([]results.Record{onCuDNN("7.0.0"), onCuDNN("7.1.0", coresLost)}, "cudnn")
	if err != nil {
		t.Fatal(err)
	}
	want := version.CuDNNReleases()
	if got := c.Histories[0].UntriedNewer; !slices.Equal(got, want) {
		t.Errorf("the untried releases are %q, want %q", got, want)
	}
}
