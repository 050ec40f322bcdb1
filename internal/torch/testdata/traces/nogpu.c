// A stand-in for the CUDA runtime, the driver and cuDNN, under which a CUDA
// build of PyTorch runs its real host code and allocator with no GPU. Memory is
// only addresses, kernels do nothing, and cuDNN offers the plans that it is
// told to. regenerate.py makes every other function of theirs return success.
#define _GNU_SOURCE
#include <cudnn.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Set by record.py.
int64_t capacity, capability, cudnn_version, plan_count, plan_engines[8], plan_workspaces[8];

// Read by release.py: whether a kernel was launched with more blocks than a GPU takes.
int64_t grid_too_large;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
  grid_too_large |= grid.y > 65535 || grid.z > 65535;
  return 0;
}

enum { MOST_SEGMENTS = 1 << 14 };
static struct { char *address; size_t size; } segments[MOST_SEGMENTS];
static char *next_address = (char *)(1ll << 44);
static int64_t used;

cudaError_t cudaMalloc(void **address, size_t size) {
  if (used + (int64_t)size > capacity) return cudaErrorMemoryAllocation;
  int i = 0;
  while (segments[i].size) i++;
  *address = segments[i].address = next_address;
  segments[i].size = size;
  next_address += size, used += size;
  return cudaSuccess;
}

cudaError_t cudaFree(void *address) {
  for (int i = 0; address && i < MOST_SEGMENTS; i++)
    if (segments[i].address == address) used -= segments[i].size, segments[i].size = 0, segments[i].address = NULL;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) { *available = capacity - used, *total = capacity; return 0; }
cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags) { *address = malloc(size); return 0; }
cudaError_t cudaGetDeviceCount(int *count) { *count = 1; return 0; }
cudaError_t cudaGetDevice(int *device) { *device = 0; return 0; }
cudaError_t cudaDriverGetVersion(int *version) { *version = CUDART_VERSION; return 0; }
cudaError_t cudaRuntimeGetVersion(int *version) { *version = CUDART_VERSION; return 0; }
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) { *least = 0, *greatest = -5; return 0; }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) { *status = 0; return 0; }
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) { static float clock; *ms = ++clock; return 0; }
const char *cudaGetErrorString(cudaError_t error) { return "error"; }

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *p, int device) {
  strcpy(p->name, "no GPU");
  p->major = capability / 100, p->minor = capability % 100 / 10;
  p->totalGlobalMem = capacity, p->sharedMemPerBlock = 49152, p->warpSize = 32;
  p->maxThreadsPerBlock = p->maxThreadsDim[0] = p->maxThreadsDim[1] = 1024, p->maxThreadsDim[2] = 64;
  p->maxGridSize[0] = 0x7fffffff, p->maxGridSize[1] = p->maxGridSize[2] = 65535;
  p->multiProcessorCount = 108, p->maxThreadsPerMultiProcessor = capability == 750 ? 1024 : 2048;
  return 0;
}
#ifdef cudaGetDeviceProperties  // CUDA 12 renames it; CUDA 11 has the same first fields.
#undef cudaGetDeviceProperties
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *p, int device) { return cudaGetDeviceProperties_v2(p, device); }
#endif

static int succeed(void) { return 0; }

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
  if (!(*function = dlsym(RTLD_DEFAULT, name))) *function = succeed;
  *result = cudaDriverEntryPointSuccess;
  return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *flags = 0, *active = 1; return 0; }
int cuCtxGetCurrent(void **context) { *context = &used; return 0; }
int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count) { *count = 0; return 0; }
int cublasCreate_v2(void **handle) { *handle = malloc(1); return 0; }
int cublasLtCreate(void **handle) { *handle = malloc(1); return 0; }
int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c, void *d, void *preference,
                                   int room, void *results, int *count) { *count = 1; return 0; }

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) { *handle = malloc(1); return 0; }
size_t cudnnGetVersion(void) { return cudnn_version; }
const char *cudnnGetErrorString(cudnnStatus_t status) { return "error"; }

// The backend API. A descriptor only remembers which plan it is about.
typedef struct { int64_t rank, fallback; } Descriptor;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t *d) {
  *d = calloc(1, sizeof(Descriptor));
  return 0;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void *values) {
  Descriptor *d = (Descriptor *)handle;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) d->rank = (*(Descriptor **)values)->rank;
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE) d->fallback = *(int *)values == CUDNN_HEUR_MODE_FALLBACK;
  return 0;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t *count, void *values) {
  Descriptor *d = (Descriptor *)handle, **results = values;
  int64_t n = 1;
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
      n = d->fallback ? 0 : plan_count;
      if (room && n > room) n = room;  // With no room, it is asked only how many there are.
      for (int i = 0; i < n && i < room; i++) results[i]->rank = i;
      break;
    case CUDNN_ATTR_ENGINECFG_ENGINE: results[0]->rank = d->rank; break;
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX: *(int64_t *)values = plan_engines[d->rank]; break;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: *(int64_t *)values = plan_workspaces[d->rank]; break;
    case CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION:  // Some errata read the compute capability here.
      n = snprintf(values, room, "{\"engine\": {\"smVersion\": %ld}}", capability) + 1;
      break;
    default: n = 0;
  }
  if (count) *count = n;
  return 0;
}

// The legacy API. Its three kinds of result have the same fields.
static cudnnStatus_t rank(int *count, void *list) {
  for (*count = 0; *count < plan_count; ++*count)
    ((cudnnConvolutionFwdAlgoPerf_t *)list)[*count] =
        (cudnnConvolutionFwdAlgoPerf_t){.memory = plan_workspaces[*count], .determinism = CUDNN_DETERMINISTIC};
  return 0;
}

#define RANK(name, First, Second, Last, Result)                                                              \
  cudnnStatus_t name(cudnnHandle_t h, const First a, const Second b, const cudnnConvolutionDescriptor_t c, \
                     const Last d, const int room, int *count, Result *list) { return rank(count, list); }
RANK(cudnnGetConvolutionForwardAlgorithm_v7, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t,
     cudnnConvolutionFwdAlgoPerf_t)
RANK(cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
     cudnnConvolutionBwdDataAlgoPerf_t)
RANK(cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,
     cudnnConvolutionBwdFilterAlgoPerf_t)
