package results_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A tweak changes an invented record.
type tweak = func(*results.Record)

// compared returns an invented record with 100 MiB each of tensors and workspace.
func compared(channels int64, tweaks ...tweak) results.Record {
	r := results.Record{
		Case: conv.New(channels, 32, conv.Shape{64, 64, 64}, conv.Shape{3}), Evidence: results.Planned, Status: results.OK,
		Target: results.Target{Device: "gpu", Torch: "2.10.0", CuDNN: "9.10.2", CapacityBytes: 1 << 36}, Env: results.Env{CuDNNLoaded: "9.10.2"},
		Backend: results.BackendCuDNN, Algorithm: "eng1", TensorCores: new(true), PeakIs: results.PeakComputed,
	}
	scratchKiB(100 << 10)(&r)
	for _, change := range tweaks {
		change(&r)
	}
	return r
}

func scratchKiB(n int64) tweak {
	return func(r *results.Record) { r.WorkspaceBytes, r.PeakBytes = new(n<<10), new(100<<20+n<<10) }
}

func onSoftware(torch, cudnn string) tweak {
	return func(r *results.Record) {
		r.Target.Torch, r.Target.CuDNN, r.Env.CuDNNLoaded = torch, cudnn, results.Text(cudnn)
	}
}

func onCard(name string, gib int64) tweak {
	return func(r *results.Record) { r.Target.Device, r.Target.CapacityBytes = name, gib<<30 }
}

func withOutcome(s results.Status) tweak { return func(r *results.Record) { r.Status = s } }

// lasting gives ten samples that spread evenly by a share on each side of the median.
func lasting(ms, spread float64) tweak {
	return func(r *results.Record) {
		r.Evidence, r.Time = results.Measured, &results.Time{MedianMS: ms}
		for i := range 10 {
			r.Time.SamplesMS = append(r.Time.SamplesMS, ms*(1+spread*(float64(i)/4.5-1)))
		}
	}
}

func withStepCores(forward, weights bool) tweak {
	return func(r *results.Record) {
		r.TensorCores = new(forward && weights)
		r.Steps = []results.Step{{Pass: conv.Forward, Algorithm: "eng1", TensorCores: &forward}, {Pass: conv.WeightGrad, Algorithm: "eng2", TensorCores: &weights}}
	}
}

func unchanged(*results.Record)   {}
func coresLost(r *results.Record) { r.TensorCores = new(false) }
func offCuDNN(r *results.Record) {
	r.Backend, r.Evidence, r.TensorCores, r.Env = results.BackendNative, results.Derived, nil, results.Env{}
}

func unplanned(r *results.Record) {
	r.Evidence, r.PeakIs, r.PeakBytes, r.WorkspaceBytes, r.TensorCores, r.Env = results.Derived, results.PeakAtLeast, new(int64(100<<20)), nil, nil, results.Env{}
}

func comparePair(t *testing.T, before, after tweak) *results.Comparison {
	t.Helper()
	return compareLists(t, []results.Record{compared(8, before)}, []results.Record{compared(8, after)})
}

func compareLists(t *testing.T, before, after []results.Record) *results.Comparison {
	t.Helper()
	c, err := results.Compare(before, after)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func changedMetrics(changes []results.Change) string {
	var names []string
	for _, c := range changes {
		names = append(names, strings.TrimSuffix(c.Metric, "_bytes")+string(c.Step))
	}
	return strings.Join(names, " ")
}

func TestCompareJudgesEachMetric(t *testing.T) {
	for name, c := range map[string]struct {
		before, after          tweak
		worse, better, unclear string
	}{
		"the same":            {unchanged, unchanged, "", "", ""},
		"under the floor":     {scratchKiB(0), scratchKiB(1023), "", "", ""},
		"at the floor":        {scratchKiB(0), scratchKiB(1024), "peak workspace", "", ""},
		"other knobs":         {unchanged, func(r *results.Record) { r.Algorithm = "eng1{k2=1}" }, "", "", ""},
		"tensor cores":        {unchanged, coresLost, "tensor_cores", "", ""},
		"one step's cores":    {withStepCores(true, false), withStepCores(false, true), "tensor_coresfwd", "tensor_coreswgrad", ""},
		"back end":            {unchanged, offCuDNN, "backend", "", ""},
		"out of memory":       {unchanged, withOutcome(results.OOM), "status", "", ""},
		"another failure":     {withOutcome(results.OOM), withOutcome(results.Crashed), "", "", "status"},
		"a lower bound":       {unplanned, unchanged, "", "", "peak"},
		"above a lower bound": {scratchKiB(0), func(r *results.Record) { unplanned(r); *r.PeakBytes *= 2 }, "peak", "", ""},
		"slower":              {lasting(10, 0.01), lasting(11, 0.01), "time", "", ""},
		"too small a shift":   {lasting(10, 0.001), lasting(10.3, 0.001), "", "", ""},
		"too short a time":    {lasting(0.010, 0.001), lasting(0.012, 0.001), "", "", ""},
		"noisy":               {lasting(10, 0.6), lasting(11, 0.6), "", "", "time"},
	} {
		t.Run(name, func(t *testing.T) {
			forth, back := comparePair(t, c.before, c.after), comparePair(t, c.after, c.before)
			got := []string{changedMetrics(forth.Regressions), changedMetrics(forth.Improvements), changedMetrics(forth.Unclear)}
			mirrored := []string{changedMetrics(back.Improvements), changedMetrics(back.Regressions), changedMetrics(back.Unclear)}
			if want := []string{c.worse, c.better, c.unclear}; !slices.Equal(got, want) || !slices.Equal(mirrored, want) {
				t.Errorf("got %q, and %q the other way round; want %q", got, mirrored, want)
			}
			if text, err := json.Marshal(forth); err != nil || strings.Contains(string(text), `"cliffs":null`) {
				t.Errorf("JSON: %v, %s", err, text)
			}
		})
	}
}

func TestCompareNamesTheCause(t *testing.T) {
	buffer := func(r *results.Record) {
		r.Allocations, r.PeakBytes = []results.Allocation{{Name: "cuBLAS workspace", Bytes: new(int64(8 << 20))}}, new(*r.PeakBytes+8<<20)
	}
	for _, c := range []struct {
		before, after tweak
		want          []string
	}{
		{unchanged, buffer, []string{"the cuBLAS workspace goes from 0 B to 8.00 MiB"}},
		{lasting(1, 0.01), lasting(2, 0.01), []string{"both run eng1"}},
		{withStepCores(true, false), withStepCores(false, true), []string{"fwd goes from eng1 (tensor cores", "wgrad goes from eng2 (no tensor cores"}},
	} {
		got := comparePair(t, c.before, c.after).Regressions[0].Cause
		if slices.ContainsFunc(c.want, func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestCompareListsTheWorstFirst(t *testing.T) {
	var before, after []results.Record
	for i, change := range []tweak{scratchKiB(110 << 10), coresLost, scratchKiB(900 << 10), withOutcome(results.OOM), offCuDNN} {
		before, after = append(before, compared(int64(i+1))), append(after, compared(int64(i+1), change))
	}
	var order []int64
	for _, change := range compareLists(t, before, after).Regressions {
		order = append(order, change.Case.InChannels)
	}
	if want := []int64{4, 5, 2, 3, 3, 1, 1}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestComparePairsByTheTargetKeysThatVary(t *testing.T) {
	a100, h100, shipped, newer := onCard("a100", 80), onCard("h100", 79), onSoftware("2.8.0", "9.10.2"), onSoftware("2.11.0", "9.19.0")
	type list = []results.Record
	for name, c := range map[string]struct {
		before, after list
		want          string // matched, only old, only new, sides, warnings
	}{
		"an upgrade":          {list{compared(8, shipped)}, list{compared(8, newer)}, "1 0 0 [PyTorch 2.8.0 PyTorch 2.11.0] []"},
		"devices pair up":     {list{compared(8, a100), compared(8, h100, coresLost)}, list{compared(8, h100, coresLost), compared(8, a100)}, "2 0 0 [old new] []"},
		"a device is missing": {list{compared(8, a100), compared(8, h100)}, list{compared(8, h100), compared(9, h100)}, "1 1 1 [old new] []"},
		"cuDNN follows PyTorch": {
			list{compared(8, shipped), compared(8, newer)}, list{compared(8, onSoftware("2.8.0", "9.20.0")), compared(8, onSoftware("2.11.0", "9.20.0"))},
			"2 0 0 [cuDNN 9.10.2, 9.19.0 cuDNN 9.20.0] []"},
		"two things differ": {list{compared(8, a100, shipped)}, list{compared(8, h100, newer)},
			"1 0 0 [a100, PyTorch 2.8.0 h100, PyTorch 2.11.0] [the sides differ in device and torch, so a change may come from any of them]"},
		"a shared GPU": {list{compared(8, lasting(1, 0))}, list{compared(8, lasting(1, 0), func(r *results.Record) { r.OtherProcesses = new(1) })},
			"1 0 0 [old new] [the GPU was throttled or shared while a time was taken (1 case)]"},
		"evidence differs": {list{compared(8)}, list{compared(8, lasting(1, 0))},
			"1 0 0 [old new] [the evidence differs: planned figures are compared with measured ones (1 case)]"},
	} {
		r := compareLists(t, c.before, c.after)
		if got := fmt.Sprint(r.Matched, len(r.OnlyOld), len(r.OnlyNew), r.Sides, r.Warnings); got != c.want || len(r.Regressions) > 0 {
			t.Errorf("%s: got %s and %d regressions, want %s", name, got, len(r.Regressions), c.want)
		}
	}
	if warnings := comparePair(t, unchanged, offCuDNN).Warnings; len(warnings) > 0 {
		t.Errorf("a change of back end is no change of evidence, but got %q", warnings)
	}
}

func TestCompareFailsWhenNothingMatches(t *testing.T) {
	_, err := results.Compare([]results.Record{compared(8)}, []results.Record{compared(9)})
	if err == nil || !strings.Contains(err.Error(), "in_channels is 8 in the old and 9 in the new") {
		t.Errorf("got %v", err)
	}
	if _, err := results.Compare(nil, nil); err == nil {
		t.Error("no records compared well")
	}
}

func TestCompareByTakesVersionsInOrder(t *testing.T) {
	records := []results.Record{compared(8, onSoftware("2.10.0", "9.10.2")), compared(8, onSoftware("2.8.0", "9.8.0")), compared(8, onSoftware("2.9.1", "9.10.2"), offCuDNN)}
	c, err := results.CompareBy(records, "torch")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(c.Sides, c.Matched, " ", c.Regressions[0].NewTarget.Torch, " ", c.Improvements[0].NewTarget.Torch)
	if want := "[PyTorch 2.8.0 PyTorch 2.9.1 PyTorch 2.10.0] 2 2.9.1 2.10.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for key, want := range map[string]string{"device": "these do: torch", "cudn": "cudnn"} {
		if _, err := results.CompareBy(records, key); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("by %s: got %v", key, err)
		}
	}
}

func TestCompareFollowsCliffs(t *testing.T) {
	line := func(from int64, change tweak) (records []results.Record) {
		for channels := int64(60); channels < 66; channels++ {
			if records = append(records, compared(channels)); channels >= from {
				change(&records[len(records)-1])
			}
		}
		return records
	}
	huge, flat := scratchKiB(1<<20), line(99, unchanged)
	for want, sides := range map[string][2][]results.Record{
		"":                   {line(63, huge), slices.Delete(line(63, huge), 3, 4)},
		"appeared 63":        {flat, line(63, huge)},
		"went 63":            {line(63, huge), flat},
		"moved 63 61":        {line(63, huge), line(61, huge)},
		"changed 63 63":      {line(63, huge), line(63, coresLost)},
		"appeared 61went 63": {line(63, huge), line(61, coresLost)},
	} {
		got := ""
		for _, change := range compareLists(t, sides[0], sides[1]).Cliffs {
			got += change.Change
			for _, cliff := range []*results.Cliff{change.Old, change.New} {
				if cliff != nil {
					got += " " + string(cliff.To)
				}
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkCompare(b *testing.B) {
	for _, n := range []int64{10_000, 100_000} {
		var before, after []results.Record
		for i := range n {
			before, after = append(before, compared(i+1)), append(after, compared(i+1, scratchKiB(i%7<<17)))
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := results.Compare(before, after); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func ExampleCompareBy() {
	records, _, err := results.Load("baselines/vit-patch-3d.jsonl.gz")
	if err != nil {
		panic(err)
	}
	records, err = results.Where(records, "device=a100-80gb")
	if err != nil {
		panic(err)
	}
	comparison, err := results.CompareBy(records, "cudnn")
	if err != nil {
		panic(err)
	}
	verdict, err := comparison.Check(results.Gate{Over: 0.1, On: []string{"peak"}})
	if err != nil {
		panic(err)
	}
	for _, c := range verdict.Failures {
		fmt.Printf("%s: %s grows %.1f times\n", c.NewTarget, c.Metric, *c.Ratio)
	}
	// Output: a100-80gb, PyTorch 2.10.0, cuDNN 9.19.0: peak_bytes grows 2.8 times
}
