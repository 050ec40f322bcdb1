// The part of the CUDA driver that convcliff uses. The ABI test defines
// DRV_REAL_TYPES, and so compares each signature whole with NVIDIA's cuda.h.
#ifndef CONVCLIFF_CUDA_DECLARATIONS_H
#define CONVCLIFF_CUDA_DECLARATIONS_H

#include <stddef.h>
#include <stdint.h>

// X(ours, what it is, NVIDIA's). Opaque pointers are integers, which Go does not follow.
#define DRV_TYPES(X) \
	X(drv_status, unsigned, CUresult) X(drv_attribute, unsigned, CUdevice_attribute) X(drv_device, int, CUdevice) \
	X(drv_context, uintptr_t, CUcontext) X(drv_stream, uintptr_t, CUstream) X(drv_event, uintptr_t, CUevent) \
	X(drv_address, unsigned long long, CUdeviceptr) X(drv_uuid, struct { unsigned char bytes[16]; }, CUuuid)

#ifndef DRV_REAL_TYPES
#define DRV_TYPEDEF(ours, is, theirs) typedef is ours;
DRV_TYPES(DRV_TYPEDEF)
#endif

// X(name, parameters, arguments). Each returns a status. A name is the exported
// symbol, which for many is not the name that C programs write.
#define DRV_FUNCTIONS(X) \
	X(cuInit, (unsigned flags), (flags)) \
	X(cuDriverGetVersion, (int *version), (version)) \
	X(cuGetErrorName, (drv_status s, const char **text), (s, text)) \
	X(cuDeviceGetCount, (int *count), (count)) \
	X(cuDeviceGet, (drv_device *d, int ordinal), (d, ordinal)) \
	X(cuDeviceGetName, (char *text, int size, drv_device d), (text, size, d)) \
	X(cuDeviceGetUuid_v2, (drv_uuid *uuid, drv_device d), (uuid, d)) \
	X(cuDeviceTotalMem_v2, (size_t *bytes, drv_device d), (bytes, d)) \
	X(cuDeviceGetAttribute, (int *value, drv_attribute a, drv_device d), (value, a, d)) \
	X(cuDevicePrimaryCtxRetain, (drv_context *c, drv_device d), (c, d)) \
	X(cuCtxSetCurrent, (drv_context c), (c)) \
	X(cuMemGetInfo_v2, (size_t *available, size_t *total), (available, total)) \
	X(cuMemAlloc_v2, (drv_address *a, size_t bytes), (a, bytes)) \
	X(cuMemFree_v2, (drv_address a), (a)) \
	X(cuMemHostAlloc, (void **host, size_t bytes, unsigned flags), (host, bytes, flags)) \
	X(cuMemHostGetDevicePointer_v2, (drv_address *a, void *host, unsigned flags), (a, host, flags)) \
	X(cuMemcpyHtoDAsync_v2, (drv_address to, const void *from, size_t bytes, drv_stream s), (to, from, bytes, s)) \
	X(cuMemcpyDtoHAsync_v2, (void *to, drv_address from, size_t bytes, drv_stream s), (to, from, bytes, s)) \
	X(cuMemcpyDtoDAsync_v2, (drv_address to, drv_address from, size_t bytes, drv_stream s), (to, from, bytes, s)) \
	X(cuMemsetD8Async, (drv_address a, unsigned char value, size_t bytes, drv_stream s), (a, value, bytes, s)) \
	X(cuStreamCreate, (drv_stream *s, unsigned flags), (s, flags)) \
	X(cuStreamSynchronize, (drv_stream s), (s)) \
	X(cuStreamWaitValue32_v2, (drv_stream s, drv_address a, uint32_t value, unsigned flags), (s, a, value, flags)) \
	X(cuEventCreate, (drv_event *e, unsigned flags), (e, flags)) \
	X(cuEventRecord, (drv_event e, drv_stream s), (e, s)) \
	X(cuEventElapsedTime, (float *ms, drv_event start, drv_event end), (ms, start, end))

#endif
