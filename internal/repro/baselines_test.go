package repro

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// fromRecords returns the report of a regression as far as its stored records give it, with nothing planned again.
func fromRecords(t *testing.T, e *engine.Engine, m *results.Matching, number int) *Report {
	t.Helper()
	request, err := OfRegression(m, number)
	if err != nil {
		t.Fatal(err)
	}
	r := &Report{request: request, axis: request.axis, explanation: &explain.Explanation{Record: *request.Bad.Record}}
	if err := r.findNeighbours(t.Context(), e); err != nil {
		t.Fatal(err)
	}
	spec := request.Bad.Target
	spec.CuDNN = "none"
	if r.bad.target, err = e.Open(t.Context(), spec); err != nil {
		t.Fatal(err)
	}
	r.conclude()
	return r
}

func TestEveryPublishedRegressionIsReportedAsCompareSeesIt(t *testing.T) {
	files, _ := filepath.Glob("../../results/baselines/*.jsonl.gz")
	e, count := engine.New(engine.Options{Python: "none"}), 0
	defer e.Close()
	for _, file := range files {
		records, _, err := results.Load(file)
		if err != nil {
			t.Fatal(err)
		}
		m, err := results.MatchBy(results.TableOf(records), "cudnn")
		if err != nil {
			t.Fatal(err)
		}
		c, err := m.Whole()
		if err != nil {
			t.Fatal(err)
		}
		for i, changes := range results.ByPair(c.Regressions) {
			count++
			t.Run(fmt.Sprint(filepath.Base(file), "/", i+1), func(t *testing.T) {
				r := fromRecords(t, e, m, i+1)
				page := r.markdown(nil)
				wantOnePage(t, page)
				wantMovedPasses(t, r, changes, page)
				wantHistory(t, r, changes[0].History)
				if r.Owner != explain.CuDNN {
					t.Errorf("it is put down to %q", r.Owner)
				}
			})
		}
	}
	if count < 100 {
		t.Errorf("only %d regressions were found", count)
	}
}

// wantMovedPasses checks the passes that a report names against the records' own steps.
func wantMovedPasses(t *testing.T, r *Report, changes []results.Change, page string) {
	t.Helper()
	good, bad := changes[0].Before.Passes(), changes[0].After.Passes()
	if len(r.passes) == 0 {
		t.Fatalf("no pass is named in:\n%s", page)
	}
	for i, old := range good {
		now, name := bad[i], words.PassName(old.Pass)
		grows, loses := *now.WorkspaceBytes > *old.WorkspaceBytes, *old.TensorCores && !*now.TensorCores
		at := slices.IndexFunc(r.passes, func(p results.PassChange) bool { return p.Pass == old.Pass })
		switch {
		case at < 0 && (loses || *now.WorkspaceBytes-*old.WorkspaceBytes >= 1<<20 && !r.worsens(results.MetricTensorCores)):
			t.Errorf("%s gets worse, and is not named in:\n%s", old.Pass, page)
		case at < 0:
			wantIn(t, page, "!"+name)
		case !grows && !loses && (at == 0 || *old.TensorCores == *now.TensorCores):
			t.Errorf("%s is no worse, and is named in:\n%s", old.Pass, page)
		case results.EngineOf(old.Algorithm) != results.EngineOf(now.Algorithm):
			wantIn(t, page, fmt.Sprintf("The %s goes from %s to %s,", name, results.EngineOf(old.Algorithm), results.EngineOf(now.Algorithm)))
		default:
			wantIn(t, page, string(old.Algorithm), string(now.Algorithm))
		}
	}
	if changes[0].Before.RuleID() == changes[0].After.RuleID() {
		wantIn(t, page, "!faulty")
	}
	if r.wayBack() != nil && changes[0].Before.LacksTensorCores() && changes[0].After.HasTensorCores() {
		t.Error("the workaround gives up tensor cores")
	}
}

// wantHistory checks a report's table of releases against the first bad and the first mended one that compare gives.
func wantHistory(t *testing.T, r *Report, h *results.History) {
	t.Helper()
	verdictOn := func(release string) string {
		for _, row := range r.releaseTable("cudnn").Rows {
			from, to, isSpan := strings.Cut(row[0], " to ")
			if release == from || isSpan && version.Compare(from, release) < 0 && version.Compare(release, to) <= 0 {
				return row[1]
			}
		}
		return "absent"
	}
	want := map[string]string{h.Bad.From: "no", h.Bad.To: "yes", h.Newest: "yes"}
	if h.Mended != nil {
		delete(want, h.Newest) // It may get worse again.
		want[h.Bad.To], want[h.Mended.From], want[h.Mended.To] = "yes", "yes", "no"
	}
	for release, verdict := range want {
		if got := verdictOn(release); got != verdict {
			t.Errorf("cuDNN %s is affected: %s, want %s", release, got, verdict)
		}
	}
	if r.history == nil || r.history.Bad.To != h.Bad.To {
		t.Errorf("the report's history is %+v, and compare's %+v", r.history, h)
	}
}

func TestNoWorkaroundIsWorseThanTheFault(t *testing.T) {
	const gib = 1 << 30
	good, larger, slower := invented(t, "9.18.1", "9.19.0"), invented(t, "9.19.0", "9.19.0"), invented(t, "9.19.0", "99")
	slower.TensorCores = new(false)
	for name, c := range map[string]struct {
		bad         results.Record
		peak        int64
		cores, want bool
	}{
		"it gives the memory back":       {larger, 2 * gib, true, true},
		"it takes more memory":           {larger, 4 * gib, true, false},
		"it saves next to nothing":       {larger, 3*gib - 1<<20, true, false},
		"it pays with tensor cores":      {larger, gib, false, false},
		"it buys tensor cores back":      {slower, 4 * gib, true, true},
		"it saves memory, to no purpose": {slower, gib, false, false},
	} {
		r := &Report{request: &Request{comparison: true}, good: &reportCase{record: good}, bad: &reportCase{record: c.bad}}
		r.difference = r.findDifference()
		if got := r.isUndoneBy(explain.Remedy{PeakBytes: &c.peak, TensorCores: &c.cores, Backend: results.BackendCuDNN}); got != c.want {
			t.Errorf("%s: it is offered: %v", name, got)
		}
	}
}
