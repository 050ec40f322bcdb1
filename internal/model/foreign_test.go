package model

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
)

// Models that we did not write, at the sizes that they are trained at.
var foreign = []struct {
	name, input  string
	amp          conv.DType
	convolutions int
	parameters   int64
}{
	{"torchvision.models.video:r3d_18()", "8x3x16x112x112", "", 20, 33371472},
	{"torchvision.models:resnet50", "64x3x224x224", "", 53, 25557032},
	{"testdata/monai_nets.py:unet", "2x1x128x160x112", "", 23, 4806481},
	{"testdata/monai_nets.py:dynunet", "2x1x128x160x112", "", 23, 16543650},
	{"testdata/monai_nets.py:dynunet(deep_supervision=True)", "2x1x128x160x112", conv.FP16, 25, 16544038},
}

// The first model and the last stand for their libraries. TestLiveBytesAgreeWithARealCPURun has the others too.
func TestForeignModels(t *testing.T) {
	for _, index := range []int{0, len(foreign) - 1} {
		m := foreign[index]
		t.Run(m.name, func(t *testing.T) {
			f := open(t, "2.10", planned(t, "a100-80gb"), m.name)
			report := f.run(Request{Inputs: inputs(t, m.input), Train: true, Changes: Changes{AMP: m.amp}})
			if report.Fits == nil || !*report.Fits || report.Evidence != results.Planned || len(report.Growth) > 0 {
				t.Errorf("%q, %s, growth %v", report.Verdict(), report.Evidence, report.Growth)
			}
			layers := slices.DeleteFunc(report.Layers, func(l *Layer) bool { return l.Convolution == nil })
			if len(layers) != m.convolutions {
				t.Errorf("%d convolutions, want %d", len(layers), m.convolutions)
			}
			for _, l := range layers {
				if (l.Case.DType == conv.FP16) != (m.amp == conv.FP16) || l.Algorithm == "" || l.WorkspaceBytes == nil || l.Case.Pass != conv.Train {
					t.Errorf("%s is %v, by %q", l.Module, l.Case, l.Algorithm)
				}
			}
			// Adam keeps two moments.
			if last := report.Timeline.Points[len(report.Timeline.Points)-1]; last.Of(Gradients) != 4*m.parameters || last.Of(OptimizerState) != 8*m.parameters {
				t.Errorf("%d B of gradients and %d B of state, for %d parameters", last.Of(Gradients), last.Of(OptimizerState), m.parameters)
			}
		})
	}
}

// BenchmarkForeignModels times all that the command does, from starting Python to flagging cliffs.
func BenchmarkForeignModels(b *testing.B) {
	for _, m := range foreign {
		b.Run(m.name, func(b *testing.B) {
			for b.Loop() {
				f := open(b, "2.10", planned(b, "a100-80gb"), m.name)
				report := f.run(Request{Inputs: inputs(b, m.input), Train: true, Changes: Changes{AMP: m.amp}})
				if err := f.FindCliffs(b.Context(), report); err != nil {
					b.Fatal(err)
				}
				f.Close()
			}
		})
	}
}

func TestLiveBytesAgreeWithARealCPURun(t *testing.T) {
	const models = "r3d_18 resnet50 unet dynunet reentrant nonreentrant"
	onCPU := exec.CommandContext(t.Context(), "sh", "-c", `"$0" testdata/live.py cpu `+models, testenv.Python(t, "2.10"))
	output, err := onCPU.Output()
	want := rows(string(output), "live")
	if err != nil || len(want) != 6 {
		t.Fatalf("the real run: %v\n%s", err, output)
	}
	f := open(t, "2.10", bare, "testdata/live.py cuda "+models)
	f.run(Request{})
	if diff := cmp.Diff(want, rows(f.output(), "live")); diff != "" {
		t.Errorf("live bytes after each module and each weight's gradient (-real +traced):\n%s", diff)
	}
}
