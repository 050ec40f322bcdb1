package errlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/paste/plain"
)

// A Code names a kind of symptom. It is in explain's JSON, so a released one never changes.
type Code string

// The codes. docs/errors.md explains each.
const (
	NotCUDA       Code = "not_cuda"
	NotPyTorch    Code = "not_pytorch"
	HostMemory    Code = "host_memory"
	CorruptSize   Code = "corrupt_size"
	Limit         Code = "limit"
	MissingType   Code = "missing_type"
	Mismatch      Code = "mismatch"
	Installation  Code = "installation"
	IllegalAccess Code = "illegal_access"
	NoEngine      Code = "no_engine"
	LibraryMemory Code = "library_memory"
	CuDNNError    Code = "cudnn_error"
	// Fallback is a sign that PyTorch kept a convolution from cuDNN. It is no error.
	Fallback Code = "fallback"
	// NoSize is an out-of-memory error that does not name its request.
	NoSize   Code = "no_size"
	Harmless Code = "harmless_warning"
)

// A Kernel is the family of PyTorch's kernels that raises an error.
type Kernel int

// The families.
const (
	AnyKernel Kernel = iota
	DepthwiseKernel
	ColumnKernel // those that unfold a sample into a column buffer
	PaddingKernel
	OtherKernel // no part of a convolution
)

// A Symptom is an error or a warning other than a message that names a request.
type Symptom struct {
	Code   Code
	Kernel Kernel
	// Meaning says in sentences what it means, and Advice what to do, if anything.
	Meaning, Advice string
}

type wording struct {
	// phrases are as PyTorch prints them. Any one will do.
	phrases []string
	Symptom
}

func worded(code Code, kernel Kernel, phrases, meaning, advice string) wording {
	return wording{strings.Split(plain.Compact(phrases), "|"), Symptom{code, kernel, meaning, advice}}
}

const (
	splitIt   = "Use a smaller batch, or run the operator on parts of the tensor."
	leaveRoom = "See with nvidia-smi what else holds the card, and leave some memory free."
)

// wordings holds PyTorch's errors about convolutions and their limits, those that tell the most first. Where
// several of one code match, the first holds.
var wordings = []wording{
	worded(NotCUDA, AnyKernel, "HIP out of memory|HIP error:|miopenStatus|HIPBLAS_STATUS_",
		"The message is from ROCm and not from CUDA. ROCm uses MIOpen in place of cuDNN, "+
			"so only the tensors and PyTorch's own buffers carry over.", ""),
	worded(NotCUDA, AnyKernel, "XPU out of memory|UR_RESULT_ERROR_OUT_OF|PI_ERROR_OUT_OF",
		"The message is from an Intel GPU (XPU) and not from CUDA, so only the tensors' sizes carry over.", ""),
	worded(NotCUDA, AnyKernel, "MPS backend out of memory|NPU out of memory",
		"The message is from an Apple GPU or an NPU and not from CUDA, so only the tensors' sizes carry over.", ""),
	worded(NotPyTorch, AnyKernel, "RESOURCE_EXHAUSTED|ResourceExhaustedError|_bfc) ran out of memory",
		"The message is from TensorFlow or JAX, so PyTorch's rules do not apply.",
		"If the log has XLA's convolution lines, give it as the argument of 'convcliff explain'."),
	worded(HostMemory, AnyKernel, "DefaultCPUAllocator",
		"The host's memory ran out, not a CUDA device's.", "Check that the model and its input are on the GPU."),
	worded(CorruptSize, AnyKernel, "more than 1EB",
		"A request of more than 1 EB is a corrupt size, usually from gathering objects between processes, "+
			"and not from a convolution.", "Check that all ranks make the same collective calls in the same order."),

	worded(Limit, DepthwiseKernel, "canUse32BitIndexMath(input) && canUse32BitIndexMath(|canUse32BitIndexMath(grad_input)",
		"PyTorch's own depthwise 2D kernel takes fewer than 2^31 elements in its input and its output, batch included. "+
			"That is a limit, not a lack of memory.", splitIt),
	worded(Limit, DepthwiseKernel, "Input tensor is too large|Output tensor is too large|Weight tensor is too large",
		"PyTorch's own depthwise 3D kernel takes fewer than 2^31 elements in each tensor, batch included. "+
			"That is a limit, not a lack of memory.", splitIt),
	worded(Limit, PaddingKernel, "must fit into 32-bit index math",
		"Reflect and replicate padding take fewer than 2^31 elements, batch included. That is a limit, not a lack of memory.",
		"Pad with zeros, or pad parts of the tensor."),
	worded(Limit, ColumnKernel, "argument m must be non-negative and less than|"+
		"argument n must be non-negative and less than|argument k must be non-negative and less than",
		"cuBLAS takes no matrix with a side of 2^31 or more. A convolution meets that when PyTorch keeps it from cuDNN "+
			"and one channel has so many positions. That is a limit, not a lack of memory.", splitIt),
	worded(Limit, OtherKernel, "tensors with less than INT_MAX elements|output.numel() <= std::numeric_limits<int32_t>",
		"Upsampling takes fewer than 2^31 elements in this mode or layout. That is a limit, not a lack of memory, "+
			"and not a convolution's.", splitIt),
	worded(Limit, AnyKernel, "canUse32BitIndexMath|INT_MAX|std::numeric_limits<int32_t>::max()|"+
		"std::numeric_limits<int>::max()|kernel launch blocks must be positive|32-bit index",
		"A kernel with 32-bit indices met a tensor of 2^31 elements or more. That is a limit, not a lack of memory.",
		splitIt),
	worded(Limit, AnyKernel, "CUDA error: invalid configuration argument",
		"A kernel was launched with a grid that CUDA does not take, most often because a batch or a number of channels "+
			"is over 65535.", splitIt),

	worded(MissingType, OtherKernel, `_cpu" not implemented for|_cpu not implemented for`,
		"The operator ran on the CPU, which lacks it for this type.", "Move the model and its input to the GPU."),
	worded(MissingType, PaddingKernel, `pad1d_cuda" not implemented for|pad2d_cuda" not implemented for|`+
		`pad3d_cuda" not implemented for`,
		"This PyTorch lacks the padding for this type. Replicate padding takes bf16 from 2.2 on.",
		"Use PyTorch 2.2 or later, or another type."),
	worded(MissingType, AnyKernel, "not implemented for 'BFloat16'|not implemented for 'Half'|"+
		"not implemented for BFloat16|not implemented for 'Float8|not implemented for 'Long'|not implemented for 'Byte'",
		"This PyTorch lacks the operator for this type. That is not a lack of memory.",
		"Use a newer PyTorch, or cast to fp32 round that operator."),

	worded(Mismatch, AnyKernel, ") and weight type (|) and bias type (",
		"The input and the layer differ in their type or their device.", "Cast both alike, or use autocast."),
	worded(Mismatch, AnyKernel, "but expected input[|, expected input[",
		"The input has other channels than the layer takes.", "The order is batch, channels, then the size."),
	worded(Mismatch, AnyKernel, "Kernel size can't be greater than actual input size|Output size is too small",
		"The input, with its padding, is smaller than the kernel.", "Use a larger input, more padding or fewer strides."),
	worded(Mismatch, AnyKernel, "(batched) input to conv",
		"The input has too many or too few dimensions for the layer.", "The order is batch, channels, then the size."),

	worded(Installation, AnyKernel, "cuDNN version incompatibility|CUDNN_STATUS_SUBLIBRARY_|"+
		"CUDNN_STATUS_VERSION_MISMATCH|Could not load library libcudnn|Unable to load any of {libcudnn",
		"PyTorch found a part of cuDNN missing, or from another release.",
		"Take any other cuDNN out of LD_LIBRARY_PATH. 'convcliff cudnn list' shows those that are found."),
	worded(Installation, AnyKernel, "no kernel image is available|CUDNN_STATUS_ARCH_MISMATCH|NOT_SUPPORTED_ARCH_MISMATCH",
		"This build of PyTorch or of cuDNN has no kernels for the card.", "Install a build that supports the card."),

	worded(IllegalAccess, AnyKernel, "illegal memory access",
		"A kernel read or wrote outside its buffers. Some do so past 2^31 elements. CUDA reports it late, "+
			"so the traceback may show a later call.", "Run with CUDA_LAUNCH_BLOCKING=1 to find the call."),
	worded(NoEngine, AnyKernel, "unable to find an engine|Unable to find a valid cuDNN algorithm",
		"No cuDNN plan could run. Either no workspace fitted in the free memory, or this cuDNN does not support "+
			"the card or the type, or its libraries do not load.", ""),
	worded(LibraryMemory, AnyKernel, "CUBLAS_STATUS_ALLOC_FAILED|CUDNN_STATUS_ALLOC_FAILED|DEVICE_ALLOCATION_FAILED",
		"cuBLAS or cuDNN could not get memory of its own, outside PyTorch's allocator. Most often the card was full.",
		leaveRoom),
	worded(LibraryMemory, AnyKernel, "CUBLAS_STATUS_NOT_INITIALIZED|CUDNN_STATUS_NOT_INITIALIZED",
		"cuBLAS or cuDNN could not start. The card may be full, or the library may not suit the driver.", leaveRoom),
	worded(LibraryMemory, AnyKernel, "CUDA error: out of memory|CUDA driver error: out of memory",
		"CUDA itself found no memory, outside PyTorch's allocator: for a context, a kernel or pinned host memory. "+
			"The message names no size.", leaveRoom),
	worded(LibraryMemory, AnyKernel, "NVML_SUCCESS == r INTERNAL ASSERT",
		"Memory ran out, and PyTorch then failed to list the card's processes for its message, which names no size.", ""),
	worded(CuDNNError, AnyKernel, "CUDNN_STATUS_NOT_SUPPORTED",
		"cuDNN refused a plan or a tensor, as it does for some past 2^31 elements. Memory did not run out.", ""),
	worded(CuDNNError, AnyKernel, "CUDNN_STATUS_INTERNAL_ERROR|CUDNN_STATUS_EXECUTION_FAILED|CUDNN_STATUS_MAPPING_ERROR|"+
		"CUDNN_STATUS_BAD_PARAM|cuDNN error: CUDNN_STATUS_",
		"The error is cuDNN's, and names no cause. "+
			"A full card, an earlier kernel's fault and a fault of cuDNN's all give it.",
		"Run with CUDA_LAUNCH_BLOCKING=1 and CUDNN_LOGLEVEL_DBG=2 to learn more."),

	worded(Fallback, ColumnKernel, "non-batch-splittable",
		"The warning says that PyTorch kept a sample past 2^31 elements from cuDNN, and used its own kernel.", ""),
	worded(Fallback, ColumnKernel, "aten::slow_conv_|aten::_slow_conv2d|at::native::slow_conv|vol2col_kernel",
		"A slow_conv kernel is PyTorch's own, so cuDNN was not called.", ""),
	worded(NoSize, AnyKernel, "Allocation on device|CUDA out of memory|OutOfMemoryError:",
		"Memory ran out. The message names no size, so no allocation can be matched with it.", ""),
}

var (
	harmless = Symptom{Code: Harmless,
		Meaning: `The warning "Plan failed" is harmless: PyTorch 2.3.0 prints it when it passes over one of cuDNN's plans ` +
			"and takes the next (pytorch/pytorch#121834).",
		Advice: "PyTorch 2.3.1 does not print it."}
	// planFailed finds that warning, whose words would pass for an error's.
	planFailed = regexp.MustCompile(`planfailedwithan?(?:cudnnexception|cudnnerror|outofmemoryerror):` +
		`(?:.{0,160}?(?:cudnn_status_[a-z_]+|cudaoutofmemory))?`)
)

// readSymptoms returns those of compact text, and where the traceback of the first error among them ends.
func readSymptoms(text string, hasRequest bool) (list []Symptom, call Call) {
	hasHarmless := planFailed.MatchString(text)
	if hasHarmless {
		text = planFailed.ReplaceAllString(text, "")
	}
	for _, w := range wordings {
		isKnown := slices.ContainsFunc(list, func(s Symptom) bool { return s.Code == w.Code })
		at := w.place(text)
		if isKnown || at < 0 || w.Code == NoSize && hasRequest {
			continue
		}
		list = append(list, w.Symptom)
		if call == (Call{}) && w.Code != Fallback {
			call = failingCall(text, at)
		}
	}
	if hasHarmless {
		list = append(list, harmless)
	}
	return list, call
}

// place returns where the last of a wording's phrases is in compact text, or -1.
func (w wording) place(text string) int {
	last := -1
	for _, phrase := range w.phrases {
		at := strings.LastIndex(text, phrase)
		// A script that catches the error has not met it.
		isCaught := at >= 0 && strings.Contains(text[max(0, at-len("excepttorch.cuda.")):at], "except") &&
			!strings.Contains(text[max(0, at-len("exceptionmessage:**")):at], "exception")
		if !isCaught {
			last = max(last, at)
		}
	}
	return last
}
