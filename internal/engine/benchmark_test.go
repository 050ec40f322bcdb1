package engine_test

import (
	"slices"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

func TestBenchmarkClaimsNothingThatACandidateWouldUndo(t *testing.T) {
	b := planning(t, engine.Options{}, "9.20")
	const layer = unetLayer + "device=h100-80gb torch=2.11 cudnn=9.20 "
	for _, benchmark := range []string{"false", "true"} {
		before := planOne(t, b, layer+"in_channels=56 benchmark="+benchmark)
		after := planOne(t, b, layer+"in_channels=62 benchmark="+benchmark)
		cliff, isCliff := results.Between("in_channels", &before, &after)
		if benchmark == "false" {
			if !isCliff || !after.LacksTensorCores() || after.PeakHighBytes != nil {
				t.Errorf("without benchmark: cliff %v, %+v", isCliff, after)
			}
			continue
		}
		low, high := after.PeakRange()
		if units.Bytes(low) != "5.99 GiB" || units.Bytes(high) != "11.99 GiB" || *after.PeakBytes > high {
			t.Errorf("the peak is %d, from %d to %d", *after.PeakBytes, low, high)
		}
		if isCliff || !after.HasTensorCores() || after.TensorCoreCandidate == "" {
			t.Errorf("cliff %v, tensor cores %v in %q", cliff.Kinds, *after.TensorCores, after.TensorCoreCandidate)
		}
	}
}

// The plans are those of a rehearsal with each variable.
func TestVariablesAreAppliedOrDoubtedAndRecorded(t *testing.T) {
	const layer = "batch=2 in_channels=64 out_channels=64 size=96x96x96 kernel=3 padding=1 dtype=fp32 " +
		"device=h100-80gb torch=2.11 cudnn=9.20"
	for _, test := range []struct {
		name, value, engine, code string
		doubted                   bool
	}{
		{"NVIDIA_TF32_OVERRIDE", "0", "eng70", "variable-applied", false},
		{"TORCH_CUDNN_USE_HEURISTIC_MODE_B", "1", "eng38", "variable-ignored", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv(test.name, test.value)
			r := planOne(t, planning(t, engine.Options{}, "9.20"), layer)
			if r.Engine() != test.engine || !slices.Contains(r.WarningCodes, test.code) ||
				r.Env.Variables != test.name+"="+test.value || (len(r.Doubts()) > 0) != test.doubted {
				t.Errorf("%s, with %q, under %q", r.Algorithm, r.Warnings, r.Env.Variables)
			}
		})
	}
}
