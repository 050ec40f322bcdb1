// The part of NVML that convcliff uses. testdata/abi.c holds each line to NVIDIA's nvml.h.
#ifndef CONVCLIFF_NVML_DECLARATIONS_H
#define CONVCLIFF_NVML_DECLARATIONS_H

#include <stdint.h>

enum {
	ML_SUCCESS = 0,
	ML_INSUFFICIENT_SIZE = 7,
	ML_DRIVER_NOT_LOADED = 9,
	ML_FUNCTION_NOT_FOUND = 13,
	ML_VERSION_MISMATCH = 18,
	ML_CLOCK_SM = 1,
	ML_CLOCK_MEMORY = 2,
	ML_TEXT_SIZE = 96,

	ML_REASON_APPLICATION_CLOCKS = 0x2,
	ML_REASON_POWER_CAP = 0x4,
	ML_REASON_HARDWARE = 0x8,
	ML_REASON_SYNC_BOOST = 0x10,
	ML_REASON_THERMAL = 0x20,
	ML_REASON_HARDWARE_THERMAL = 0x40,
	ML_REASON_POWER_BRAKE = 0x80,
};

// The ABI test defines ML_REAL_TYPES, so that the signatures can be compared whole.
#ifndef ML_REAL_TYPES
typedef unsigned ml_status, ml_clock;
typedef uintptr_t ml_device; // An opaque pointer, which Go must not take for one of its own.
#define ML_TYPE(name) name
#endif

typedef struct { unsigned long long total, free, used; } ML_TYPE(ml_memory);
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } ML_TYPE(ml_memory_v2);
typedef struct { unsigned pid; unsigned long long usedGpuMemory; } ML_TYPE(ml_process);

enum { ML_MEMORY_V2 = sizeof(ML_TYPE(ml_memory_v2)) | 2 << 24 };

// X(result, name, parameters, arguments). The first list of processes is used
// because its struct, unlike the later ones, is the same in every driver.
#define ML_FUNCTIONS(X) \
	X(ml_status, nvmlInit_v2, (), ()) \
	X(ml_status, nvmlShutdown, (), ()) \
	X(const char *, nvmlErrorString, (ml_status s), (s)) \
	X(ml_status, nvmlSystemGetDriverVersion, (char *text, unsigned size), (text, size)) \
	X(ml_status, nvmlDeviceGetCount_v2, (unsigned *count), (count)) \
	X(ml_status, nvmlDeviceGetHandleByIndex_v2, (unsigned index, ml_device *d), (index, d)) \
	X(ml_status, nvmlDeviceGetHandleByUUID, (const char *uuid, ml_device *d), (uuid, d)) \
	X(ml_status, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, (ml_device slice, ml_device *d), (slice, d)) \
	X(ml_status, nvmlDeviceGetIndex, (ml_device d, unsigned *index), (d, index)) \
	X(ml_status, nvmlDeviceGetName, (ml_device d, char *text, unsigned size), (d, text, size)) \
	X(ml_status, nvmlDeviceGetUUID, (ml_device d, char *text, unsigned size), (d, text, size)) \
	X(ml_status, nvmlDeviceGetMemoryInfo, (ml_device d, ml_memory *m), (d, m)) \
	X(ml_status, nvmlDeviceGetMemoryInfo_v2, (ml_device d, ml_memory_v2 *m), (d, m)) \
	X(ml_status, nvmlDeviceGetClockInfo, (ml_device d, ml_clock kind, unsigned *mhz), (d, kind, mhz)) \
	X(ml_status, nvmlDeviceGetMaxClockInfo, (ml_device d, ml_clock kind, unsigned *mhz), (d, kind, mhz)) \
	X(ml_status, nvmlDeviceGetCurrentClocksEventReasons, (ml_device d, unsigned long long *bits), (d, bits)) \
	X(ml_status, nvmlDeviceGetCurrentClocksThrottleReasons, (ml_device d, unsigned long long *bits), (d, bits)) \
	X(ml_status, nvmlDeviceGetComputeRunningProcesses, (ml_device d, unsigned *count, ml_process *list), (d, count, list))

#endif
