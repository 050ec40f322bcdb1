// Compiles only if declarations.h agrees with NVIDIA's nvml.h.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stddef.h>

#define ML_REAL_TYPES
#define ML_TYPE(name) our_##name
typedef nvmlReturn_t ml_status;
typedef nvmlClockType_t ml_clock;
typedef nvmlDevice_t ml_device;
typedef nvmlMemory_t ml_memory;
typedef nvmlMemory_v2_t ml_memory_v2;
typedef nvmlProcessInfo_v1_t ml_process;
#include "../declarations.h"

#define SAME(a, b) _Static_assert((long long)(a) == (long long)(b), #a);
SAME(ML_SUCCESS, NVML_SUCCESS)
SAME(ML_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE)
SAME(ML_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED)
SAME(ML_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND)
SAME(ML_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH)
SAME(ML_CLOCK_SM, NVML_CLOCK_SM)
SAME(ML_CLOCK_MEMORY, NVML_CLOCK_MEM)
SAME(ML_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE)
SAME(ML_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE)
SAME(ML_TEXT_SIZE >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE, 1)
SAME(ML_MEMORY_V2, nvmlMemory_v2)
SAME(ML_REASON_APPLICATION_CLOCKS, nvmlClocksEventReasonApplicationsClocksSetting)
SAME(ML_REASON_POWER_CAP, nvmlClocksEventReasonSwPowerCap)
SAME(ML_REASON_HARDWARE, nvmlClocksThrottleReasonHwSlowdown)
SAME(ML_REASON_SYNC_BOOST, nvmlClocksEventReasonSyncBoost)
SAME(ML_REASON_THERMAL, nvmlClocksEventReasonSwThermalSlowdown)
SAME(ML_REASON_HARDWARE_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown)
SAME(ML_REASON_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown)

SAME(sizeof(ml_status), sizeof(unsigned))
SAME(sizeof(ml_clock), sizeof(unsigned))
SAME(sizeof(ml_device), sizeof(void *))
SAME(sizeof(our_ml_memory), sizeof(ml_memory))
SAME(sizeof(our_ml_memory_v2), sizeof(ml_memory_v2))
SAME(sizeof(our_ml_process), sizeof(ml_process))

#define FIELD(type, field) \
	SAME(offsetof(our_##type, field), offsetof(type, field)) \
	SAME(sizeof(((our_##type *)0)->field), sizeof(((type *)0)->field))
FIELD(ml_memory, total) FIELD(ml_memory, free) FIELD(ml_memory, used)
FIELD(ml_memory_v2, version) FIELD(ml_memory_v2, total) FIELD(ml_memory_v2, reserved)
FIELD(ml_memory_v2, free) FIELD(ml_memory_v2, used)
FIELD(ml_process, pid) FIELD(ml_process, usedGpuMemory)

#define SIGNATURE(result, name, parameters, arguments) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
ML_FUNCTIONS(SIGNATURE)
