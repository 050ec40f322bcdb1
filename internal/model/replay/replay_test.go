package replay

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/tracetest"
	"github.com/convcliff/convcliff/internal/units"
)

func count(t *testing.T, spec engine.Spec, recorded *trace.Trace) *Counted {
	t.Helper()
	run, err := Count(t.Context(), tracetest.Target(t, spec), recorded)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// The figures are those that TestHalfUNetCannotTrainIn24GiB wants of a fresh trace.
// `go test ./internal/model -run TestHalfUNet -update` saves the trace.
func TestASavedTraceIsCounted(t *testing.T) {
	text, err := input.ReadFile("testdata/half_unet.json.gz", 64*units.MiB)
	var saved trace.Trace
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil {
		t.Fatal(err)
	}
	run := count(t, engine.Spec{Device: "rtx-3090", Torch: "2.10"}, &saved)
	if f := run.OOM; f == nil || f.Module != "up.2" || f.RequestedBytes != 2*units.GiB || units.Bytes(f.AllocatedBytes) != "21.72 GiB" {
		t.Fatalf("it fails at %+v", f)
	}
	var held int64
	for _, l := range run.Layers {
		held += l.HeldBytes
	}
	if run.AtPeak.Total() != run.PeakBytes || held != run.HeldForBackward.Total() || len(run.Growth) > 0 {
		t.Errorf("at the peak of %d: %v; the layers hold %d of %v; growth %v", run.PeakBytes, run.AtPeak, held, run.HeldForBackward, run.Growth)
	}
}

func TestMemoryIsSortedByKindAndLayer(t *testing.T) {
	b := tracetest.New()
	b.Tensor(report.Parameters, 1000)
	dropped := b.Op("mul", "first", "net.py:3", 300)
	kept := b.Op("relu", "second", "net.py:4", 200)
	b.Free(dropped)
	b.Add(trace.Event{Type: trace.Saved})
	b.Phase = trace.Backward
	b.Free(b.Op("relu_backward", "second", "net.py:4", 400), kept)

	run := count(t, engine.Spec{Torch: "none"}, &b.Trace)
	got := map[report.Kind]int64{}
	for _, kind := range report.Kinds {
		if bytes := run.AtPeak.Of(kind); bytes != 0 {
			got[kind] = bytes
		}
	}
	if diff := cmp.Diff(map[report.Kind]int64{report.Parameters: 1000, report.SavedActivations: 200, report.ActivationGradients: 400}, got); diff != "" {
		t.Error(diff)
	}
	want := []*report.Layer{
		{Module: "first", Where: "net.py:3", Operators: []string{"mul"}, OutputBytes: 300},
		{Module: "second", Where: "net.py:4", Operators: []string{"relu"}, OutputBytes: 200, HeldBytes: 200, AtPeakBytes: 600},
	}
	if diff := cmp.Diff(want, run.Layers); diff != "" || run.PeakAt.Phase != trace.Backward {
		t.Errorf("the peak is in %v; layers: %s", run.PeakAt, diff)
	}
}

func TestAModuleCalledFromTwoLinesIsOneConvolution(t *testing.T) {
	b := tracetest.New()
	c := conv.New(64, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	c.DType, c.Padding = conv.FP16, conv.Shape{1}
	b.Free(b.Conv("up", "net.py:3", c))
	b.Conv("up", "net.py:4", c)
	run := count(t, engine.Spec{Device: "a100-80gb", Torch: "1.13"}, &b.Trace)
	if len(run.Layers) != 1 || run.OOM == nil || units.Bytes(run.OOM.RequestedBytes) != "110.16 GiB" || !strings.Contains(string(run.Cause), "32-bit limit") {
		t.Errorf("%d layers, failure %+v, cause %q", len(run.Layers), run.OOM, run.Cause)
	}
}

func TestGrowthIsWhatEveryStepKeeps(t *testing.T) {
	for name, c := range map[string]struct {
		keeps func(step int) bool
		want  []report.Growth
	}{
		"nothing":        {func(int) bool { return false }, []report.Growth{}},
		"the first step": {func(step int) bool { return step == 0 }, []report.Growth{}},
		"the last step":  {func(step int) bool { return step == 3 }, []report.Growth{}},
		"every step":     {func(int) bool { return true }, []report.Growth{{Where: "train.py:9", BytesPerStep: 4096, Operator: "mse_loss"}}},
	} {
		b := tracetest.New()
		for step := range 4 {
			if loss := b.Op("mse_loss", "", "train.py:9", 4096); !c.keeps(step) {
				b.Free(loss)
			}
			b.Add(trace.Event{Type: trace.Turn, Optimizer: true})
		}
		run := count(t, engine.Spec{Torch: "none"}, &b.Trace)
		if diff := cmp.Diff(c.want, run.Growth); diff != "" || run.Steps != 4 {
			t.Errorf("%s: %d steps; growth: %s", name, run.Steps, diff)
		}
	}
}

func TestALoopsLongestRunGivesItsGrowth(t *testing.T) {
	b := tracetest.New()
	for _, turns := range []int{3, 6, 3} {
		for turn := range turns {
			b.Op("cat", "", "train.py:9", 4096)
			if turn < 3 { // Batches are fetched ahead.
				b.Op("_to_copy", "", "train.py:9", 512)
			}
			b.Add(trace.Event{Type: trace.Turn, Loop: 1})
		}
		b.Add(trace.Event{Type: trace.Turn, Loop: 2, Optimizer: true})
	}
	b.Events = b.Events[:len(b.Events)-1] // Three steps would show growth of their own.
	run := count(t, engine.Spec{Torch: "none"}, &b.Trace)
	if diff := cmp.Diff([]report.Growth{{Where: "train.py:9", BytesPerStep: 4096, Operator: "cat"}}, run.Growth); diff != "" {
		t.Error(diff)
	}
}

func TestLargerInputsAreNoGrowth(t *testing.T) {
	for _, c := range []struct{ turns, inputRise, want int }{{3, 0, 0}, {6, 0, 1}, {6, 512, 0}} {
		b := tracetest.New()
		b.Account.Finished = true
		held := b.Op("cat", "", "eval.py:4", 4096)
		for turn := range c.turns {
			b.Free(b.Tensor(report.Inputs, int64(512+c.inputRise*turn)))
			larger := b.Op("cat", "", "eval.py:4", int64(4096*(turn+2)))
			b.Free(held)
			held = larger
			b.Add(trace.Event{Type: trace.Turn})
		}
		if run := count(t, engine.Spec{Torch: "none"}, &b.Trace); len(run.Growth) != c.want {
			t.Errorf("%+v: growth %v", c, run.Growth)
		}
	}
}
