// Package firstplan builds a bare C loop over cuDNN. Tests hold convcliff's plans
// to its answers, and benchmarks hold convcliff's speed to its rate. Only they import it.
package firstplan

import (
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/testkit/gputest"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

//go:embed testdata/firstplan.c
var source string

// A Loop is the built program, bound to one cuDNN and device.
type Loop struct {
	program, driver, device string
}

// Build compiles the loop. It uses NVIDIA's own driver stub, and convcliff's stub of cuBLASLt.
func Build(t testing.TB, cudnn, device string) Loop {
	t.Helper()
	library, headers := testenv.CuDNN(t, cudnn), testenv.Prefix(t, "headers-cuda12")
	cuda, _ := filepath.Glob(filepath.Join(headers, "targets", "*-linux"))
	profile, err := devices.Load(device)
	if err != nil || len(cuda) == 0 {
		t.Fatalf("no device %s (%v), or no CUDA headers in %s", device, err, headers)
	}
	loop := Loop{filepath.Join(t.TempDir(), "firstplan"), filepath.Join(cuda[0], "lib", "stubs", "libcuda.so"),
		string(profile.CuDNNJSON())}
	gcc := exec.Command(testenv.Program(t, "gcc"), "-O2", "-Wall", "-Werror", "-o", loop.program,
		"-isystem", filepath.Join(headers, "include"), "-isystem", filepath.Join(cuda[0], "include"),
		"-xc", "-", "-xnone", library, "-ldl",
		"-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,"+filepath.Dir(library))
	gcc.Args = append(gcc.Args, "-Wl,--no-as-needed,-rpath,"+filepath.Dir(loop.program))
	gcc.Args = append(gcc.Args, gputest.BuildCuBLASLt(t, filepath.Dir(loop.program))...)
	gcc.Stdin = strings.NewReader(source)
	if out, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	return loop
}

// Run returns the lines that the loop prints in a mode, "print" or "time", for plain single-pass cases.
func (l Loop) Run(t testing.TB, mode string, cases []conv.Case) []string {
	t.Helper()
	bit := map[bool]int{true: 1}
	var text, complaints strings.Builder
	for _, c := range cases {
		fmt.Fprintln(&text, map[conv.Pass]int{conv.DataGrad: 1, conv.WeightGrad: 2}[c.Pass],
			map[conv.DType]int{conv.FP64: 1, conv.FP16: 2, conv.BF16: 9}[c.DType],
			bit[c.Layout == conv.ChannelsLast], bit[c.DType == conv.FP32 && !c.TF32], bit[c.Deterministic],
			c.Batch, c.InChannels, c.OutChannels, c.Groups, c.Dims)
		for i := range c.Dims {
			fmt.Fprintln(&text, c.Size[i], c.Kernel[i], c.Stride[i], c.Padding[i], c.Dilation[i])
		}
	}
	cmd := exec.Command(l.program, mode, l.driver, l.device)
	cmd.Stdin, cmd.Stderr = strings.NewReader(text.String()), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("firstplan: %v\n%s", err, &complaints)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}
