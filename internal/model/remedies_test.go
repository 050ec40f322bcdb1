package model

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
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/units"
)

func (f *fixture) cured(r Request) *Report {
	f.t.Helper()
	report := f.run(r)
	if err := f.FindCliffs(f.t.Context(), report); err != nil {
		f.t.Fatal(err)
	}
	if err := f.FindRemedies(f.t.Context(), report); err != nil {
		f.t.Fatal(err)
	}
	return report
}

func remedyWith(t *testing.T, report *Report, flags string) Remedy {
	t.Helper()
	i := slices.IndexFunc(report.Remedies, func(r Remedy) bool { return strings.HasPrefix(r.Flags, flags) })
	if i < 0 {
		t.Fatalf("no remedy has %s: %+v", flags, report.Remedies)
	}
	return report.Remedies[i]
}

// checkCode pastes each remedy's code into a user's program, at its %s, and wants the promised peak of that.
func checkCode(t *testing.T, target engine.Spec, program string, remedies ...Remedy) {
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
		if got := f.run(Request{}); math.Abs(float64(got.PeakBytes)/float64(r.peak())-1) > 0.001 || *got.Fits != r.fits() {
			t.Errorf("%s promises %d, fits %t; its code gives %d: %q\n%s", r.Text, r.peak(), r.fits(), got.PeakBytes, got.Verdict(), r.Code)
		}
	}
}

func TestTheCodeOfATrainingRemedyGivesItsPeak(t *testing.T) {
	target := planned(t, "a100-80gb")
	target.Torch, target.Memory = "2.10", 2*units.GiB
	f := open(t, "1.13", target, "testdata/curable.py:Trained")
	report := f.cured(Request{Inputs: inputs(t, "2x16x128x128x128"), Train: true, Optimizer: "sgd", Steps: 1})
	var remedies []Remedy
	for _, flags := range []string{"--amp", "--layout", "--padding-mode", "--checkpoint", "--enable gradient_checkpointing", "--batch 1"} {
		remedies = append(remedies, remedyWith(t, report, flags))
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
	report := f.cured(Request{Inputs: inputs(t, "2x32x16x720x1280"), DType: conv.BF16})
	tiling, guard, release := remedyWith(t, report, "--enable tiling"), remedyWith(t, report, "--enable guard"), remedyWith(t, report, "--torch 2.10.0")
	if !tiling.mayCure() || !tiling.ChangesOutput || !guard.mayCure() || release.Code != "pip install torch==2.10.0" ||
		report.Cure == nil || report.Cure.ChangesOutput {
		t.Errorf("the cure is %+v, of %+v", report.Cure, report.Remedies)
	}
	checkCode(t, target, `import torch, curable
model = curable.AutoencoderWithALongName().to("cuda", torch.bfloat16)
x = torch.empty(2, 32, 16, 720, 1280, device="cuda", dtype=torch.bfloat16)
%s
with torch.no_grad():
    model.decode(x)
`, tiling, guard, remedyWith(t, report, "--enable slicing"), remedyWith(t, report, "--layout"))

	upgraded, err := f.on(t.Context(), target.UnderRelease("2.10.0"))
	if err != nil {
		t.Fatal(err)
	}
	if traced, err := upgraded.Run(t.Context(), report.request); err != nil || traced.PeakBytes != release.peak() {
		t.Errorf("a replay under 2.10 peaks at %d, and a trace gives %+v, %v", release.peak(), traced, err)
	}

	for _, width := range []int{80, 120} {
		t.Setenv("COLUMNS", fmt.Sprint(width))
		var out strings.Builder
		if err := report.Write(&out, false); err != nil {
			t.Fatal(err)
		}
		lines := strings.Split(out.String(), "\n")
		head := regexp.MustCompile(`(?s)^Out of memory: .*\nCause: PyTorch 2.9.1 keeps 16-bit 3D .*\nCure: .* it fits`)
		isTooWide := func(line string) bool { return utf8.RuneCountInString(line) > width }
		if !head.MatchString(strings.Join(lines[:5], "\n")) || len(lines) > 75 || slices.ContainsFunc(lines, isTooWide) ||
			strings.Count(out.String(), "on a cliff") != 1 || strings.Count(out.String(), " +6 ") != 2 {
			t.Errorf("in %d columns:\n%s", width, &out)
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
		report := open(t, "1.13", target, path).cured(Request{})
		if report.Cause != fragmented || report.Cure == nil || report.Cure.Flags != "--allocator "+setting {
			t.Fatalf("%s: %s The remedies are %+v", release, report.Cause, report.Remedies)
		}
		if release == "2.10" {
			checkCode(t, target, program, *report.Cure)
		}
	}
}

func TestNoCureIsRefusedOrFaulty(t *testing.T) {
	target := planned(t, "a100-80gb")
	target.Torch, target.Memory = "2.10", 10*units.GiB
	f := open(t, "1.13", target, "testdata/curable.py:refused_in_channels_last")
	report := f.cured(Request{Inputs: inputs(t, "33x64x512x512"), DType: conv.FP16})
	if r := remedyWith(t, report, "--layout"); r.fits() || *r.Cures || !strings.Contains(r.Obstacle, "refuses upsample_bilinear2d") {
		t.Errorf("channels-last: %+v", r)
	}

	target = planned(t, "a100-80gb")
	target.Torch, target.Memory = "2.9.1", 8*units.GiB
	f = open(t, "1.13", target, "torch.nn:Conv3d(192,192,3)")
	report = f.cured(Request{Inputs: inputs(t, "1x192x6x362x642"), DType: conv.BF16})
	r := remedyWith(t, report, "--layout")
	if !r.fits() || *r.Cures || !strings.Contains(r.Obstacle, "wrong output") || report.Cure == nil || report.Cure.Kind == remedy.Layout {
		t.Errorf("channels-last is %+v, and the cure %+v", r, report.Cure)
	}
}
