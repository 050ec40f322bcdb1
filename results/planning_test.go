package results

import (
	"slices"
	"testing"

	"github.com/convcliff/convcliff/conv"
)

func TestAChangeThatALostPlanMayCauseIsNotBlamedOnCuDNN(t *testing.T) {
	type side struct {
		cudnn, restoredBy string
		method            int
	}
	for name, c := range map[string]struct {
		dims          int
		before, after side
		isMethod      bool
	}{
		"restored since":         {2, side{"9.10.2", "", 1}, side{"9.10.2", "9.12.0", 2}, true},
		"nothing restored":       {2, side{"9.10.2", "", 1}, side{"9.10.2", "", 2}, false},
		"old against 9.20":       {2, side{"9.10.2", "", 1}, side{"9.20.0", "", 2}, true},
		"both old":               {2, side{"9.11.1", "", 1}, side{"9.12.0", "", 1}, true},
		"both blind":             {2, side{"9.10.2", "", 1}, side{"9.11.1", "", 1}, false},
		"3D":                     {3, side{"9.10.2", "", 1}, side{"9.20.0", "", 2}, false},
		"a cuDNN that lost none": {2, side{"9.17.1", "", 1}, side{"9.20.0", "", 2}, false},
		"new against old 9.20":   {2, side{"9.10.2", "9.12.0", 2}, side{"9.20.0", "", 1}, false},
	} {
		record := func(s side, workspace int64) *Record {
			return &Record{
				Case:   conv.New(8, 8, conv.Shape{32, 32, 32}[:c.dims], conv.Shape{3}).Normalize(),
				Target: Target{CuDNN: s.cudnn}, Env: Env{CuDNNLoaded: Text(s.cudnn), RestoredBy: s.restoredBy, Planning: s.method},
				Evidence: Planned, Status: OK, Backend: BackendCuDNN, WorkspaceBytes: &workspace, PeakBytes: &workspace,
			}
		}
		changes := slices.Concat(Pair{Before: record(c.before, 1<<20), After: record(c.after, 1<<30)}.Changes(0))
		if len(changes) == 0 || (changes[0].CauseCode == causePlanning) != c.isMethod {
			t.Errorf("%s: %+v", name, changes)
		}
	}
}
