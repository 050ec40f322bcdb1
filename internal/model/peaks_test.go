package model_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

const (
	publicModels           = "testdata/public_models.py"
	peaksRelease, peaksGPU = "cuda-2.10", "a100-80gb"
)

func TestPeaksAgreeWithARehearsal(t *testing.T) {
	t.Parallel()
	names := []string{"DenseNet121", "UNETR"}
	c := newPeakCheck(t, names)
	for _, name := range names {
		c.compare(t, name, c.traceModel(t, name))
	}
}

// BenchmarkPeaksOfPublicModels makes that check on a dozen models, and times their traces.
func BenchmarkPeaksOfPublicModels(b *testing.B) {
	names := []string{"ResNet50", "EfficientNetB0", "ConvNeXtTiny", "ViTB16", "R3D18",
		"UNet", "DynUNet", "SegResNet", "VNet", "DenseNet121", "UNETR", "SwinUNETR"}
	c := newPeakCheck(b, names)
	for _, name := range names {
		b.Run(name, func(b *testing.B) {
			var run *model.Run
			for b.Loop() {
				run = c.traceModel(b, name)
			}
			b.ReportMetric(c.compare(b, name, run), "%-off")
		})
	}
}

// A peakCheck holds the traces of public models to their rehearsals.
type peakCheck struct {
	tracer    *fixture
	choice    string // the file that names the model to trace
	rehearsed string // what the script printed in a real CUDA PyTorch, with no hook of ours in the process
}

func newPeakCheck(t testing.TB, names []string) *peakCheck {
	e := engine.New(engine.Options{Python: testenv.Python(t, peaksRelease), Jobs: 1})
	defer e.Close()
	pyTorch, err := e.OpenPyTorch(t.Context(), engine.Spec{Device: peaksGPU, Runner: "torch"})
	if err != nil {
		t.Fatal(err)
	}
	var complaints bytes.Buffer
	script := exec.CommandContext(t.Context(), pyTorch.Python.Path, append([]string{publicModels}, names...)...)
	script.Env, script.Stderr = append(os.Environ(), pyTorch.Environment...), &complaints
	output, err := script.Output()
	if err != nil {
		t.Fatalf("the rehearsal: %v\n%s", err, &complaints)
	}
	choice := filepath.Join(t.TempDir(), "name")
	subject := fmt.Sprintf("%s:NamedIn(%q)", publicModels, choice)
	return &peakCheck{open(t, peaksRelease, engine.Spec{Device: peaksGPU}, subject), choice, string(output)}
}

func (c *peakCheck) traceModel(t testing.TB, name string) *model.Run {
	if err := os.WriteFile(c.choice, []byte(name), 0o600); err != nil {
		t.Fatal(err)
	}
	return c.tracer.run(trace.Request{Inputs: []trace.Tensor{}})
}

// compare fails unless the most allocated and the most reserved are within 0.5% of the rehearsal's,
// with and without expandable segments. It returns the largest of the four gaps, in percent.
func (c *peakCheck) compare(t testing.TB, name string, run *model.Run) (worst float64) {
	rehearsed := rows(c.rehearsed, name)
	if len(rehearsed) != 2 {
		t.Fatalf("the rehearsal printed:\n%s", c.rehearsed)
	}
	for i, allocator := range []string{"expandable_segments:False", "expandable_segments:True"} {
		run.Trace.OfType(trace.Allocator)[0].Variables = map[string]string{"PYTORCH_CUDA_ALLOC_CONF": allocator}
		r, err := replay.Count(t.Context(), run.Planned, run.Trace)
		if err != nil {
			t.Fatal(err)
		}
		for j, got := range []int64{r.PeakBytes, r.ReservedBytes} {
			want, err := strconv.ParseInt(rehearsed[i][j], 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			gap := 100 * math.Abs(float64(got)/float64(want)-1)
			worst = max(worst, gap)
			tell := t.Logf
			if gap > 0.5 {
				tell = t.Errorf
			}
			tell("%s, %s, %s: %d B rehearsed, %+d B traced", name, allocator, []string{"allocated", "reserved"}[j], want, got-want)
		}
	}
	return worst
}
