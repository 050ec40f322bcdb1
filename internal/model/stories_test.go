package model_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"encoding/json"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
)

// The stories come from the PyTorch forum, and their figures from real GPUs.

func TestPaddingModeDoublesADiscriminator(t *testing.T) {
	reported := map[string][]float64{
		"zeros":     {0.251, 1.892, 3.533, 3.943, 4.353, 4.456, 4.559, 4.584, 4.610},
		"replicate": {0.251, 3.716, 7.179, 8.064, 8.949, 9.180, 9.411, 9.475, 9.538},
	}
	held := map[string]report.Breakdown{}
	for mode, want := range reported {
		f := open(t, "2.10", planned(t, "a100-80gb"), "testdata/discriminator.py "+mode)
		run := f.run(trace.Request{})
		held[mode] = run.HeldForBackward
		got := strings.Fields(f.output())
		if len(got) != len(want) {
			t.Fatalf("%s: the script printed %q", mode, got)
		}
		for i, text := range got {
			if bytes, _ := strconv.ParseFloat(text, 64); math.Abs(bytes/units.GiB/want[i]-1) > 0.005 {
				t.Errorf("%s, figure %d: %.3f GiB, want %.3f", mode, i, bytes/units.GiB, want[i])
			}
		}
		if first := firstConvolution(run).Case; first.PaddingMode != conv.PaddingMode(mode) || first.Size.String() != "3x256x640" {
			t.Errorf("%s: the first layer is %v", mode, first)
		}
	}
	with, without := held["replicate"], held["zeros"]
	if gap := float64(with.Of(report.PaddedCopies)) / units.GiB; math.Abs(gap/(9.538-4.610)-1) > 0.005 || without.Of(report.PaddedCopies) != 0 {
		t.Errorf("padded copies hold %.3f GiB, and %d B with zeros", gap, without.Of(report.PaddedCopies))
	}
	if with.Total()-with.Of(report.PaddedCopies) != without.Total() {
		t.Errorf("the modes differ in more than padded copies: %v and %v", with, without)
	}
}

func TestZeroPaddingIsARemedy(t *testing.T) {
	target := planned(t, "a100-80gb")
	target.Memory = 4 * units.GiB
	f := open(t, "2.10", target, "testdata/discriminator.py:discriminator")
	run := f.run(trace.Request{Inputs: inputs(t, "16x3x3x256x640"), Train: true})
	if err := advice.FindRemedies(t.Context(), run); err != nil {
		t.Fatal(err)
	}
	works := func(r report.Remedy) bool { return r.Flags == "--padding-mode zeros" && fits(r) }
	if run.OOM == nil || !slices.ContainsFunc(run.Remedies, works) {
		t.Errorf("OOM %v, remedies %+v", run.OOM, run.Remedies)
	}
}

func TestHalfUNetCannotTrainIn24GiB(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			f := open(t, release, planned(t, "rtx-3090"), "testdata/half_unet.py:HalfUNet")
			request := trace.Request{Inputs: inputs(t, "128x1x256x256")}
			if run := f.run(request); run.OOM != nil || run.Fits == nil || !*run.Fits {
				t.Errorf("inference: %q", run.Verdict())
			}

			request.Train = true
			run := f.run(request)
			if run.OOM == nil || *run.Fits {
				t.Fatalf("training: %q", run.Verdict())
			}
			if testenv.Updating() && release == "2.10" {
				saveTrace(t, "replay/testdata/half_unet.json.gz", run.Trace)
			}
			where := lineOf(t, "testdata/half_unet.py", "up(x)")
			want := report.Moment{Operator: "upsample_bilinear2d", Allocation: "output", Module: "up.2", Class: "Upsample", Where: where, Phase: trace.Forward, Step: 1}
			if diff := cmp.Diff(want, run.OOM.Moment); diff != "" {
				t.Error(diff)
			}
			if run.OOM.RequestedBytes != 2*units.GiB || units.Bytes(run.OOM.AllocatedBytes) != "21.72 GiB" {
				t.Errorf("it asks for %d with %d allocated", run.OOM.RequestedBytes, run.OOM.AllocatedBytes)
			}
			if run.AtPeak.Total() != run.PeakBytes || run.AtPeak.Of(report.Rounding) < 0 || len(run.Growth) > 0 {
				t.Errorf("at the peak of %d: %v; growth %v", run.PeakBytes, run.AtPeak, run.Growth)
			}

			if err := advice.FindRemedies(t.Context(), run); err != nil {
				t.Fatal(err)
			}
			fitting := map[string]bool{}
			for _, flag := range []string{"--batch", "--checkpoint", "--amp", "--layout"} {
				isAlone := func(r report.Remedy) bool { return strings.HasPrefix(r.Flags, flag) && r.Kind != remedy.Combined }
				fitting[flag] = slices.ContainsFunc(run.Remedies, func(r report.Remedy) bool { return isAlone(r) && fits(r) })
			}
			// PyTorch 1.13 does not autocast the upsampling to fp32, so there mixed precision is enough.
			if diff := cmp.Diff(map[string]bool{"--batch": true, "--checkpoint": true, "--amp": release == "1.13", "--layout": false}, fitting); diff != "" {
				t.Errorf("%s\n%+v", diff, run.Remedies)
			}
		})
	}
}

func TestALayerPastThe32BitLimitGetsALayersCures(t *testing.T) {
	f := open(t, "1.13", planned(t, "a100-80gb"), "torch.nn:Conv3d(64,32,3,padding=1)")
	run := f.cured(trace.Request{Inputs: inputs(t, "1x64x370x370x250"), DType: conv.FP16})
	for _, flags := range []string{"--enable guard", "--torch 2.8.0"} {
		if r := remedyWith(t, run, flags); !r.MayCure() || *r.PeakBytes > 12*units.GiB {
			t.Errorf("%+v", r)
		}
	}
	if !strings.Contains(string(run.Cause), "32-bit limit") {
		t.Errorf("the cause is %q", run.Cause)
	}
}

func TestGrowth(t *testing.T) {
	for _, c := range []struct {
		release, script, line, operator string
		bytes                           int64
	}{
		{"2.10", "cached_samples.py leak", ".cuda()\n        print", "_to_copy", 30 * 12 * 2 * 320 * 320 * 4},
		{"1.13", "cached_samples.py clean", "", "", 0},
		// A reduced loss keeps the storage of the losses that it was reduced from.
		{"1.13", "broadcast_loss.py leak", "mse_loss", "mse_loss", 5000 * 5000 * 4},
		{"2.10", "broadcast_loss.py clean", "", "", 0},
		{"1.13", "train.py --leak training", "history.append", "_to_copy", 8 * 3 * 16 * 16 * 16 * 4},
		{"1.13", "train.py --leak validation --accumulate 3", "kept.append", "_softmax", 8 * 3 * 16 * 16 * 16 * 4},
	} {
		t.Run(c.script, func(t *testing.T) {
			want := []report.Growth{}
			if c.bytes > 0 {
				want = append(want, report.Growth{Where: lineOf(t, "testdata/"+strings.Fields(c.script)[0], c.line), BytesPerStep: c.bytes, Operator: c.operator})
			}
			run := open(t, c.release, bare, "testdata/"+c.script).run(trace.Request{Steps: 4})
			if diff := cmp.Diff(want, run.Growth); diff != "" {
				t.Errorf("%d steps; growth: %s", run.Steps, diff)
			}
		})
	}
}

// saveTrace writes a trace for the tests of package replay, which need no Python.
func saveTrace(t *testing.T, path string, recorded *trace.Trace) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(w).Encode(recorded), w.Close(), os.WriteFile(path, packed.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}
