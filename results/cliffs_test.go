package results_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// made returns a record whose peak is its tensors' size times a factor.
func made(t *testing.T, settings string, factor float64, changes ...func(*results.Record)) results.Record {
	t.Helper()
	r := results.Record{
		Case: conv.Default(), Target: results.Target{Device: "a100-80gb", Torch: "2.10.0", CuDNN: "9.10.2"},
		Evidence: results.Planned, Status: results.OK, Backend: results.BackendCuDNN, Algorithm: "eng1{}", TensorCores: new(true), PeakIs: results.PeakComputed,
	}
	for pair := range strings.FieldsSeq("in_channels=32 out_channels=32 size=128 kernel=3 " + settings) {
		if key, value, _ := strings.Cut(pair, "="); key == "torch" {
			r.Target.Torch, r.Target.CuDNN = value, "9."+value
		} else if err := r.Case.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	if r.Case = r.Case.Normalize(); r.Case.Validate() != nil {
		r.Status = results.Invalid
		return r
	}
	r.PeakBytes, r.WorkspaceBytes = new(int64(float64(r.Case.TensorBytes())*factor)), new(int64(float64(r.Case.TensorBytes())*(factor-1)))
	for _, change := range changes {
		change(&r)
	}
	return r
}

func places(cliffs []results.Cliff) string {
	var lines []string
	for _, c := range cliffs {
		lines = append(lines, fmt.Sprint(c, " ", c.Kinds))
	}
	return strings.Join(lines, "; ")
}

func TestOneCliffsNeighboursHideNoOther(t *testing.T) {
	var records []results.Record
	for out := 30; out < 34; out++ {
		for i, factor := range []float64{2, 40, 40, 100} {
			records = append(records, made(t, fmt.Sprintf("in_channels=%d out_channels=%d", 32+i, out), factor))
		}
	}
	cliffs := results.TableOf(records).Cliffs()
	var worst []results.Cliff
	for _, i := range cliffs.Worst(3) {
		cliff, _ := cliffs.At(i) // The records are at hand.
		worst = append(worst, cliff)
	}
	const want = "in_channels 34 → 35 at out_channels=33 [memory]; in_channels 32 → 33 at out_channels=33 [memory]"
	if got := places(worst); cliffs.Len() != 8 || got != want {
		t.Errorf("of %d cliffs, the worst are %s", cliffs.Len(), got)
	}
}

func TestWhatIsACliff(t *testing.T) {
	knobs := func(r *results.Record) { r.Algorithm = "eng2{k1=1}" }
	plain := func(r *results.Record) { r.TensorCores = new(false) }
	full := func(r *results.Record) { r.Status = results.OOM }
	bound := func(r *results.Record) { r.PeakIs = results.PeakAtLeast }
	timed := func(samples ...float64) func(*results.Record) {
		return func(r *results.Record) { r.Time = &results.Time{MedianMS: samples[len(samples)/2], SamplesMS: samples} }
	}
	raced := func(low, high int64) func(*results.Record) {
		return func(r *results.Record) {
			r.PeakLowBytes, r.PeakHighBytes = new(low*r.Case.TensorBytes()), new(high*r.Case.TensorBytes())
		}
	}
	const next = "in_channels=33"
	type pair = []results.Record
	for name, c := range map[string]struct {
		records pair
		want    string
	}{
		"smooth growth":      {pair{made(t, "size=64", 2), made(t, "size=256", 2)}, ""},
		"growth of the work": {pair{made(t, "kernel=1", 1.1), made(t, "kernel=5", 60)}, ""},
		"another plan":       {pair{made(t, "", 2), made(t, next, 2.2, knobs)}, ""},
		"a few MiB":          {pair{made(t, "size=8", 1), made(t, "size=9", 9)}, ""},
		"a lower bound":      {pair{made(t, "", 1, bound), made(t, next, 9)}, ""},
		"noise":              {pair{made(t, "", 1, timed(1, 1, 9)), made(t, next, 1, timed(1, 3, 9))}, ""},
		"a winner may undo":  {pair{made(t, "", 2), made(t, next, 9, raced(2, 9))}, ""},
		"a winner may match": {pair{made(t, "", 2, raced(1, 9)), made(t, next, 9)}, ""},
		"no winner undoes":   {pair{made(t, "", 2, raced(1, 3)), made(t, next, 9, raced(8, 12))}, "in_channels 32 → 33 [memory]"},
		"a jump":             {pair{made(t, next, 9), made(t, "", 2)}, "in_channels 32 → 33 [memory]"},
		"a fall":             {pair{made(t, "", 2), made(t, next, 1, plain)}, "in_channels 32 → 33 [memory tensor_cores]"},
		"full":               {pair{made(t, "", 2), made(t, "batch=2", 2, full)}, "batch 1 → 2 [status]"},
		"time":               {pair{made(t, "", 1, timed(1, 1.1, 1.2, 1.3, 1.4, 1.5)), made(t, next, 1, timed(5, 6, 7, 8, 9, 10))}, "in_channels 32 → 33 [time]"},
		"one dimension":      {pair{made(t, "size=99x128x64", 1), made(t, "size=100x128x64", 9)}, "size.0 99 → 100 [memory]"},
		"all dimensions":     {pair{made(t, "size=99", 1), made(t, "size=100", 9)}, "size 99 → 100 [memory]"},
		"tied channels":      {pair{made(t, "", 1), made(t, next+" out_channels=33", 9)}, "in_channels 32 → 33 [memory]"},
		"releases in order":  {pair{made(t, "torch=2.10.0", 9), made(t, "torch=2.9.1", 1)}, "torch 2.9.1 → 2.10.0 [memory]"},
		"unrelated layers":   {pair{made(t, "", 1), made(t, next+" size=100", 9)}, ""},
		"across invalid":     {pair{made(t, "groups=2", 1), made(t, "groups=3", 1), made(t, "groups=4", 9)}, "groups 2 → 4 [memory]"},
	} {
		if got := places(results.Cliffs(c.records)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCauses(t *testing.T) {
	laterPlan := func(r *results.Record) { r.Rule = &results.Rule{ID: "later", Text: "The first plan does not fit."} }
	full := func(r *results.Record) { r.Status, r.Reason = results.OOM, "the output needs more" }
	padded := func(r *results.Record) {
		r.Allocations, r.WorkspaceBytes = []results.Allocation{{Name: "padded input", Kind: "copy", Bytes: new(int64(1 << 30))}}, new(int64(0))
	}
	timed := func(ms float64, algorithm results.Text) func(*results.Record) {
		return func(r *results.Record) {
			r.Algorithm, r.Time = algorithm, &results.Time{MedianMS: ms, SamplesMS: []float64{ms - .3, ms - .2, ms - .1, ms, ms + .1, ms + .2}}
		}
	}
	for want, pair := range map[string][2]results.Record{
		"out of memory: the output needs more":                                  {made(t, "", 1, laterPlan), made(t, "", 1, full)},
		"The first plan does not fit; cuDNN goes":                               {made(t, "", 9), made(t, "", 1, laterPlan)},
		"the padded input goes from 0 B to 1.00 GiB":                            {made(t, "", 1), made(t, "", 9, padded)},
		"the time goes from 1 ms to 9 ms; both run eng1 (":                      {made(t, "", 1, timed(1, "eng1{}")), made(t, "", 1, timed(9, "eng1{}"))},
		"the time goes from 1 ms to 9 ms; cuDNN goes from eng1{} to eng1{k1=1}": {made(t, "", 1, timed(1, "eng1{}")), made(t, "", 1, timed(9, "eng1{k1=1}"))},
	} {
		if cliff, _ := results.Between("batch", &pair[0], &pair[1]); !strings.HasPrefix(cliff.Cause, want) {
			t.Errorf("got %q, want %q", cliff.Cause, want)
		}
	}
}

func TestACliffIsNotRepeatedAcrossReleases(t *testing.T) {
	grid := func(factor func(torch string, channels int) float64) (records []results.Record) {
		for _, torch := range []string{"1.13.1", "2.10.0"} {
			for channels := 31; channels <= 34; channels++ {
				records = append(records, made(t, fmt.Sprintf("torch=%s in_channels=%d", torch, channels), factor(torch, channels)))
			}
		}
		return records
	}
	cliffs := results.Cliffs(grid(func(torch string, channels int) float64 {
		return map[bool]float64{true: 9, false: 1}[torch == "1.13.1" && channels > 32]
	}))
	text, _ := json.Marshal(cliffs)
	if want := `[{"axis":"in_channels","from":32,"to":33,"at":{"torch":"1.13.1"},"kinds":["memory"],"ratio":9.1`; len(cliffs) != 1 || !strings.HasPrefix(string(text), want) {
		t.Errorf("got %s", text)
	}
	cliffs = results.Cliffs(grid(func(torch string, _ int) float64 { return map[bool]float64{true: 9, false: 1}[torch == "1.13.1"] }))
	if len(cliffs) != 4 || cliffs[0].Axis != "torch" {
		t.Errorf("a difference at every channel count gave %s", places(cliffs))
	}
}

func TestASweepOfReleasesKeepsTheirCliffs(t *testing.T) {
	var records []results.Record
	for torch, factor := range map[string]float64{"2.5.1": 9, "2.6.0": 9, "2.7.1": 1} {
		records = append(records, made(t, "torch="+torch, 1), made(t, "in_channels=33 torch="+torch, factor))
	}
	if got := places(results.Cliffs(records)); !strings.HasSuffix(got, "torch 2.6.0 → 2.7.1 at in_channels=33 [memory]") {
		t.Errorf("got %s", got)
	}
}

func TestAxesOfShapes(t *testing.T) {
	for sizes, want := range map[string][]string{
		"8x8x9 8x9x9 9x8x9 9x9x9":         {"size.0", "size.1"},
		"8x16x16 8x32x32 9x16x16 9x32x32": {"size.0", "size.1"},
		"8x9x10 20x30x9 20x40x9":          {"size"},
	} {
		var records []results.Record
		for size := range strings.FieldsSeq(sizes) {
			records = append(records, made(t, "size="+size, 1))
		}
		var got []string
		for _, axis := range results.TableOf(records).Axes() {
			got = append(got, axis.Key)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: axes %v, want %v", sizes, got, want)
		}
	}
}

func TestWhere(t *testing.T) {
	records := []results.Record{made(t, "torch=2.1.2 dtype=fp16", 1), made(t, "torch=2.10.0 size=64x64x32", 1), made(t, "groups=5", 1)}
	for condition, want := range map[string]int{
		"torch=2.1": 1, "torch=2.1..2.10": 3, "dtype=half": 1, "dtype!=half": 2, "DType=fp16,fp32": 3, "size=128": 2, "size=(64,64,32)": 1,
		"size.2=1..32": 1, "in-channels=32": 3, "status=invalid": 1, "algorithm=eng1": 3, "padding=valid": 3, "tensor_cores=false": 0,
	} {
		if kept, err := results.Where(records, condition); len(kept) != want || err != nil {
			t.Errorf("%s kept %d, %v; want %d", condition, len(kept), err, want)
		}
	}
	for condition, want := range map[string]string{"dtyp=fp16": `"dtype"`, "status=omm": `"oom"`, "dtype": "KEY=VALUE", "batch=9..1": "LOW..HIGH"} {
		if _, err := results.Where(records, condition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", condition, err)
		}
	}
}
