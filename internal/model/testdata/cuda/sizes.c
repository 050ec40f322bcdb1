// What layers other than convolutions ask of the GPU and of cuDNN. Batch norm gets no workspace and no reserve.
#define _GNU_SOURCE
#include <cuda_runtime_api.h>
#include <dlfcn.h>

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *p, int device) {
  const char *name = CUDART_VERSION >= 13000 ? "cudaGetDeviceProperties" : "cudaGetDeviceProperties_v2";
  ((cudaError_t(*)(struct cudaDeviceProp *, int))dlsym(RTLD_NEXT, name))(p, device);
  p->sharedMemPerBlockOptin = 166912, p->sharedMemPerMultiprocessor = 167936;
  return 0;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
  *attributes = (struct cudaFuncAttributes){.binaryVersion = 80, .ptxVersion = 80, .maxThreadsPerBlock = 1024};
  return 0;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function, int threads,
                                                                   size_t shared, unsigned flags) {
  *blocks = 2;
  return 0;
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void *handle, int mode, int ops, void *x, void *z, void *y,
                                                             void *scale, void *activation, size_t *size) {
  return *size = 0;
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void *handle, int mode, int ops, void *x, void *y, void *dy, void *dz,
                                                      void *dx, void *scale, void *activation, size_t *size) {
  return *size = 0;
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode, int ops, void *activation, void *x,
                                                         size_t *size) {
  return *size = 0;
}
