// The runtime's errors, streams, events, graphs and launches. All work is done as soon as it is asked for.
#include "standin.h"

static __thread cudaError_t last_error;

cudaError_t failed(cudaError_t error) { return last_error = error; }
cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
	cudaError_t error = last_error;
	last_error = cudaSuccess;
	return error;
}

const char *cudaGetErrorString(cudaError_t error) {
	switch (error) {
	case cudaSuccess: return "no error";
	case cudaErrorMemoryAllocation: return "out of memory";
	case cudaErrorInvalidConfiguration: return "invalid configuration argument";
	case cudaErrorInvalidDevice: return "invalid device ordinal (a rehearsal has one GPU)";
	default: return "a rehearsal cannot do this";
	}
}

SUCCEEDS(cudaDeviceSynchronize) SUCCEEDS(cudaProfilerStart) SUCCEEDS(cudaProfilerStop)
SUCCEEDS(cudaStreamDestroy) SUCCEEDS(cudaStreamQuery) SUCCEEDS(cudaStreamSynchronize) SUCCEEDS(cudaStreamWaitEvent)
cudaError_t cudaStreamCreate(cudaStream_t *stream) { *stream = new_handle(); return cudaSuccess; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { return cudaStreamCreate(stream); }
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) { *priority = 0; return cudaSuccess; }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
	return cudaStreamCreate(stream);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
	*least = 0;
	*greatest = -5;
	return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
	function(data);
	return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data, unsigned flags) {
	function(stream, cudaSuccess, data);
	return cudaSuccess;
}

SUCCEEDS(cudaEventDestroy) SUCCEEDS(cudaEventQuery) SUCCEEDS(cudaEventRecord) SUCCEEDS(cudaEventRecordWithFlags)
SUCCEEDS(cudaEventSynchronize)
cudaError_t cudaEventCreate(cudaEvent_t *event) { *event = new_handle(); return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return cudaEventCreate(event); }

// Each span is longer than the last, so the first candidate wins every race. They are long, so that
// autotuners repeat little.
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
	static int spans;
	*ms = 1000 + ++spans;
	TELL_UNKNOWN("time");
	return cudaSuccess;
}

// One graph is captured at a time, and every stream but the default one counts as part of it.
static unsigned long long captures;
static bool is_capturing;

SUCCEEDS(cudaThreadExchangeStreamCaptureMode) SUCCEEDS(cudaGraphLaunch) SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaGraphExecDestroy) SUCCEEDS(cudaGraphRetainUserObject) SUCCEEDS(cudaUserObjectCreate)
SUCCEEDS(cudaUserObjectRelease)

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
	captures++;
	is_capturing = true;
	TELL_UNKNOWN("graph");
	return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
	is_capturing = false;
	*graph = (cudaGraph_t)(uintptr_t)captures;
	return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
	*(int *)status = is_capturing && stream ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
	return cudaSuccess;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
	return (CUresult)cudaStreamIsCapturing(stream, (enum cudaStreamCaptureStatus *)status);
}

// CUDA 12 and 13 differ in its name, and in the arguments after these.
#define CAPTURE_INFO(name) \
	cudaError_t our_##name(cudaStream_t, enum cudaStreamCaptureStatus *, unsigned long long *, cudaGraph_t *) \
		__asm__(#name); \
	cudaError_t our_##name(cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, \
			cudaGraph_t *graph) { \
		if (id) *id = captures; \
		if (graph) *graph = (cudaGraph_t)(uintptr_t)captures; \
		return cudaStreamIsCapturing(stream, status); \
	}
CAPTURE_INFO(cudaStreamGetCaptureInfo)
CAPTURE_INFO(cudaStreamGetCaptureInfo_v2)

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
	*executable = new_handle();
	return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
	return cudaGraphInstantiate(executable, graph, flags);
}

// PyTorch asks only whether a graph is empty.
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
	*count = 1;
	return nodes ? failed(cudaErrorNotSupported) : cudaSuccess;
}

// What nvcc's generated code calls, as in crt/host_runtime.h.
SUCCEEDS(__cudaRegisterFatBinary) SUCCEEDS(__cudaRegisterFatBinaryEnd) SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaRegisterFunction) SUCCEEDS(__cudaRegisterVar) SUCCEEDS(__cudaRegisterManagedVar)
SUCCEEDS(__cudaInitModule) SUCCEEDS(__cudaGetKernel) SUCCEEDS(cudaFuncSetAttribute) SUCCEEDS(cudaFuncSetCacheConfig)

static __thread dim3 next_grid, next_block;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
	next_grid = grid;
	next_block = block;
	return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
	*grid = next_grid;
	*block = next_block;
	*shared = 0;
	*(cudaStream_t *)stream = NULL;
	return cudaSuccess;
}

// A launch is refused where every GPU would refuse its grid or its blocks, and else does nothing.
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
		cudaStream_t stream) {
	uint64_t threads = (uint64_t)block.x * block.y * block.z;
	bool is_empty = !grid.x || !grid.y || !grid.z || !threads;
	bool is_too_large = grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535 || threads > 1024 || block.z > 64;
	return is_empty || is_too_large ? failed(cudaErrorInvalidConfiguration) : cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
		cudaStream_t stream) {
	return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
		cudaStream_t stream) {
	return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *kernel, void **arguments) {
	return cudaLaunchKernel(kernel, launch->gridDim, launch->blockDim, arguments, 0, NULL);
}

// Every kernel counts as built for the card, and as light.
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
	int version = attribute(cudaDevAttrComputeCapabilityMajor) * 10 + attribute(cudaDevAttrComputeCapabilityMinor);
	*(our_cudaFuncAttributes *)attributes = (our_cudaFuncAttributes){
		.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = version, .binaryVersion = version};
	return cudaSuccess;
}

// The real figure depends on a kernel's registers. It sizes only small scratch, such as a reduction's.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads, size_t shared) {
	*blocks = 2;
	return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel, int threads,
		size_t shared, unsigned flags) {
	return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
}
