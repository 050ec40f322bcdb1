package model_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
)

func TestBenchmarkWinsTensorCoresBackForAModel(t *testing.T) {
	t.Parallel()
	target := engine.Spec{Device: "h100", Torch: "2.11", CuDNN: testenv.CuDNN(t, "9.20")}
	f := open(t, "2.10", target, "torch.nn:Conv3d(62, 32, 3, padding=1)")
	request := trace.Request{Inputs: inputs(t, "1x62x370x370x250"), DType: conv.FP16}
	plain := f.run(request)
	request.Changes.Benchmark = true
	raced := f.run(request)
	for _, err := range []error{advice.FindCliffs(t.Context(), plain), advice.FindRemedies(t.Context(), plain),
		advice.FindCliffs(t.Context(), raced)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	helps := func(r report.Remedy) bool { return r.Kind == remedy.Benchmark && r.Helps && r.Flags == "--benchmark" }
	if plain.PeakHighBytes != nil || !slices.ContainsFunc(plain.Remedies, helps) {
		t.Errorf("without benchmark: %v, %+v", plain.PeakHighBytes, plain.Remedies)
	}
	cliff := firstConvolution(raced).Cliff
	if units.Bytes(*raced.PeakHighBytes) != "11.99 GiB" || len(raced.Unchecked) > 0 || cliff != nil && cliff.Side == "on" {
		t.Errorf("with it: %q, %+v", raced.Verdict(), cliff)
	}
}

func TestOnlyWhatBearsOnTheVerdictIsSaid(t *testing.T) {
	t.Setenv("PYTORCH_ALLOC_CONF", "expandable_segments:True")
	target := planned(t, "rtx-3090")
	target.Torch = "2.9"
	f := open(t, "2.10", target, "torch.nn:Sequential(Conv2d(64, 256, 1), Upsample(scale_factor=2))")
	roomy := f.run(trace.Request{Inputs: inputs(t, "256x64x56x56"), DType: conv.FP16})
	says := func(texts []string, part string) bool { return strings.Contains(strings.Join(texts, "\n"), part) }
	if !says(roomy.Warnings, "ignores PYTORCH_ALLOC_CONF") || says(roomy.Warnings, "cuBLASLt") || roomy.Expandable {
		t.Errorf("with room to spare: %q", roomy.Warnings)
	}

	target.Memory = roomy.ReservedBytes + roomy.Planned.Profile.ContextBytes + units.MiB
	tight, err := roomy.On(t.Context(), target)
	if err != nil || !tight.Close || !says(tight.Warnings, "cuBLASLt") {
		t.Errorf("in a close fit: %v, %q", err, tight.Warnings)
	}

	huge := f.run(trace.Request{Inputs: inputs(t, "1024x64x56x56"), DType: conv.FP16})
	old, err := huge.On(t.Context(), engine.Spec{Torch: "2.1", CuDNN: "none"})
	if err != nil || !says(old.Unchecked, "limits in PyTorch 2.1.2") || says(huge.Unchecked, "limits") {
		t.Errorf("past 2³¹ elements: %v, %q", err, old.Unchecked)
	}
}
