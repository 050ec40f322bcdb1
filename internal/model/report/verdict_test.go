package report

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
)

func TestACloseFitSaysSo(t *testing.T) {
	report := Report{Fits: new(true), PeakBytes: 22980 * units.MiB, UsableBytes: 23100 * units.MiB}
	report.Close = report.IsClose()
	if verdict := report.Verdict(); !strings.HasPrefix(verdict[0], "Fits narrowly") || !strings.Contains(verdict[1], "120.00 MiB") {
		t.Errorf("%q", verdict)
	}
}
