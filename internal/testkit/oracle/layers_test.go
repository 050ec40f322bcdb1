package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// randomLayer returns a layer that fits on the card. One in ten is large enough to meet the limits of 32-bit indices.
func randomLayer(r *rand.Rand) conv.Case {
	isLarge := r.IntN(10) == 0
	for {
		c := conv.Default()
		c.Dims = pick(r, 1, 2, 2, 3, 3)
		shape := func(values ...int64) conv.Shape {
			return conv.Shape{pick(r, values...), pick(r, values...), pick(r, values...)}[:c.Dims]
		}
		c.Batch, c.Groups = pick[int64](r, 1, 1, 2, 8, 32), pick[int64](r, 1, 1, 1, 2, 32)
		c.InChannels = c.Groups * pick[int64](r, 1, 1, 3, 8, 16, 31, 64)
		c.OutChannels = c.Groups * pick[int64](r, 1, 1, 2, 16, 33, 64)
		c.Size, c.Kernel = shape(7, 16, 28, 56, 100, 370), shape(1, 2, 3, 3, 3, 5)
		c.Stride, c.Padding, c.Dilation = shape(1, 1, 2), shape(0, 1, 2), shape(1, 1, 1, 2)
		c.DType = pick(r, conv.FP16, conv.FP16, conv.BF16, conv.FP32, conv.FP32, conv.FP64)
		c.Layout, c.Pass = pick(r, conv.Contiguous, conv.ChannelsLast), pick(r, conv.Forward, conv.Train)
		c.TF32, c.Deterministic, c.Bias, c.Transposed = r.IntN(3) > 0, r.IntN(5) == 0, r.IntN(2) == 0, r.IntN(6) == 0
		if c.Dims == 1 && c.InChannels == 1 {
			c.Layout = conv.Contiguous // docs/evidence.md lists this difference.
		}
		c = c.Normalize()
		if c.Validate() == nil && c.TensorBytes() < 12*units.GiB && isLarge == (c.TensorBytes() > 4*units.GiB) {
			return c
		}
	}
}

// outcome spells what a rehearsal and our rules must agree on.
func outcome(r *results.Record) string {
	if r.Status != results.OK {
		return string(r.Status)
	}
	text := fmt.Sprintf("%s %s, peak %d, reserved %d", r.Backend, r.Algorithm, *r.PeakBytes, *r.ReservedBytes)
	if r.WorkspaceBytes != nil {
		text += fmt.Sprint(", workspace ", *r.WorkspaceBytes)
	}
	return text
}

func runAll(t *testing.T, e *engine.Engine, cases []conv.Case, spec engine.Spec) (records []results.Record) {
	t.Helper()
	var jobs []engine.Job
	for _, c := range cases {
		jobs = append(jobs, engine.Job{Case: c, Spec: spec})
	}
	err := e.RunAll(t.Context(), slices.Values(jobs), func(some []results.Record) error {
		records = append(records, some...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestLayersAgreeWithPyTorch(t *testing.T) {
	t.Parallel()
	eachPyTorch(t, func(t *testing.T, python, card string) {
		random := rand.New(rand.NewPCG(*seed, uint64(card[0])))
		cases := make([]conv.Case, *layerCount)
		for i := range cases {
			cases[i] = randomLayer(random)
		}
		e := engine.New(engine.Options{Python: python, Jobs: 1})
		defer e.Close()
		planned := runAll(t, e, cases, engine.Spec{Device: card})
		for i, rehearsed := range runAll(t, e, cases, engine.Spec{Device: card, Runner: "torch"}) {
			if rehearsed.Evidence != results.Rehearsed || rehearsed.Time != nil || rehearsed.Env.RanOn != "" || rehearsed.Env.GPU != "" {
				t.Fatalf("a rehearsal passes for a measurement: %+v", rehearsed)
			}
			if outcome(&rehearsed) != outcome(&planned[i]) || slices.Contains(rehearsed.WarningCodes, warning.RulesDiffer) {
				t.Errorf("%v\n  PyTorch:   %s %s\n  our rules: %s", rehearsed.Case, outcome(&rehearsed), rehearsed.Reason, outcome(&planned[i]))
			}
		}
		t.Logf("%d layers from seed %d on %v", len(cases), *seed, planned[0].Target)
	})
}
