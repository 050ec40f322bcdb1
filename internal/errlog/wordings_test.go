package errlog

import (
	"fmt"
	"strings"
	"testing"
)

func TestEveryWordingHasASource(t *testing.T) {
	for _, w := range wordings {
		if w.source == "" {
			t.Errorf("%q has no source", w.phrases)
		}
	}
}

func TestWhatAWordingComesTo(t *testing.T) {
	const (
		ortWarning = "2026-04-24 10:00:00.0000000 [W:onnxruntime:Default, conv.cc:425 onnxruntime::cuda::Conv<float,0>::" +
			"UpdateState] OP Conv(Conv.0) running in Fallback mode. May be extremely slow.\n"
		noProvider  = "[W:onnxruntime:Default] Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*.\n"
		xlaFailed   = "UNKNOWN: Failed to determine best cudnn convolution algorithm for:\n%conv.1 = f32[1]\n\nOriginal error: "
		poolIsShort = "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.14GiB"
	)
	for _, c := range []struct{ text, runtime, codes, says string }{
		{ortWarning, ONNXRuntime, "[fallback_list]", "set cudnn_conv_algo_search to HEURISTIC"},
		{noProvider, ONNXRuntime, "[on_cpu]", "on the CPU"},
		{"Failed to allocate memory for requested buffer of size 2147483648", ONNXRuntime, "[not_pytorch]", "max_workspace"},
		{"CUDNN failure 5000: CUDNN_STATUS_EXECUTION_FAILED ; GPU=1 ; hostname=a ; file=conv.cc ; line=4 ; expr=cudnnAddTensor(",
			ONNXRuntime, "[cudnn_error not_pytorch]", "names no cause"},
		{"EP_FAIL : Failed to initialize CUDNN Frontend", ONNXRuntime, "[search_failed]", "cudnn_conv_algo_search"},
		{xlaFailed + "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4096 bytes.", XLA,
			"[not_pytorch search_failed]", "75% of the card"},
		{xlaFailed + "Profiling failure on cuDNN engine eng0{}: UNKNOWN: CUDNN_STATUS_EXECUTION_FAILED", XLA,
			"[search_failed cudnn_error]", "strict_conv_algorithm_picker=false"},
		{"Trying algorithm eng0{} for conv (f32[1]) is taking a while...", XLA, "[slow_search]", "autotune_level=0"},
		{"Results mismatch between different convolution algorithms.", XLA, "[results_differ]", "denylist"},
		{poolIsShort + " with freed_by_count=0. The caller indicates that this is not a failure, but", XLA, "[recovered]", "went on"},
		{poolIsShort + " (rounded to 2297807616)requested by op Conv2D", XLA, "[not_pytorch]", "ran out"},
		{"Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.3.0.\nDNN library initialization failed.", XLA,
			"[installation library_memory]", "older"},
		{"Could not create cudnn handle: CUDNN_STATUS_NOT_INITIALIZED", XLA, "[library_memory]", "TF_FORCE_GPU_ALLOW_GROWTH"},
		{"NotFoundError: No algorithm worked!", TensorFlow, "[search_failed]", "none ran"},

		// Another runtime's warning does not hide PyTorch's error.
		{noProvider + "torch.OutOfMemoryError: Allocation on device", "", "[no_size]", "Memory ran out"},
		{ortWarning + "RuntimeError: Input tensor is too large.", "", "[limit fallback_list]", "depthwise 3D"},

		{"RuntimeError: quantile() input tensor is too large", "", "[limit]", "not a convolution's"},
		{"cub sort does not support sorting more than INT_MAX elements", "", "[limit]", "not a convolution's"},
		{"RuntimeError: integer out of range", "", "[limit]", "32-bit"},
		{"gemm<float> argument ldb must be positive and less than 2147483647 but got 2415919104", "", "[limit]", "2^31"},
		{"gemm<float> argument ldb must be positive and less than 2147483647 but got 0", "", "[limit]", "empty"},
		{"cuDNN error: CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE", "", "[installation]", "installation"},
		{"cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", "", "[host_memory]", "host's memory"},
		{"cuDNN error: CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER", "", "[installation]", "driver"},
	} {
		log := Read(c.text)
		findings := Reading{Log: log, OOM: append(log.OOMs, OOM{})[0]}.Findings()
		var codes []Code
		for _, f := range findings {
			codes = append(codes, f.Code)
		}
		first := findings[0].Text + findings[0].Advice
		if log.Runtime() != c.runtime || fmt.Sprint(codes) != c.codes || !strings.Contains(first, c.says) {
			t.Errorf("%.200q gives %q, %v, %q", c.text, log.Runtime(), codes, first)
		}
	}
	if log := Read("checkpoint_max_keep = 3"); log.Check() == nil {
		t.Errorf("got %+v", log)
	}
}
