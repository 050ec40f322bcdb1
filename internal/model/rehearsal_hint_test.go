package model

import (
	"testing"

	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/report"
)

func TestScratchIsWorthARehearsalOnlyNearTheLimit(t *testing.T) {
	for _, test := range []struct {
		reason string
		peak   int64
		oom    *report.OOM
		want   bool
	}{
		{report.UnseenScratch, 10, nil, false},
		{report.UnseenScratch, 80, nil, true},
		{report.UnseenScratch, 120, &report.OOM{}, false},
		{report.UnseenApproximate, 120, &report.OOM{}, true},
	} {
		run := Run{Counted: &replay.Counted{Report: &report.Report{PeakBytes: test.peak, UsableBytes: 100, OOM: test.oom}}}
		if got := run.couldChangeVerdict(report.Unseen{Reason: test.reason}); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
