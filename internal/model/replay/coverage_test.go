package replay

import (
	"testing"

	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
)

func TestTheSummaryClaimsOnlyWhatRan(t *testing.T) {
	training := trace.LoopRun{Loop: report.Loop{Where: "a.py:1", Ran: 6, Of: new(int64(5000)), Alike: true},
		Trains: true, RanLast: true, HasBatches: true, ReadAll: true}
	validation := trace.LoopRun{Loop: report.Loop{Where: "a.py:2", Ran: 33, Of: new(int64(90))}, RanLast: true, HasBatches: true}
	changed := func(l trace.LoopRun, change func(*trace.LoopRun)) []trace.LoopRun {
		change(&l)
		return []trace.LoopRun{l}
	}
	const sampled = "6 of 5,000 steps, first and last, all alike"
	for want, loops := range map[string][]trace.LoopRun{
		sampled: {training},
		sampled + "; 33 of 90 validation batches at a.py:2": {training, validation},
		sampled + "; 33 of 90 validation batches at a.py:2, and the shapes of the rest": append(
			changed(validation, func(l *trace.LoopRun) { l.ReadAll = true }), training),
		sampled + "; training batches that were not read are taken to be like the first": changed(training,
			func(l *trace.LoopRun) { l.ReadAll = false }),
		"6 of 5,000 steps, not all alike":            changed(training, func(l *trace.LoopRun) { l.RanLast, l.Alike = false, false }),
		"6 of an unknown number of steps, all alike": changed(training, func(l *trace.LoopRun) { l.Of = nil }),
	} {
		got := coverage(trace.Account{Finished: true, Loops: loops, StepsTaken: 6, StepsSkipped: 4994})
		if got.Summary != want || len(got.Loops) != len(loops) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
