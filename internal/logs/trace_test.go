package logs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestRealProfilerTraces(t *testing.T) {
	const (
		first      = "fp32 Conv2d(3, 8, 3, stride=2, padding=1) on 2x3x16x24, "
		padded     = "fp32 Conv2d(8, 8, (2, 3), padding=(0, 1), groups=2, bias=False) on 2x8x9x12, " // PyTorch adds the odd row.
		transposed = "fp32 ConvTranspose2d(8, 4, 3, stride=2, padding=1, output_padding=1) on 2x8x8x12, "
	)
	dir := t.TempDir()
	cmd := exec.Command(testenv.Python(t, "2.10"), "testdata/write_trace.py", dir+"/with.json.gz", dir+"/without.json")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	log := expect(t, read("with.json.gz"),
		first+"fwd: ran 2", padded+"fwd: ran 2", transposed+"fwd: ran 2",
		transposed+"dgrad: ran 2", transposed+"wgrad: ran 2", padded+"dgrad: ran 2", padded+"wgrad: ran 2",
		first+"wgrad: ran 2", // Its input needs no gradient.
		"bf16 Conv1d(4, 4, 3) on 1x4x20, fwd: ran 1",
		"fp32 Conv3d(4, 4, 3) on 1x4x5x5x5, fwd, channels_last, no TF32, benchmark: ran 1; "+notPacked)
	if log == nil || log.Format != Profiler || log.Torch != "" || log.CuDNNIsOff || log.IsPartial {
		t.Errorf("%+v", log)
	}
	expect(t, read("without.json"), "f is a profiler's trace, but none of its convolutions makes a case:",
		"  aten::_convolution, 3 times: the trace has no shapes; profile with record_shapes=True, in PyTorch 2.1 or later")
}

// The card is as Kineto's DeviceProperties.cpp writes one.
const (
	gpuTraceStart = `{"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": "NVIDIA GeForce RTX 4090", ` +
		`"totalGlobalMem": 25386352640, "computeMajor": 8, "computeMinor": 9, "numSms": 128}], "traceEvents": [`
	outerEvent = `{"ph": "X", "name": "aten::_convolution", "tid": 1, "ts": 10.5, "dur": 5, "args": {` +
		`"Concrete Inputs": ["", "", "", "[1]", "[1]", "[1]", "False", "[0]", "1", "False", "False", "True", "True"], ` +
		`"Input type": ["c10::Half", "c10::Half"], "Input Strides": [[256, 64, 8, 1], [36, 9, 3, 1]], "Input Dims": [[2, 4, 8, 8], [6, 4, 3, 3]]}},`
	innerEvent = `{"ph": "X", "name": "aten::cudnn_convolution", "tid": 1, "ts": 11, "dur": 3, "args": {` +
		`"Concrete Inputs": ["", "", "[1, 1]", "[1, 1]", "[1, 1]", "1", "False", "False", "True"], ` +
		`"Input type": ["c10::Half", "c10::Half"], "Input Strides": [[256, 64, 8, 1], [36, 9, 3, 1]], "Input Dims": [[2, 4, 8, 8], [6, 4, 3, 3]]}},`
	gpuTraceEnd = `{"ph": "X", "cat": "kernel", "name": "cudnn::implicit_convolution_sgemm"}]}`
	gpuTrace    = gpuTraceStart + outerEvent + innerEvent + gpuTraceEnd
	tracedCase  = "fp16 Conv2d(4, 6, 3, padding=1, bias=False) on 2x4x8x8, fwd: ran 1"
)

func TestTraceForms(t *testing.T) {
	if log := expect(t, gpuTrace, tracedCase); log == nil || log.Device != "rtx-4090" {
		t.Errorf("%+v", log)
	}
	expect(t, gpuTraceStart+innerEvent+gpuTraceEnd, tracedCase+"; it calls aten::cudnn_convolution itself, past PyTorch's rules")
	expect(t, gpuTraceStart+outerEvent+`{"ph": "X", "name": "quantized::conv2d_relu"}]}`, tracedCase,
		"left out quantized::conv2d: a case describes only the convolutions of torch.nn on a GPU")

	withoutCuDNN := strings.Replace(gpuTrace, `"True", "True"`, `"False", "True"`, 1)
	if log := expect(t, withoutCuDNN, tracedCase); log == nil || !log.CuDNNIsOff {
		t.Errorf("%+v", log)
	}
	cut, err := Read(strings.NewReader(gpuTraceStart+outerEvent+innerEvent[:50]), "f")
	if got := spell(cut, err); got[0] != tracedCase || !cut.IsPartial || !strings.Contains(got[1], "cut short") {
		t.Errorf("%q", got)
	}
}
