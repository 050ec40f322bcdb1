package model

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

func TestLightningOnFourGPUsReachesItsValidation(t *testing.T) {
	f := open(t, "2.10", bare, "testdata/lightning_fit.py")
	report := f.run(Request{Steps: 3})
	steps := rows(f.output(), "step")
	if len(steps) != 3 || steps[0][0] != "4" || len(rows(f.output(), "ended")) != 1 || !report.Coverage.Finished {
		t.Errorf("%+v, warnings %q:\n%s", report.Coverage, report.Warnings, f.output())
	}
	if want := lineOf(t, "testdata/lightning_fit.py", "x.repeat"); report.PeakAt.Where != want {
		t.Errorf("the peak is in %v, want %s", report.PeakAt, want)
	}
}

func TestMONAIsSlidingWindowRunsOutAfterItsLoop(t *testing.T) {
	report := open(t, "2.10", planned(t, "rtx-4090"), "testdata/sliding_window.py").run(Request{})
	if report.OOM == nil || report.OOM.Where != lineOf(t, "testdata/sliding_window.py", "softmax") || report.Peak() != "29.88 GiB" {
		t.Errorf("%q", report.Verdict())
	}
	if inputs := report.AtPeak.Of(Inputs); inputs != 600*units.MiB {
		t.Errorf("the inputs have %d bytes; the buffer for the output is none of them", inputs)
	}
}

func TestADiffusersVAEDecodes(t *testing.T) {
	f := open(t, "2.10", bare, "diffusers:AutoencoderKLWan(base_dim=8,num_res_blocks=1).decode")
	report := f.run(Request{Inputs: inputs(t, "1x16x4x90x160"), DType: conv.BF16})
	isLast := func(l *Layer) bool {
		return l.Module == "decoder.conv_out" && l.Convolution != nil && strings.HasSuffix(l.Case.Size.String(), "722x1282")
	}
	if !slices.ContainsFunc(report.Layers, isLast) || len(report.Growth) > 0 || !report.Coverage.Finished {
		t.Errorf("%q; %d layers, growth %v", report.Verdict(), len(report.Layers), report.Growth)
	}
}
