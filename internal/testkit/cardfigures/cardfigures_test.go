package cardfigures

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/selftest"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
)

func planning(t *testing.T) *engine.Engine {
	t.Setenv("CONVCLIFF_CACHE", testenv.Cache())
	e := engine.New(engine.Options{Python: "none", Jobs: 1})
	t.Cleanup(e.Close)
	return e
}

func TestPlanningStillGivesWhatRealCardsDid(t *testing.T) {
	const root = "../../.."
	now, wanted, err := pageWith(root)
	if err != nil || !bytes.Equal(now, wanted) {
		t.Fatalf("%s is out of date (%v); run make card-evidence", page, err)
	}
	cards, _ := Saved(root)
	for _, card := range cards {
		lost, err := card.Replan(t.Context(), planning(t), testenv.CuDNN(t, card.CuDNN))
		if err != nil {
			t.Fatal(err)
		}
		for _, figure := range lost {
			t.Errorf("%s: the %s of %v is no longer exact", card.GPU, figure.Kind, figure.Case)
		}
	}
}

// madeUp returns a report that no card gave. One first plan and one peak are what planning gives.
func madeUp() *selftest.Report {
	layer := conv.New(62, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	layer.DType, layer.Padding = conv.FP16, conv.Shape{1}
	layer = layer.Normalize()
	first := selftest.Plans{List: []selftest.Plan{{Algorithm: "eng47{k2=2,k6=1,k13=1,k14=0,k22=1}", WorkspaceBytes: 6434407152}}}
	wider := layer
	wider.InChannels, wider.Size = 64, conv.Shape{361, 370, 251}
	target := results.Target{Device: "a100-80gb", Torch: "2.10.0", CuDNN: "9.10.2", Runner: "torch"}
	return &selftest.Report{
		Target: &target, Env: &results.Env{CuDNNLoaded: "9.10.2", Hardware: results.Hardware{GPU: "Made | up", Driver: "1.2"}},
		Checks: []selftest.Check{{
			Rankings: []selftest.Ranking{{Case: layer, Live: first}, {Case: layer, Live: first, Whole: true}},
			Records: []results.Record{
				{Case: wider, Target: target, Status: results.OK, PeakBytes: new(int64(12874233344))},
				{Case: layer, Target: target, Status: results.OK, PeakBytes: new(int64(1))},
				{Case: layer, Target: target, Status: results.OOM},
			},
		}},
	}
}

func TestAFileBecomesFiguresAndATable(t *testing.T) {
	root, e, library := t.TempDir(), planning(t), testenv.CuDNN(t, "9.10.2")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.Mkdir(filepath.Join(root, "docs"), 0o755))
	check(os.WriteFile(filepath.Join(root, page), []byte("a\n<!-- card-evidence -->\nold\n<!-- /card-evidence -->\nz\n"), 0o644))
	card, err := FromReport(madeUp())
	check(err)
	_, err = card.Replan(t.Context(), e, library)
	check(err)
	check(card.Save(root))
	check(WriteTable(root))
	text, _ := os.ReadFile(filepath.Join(root, page))
	if !strings.HasSuffix(string(text), `| Made \| up | 1.2 | 2.10.0 | 9.10.2 | 1 of 1 | 0 of 1 | 1 of 2 |`+"\n<!-- /card-evidence -->\nz\n") {
		t.Errorf("the page is\n%s", text)
	}

	saved, err := Saved(root)
	check(err)
	saved[0].Figures[0].Plans.List[0].WorkspaceBytes++ // as if planning had changed
	if lost, err := saved[0].Replan(t.Context(), e, library); err != nil || len(lost) != 1 || lost[0].Kind != FirstPlan {
		t.Errorf("lost %v, %v", lost, err)
	}
}

func TestOnlyARealCardsFileIsTaken(t *testing.T) {
	for want, spoil := range map[string]func(*selftest.Report){
		"test double":   func(r *selftest.Report) { r.Env.Driver = "999.00.01" },
		"without a GPU": func(r *selftest.Report) { r.Env = nil },
		"has no row":    func(r *selftest.Report) { r.Target.Device = "fake" },
		"no plans":      func(r *selftest.Report) { r.Checks = nil },
	} {
		r := madeUp()
		spoil(r)
		if _, err := FromReport(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
