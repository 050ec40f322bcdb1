package model_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
)

func (f *fixture) cured(r trace.Request) *model.Run {
	f.t.Helper()
	run := f.run(r)
	if err := advice.FindCliffs(f.t.Context(), run); err != nil {
		f.t.Fatal(err)
	}
	if err := advice.FindRemedies(f.t.Context(), run); err != nil {
		f.t.Fatal(err)
	}
	return run
}

func remedyWith(t *testing.T, run *model.Run, flags string) report.Remedy {
	t.Helper()
	i := slices.IndexFunc(run.Remedies, func(r report.Remedy) bool { return strings.HasPrefix(r.Flags, flags) })
	if i < 0 {
		t.Fatalf("no remedy has %s: %+v", flags, run.Remedies)
	}
	return run.Remedies[i]
}

// checkCode pastes each remedy's code into a user's program, at its %s, and wants the promised peak of that.
func checkCode(t *testing.T, target engine.Spec, program string, remedies ...report.Remedy) {
	t.Helper()
	testdata, _ := filepath.Abs("testdata")
	path := filepath.Join(t.TempDir(), "program.py")
	write := func(code string) {
		text := fmt.Sprintf("import sys\nsys.path.append(%q)\n", testdata) + fmt.Sprintf(program, code)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("")
	f := open(t, "1.13", target, path)
	for _, r := range remedies {
		write(r.Code)
		if got := f.run(trace.Request{}); math.Abs(float64(got.PeakBytes)/float64(*r.PeakBytes)-1) > 0.001 || *got.Fits != fits(r) {
			t.Errorf("%s promises %d, fits %t; its code gives %d: %q\n%s", r.Text, *r.PeakBytes, fits(r), got.PeakBytes, got.Verdict(), r.Code)
		}
	}
}

func TestTheCodeOfATrainingRemedyGivesItsPeak(t *testing.T) {
	target := planned(t, "a100-80gb")
	target.Torch, target.Memory = "2.10", 2*units.GiB
	f := open(t, "1.13", target, "testdata/curable.py:Trained")
	run := f.cured(trace.Request{Inputs: inputs(t, "2x16x128x128x128"), Train: true, Optimizer: "sgd", Steps: 1})
	var remedies []report.Remedy
	for _, flags := range []string{"--amp", "--layout", "--padding-mode", "--checkpoint", "--enable gradient_checkpointing", "--batch 1"} {
		remedies = append(remedies, remedyWith(t, run, flags))
	}
	checkCode(t, target, `import torch, curable
model, x, y, loss = curable.Trained().cuda(), torch.empty(2, 16, 128, 128, 128, device="cuda"), None, None
def criterion(output, _):
    global y
    y = torch.empty(output.shape, device="cuda")
    return torch.nn.functional.mse_loss(output, y)
%s
if loss is None:
    output = model(x)
    loss = criterion(output, y)
loss.backward()
`, remedies...)
}

// As HunyuanVideo's and Wan's VAEs under PyTorch 2.9.1.
func TestAVideoDecoderGetsItsCauseAndCures(t *testing.T) {
	target := engine.Spec{Device: "rtx-4090", Torch: "2.9.1", CuDNN: planned(t, "").CuDNN}
	f := open(t, "1.13", target, "testdata/curable.py:AutoencoderWithALongName().decode")
	run := f.cured(trace.Request{Inputs: inputs(t, "2x32x16x720x1280"), DType: conv.BF16})
	tiling, guard, release := remedyWith(t, run, "--enable tiling"), remedyWith(t, run, "--enable guard"), remedyWith(t, run, "--torch 2.10.0")
	if !tiling.MayCure() || !tiling.ChangesOutput || !guard.MayCure() || release.Code != "pip install torch==2.10.0" ||
		run.Cure == nil || run.Cure.ChangesOutput {
		t.Errorf("the cure is %+v, of %+v", run.Cure, run.Remedies)
	}
	checkCode(t, target, `import torch, curable
model = curable.AutoencoderWithALongName().to("cuda", torch.bfloat16)
x = torch.empty(2, 32, 16, 720, 1280, device="cuda", dtype=torch.bfloat16)
%s
with torch.no_grad():
    model.decode(x)
`, tiling, guard, remedyWith(t, run, "--enable slicing"), remedyWith(t, run, "--layout"))

	if traced, err := run.Again(t.Context(), run.Trace.Request, target.UnderRelease("2.10.0")); err != nil || traced.PeakBytes != *release.PeakBytes {
		t.Errorf("a replay under 2.10 peaks at %d, and a trace gives %+v, %v", *release.PeakBytes, traced, err)
	}

	if short := run.Document(false).Short(doc.ScreenLines); short.Height() > doc.ScreenLines {
		t.Errorf("the short report does not fit a screen:\n%s", short.Text(doc.ScreenWidth))
	}
	for _, width := range []int{80, 120} {
		out := run.Document(false).Text(width)
		lines := strings.Split(out, "\n")
		head := regexp.MustCompile(`(?s)^Out of memory: .*\nCause:  PyTorch 2.9.1 keeps 16-bit 3D .*\nCure: .* it fits`)
		isTooWide := func(line string) bool {
			isCode := strings.HasPrefix(line, "    convcliff ") || slices.ContainsFunc(run.Cures,
				func(r report.Remedy) bool { return strings.Contains(r.Code, strings.TrimSpace(line)) })
			return utf8.RuneCountInString(line) > width && !isCode
		}
		if !head.MatchString(strings.Join(lines[:5], "\n")) || len(lines) > 75 || slices.ContainsFunc(lines, isTooWide) ||
			strings.Count(out, "on a cliff") != 1 || strings.Count(out, " +6 ") != 2 {
			t.Errorf("in %d columns:\n%s", width, out)
		}
	}
}

func TestTheAllocatorsSettingsAreARemedy(t *testing.T) {
	const program = `%s
import torch
def take(gibibytes):
    return torch.empty(gibibytes << 30, dtype=torch.uint8, device="cuda")
take(20)
a, b, c = take(9), take(1), take(9)
del a, c
take(12)
`
	path := filepath.Join(t.TempDir(), "fragments.py")
	if err := os.WriteFile(path, fmt.Appendf(nil, program, ""), 0o600); err != nil {
		t.Fatal(err)
	}
	for release, setting := range map[string]string{"2.10": "expandable_segments:True", "2.0": "max_split_size_mb:128"} {
		target := engine.Spec{Device: "rtx-4090", Torch: release, CuDNN: "none"}
		run := open(t, "1.13", target, path).cured(trace.Request{})
		if !strings.HasPrefix(string(run.Cause), "The tensors alone would fit") || run.Cure == nil || run.Cure.Flags != "--allocator "+setting {
			t.Fatalf("%s: %s The remedies are %+v", release, run.Cause, run.Remedies)
		}
		if release == "2.10" {
			checkCode(t, target, program, *run.Cure)
		}
	}
}

func TestNoCureIsRefusedOrFaulty(t *testing.T) {
	target := planned(t, "a100-80gb")
	target.Torch, target.Memory = "2.10", 10*units.GiB
	f := open(t, "1.13", target, "testdata/curable.py:refused_in_channels_last")
	run := f.cured(trace.Request{Inputs: inputs(t, "33x64x512x512"), DType: conv.FP16})
	if r := remedyWith(t, run, "--layout"); fits(r) || *r.Cures || !strings.Contains(r.Obstacle, "refuses upsample_bilinear2d") {
		t.Errorf("channels-last: %+v", r)
	}

	target = planned(t, "a100-80gb")
	target.Torch, target.Memory = "2.9.1", 8*units.GiB
	f = open(t, "1.13", target, "torch.nn:Conv3d(192,192,3)")
	run = f.cured(trace.Request{Inputs: inputs(t, "1x192x6x362x642"), DType: conv.BF16})
	r := remedyWith(t, run, "--layout")
	if !fits(r) || *r.Cures || !strings.Contains(r.Obstacle, "wrong output") || run.Cure == nil || run.Cure.Kind == remedy.Layout {
		t.Errorf("channels-last is %+v, and the cure %+v", r, run.Cure)
	}
}
