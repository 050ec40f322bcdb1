// The driver's contexts and modules, as PyTorch, Triton and cuDNN use them.
//
// The stand-in has nothing of the driver's private interface. So a library with a CUDA runtime linked
// into it, such as cuSOLVER, fails to start and says so.
#include "standin.h"

static char context;

SUCCEEDS(cuInit) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxPushCurrent) SUCCEEDS(cuCtxPopCurrent)
SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2) SUCCEEDS(cuCtxSetLimit) SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuDevicePrimaryCtxRelease) SUCCEEDS(cuDevicePrimaryCtxReset) SUCCEEDS(cuStreamSynchronize)
CUresult cuCtxGetCurrent(CUcontext *current) { *current = (CUcontext)&context; return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { *device = 0; return CUDA_SUCCESS; }
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) { *value = 0; return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *primary, CUdevice device) { return cuCtxGetCurrent(primary); }
CUresult cuStreamGetCtx(CUstream stream, CUcontext *own) { return cuCtxGetCurrent(own); }

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
	*flags = 0;
	*active = 1;
	return CUDA_SUCCESS;
}

// The errors that the stand-in gives have the same numbers in the driver and the runtime.
CUresult cuGetErrorString(CUresult error, const char **text) {
	*text = cudaGetErrorString((cudaError_t)error);
	return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) { return cuGetErrorString(error, name); }

SUCCEEDS(cuModuleUnload) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuLaunchKernel) SUCCEEDS(cuLaunchKernelEx) SUCCEEDS(cuLaunchCooperativeKernel)
SUCCEEDS(cuTensorMapEncodeTiled) SUCCEEDS(cuTensorMapEncodeIm2col)
CUresult cuModuleLoadData(CUmodule *module, const void *image) { *module = new_handle(); return CUDA_SUCCESS; }
CUresult cuModuleLoad(CUmodule *module, const char *path) { return cuModuleLoadData(module, NULL); }

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
	*kernel = new_handle();
	return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction kernel) {
	*value = 0;
	if (which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = 1024;
	if (which == CU_FUNC_ATTRIBUTE_NUM_REGS) *value = 32;
	return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction kernel, int threads, size_t shared) {
	return (CUresult)cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction kernel, const CUlaunchConfig *launch) {
	*clusters = 1;
	return CUDA_SUCCESS;
}

// Triton checks each argument of a kernel with these.
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute which, CUdeviceptr address) {
	switch (which) {
	case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(CUdeviceptr *)value = address; return CUDA_SUCCESS;
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)value = CU_MEMORYTYPE_DEVICE; return CUDA_SUCCESS;
	default: return CUDA_ERROR_NOT_SUPPORTED;
	}
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *which, void **values, CUdeviceptr address) {
	for (unsigned i = 0; i < count; i++) cuPointerGetAttribute(values[i], which[i], address);
	return CUDA_SUCCESS;
}

// cuDNN ranks its runtime-compiled engines only if the driver has all of these. A rehearsal compiles none.
#define REFUSES(name) DEFINE(our_##name, #name, CUDA_ERROR_NOT_SUPPORTED)
REFUSES(cuLinkCreate) REFUSES(cuLinkCreate_v2) REFUSES(cuLinkAddData) REFUSES(cuLinkAddData_v2)
REFUSES(cuLinkAddFile_v2) REFUSES(cuLinkComplete) REFUSES(cuLinkDestroy)
REFUSES(cuModuleLoadDataEx) REFUSES(cuModuleLoadFatBinary) REFUSES(cuModuleGetGlobal_v2)
REFUSES(cuLibraryLoadData) REFUSES(cuLibraryLoadFromFile) REFUSES(cuLibraryGetKernel) REFUSES(cuLibraryUnload)
REFUSES(cuKernelGetAttribute) REFUSES(cuKernelSetAttribute) REFUSES(cuKernelGetFunction)
REFUSES(cuOccupancyMaxPotentialClusterSize)

// NVRTC 13 asks for the driver's private tables, and crashes if it cannot even ask.
REFUSES(cuGetExportTable)

static CUresult refuse(void) { return CUDA_ERROR_NOT_SUPPORTED; }

// PyTorch looks up many functions at once, and insists on all, although it may call few.
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
		unsigned long long flags, enum cudaDriverEntryPointQueryResult *result) {
	void *own = dlsym(RTLD_DEFAULT, name);
	*function = own ? own : (void *)refuse;
	if (result) *(int *)result = cudaDriverEntryPointSuccess;
	return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
		enum cudaDriverEntryPointQueryResult *result) {
	return cudaGetDriverEntryPointByVersion(name, function, card.cuda, flags, result);
}
