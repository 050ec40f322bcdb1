package report

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// unfolding returns a run on a card with 31 GiB usable, whose one layer has a column buffer. It fails in a step, unless 0.
func unfolding(batch, column, saved int64, failsIn int) *Report {
	c := conv.New(3, 32, conv.Shape{8, 8, 8}, conv.Shape{3}).Normalize()
	c.Batch = batch
	record := results.Record{Case: c, Status: results.OK, Backend: results.BackendNative, WorkspaceBytes: &column,
		Rule: &results.Rule{ID: torch.RuleHalf3D}}
	r := &Report{PeakBytes: column + saved, UsableBytes: 31 * units.GiB}
	r.Layers = []*Layer{{Module: "embed", Convolution: &Convolution{Case: c, Backend: record.Backend,
		WorkspaceBytes: &column, Record: record}}}
	r.AtPeak[Workspace.Index()], r.AtPeak[SavedActivations.Index()] = column, saved
	if failsIn > 0 {
		r.OOM = &OOM{RequestedBytes: column, AllocatedBytes: saved}
		r.OOM.Step = failsIn
	}
	return r
}

func TestTheLargestCauseLeads(t *testing.T) {
	const gib = units.GiB
	growing := unfolding(1, 12*gib, 20*gib, 9)
	growing.Growth = []Growth{{Where: "a.py:8", BytesPerStep: 2 * gib}}
	growing.GrownBytes = 16 * gib
	for _, c := range []struct {
		report        *Report
		starts, holds string
	}{
		{unfolding(1, 23*gib, 2*gib, 1), "PyTorch", "23.00 GiB, which is 92% of the peak. Memory is also lost between"},
		{unfolding(1, 5*gib, 15*gib, 1), "The tensors alone would fit", "column buffer of up to 5.00 GiB"},
		{unfolding(1, gib, 29*gib, 1), "The tensors alone would fit", "blocks."},
		{unfolding(1, 15*gib, 45*gib, 1), "The peak holds 45.00 GiB of saved", "column buffer of up to 15.00 GiB"},
		{unfolding(1, 15*gib, 20*gib, 1), "PyTorch", "43% of the peak."}, // Without the buffer it would fit.
		{growing, "Memory grows", "column buffer"},
		{unfolding(4096, 3072, gib, 0), "The harm is time", "4,096 samples one by one"},
	} {
		if got := c.report.FindCause(); !strings.HasPrefix(got, c.starts) || !strings.Contains(got, c.holds) {
			t.Errorf("got %q, want %q … %q", got, c.starts, c.holds)
		}
	}
	if got := unfolding(2, 3072, gib, 0).FindCause(); got != "" {
		t.Errorf("a small layer gives %q", got)
	}
}

func TestARequestThatSeemsToFitSaysWhereTheRestWent(t *testing.T) {
	for allocated, want := range map[int64]bool{20 * units.GiB: true, 30 * units.GiB: false} {
		r := unfolding(1, 5*units.GiB, 40*units.GiB, 1)
		r.OOM.AllocatedBytes = allocated
		if got := strings.Join(r.Verdict(), " "); strings.Contains(got, "The rest is lost between") != want {
			t.Errorf("got %q", got)
		}
	}
}

func TestAFailuresHeadlineDoesNotReadAsIfItFitted(t *testing.T) {
	const want = "Out of memory: the run needs more than the 31.00 GiB usable"
	if got := unfolding(1, 23*units.GiB, 2*units.GiB, 1).failure(); !strings.HasPrefix(got, want) {
		t.Errorf("got %q", got)
	}
}
