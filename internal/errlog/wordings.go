package errlog

// Where the phrases were read.
const (
	torchLibraries = "the strings of PyTorch 2.10's libraries"
	cudnnLibraries = "the strings of cuDNN 8.9 and 9.10"
	bothLibraries  = "the strings of PyTorch 2.10's libraries, and of cuDNN 8.9 and 9.10"
	xlaPicker      = "openxla/xla, conv_algorithm_picker.cc"
	xlaAllocator   = "openxla/xla, bfc_allocator.cc"
	xlaCuDNN       = "openxla/xla, cuda_dnn.cc"
	ortConvolution = "microsoft/onnxruntime, cuda/nn/conv.cc"
)

const (
	splitIt     = "Use a smaller batch, or run the operator on parts of the tensor."
	leaveRoom   = "See with nvidia-smi what else holds the card, and leave some memory free."
	isLimit     = "That is a limit, not a lack of memory."
	isElsewhere = "That is a limit of another operator, and not a convolution's."
	oneCuDNN    = "Take any other cuDNN out of LD_LIBRARY_PATH. 'convcliff cudnn list' shows those that are found."
	poolAdvice  = "Use a smaller batch or input. By default JAX's pool is 75% of the card, which " +
		"XLA_PYTHON_CLIENT_MEM_FRACTION raises. TensorFlow's TF_CUDNN_WORKSPACE_LIMIT_IN_MB bounds a workspace."
	growAdvice = "Keep the pool from taking the card before cuDNN starts, with TF_FORCE_GPU_ALLOW_GROWTH=true for " +
		"TensorFlow or XLA_PYTHON_CLIENT_PREALLOCATE=false for JAX. If that does not help, check the cuDNN installed."
)

// wordings holds the errors and warnings about convolutions and their limits, those that tell the most first. Where
// several of one code match, the first holds. Each row starts with where its phrases were read.
var wordings = []wording{
	from("ROCm's errors, as public projects quote them").says(NotCUDA, AnyKernel,
		"HIP out of memory|HIP error:|miopenStatus",
		"The message is from ROCm and not from CUDA. ROCm uses MIOpen in place of cuDNN, "+
			"so only the tensors and PyTorch's own buffers carry over.", ""),
	from("pytorch/pytorch, XPUCachingAllocator.cpp; SYCL's error codes").says(NotCUDA, AnyKernel,
		"XPU out of memory|UR_RESULT_ERROR_OUT_OF|PI_ERROR_OUT_OF",
		"The message is from an Intel GPU (XPU) and not from CUDA, so only the tensors' sizes carry over.", ""),
	from("pytorch/pytorch, MPSAllocator.mm; torch_npu's allocator").says(NotCUDA, AnyKernel,
		"MPS backend out of memory|NPU out of memory",
		"The message is from an Apple GPU or an NPU and not from CUDA, so only the tensors' sizes carry over.", ""),
	in(XLA, xlaAllocator).says(NotPyTorch, AnyKernel, "RESOURCE_EXHAUSTED|ResourceExhaustedError|_bfc) ran out of memory",
		"The memory pool of TensorFlow or JAX ran out, so PyTorch's rules do not apply.", poolAdvice),
	in(ONNXRuntime, "microsoft/onnxruntime, bfc_arena.cc").says(NotPyTorch, AnyKernel,
		"Failed to allocate memory for requested buffer of size|is smaller than requested bytes of",
		"ONNX Runtime's memory arena ran out, so PyTorch's rules do not apply.",
		"In the CUDA provider's options, set cudnn_conv_use_max_workspace to 0, cudnn_conv_algo_search to HEURISTIC "+
			"and arena_extend_strategy to kSameAsRequested, and raise any gpu_mem_limit."),
	in(TensorFlow, "tensorflow/tensorflow, conv_ops_gpu.h").says(NotPyTorch, AnyKernel,
		"CUDNN failed to allocate the scratch space",
		"TensorFlow had no room for the workspace of the plan that it chose.",
		"Set TF_CUDNN_WORKSPACE_LIMIT_IN_MB lower, so that it chooses a smaller plan, or use a smaller batch."),
	from(torchLibraries).says(HostMemory, AnyKernel, "DefaultCPUAllocator",
		"The host's memory ran out, not a CUDA device's.", "Check that the model and its input are on the GPU."),
	from(cudnnLibraries).says(HostMemory, AnyKernel, "HOST_ALLOCATION_FAILED",
		"cuDNN could not allocate the host's memory. The GPU's did not run out.",
		"Check the machine's free memory, and any limit that a container, a batch system or ulimit sets."),
	from(torchLibraries).says(CorruptSize, AnyKernel, "more than 1EB",
		"A request of more than 1 EB is a corrupt size, usually from gathering objects between processes, "+
			"and not from a convolution.", "Check that all ranks make the same collective calls in the same order."),

	from(torchLibraries).says(Limit, OtherKernel, "quantile() input tensor is too large",
		"torch.quantile takes only so many elements. "+isElsewhere, "Take the quantile of a sample, or use kthvalue."),
	from(torchLibraries).says(Limit, DepthwiseKernel,
		"canUse32BitIndexMath(input) && canUse32BitIndexMath(|canUse32BitIndexMath(grad_input)",
		"PyTorch's own depthwise 2D kernel takes fewer than 2^31 elements in its input and its output, batch included. "+
			isLimit, splitIt),
	from(torchLibraries).says(Limit, DepthwiseKernel,
		"Input tensor is too large|Output tensor is too large|Weight tensor is too large",
		"PyTorch's own depthwise 3D kernel takes fewer than 2^31 elements in each tensor, batch included. "+isLimit, splitIt),
	from(torchLibraries).says(Limit, PaddingKernel, "must fit into 32-bit index math",
		"Reflect and replicate padding take fewer than 2^31 elements, batch included. "+isLimit,
		"Pad with zeros, or pad parts of the tensor."),
	from(torchLibraries).says(Limit, OtherKernel, "must be positive and less than 2147483647 but got 0",
		"cuBLAS was given a matrix with a side of 0, so a tensor is empty.", "Check the sizes of the operator's inputs."),
	from(torchLibraries).says(Limit, ColumnKernel, "argument m must be non-negative|argument n must be non-negative|"+
		"argument k must be non-negative|argument lda must be positive|argument ldb must be positive|"+
		"argument ldc must be positive",
		"cuBLAS takes no matrix with a side of 2^31 or more. A convolution meets that when PyTorch keeps it from cuDNN "+
			"and one channel has so many positions. "+isLimit, splitIt),
	from(torchLibraries).says(Limit, OtherKernel,
		"tensors with less than INT_MAX elements|output.numel() <= std::numeric_limits<int32_t>",
		"Upsampling takes fewer than 2^31 elements in this mode or layout. That is a limit, not a lack of memory, "+
			"and not a convolution's.", splitIt),
	from(torchLibraries).says(Limit, OtherKernel, "more than INT_MAX elements|should have less than INT_MAX elements",
		"Sorting, scans and layer normalisation take fewer than 2^31 elements. "+isElsewhere, splitIt),
	from("pytorch/pytorch, Pool.h").says(Limit, AnyKernel, "integer out of range",
		"A size, a stride or a count of elements did not fit a 32-bit integer, which pooling kernels check. "+isLimit,
		splitIt),
	from(torchLibraries).says(Limit, AnyKernel, "canUse32BitIndexMath|than INT_MAX|std::numeric_limits<int32_t>::max()|"+
		"std::numeric_limits<int>::max()|kernel launch blocks must be positive",
		"A kernel with 32-bit indices met a tensor of 2^31 elements or more. "+isLimit, splitIt),
	from(bothLibraries).says(Limit, AnyKernel, "CUDA error: invalid configuration argument",
		"A kernel was launched with a grid that CUDA does not take, most often because a batch or a number of channels "+
			"is over 65535.", splitIt),

	from(torchLibraries).says(MissingType, OtherKernel, `_cpu" not implemented for|_cpu not implemented for`,
		"The operator ran on the CPU, which lacks it for this type.", "Move the model and its input to the GPU."),
	from(torchLibraries).says(MissingType, PaddingKernel,
		`pad1d_cuda" not implemented for|pad2d_cuda" not implemented for|pad3d_cuda" not implemented for`,
		"This PyTorch lacks the padding for this type. Replicate padding takes bf16 from 2.2 on.",
		"Use PyTorch 2.2 or later, or another type."),
	from(torchLibraries).says(MissingType, AnyKernel, "not implemented for 'BFloat16'|not implemented for 'Half'|"+
		"not implemented for 'Float8|not implemented for 'Long'|not implemented for 'Byte'",
		"This PyTorch lacks the operator for this type. That is not a lack of memory.",
		"Use a newer PyTorch, or cast to fp32 round that operator."),

	from(torchLibraries).says(Mismatch, AnyKernel, ") and weight type (|) and bias type (",
		"The input and the layer differ in their type or their device.", "Cast both alike, or use autocast."),
	from(torchLibraries).says(Mismatch, AnyKernel, ", expected input[",
		"The input has other channels than the layer takes.", "The order is batch, channels, then the size."),
	from(torchLibraries).says(Mismatch, AnyKernel,
		"Kernel size can't be greater than actual input size|Output size is too small",
		"The input, with its padding, is smaller than the kernel.", "Use a larger input, more padding or fewer strides."),
	from(torchLibraries).says(Mismatch, AnyKernel, "(batched) input to conv",
		"The input has too many or too few dimensions for the layer.", "The order is batch, channels, then the size."),

	in(XLA, xlaCuDNN).says(Installation, AnyKernel, "Loaded runtime CuDNN library:",
		"TensorFlow or JAX loaded a cuDNN that is older than the one it was built with, or of another major version.",
		oneCuDNN),
	in(ONNXRuntime, "microsoft/onnxruntime, cuda_call.cc").says(Installation, AnyKernel,
		"cuDNN is unavailable for CUDA Execution Provider", "ONNX Runtime could not load cuDNN.",
		"Install the cuDNN that this ONNX Runtime needs, and call onnxruntime.preload_dlls() before making the session."),
	from("pytorch/pytorch, backends/cudnn/__init__.py; "+cudnnLibraries).says(Installation, AnyKernel,
		"cuDNN version incompatibility|CUDNN_STATUS_SUBLIBRARY_|SUBLIBRARY_UNAVAILABLE|RUNTIME_PREREQUISITE_MISSING|"+
			"CUDNN_STATUS_VERSION_MISMATCH|Could not load library libcudnn|Unable to load any of {libcudnn",
		"A part of cuDNN, or a library that it needs, is missing or from another release. The installation is at fault.",
		oneCuDNN),
	from(cudnnLibraries).says(Installation, AnyKernel, "NOT_SUPPORTED_INCOMPATIBLE_CUDA",
		"This cuDNN does not work with the CUDA driver or runtime that is installed.",
		"Update the driver, or install a cuDNN that is built for your CUDA."),
	from(cudnnLibraries).says(Installation, AnyKernel,
		"no kernel image is available|CUDNN_STATUS_ARCH_MISMATCH|NOT_SUPPORTED_ARCH_MISMATCH",
		"This build of the framework or of cuDNN has no kernels for the card.", "Install a build that supports the card."),

	from(cudnnLibraries).says(IllegalAccess, AnyKernel, "illegal memory access",
		"A kernel read or wrote outside its buffers. Some do so past 2^31 elements. CUDA reports it late, "+
			"so the traceback may show a later call.", "Run with CUDA_LAUNCH_BLOCKING=1 to find the call."),
	in(XLA, xlaCuDNN+" and stream_executor_util.cc; tensorflow/tensorflow#24828").says(LibraryMemory, AnyKernel,
		"Could not create cudnn handle|DNN library initialization failed|Failed to get convolution algorithm",
		"cuDNN could not start under TensorFlow or JAX. Either the card had no memory left for it, "+
			"or it does not suit the driver or the framework.", growAdvice),
	in(XLA, xlaPicker+" and stream_executor_util.cc").says(SearchFailed, AnyKernel,
		"Failed to determine best cudnn convolution algorithm|failed. Falling back to default algorithm",
		"XLA, under JAX or TensorFlow, could not time any of cuDNN's plans for a convolution. Either its pool had no "+
			"room for the trial's tensors, or every plan failed, as on a card that this cuDNN does not support.",
		"For large tensors, raise XLA_PYTHON_CLIENT_MEM_FRACTION: by default JAX's pool is 75% of the card. For small "+
			"ones, check the card and the installation. XLA_FLAGS=--xla_gpu_strict_conv_algorithm_picker=false "+
			"goes on with a default plan, though the newest XLA ignores it."),
	in(TensorFlow, "tensorflow/tensorflow, gpu_utils.cc and conv_ops.cc").says(SearchFailed, AnyKernel,
		"No algorithm worked!|No algorithm without scratch worked",
		"TensorFlow tried cuDNN's plans for a convolution, and none ran. Either the card had no memory left, "+
			"or this cuDNN does not support the card or the layer.", growAdvice),
	in(ONNXRuntime, ortConvolution).says(SearchFailed, AnyKernel,
		"Failed to initialize CUDNN Frontend|OP not supported by CUDNN Frontend",
		"ONNX Runtime got no plan from cuDNN for a convolution. This cuDNN may not support the card or the layer, "+
			"or its libraries may not load.",
		"Check the cuDNN installed, and try another cudnn_conv_algo_search in the CUDA provider's options."),
	from(torchLibraries).says(NoEngine, AnyKernel, "unable to find an engine|Unable to find a valid cuDNN algorithm",
		"No cuDNN plan could run. Either no workspace fitted in the free memory, or this cuDNN does not support "+
			"the card or the type, or its libraries do not load.", ""),
	from(bothLibraries).says(LibraryMemory, AnyKernel,
		"CUBLAS_STATUS_ALLOC_FAILED|CUDNN_STATUS_ALLOC_FAILED|DEVICE_ALLOCATION_FAILED",
		"cuBLAS or cuDNN could not get memory of its own, outside the framework's allocator. Most often the card was full.",
		leaveRoom),
	from(bothLibraries).says(LibraryMemory, AnyKernel, "CUBLAS_STATUS_NOT_INITIALIZED|CUDNN_STATUS_NOT_INITIALIZED",
		"cuBLAS or cuDNN could not start. The card may be full, or the library may not suit the driver.", leaveRoom),
	from(bothLibraries).says(LibraryMemory, AnyKernel, "CUDA error: out of memory|CUDA driver error: out of memory",
		"CUDA itself found no memory, outside PyTorch's allocator: for a context, a kernel or pinned host memory. "+
			"The message names no size.", leaveRoom),
	from(torchLibraries).says(LibraryMemory, AnyKernel, "NVML_SUCCESS == r INTERNAL ASSERT",
		"Memory ran out, and PyTorch then failed to list the card's processes for its message, which names no size.", ""),
	from(cudnnLibraries).says(CuDNNError, AnyKernel, "CUDNN_STATUS_NOT_SUPPORTED",
		"cuDNN refused a plan or a tensor, as it does for some past 2^31 elements. Memory did not run out.", ""),
	from(bothLibraries).says(CuDNNError, AnyKernel, "CUDNN_STATUS_INTERNAL_ERROR|CUDNN_STATUS_EXECUTION_FAILED|"+
		"CUDNN_STATUS_MAPPING_ERROR|CUDNN_STATUS_BAD_PARAM|cuDNN error: CUDNN_STATUS_",
		"The error is cuDNN's, and names no cause. "+
			"A full card, an earlier kernel's fault and a fault of cuDNN's all give it.",
		"Run with CUDA_LAUNCH_BLOCKING=1 and CUDNN_LOGLEVEL_DBG=2 to learn more."),
	in(ONNXRuntime, "microsoft/onnxruntime, cuda_call.cc").says(NotPyTorch, AnyKernel, "; expr=cud",
		"A call of ONNX Runtime's to CUDA or cuDNN failed, so PyTorch's rules do not apply.", ""),

	from(torchLibraries).says(Fallback, ColumnKernel, "non-batch-splittable",
		"The warning says that PyTorch kept a sample past 2^31 elements from cuDNN, and used its own kernel.", ""),
	from(torchLibraries).says(Fallback, ColumnKernel,
		"aten::slow_conv_|aten::_slow_conv2d|at::native::slow_conv|vol2col_kernel",
		"A slow_conv kernel is PyTorch's own, so cuDNN was not called.", ""),
	from(torchLibraries).says(NoSize, AnyKernel, "Allocation on device|CUDA out of memory|OutOfMemoryError:",
		"Memory ran out. The message names no size, so no allocation can be matched with it.", ""),

	in(XLA, xlaPicker).says(ResultsDiffer, AnyKernel, "Results mismatch between different convolution algorithms",
		"Two of cuDNN's plans gave different results when XLA tried them. One may be wrong, or only less precise.",
		"Compare the output with the CPU's, and try another cuDNN. "+
			"XLA_FLAGS=--xla_gpu_algorithm_denylist_path names a file of plans to leave out."),
	in(ONNXRuntime, "ONNX Runtime's warning, as public projects quote it").says(OnCPU, AnyKernel,
		"Failed to create CUDAExecutionProvider",
		"ONNX Runtime could not load CUDA or cuDNN, so it runs its model on the CPU.",
		"Install the CUDA and cuDNN that the warning names, and call onnxruntime.preload_dlls() before making the session."),
	in(ONNXRuntime, ortConvolution).says(FallbackList, AnyKernel, "running in Fallback mode",
		"ONNX Runtime took its plan from cuDNN's fallback list, which is not ranked for speed. It does so when "+
			"cudnn_conv_algo_search is DEFAULT, which in spite of its name is not the default.",
		"In the CUDA provider's options, set cudnn_conv_algo_search to HEURISTIC: "+
			`providers=[("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"})]`),
	in(XLA, xlaPicker).says(SlowSearch, AnyKernel, "Trying algorithm eng",
		"XLA times cuDNN's plans when it compiles a convolution, and warns of each that takes over a second. "+
			"That delays the first step at each new shape, and says nothing of the plan that it keeps.",
		"Keep shapes fixed. XLA_FLAGS=--xla_gpu_autotune_level=0 skips the trials, and may keep a slower plan."),
	in(XLA, xlaAllocator).says(Recovered, AnyKernel, "The caller indicates that this is not a failure",
		"TensorFlow or JAX had no room for a buffer that it can do without, such as one plan's workspace, and went on. "+
			"The cost is time: the plan that it keeps may be slower.", poolAdvice),
}
