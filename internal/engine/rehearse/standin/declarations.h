// Our own declarations of what the stand-in uses of NVIDIA's public headers, under NVIDIA's names.
// The ABI test defines REAL_HEADERS. Every function is then compiled against its real prototype,
// and each constant, type and field here is compared with the real one.
#ifndef CONVCLIFF_DECLARATIONS_H
#define CONVCLIFF_DECLARATIONS_H

#include <stddef.h>
#include <stdint.h>

#define CONSTANTS(X) \
	X(cudaSuccess, 0) X(cudaErrorMemoryAllocation, 2) \
	X(cudaErrorInvalidConfiguration, 9) X(cudaErrorInvalidDevice, 101) X(cudaErrorNotSupported, 801) \
	X(cudaMemcpyDeviceToHost, 2) X(cudaMemcpyDefault, 4) \
	X(cudaMemoryTypeUnregistered, 0) X(cudaMemoryTypeHost, 1) X(cudaMemoryTypeDevice, 2) \
	X(cudaStreamCaptureStatusNone, 0) X(cudaStreamCaptureStatusActive, 1) X(cudaDriverEntryPointSuccess, 0) \
	X(cudaDevAttrMaxThreadsPerBlock, 1) X(cudaDevAttrMaxBlockDimX, 2) X(cudaDevAttrMaxBlockDimY, 3) \
	X(cudaDevAttrMaxBlockDimZ, 4) X(cudaDevAttrMaxGridDimX, 5) X(cudaDevAttrMaxGridDimY, 6) \
	X(cudaDevAttrMaxGridDimZ, 7) X(cudaDevAttrMaxSharedMemoryPerBlock, 8) X(cudaDevAttrWarpSize, 10) \
	X(cudaDevAttrMaxRegistersPerBlock, 12) X(cudaDevAttrClockRate, 13) X(cudaDevAttrMultiProcessorCount, 16) \
	X(cudaDevAttrMemoryClockRate, 36) X(cudaDevAttrGlobalMemoryBusWidth, 37) X(cudaDevAttrL2CacheSize, 38) \
	X(cudaDevAttrMaxThreadsPerMultiProcessor, 39) X(cudaDevAttrComputeCapabilityMajor, 75) \
	X(cudaDevAttrComputeCapabilityMinor, 76) X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81) \
	X(cudaDevAttrMaxRegistersPerMultiprocessor, 82) X(cudaDevAttrCooperativeLaunch, 95) \
	X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97) X(cudaDevAttrMaxBlocksPerMultiprocessor, 106) \
	X(cudaDevAttrReservedSharedMemoryPerBlock, 111) \
	X(CUDA_SUCCESS, 0) X(CUDA_ERROR_OUT_OF_MEMORY, 2) X(CUDA_ERROR_NOT_SUPPORTED, 801) \
	X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4) \
	X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3) X(CU_MEMORYTYPE_DEVICE, 2) \
	X(NVML_SUCCESS, 0) X(CUBLAS_STATUS_SUCCESS, 0) X(CUFFT_SUCCESS, 0) \
	X(CUDNN_STATUS_SUCCESS, 0) X(CUDNN_STATUS_NOT_SUPPORTED, 3000) \
	X(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2) X(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, 7) \
	X(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3) X(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, 38) \
	X(CUDNN_ATTR_ENGINEHEUR_MODE, 200) X(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201) \
	X(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202) X(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, 204) X(CUDNN_ATTR_ENGINECFG_ENGINE, 300) \
	X(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, 302) X(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, 303) \
	X(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400) X(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401) \
	X(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402) X(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, 405) \
	X(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, 407) \
	X(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 600) X(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, 601) \
	X(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704) X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710) \
	X(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715) \
	X(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800) X(CUDNN_ATTR_OPERATIONGRAPH_OPS, 801) \
	X(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, 1300) X(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 1301) \
	X(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303) X(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, 1305) \
	X(CUDNN_ATTR_ENGINE_DEVICEPROP, 1307) \
	X(CUDNN_ATTR_DEVICEPROP_HANDLE, 2701) X(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, 2702) \
	X(CUDNN_TYPE_INT64, 3) X(CUDNN_TYPE_KNOB_TYPE, 9) X(CUDNN_TYPE_NUMERICAL_NOTE, 11) \
	X(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15) X(CUDNN_TYPE_BEHAVIOR_NOTE, 19) X(CUDNN_TYPE_CHAR, 24) \
	X(CUDNN_HEUR_MODE_FALLBACK, 2) X(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION, 0) \
	X(CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0) X(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2) \
	X(CUDNN_NUMERICAL_NOTE_FFT, 3) X(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 4) X(CUDNN_NUMERICAL_NOTE_WINOGRAD, 5) \
	X(CUDNN_DATA_FLOAT, 0) X(CUDNN_DATA_DOUBLE, 1) \
	X(CUDNN_LSTM, 2) X(CUDNN_GRU, 3) X(CUDNN_BIDIRECTIONAL, 1) X(CUDNN_RNN_NO_BIAS, 0)

// Types that are passed as an int.
#define ENUM_TYPES(X) \
	X(cudaError_t) X(CUresult) X(CUdevice) X(CUdevice_attribute) X(CUfunction_attribute) X(CUpointer_attribute) \
	X(CUlimit) X(CUmemAllocationGranularity_flags) X(CUstreamCaptureStatus) X(nvmlReturn_t) \
	X(cublasStatus_t) X(cublasMath_t) X(cublasPointerMode_t) X(cufftResult) X(cufftHandle) X(cudaDataType) \
	X(cudnnStatus_t) X(cudnnBackendDescriptorType_t) X(cudnnBackendAttributeName_t) X(cudnnBackendAttributeType_t) \
	X(cudnnBatchNormMode_t) X(cudnnBatchNormOps_t) X(cudnnCTCLossAlgo_t) X(cudnnDataType_t) X(cudnnMathType_t) \
	X(cudnnRNNAlgo_t) X(cudnnRNNMode_t) X(cudnnRNNBiasMode_t) X(cudnnDirectionMode_t) X(cudnnRNNInputMode_t) \
	X(cudnnForwardMode_t)

// Types that are passed as a pointer, which the stand-in never follows.
#define POINTER_TYPES(X) \
	X(cudaStream_t) X(cudaEvent_t) X(cudaKernel_t) X(cudaGraph_t) X(cudaGraphExec_t) X(cudaGraphNode_t) \
	X(CUcontext) X(CUmodule) X(CUfunction) X(CUstream) X(nvmlDevice_t) X(cublasHandle_t) \
	X(cudnnHandle_t) X(cudnnBackendDescriptor_t) X(cudnnTensorDescriptor_t) X(cudnnActivationDescriptor_t) \
	X(cudnnCTCLossDescriptor_t) X(cudnnDropoutDescriptor_t) X(cudnnRNNDescriptor_t) X(cudnnRNNDataDescriptor_t)

// X(field, type, offset before CUDA 13, offset from then on) of struct cudaDeviceProp.
#define PROPERTIES(X) \
	X(totalGlobalMem, size_t, 288, 288) X(sharedMemPerBlock, size_t, 296, 296) X(regsPerBlock, int, 304, 304) \
	X(warpSize, int, 308, 308) X(maxThreadsPerBlock, int, 320, 320) \
	X(maxThreadsDim[0], int, 324, 324) X(maxThreadsDim[1], int, 328, 328) X(maxThreadsDim[2], int, 332, 332) \
	X(maxGridSize[0], int, 336, 336) X(maxGridSize[1], int, 340, 340) X(maxGridSize[2], int, 344, 344) \
	X(major, int, 360, 360) X(minor, int, 364, 364) X(multiProcessorCount, int, 388, 384) \
	X(memoryBusWidth, int, 612, 592) X(l2CacheSize, int, 616, 596) X(maxThreadsPerMultiProcessor, int, 624, 604) \
	X(sharedMemPerMultiprocessor, size_t, 640, 624) X(regsPerMultiprocessor, int, 648, 632) \
	X(cooperativeLaunch, int, 688, 668) X(sharedMemPerBlockOptin, size_t, 696, 672) \
	X(maxBlocksPerMultiProcessor, int, 712, 688) X(reservedSharedMemPerBlock, size_t, 720, 696)
enum { NAME_BYTES = 256, PROPERTIES_BYTES = 728 }; // The name comes first. No release's struct is shorter.

// How NVIDIA's structs of these names begin.
typedef struct { unsigned x, y, z; } our_dim3;
typedef struct { size_t sizes[3]; int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion; } our_cudaFuncAttributes;
typedef struct { int type, device; void *devicePointer, *hostPointer; } our_cudaPointerAttributes;
typedef struct { our_dim3 gridDim, blockDim; } our_cudaLaunchConfig_t;

#ifdef REAL_HEADERS

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <cufftXt.h>
#include <nvml.h>

#define SAME(a, b) _Static_assert((long long)(a) == (long long)(b), #a);
#define IS_INT(type) SAME(sizeof(type), sizeof(int))
#define IS_POINTER(type) SAME(sizeof(type), sizeof(void *))
#define SAME_FIELD(theirs, ours, field) \
	SAME(offsetof(theirs, field), offsetof(ours, field)) SAME(sizeof((theirs){0}.field), sizeof((ours){0}.field))
#define SAME_PROPERTY(field, type, before13, from13) \
	SAME(offsetof(struct cudaDeviceProp, field), CUDART_VERSION < 13000 ? before13 : from13) \
	SAME(sizeof((struct cudaDeviceProp){0}.field), sizeof(type))
CONSTANTS(SAME) ENUM_TYPES(IS_INT) POINTER_TYPES(IS_POINTER) PROPERTIES(SAME_PROPERTY)
SAME(offsetof(struct cudaDeviceProp, name), 0) SAME(sizeof((struct cudaDeviceProp){0}.name), NAME_BYTES)
SAME(sizeof(struct cudaDeviceProp) >= PROPERTIES_BYTES, 1)
SAME(sizeof(CUdeviceptr), 8) SAME(sizeof(CUmemGenericAllocationHandle), 8) SAME(sizeof(dim3), sizeof(our_dim3))
SAME_FIELD(dim3, our_dim3, y) SAME_FIELD(dim3, our_dim3, z)
SAME_FIELD(struct cudaFuncAttributes, our_cudaFuncAttributes, maxThreadsPerBlock)
SAME_FIELD(struct cudaFuncAttributes, our_cudaFuncAttributes, numRegs)
SAME_FIELD(struct cudaFuncAttributes, our_cudaFuncAttributes, ptxVersion)
SAME_FIELD(struct cudaFuncAttributes, our_cudaFuncAttributes, binaryVersion)
SAME_FIELD(struct cudaPointerAttributes, our_cudaPointerAttributes, type)
SAME_FIELD(struct cudaPointerAttributes, our_cudaPointerAttributes, device)
SAME_FIELD(struct cudaPointerAttributes, our_cudaPointerAttributes, devicePointer)
SAME_FIELD(struct cudaPointerAttributes, our_cudaPointerAttributes, hostPointer)
SAME_FIELD(cudaLaunchConfig_t, our_cudaLaunchConfig_t, gridDim)
SAME_FIELD(cudaLaunchConfig_t, our_cudaLaunchConfig_t, blockDim)

// The stand-in has these under both names, which CUDA 12's headers make one.
#undef cudaGetDeviceProperties
#undef cudaStreamGetCaptureInfo
#undef nvmlInit
#undef nvmlDeviceGetComputeRunningProcesses

#else

#define CONSTANT(name, value) name = value,
#define INT(type) typedef int type;
#define POINTER(type) typedef void *type;
enum { CONSTANTS(CONSTANT) };
ENUM_TYPES(INT)
POINTER_TYPES(POINTER)

enum cudaDeviceAttr { OUR_ATTRIBUTE };
enum cudaDriverEntryPointQueryResult { OUR_RESULT };
enum cudaMemcpyKind { OUR_KIND };
enum cudaStreamCaptureMode { OUR_MODE };
enum cudaStreamCaptureStatus { OUR_STATUS };
struct cudaDeviceProp;
struct cudaFuncAttributes;
struct cudaPointerAttributes;
typedef our_dim3 dim3;
typedef our_cudaLaunchConfig_t cudaLaunchConfig_t;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef void CUmemAllocationProp, CUlaunchConfig;
typedef void (*cudaHostFn_t)(void *);
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void *);

// What the stand-in calls before it has defined it, or in the real cuDNN.
const char *cudaGetErrorString(cudaError_t);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *, const void *, int, size_t);
size_t cudnnGetVersion(void);
cudnnStatus_t cudnnGetCallback(unsigned *, void **, void **);
cudnnStatus_t cudnnSetCallback(unsigned, void *, void *);
cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t);
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t);
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t, cudnnBackendAttributeName_t,
	cudnnBackendAttributeType_t, int64_t, int64_t *, void *);
cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t, cudnnBackendAttributeName_t,
	cudnnBackendAttributeType_t, int64_t, const void *);
cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t, cudnnBackendDescriptor_t *);
cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t, cudnnDataType_t, int, const int *, const int *);
cudnnStatus_t cudnnGetRNNDescriptor_v8(cudnnRNNDescriptor_t, cudnnRNNAlgo_t *, cudnnRNNMode_t *, cudnnRNNBiasMode_t *,
	cudnnDirectionMode_t *, cudnnRNNInputMode_t *, cudnnDataType_t *, cudnnDataType_t *, cudnnMathType_t *,
	int32_t *, int32_t *, int32_t *, int32_t *, cudnnDropoutDescriptor_t *, uint32_t *);

#endif
#endif
