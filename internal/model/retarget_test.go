package model_test

import (
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

func TestAReplayOnAnotherTargetNeedsNoPython(t *testing.T) {
	target := engine.Spec{Device: "rtx-3090", Torch: "2.9.1", CuDNN: "none"}
	f := open(t, "1.13", target, "torch.nn:Conv3d(64,32,3,padding=1)")
	run := f.run(trace.Request{Inputs: inputs(t, "1x64x200x200x200"), DType: "fp16"})
	f.Close()
	other, err := run.On(t.Context(), target.UnderRelease("2.10"))
	if err != nil {
		t.Fatal(err)
	}
	if run.OOM == nil || other.OOM != nil || other.PeakBytes > 2*units.GiB || other.Target.Torch != "2.10.0" {
		t.Errorf("under 2.9.1: %q; under %s: %q", run.Verdict(), other.Target.Torch, other.Verdict())
	}
}
