package report

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
)

func TestAFitIsCloseByWhatTheAllocatorCannotGiveBack(t *testing.T) {
	report := Report{Fits: new(true), PeakBytes: 70 * units.GiB, ReservedBytes: 78 * units.GiB, UsableBytes: 79 * units.GiB}
	for pinned, want := range map[int64]bool{71 * units.GiB: false, 78 * units.GiB: true} {
		if report.PinnedBytes = pinned; report.IsClose() != want {
			t.Errorf("with %d B pinned, want %v", pinned, want)
		}
	}
}

func TestACloseFitSaysSo(t *testing.T) {
	report := Report{Fits: new(true), PeakBytes: 22980 * units.MiB, UsableBytes: 23100 * units.MiB}
	report.Close = report.IsClose()
	if verdict := report.Verdict(); !strings.HasPrefix(verdict[0], "Fits narrowly") || !strings.Contains(verdict[1], "120.00 MiB") {
		t.Errorf("%q", verdict)
	}
}
