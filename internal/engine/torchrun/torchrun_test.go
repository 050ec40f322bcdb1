package torchrun

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

var releases = []string{"1.13", "2.10"}

var memoryOnly = Options{SkipTiming: true, SkipKernels: true}

func environment(t *testing.T, release string) python.Env {
	t.Helper()
	py, err := python.Find(testenv.Python(t, release))
	if err != nil {
		t.Fatal(err)
	}
	return py
}

func start(t *testing.T, py python.Env) *Runner {
	t.Helper()
	r, err := Start(t.Context(), py, Setup{Device: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// layer returns a small Conv2d with some keys changed, given as "key=value ...".
func layer(t *testing.T, settings string) conv.Case {
	t.Helper()
	c := conv.Default()
	for setting := range strings.FieldsSeq("in_channels=4 out_channels=6 size=10x12 kernel=3 " + settings) {
		key, value, _ := strings.Cut(setting, "=")
		if err := c.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	c = c.Normalize()
	if err := c.Validate(); err != nil {
		t.Fatal(err)
	}
	return c
}

func run(t *testing.T, r *Runner, c conv.Case, o Options, want results.Status) Result {
	t.Helper()
	result, err := r.Run(t.Context(), c, o)
	if err != nil || result.Status != want {
		t.Fatalf("%v: status %q (%s), error %v; want %s", c, result.Status, result.Reason, err, want)
	}
	return result
}

func TestRealPyTorch(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			r := start(t, environment(t, release))
			if !strings.HasPrefix(r.Hello.Torch, release) || r.Hello.CuDNN != "" || r.Hello.TotalBytes == 0 {
				t.Errorf("hello %+v", r.Hello)
			}
			t.Run("peaks", func(t *testing.T) { testPeaks(t, r) })
			t.Run("every key", func(t *testing.T) { testEveryKey(t, r) })
			t.Run("timing", func(t *testing.T) { testTiming(t, r) })
			t.Run("out of memory", func(t *testing.T) { testOutOfMemory(t, r) })
		})
	}
}

// testPeaks uses fp64, for which the CPU has PyTorch's own kernel, whose one buffer is known.
func testPeaks(t *testing.T, r *Runner) {
	for _, mode := range []string{"zeros", "replicate"} {
		c := layer(t, "size=8x10x12 dtype=fp64 dilation=2 padding=2 bias=false padding_mode="+mode)
		x, w, y := c.InputBytes(), c.WeightBytes(), c.OutputBytes()
		columns, padded := c.InChannels*27*c.OutputSize().Volume()*8, int64(0)
		gx := x
		if mode != "zeros" {
			padded = c.InChannels * c.PaddedSize().Volume() * 8
			gx = padded
		}
		for pass, extra := range map[conv.Pass]int64{conv.Forward: 0, conv.DataGrad: gx, conv.WeightGrad: w, conv.Train: y + gx + w} {
			c.Pass = pass
			result := run(t, r, c, memoryOnly, results.OK)
			if want := x + w + padded + y + columns + extra; *result.PeakBytes != want || result.Backend != "SlowDilated3d" {
				t.Errorf("%v: peak %d on %s, want %d", c, *result.PeakBytes, result.Backend, want)
			}
		}
	}
}

func testEveryKey(t *testing.T, r *Runner) {
	for _, settings := range []string{
		"size=20 dims=1", "size=20 dims=1 layout=channels_last", "size=5x6x7 layout=channels_last batch=2",
		"layout=channels_last groups=2 stride=2x1", "dtype=bf16 tf32=false deterministic=true",
		"transposed=true stride=2 output_padding=1 padding=1", "size=9 dims=1 transposed=true groups=2 bias=false",
		"padding=same kernel=2x3", "padding=same kernel=4x3 padding_mode=reflect", "padding=1x2 padding_mode=circular",
		"padding_mode=circular", "padding_mode=replicate layout=channels_last",
	} {
		for _, pass := range []string{"fwd", "dgrad", "wgrad", "train"} {
			c := layer(t, settings+" pass="+pass)
			result := run(t, r, c, Options{MostSamples: 2, SkipKernels: true}, results.OK)
			if *result.PeakBytes < c.TensorBytes() || result.Backend == "" || len(result.SamplesMS) == 0 {
				t.Errorf("%v: %+v", c, result)
			}
		}
	}
}

func testTiming(t *testing.T, r *Runner) {
	var order string
	note := func(hook string) func() { return func() { order += hook } }
	o := Options{MostSamples: 5, TimeLimit: time.Minute, BeforeMemory: note("b"), AfterMemory: note("m"), AfterTiming: note("t")}
	result := run(t, r, layer(t, "dtype=fp64 pass=train benchmark=true"), o, results.OK)
	if len(result.SamplesMS) != 5 || result.Stopped != "sample limit" || result.SamplesMS[0] <= 0 || result.FirstCallMS <= 0 || order != "bmt" {
		t.Errorf("%+v, hooks %q", result, order)
	}
	if result.TrialPeakBytes == nil || *result.TrialPeakBytes != *result.PeakBytes || result.Warnings != nil {
		t.Errorf("%+v", result)
	}
	var names string
	for _, kernel := range result.Kernels {
		names += kernel.Name + " "
	}
	if !strings.Contains(names, "_slow_conv2d_forward") || !strings.Contains(names, "_slow_conv2d_backward") {
		t.Errorf("kernels %s", names)
	}
	if result = run(t, r, layer(t, "batch=3"), Options{TimeLimit: 1, SkipKernels: true}, results.OK); len(result.SamplesMS) != 1 || result.Stopped != "time limit" {
		t.Errorf("%+v", result)
	}
}

func testOutOfMemory(t *testing.T, r *Runner) {
	c := layer(t, "size=100x100x100 in_channels=2 out_channels=1 kernel=5 dtype=fp64 dilation=2")
	result := run(t, r, c, Options{LimitBytes: 500 << 20}, results.OOM)
	if f := result.Failure; f == nil || f.RequestedBytes != 2*125*c.OutputSize().Volume()*8 || !f.Exact || result.Backend != "SlowDilated3d" {
		t.Errorf("%+v, failure %+v; want the column buffer", result, f)
	}
	c = layer(t, "size=1000000x1000000")
	if result = run(t, r, c, Options{}, results.OOM); result.Failure.RequestedBytes != c.InputBytes() || result.SamplesMS != nil {
		t.Errorf("%+v; want the input", result)
	}
	run(t, r, layer(t, ""), memoryOnly, results.OK)
}

func TestFaultsCostOneCase(t *testing.T) {
	py := environment(t, "1.13")
	dir, _ := filepath.Abs("testdata")
	t.Setenv("PYTHONPATH", dir)
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	r := start(t, py)
	for _, fault := range []struct {
		channels string
		status   results.Status
		reason   string
	}{
		{"94", results.Unsupported, "this kernel is not implemented"},
		{"91", results.Crashed, "Python ended with signal: segmentation fault"},
		{"92", results.Timeout, "no answer in 300ms"},
		{"93", results.Crashed, "CUDA error: an illegal memory access was encountered"},
	} {
		run(t, r, layer(t, ""), memoryOnly, results.OK)
		var o Options
		if fault.status == results.Timeout {
			o.Timeout = 300 * time.Millisecond
		}
		result := run(t, r, layer(t, "out_channels="+fault.channels), o, fault.status)
		if !strings.HasPrefix(result.Reason, fault.reason) || (r.process != nil) != (fault.status == results.Unsupported) {
			t.Errorf("reason %q, process %v; want %q", result.Reason, r.process, fault.reason)
		}
	}
	if result := run(t, r, layer(t, "out_channels=95"), Options{}, results.OK); result.PeakBytes == nil || result.SamplesMS != nil || len(result.Warnings) != 1 {
		t.Errorf("a crash in timing gave %+v; want the peak and a warning", result)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := r.Run(ctx, layer(t, "out_channels=92"), Options{}); !errors.Is(err, context.DeadlineExceeded) || r.process != nil {
		t.Errorf("cancelling gave %v", err)
	}
	t.Setenv("FAULT", "import")
	if _, err := Start(t.Context(), py, Setup{Device: "cpu"}); err == nil || !strings.Contains(err.Error(), "ModuleNotFoundError") {
		t.Errorf("a broken PyTorch gave %v", err)
	}
}

func TestCachedPlansAreNotReusedWhereTheyCouldDiffer(t *testing.T) {
	usual, starved := layer(t, ""), layer(t, "batch=2")
	r := Runner{planned: map[conv.Problem]bool{usual.Problem(conv.Forward): true, starved.Problem(conv.Forward): false}}
	for settings, want := range map[string]bool{
		"bias=false": false, "benchmark=true pass=train": true, "benchmark=true pass=dgrad": false, "batch=2": true, "batch=3 benchmark=true": false,
	} {
		if got := r.stale(layer(t, settings)); got != want {
			t.Errorf("%s: stale is %v", settings, got)
		}
	}
}

// Later releases run these lines for real, over the rehearsal's stand-in. PyTorch 1.13 cannot.
func TestCUDALinesAgainstTheOldestSignatures(t *testing.T) {
	t.Parallel()
	if output, err := exec.Command(testenv.Python(t, "1.13"), "-B", "testdata/cuda_test.py").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestStartSaysWhatIsMissing(t *testing.T) {
	for want, py := range map[string]python.Env{
		"needs a Python": {}, "has no PyTorch": {Path: "/p"}, "1.13 or later": {Path: "/p", Torch: "1.9.1+cu111"},
	} {
		if _, err := Start(t.Context(), py, Setup{Device: "cpu"}); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	py := environment(t, "1.13")
	if _, err := Start(t.Context(), py, Setup{Device: "a100-80gb"}); !usererr.IsBad(err) {
		t.Errorf("a profile gave %v", err)
	}
	if _, err := Start(t.Context(), py, Setup{Device: "cuda:0"}); err == nil || !strings.Contains(err.Error(), "built without CUDA") {
		t.Errorf("a CPU build gave %v", err)
	}
}
