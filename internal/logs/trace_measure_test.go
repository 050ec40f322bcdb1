package logs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// The events are laid out as in real traces: operators, then memory, then kernels and their launches.
func operator(name string, id, start, duration int, args string) string {
	return fmt.Sprintf(`{"ph":"X","cat":"cpu_op","name":"aten::%s","tid":1,"ts":%d,"dur":%d,"args":{"External id":%d%s}}`,
		name, start, duration, id, args)
}

func forward(id, start int, benchmark string) string {
	return operator("_convolution", id, start, 100, `,"Input type":["c10::Half","c10::Half"],`+
		`"Input Strides":[[2048,512,64,8,1],[108,27,9,3,1]],"Input Dims":[[2,4,8,8,8],[6,4,3,3,3]],`+
		`"Concrete Inputs":["","","","[1]","[1]","[1]","False","[0]","1","`+benchmark+`","False","True","True"]`)
}

func backward(id, start int) string {
	return operator("convolution_backward", id, start, 100, `,"Input type":["c10::Half","c10::Half","c10::Half"],`+
		`"Input Strides":[[],[2048,512,64,8,1],[108,27,9,3,1]],"Input Dims":[[2,6,8,8,8],[2,4,8,8,8],[6,4,3,3,3]],`+
		`"Concrete Inputs":["","","","[0]","[1]","[1]","[1]","False","[0]","1","[True, True, False]"]`)
}

func ran(name string, id, microseconds int) string {
	return fmt.Sprintf(`{"ph":"X","cat":"kernel","name":"%s","tid":7,"ts":5000,"dur":%d,"args":{"External id":%d}}`,
		name, microseconds, id)
}

// launchedAt is ran with its launch, whose time is also its correlation.
func launchedAt(at int, name string, id, microseconds int) string {
	correlation := fmt.Sprintf(`"correlation":%d,"External`, at)
	return strings.Replace(ran(name, id, microseconds), `"External`, correlation, 1) +
		fmt.Sprintf(`,{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","tid":1,"ts":%d,"args":{%s id":%d}}`,
			at, correlation, id)
}

func memory(at, bytes int) string {
	return fmt.Sprintf(`{"ph":"i","name":"[memory]","tid":1,"ts":%d,"args":{"Bytes":%d,"Device Type":1}}`, at, bytes)
}

func traceOf(events ...string) string { return gpuTraceStart + strings.Join(events, ",") + "]}" }

func spellTraced(pass any, t *results.Traced) string {
	text := fmt.Sprintf("%s %d × %g ms, %s %s", pass, t.Calls, t.MedianMS, t.Backend, t.Algorithm)
	if t.TensorCores != nil {
		text += fmt.Sprint(", tensor cores ", *t.TensorCores)
	}
	if t.WorkspaceBytes != nil {
		text += fmt.Sprint(", in ", *t.WorkspaceBytes)
	}
	if t.BothGradients {
		text += ", both"
	}
	return text
}

func TestWhatATraceMeasures(t *testing.T) {
	const (
		fprop = "sm80_xmma_fprop_f16f16_tilesize64x64"
		isTC  = "cudnn sm80_xmma_fprop_f16f16, tensor cores true"
	)
	once := traceOf(forward(1, 0, "False"), ran(fprop, 1, 10))
	for name, c := range map[string]struct {
		trace string
		want  []string
	}{
		"the operators inside count, and others do not": {traceOf(forward(1, 0, "False"),
			operator("contiguous", 2, 1, 5, ""), operator("cudnn_convolution", 3, 10, 50, ""), operator("add_", 4, 70, 5, ""),
			operator("relu", 5, 200, 5, ""), memory(2, 9000), memory(11, 7000), memory(12, 512), memory(50, -512),
			memory(90, -9000), ran("void at::native::elementwise_kernel<4>(int)", 2, 100), ran(fprop, 3, 20),
			ran("void at::native::elementwise_kernel<4>(int)", 4, 3), ran("relu", 5, 1000)),
			[]string{"fwd 1 × 0.123 ms, " + isTC + ", in 512"}},
		"no scratch": {traceOf(forward(1, 0, "False"), memory(11, 7000), ran(fprop, 1, 10)),
			[]string{"fwd 1 × 0.01 ms, " + isTC + ", in 0"}},
		"benchmark's trials are left out": {traceOf(forward(1, 0, "True"), forward(2, 200, "True"),
			ran("implicit_convolveNd_sgemm", 1, 9000), ran(fprop, 1, 10), ran(fprop, 2, 10)),
			[]string{"fwd 1 × 0.01 ms, " + isTC}},
		"joined traces reuse their numbers": {once + once, []string{"fwd 2 × 0.01 ms, " + isTC}},
		"a call on the CPU has no time":     {traceOf(forward(1, 0, "False")), nil},
		"gradients by their launches": {traceOf(backward(1, 0), operator("empty", 2, 50, 5, ""),
			memory(1, 100), memory(2, 1024), memory(40, -1024), memory(51, 200), memory(60, 2048), memory(90, -2048),
			launchedAt(70, "volta_sgemm_64x64_nt", 1, 30), launchedAt(10, "volta_h884gemm_64x64", 1, 20)), []string{
			"dgrad 1 × 0.02 ms, cudnn volta_h884gemm_64x64, tensor cores true, in 1024",
			"wgrad 1 × 0.03 ms, cudnn volta_sgemm_64x64_nt, tensor cores false, in 2048"}},
		"gradients by their names": {traceOf(backward(1, 0), ran("dgrad_engine", 1, 20), ran("nhwcToNchwKernel", 1, 1),
			ran("nchwToNhwcKernel", 1, 2), ran("wgrad_alg0_engine", 1, 30)), []string{
			"dgrad 1 × 0.021 ms, cudnn dgrad_engine, tensor cores false",
			"wgrad 1 × 0.032 ms, cudnn wgrad_alg0_engine, tensor cores false"}},
		"PyTorch's own kernel, sample by sample": {traceOf(slices.Concat([]string{forward(1, 0, "False"),
			operator("slow_conv_dilated3d", 2, 1, 90, ""), backward(3, 200), ran("nvjet_hsh", 3, 40)},
			slices.Repeat([]string{ran("vol2col_kernel", 2, 2), ran("nvjet_hsh", 2, 1)}, 500))...), []string{
			"fwd 1 × 1.5 ms, native slow_conv_dilated3d",
			"dgrad 1 × 0.04 ms, native slow_conv_dilated3d, both", "wgrad 1 × 0.04 ms, native slow_conv_dilated3d, both"}},
		"ROCm": {traceOf(forward(1, 0, "False"), operator("miopen_convolution", 2, 1, 9, ""), ran("igemm", 2, 10)), nil},
	} {
		log, err := Read(strings.NewReader(c.trace), "f")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, one := range log.Convolutions {
			if one.Traced != nil {
				got = append(got, spellTraced(one.Case.Pass, one.Traced))
			}
			if hasOwnTime := one.Traced != nil && !one.Traced.BothGradients; hasOwnTime != (one.Time != nil) {
				t.Errorf("%s: the time is %v", name, one.Time)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func TestATraceWithNoShapesStillHasTimes(t *testing.T) {
	_, err := Read(strings.NewReader(traceOf(operator("_convolution", 1, 0, 9, ""), operator("_convolution", 2, 10, 9, ""),
		operator("cudnn_convolution_backward_weight", 3, 20, 9, ""),
		ran("volta_scudnn", 1, 10), ran("volta_scudnn", 2, 30), ran("wgrad_alg0_engine", 3, 500))), "f")
	trace, isShapeless := errors.AsType[*NoShapesError](err)
	if !isShapeless || !usererr.IsBad(err) {
		t.Fatal(err)
	}
	var got []string
	for _, s := range trace.Shapeless {
		got = append(got, spellTraced(s.Pass, &s.Traced))
	}
	want := []string{"wgrad 1 × 0.5 ms, cudnn wgrad_alg0_engine, tensor cores false",
		"fwd 2 × 0.02 ms, cudnn volta_scudnn, tensor cores false"}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestKernelsNames(t *testing.T) {
	for name, want := range map[string]string{
		"void cutlass__5x_cudnn::Kernel<cutlass_tensorop_bf16_s16816fprop_optimized>(Params)": "cutlass_tensorop_bf16_s16816fprop_optimized true",
		"sm80_xmma_wgrad_implicit_gemm_indexed_tf32f32_tf32f32_f32_tilesize64x64x64":          "sm80_xmma_wgrad_implicit_gemm_indexed_tf32f32_tf32f32_f32 true",
		"sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_tilesize128x16x8_g1_ffma":            "sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32 false",
		"_ZN19cutlass_cudnn_train6KernelI11MmaTensorOp":                                       "_ZN19cutlass_cudnn_train6KernelI11MmaTensorOp true",
		"volta_fp16_s884cudnn_fp16_256x128":                                                   "volta_fp16_s884cudnn_fp16_256x128 true",
		"volta_fp16_scudnn_fp16_128x64":                                                       "volta_fp16_scudnn_fp16_128x64 false",
		"void cudnn::ops::nchwToNhwcKernel<float, float>(float const*)":                       "nchwToNhwcKernel helper",
		"void cutlass::Kernel<cutlass::reduction::kernel::ReduceSplitK<int>>(Params)":         "ReduceSplitK helper",
		"void at::native::(anonymous namespace)::conv_depthwise2d_forward_kernel<3>(int)":     "conv_depthwise2d_forward_kernel native",
		"void cudnn::cnn::im2col_kernel<float>(int)":                                          "im2col_kernel",
		"<script>": "unknown",
	} {
		k := newKernel(name)
		got := k.algorithm()
		switch {
		case k.isHelper:
			got += " helper"
		case k.isNative:
			got += " native"
		case k.tensorCores != nil:
			got += fmt.Sprint(" ", *k.tensorCores)
		}
		if got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
