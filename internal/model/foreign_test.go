package model_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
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
			run := f.run(trace.Request{Inputs: inputs(t, m.input), Train: true, Changes: trace.Changes{AMP: m.amp}})
			if run.Fits == nil || !*run.Fits || run.Evidence != results.Planned || len(run.Growth) > 0 {
				t.Errorf("%q, %s, growth %v", run.Verdict(), run.Evidence, run.Growth)
			}
			layers := slices.DeleteFunc(run.Layers, func(l *report.Layer) bool { return l.Convolution == nil })
			if len(layers) != m.convolutions {
				t.Errorf("%d convolutions, want %d", len(layers), m.convolutions)
			}
			for _, l := range layers {
				if (l.Case.DType == conv.FP16) != (m.amp == conv.FP16) || l.Algorithm == "" || l.WorkspaceBytes == nil || l.Case.Pass != conv.Train {
					t.Errorf("%s is %v, by %q", l.Module, l.Case, l.Algorithm)
				}
			}
			// Adam keeps two moments.
			if last := run.Timeline.Points[len(run.Timeline.Points)-1]; last.Of(report.Gradients) != 4*m.parameters || last.Of(report.OptimizerState) != 8*m.parameters {
				t.Errorf("%d B of gradients and %d B of state, for %d parameters", last.Of(report.Gradients), last.Of(report.OptimizerState), m.parameters)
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
				run := f.run(trace.Request{Inputs: inputs(b, m.input), Train: true, Changes: trace.Changes{AMP: m.amp}})
				if err := advice.FindCliffs(b.Context(), run); err != nil {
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
	f.run(trace.Request{})
	if diff := cmp.Diff(want, rows(f.output(), "live")); diff != "" {
		t.Errorf("live bytes after each module and each weight's gradient (-real +traced):\n%s", diff)
	}
}
