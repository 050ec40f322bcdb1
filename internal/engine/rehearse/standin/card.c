// What the runtime, the driver and NVML say of the card, and the stand-in's own functions.
#include "standin.h"

struct card card;

// Whatever measures looks for this symbol, and refuses to go on if it is there.
const char convcliff_rehearsal[] = "no kernel runs";

static char *setting(const char *name) {
	const char *value = getenv(name);
	return strdup(value ? value : "");
}

// convcliff_configure reads the environment. A test calls it again to change the card.
__attribute__((constructor)) void convcliff_configure(void) {
	card.description = setting("CONVCLIFF_CARD");
	card.name = setting("CONVCLIFF_CARD_NAME");
	card.total_bytes = atoll(setting("CONVCLIFF_CARD_TOTAL"));
	card.usable_bytes = atoll(setting("CONVCLIFF_CARD_USABLE"));
	card.cuda = atoi(setting("CONVCLIFF_CARD_CUDA"));
}

static void (*listener)(const char *);

// convcliff_listen names a function that is called, on the thread concerned, with each thing worth telling.
void convcliff_listen(void (*function)(const char *)) { listener = function; }

void tell(const char *message) {
	if (listener) listener(message);
}

void *new_handle(void) {
	static uintptr_t last = 4096;
	return (void *)__sync_add_and_fetch(&last, 16);
}

// described returns a number of cuDNN's description, which is compact JSON.
static int described(const char *key) {
	char quoted[64];
	int length = snprintf(quoted, sizeof quoted, "\"%s\":", key);
	const char *found = strstr(card.description, quoted);
	return found ? atoi(found + length) : 0;
}

int attribute(int which) {
	switch (which) {
	case cudaDevAttrMaxBlockDimX:
	case cudaDevAttrMaxBlockDimY: return 1024;
	case cudaDevAttrMaxBlockDimZ: return 64;
	case cudaDevAttrMaxGridDimX: return INT32_MAX;
	case cudaDevAttrMaxGridDimY:
	case cudaDevAttrMaxGridDimZ: return 65535;
	case cudaDevAttrCooperativeLaunch: return 1;
	case cudaDevAttrComputeCapabilityMajor: return described("deviceVer") / 100;
	case cudaDevAttrComputeCapabilityMinor: return described("deviceVer") % 100 / 10;
	case cudaDevAttrMultiProcessorCount: return described("multiProcessorCount");
	case cudaDevAttrWarpSize: return described("warpSize");
	case cudaDevAttrMaxThreadsPerBlock: return described("maxThreadsPerBlock");
	case cudaDevAttrMaxThreadsPerMultiProcessor: return described("maxThreadsPerSM");
	case cudaDevAttrMaxBlocksPerMultiprocessor: return described("maxCtasPerSM");
	case cudaDevAttrMaxRegistersPerBlock: return described("regsPerBlock");
	case cudaDevAttrMaxRegistersPerMultiprocessor: return described("maxRegistersPerSM");
	case cudaDevAttrMaxSharedMemoryPerBlock: return described("maxSharedMemoryPerBlock");
	case cudaDevAttrMaxSharedMemoryPerBlockOptin: return described("maxSharedMemoryPerBlockOptin");
	case cudaDevAttrReservedSharedMemoryPerBlock: return described("reservedSharedMemoryPerBlock");
	case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
		return described("maxSharedMemoryPerBlockOptin") + described("reservedSharedMemoryPerBlock");
	case cudaDevAttrL2CacheSize: return described("l2CacheSize");
	case cudaDevAttrClockRate: return described("smClockRateKHz");
	case cudaDevAttrMemoryClockRate: return described("memClockRateKHz");
	case cudaDevAttrGlobalMemoryBusWidth: return described("memoryBusWidth");
	default: return 0; // The card lacks the feature.
	}
}

// The fields of cudaDeviceProp that the stand-in fills, in a layout of its own.
struct properties {
	size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
	size_t reservedSharedMemPerBlock;
	int major, minor, multiProcessorCount, warpSize, regsPerBlock, regsPerMultiprocessor;
	int maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, maxThreadsDim[3], maxGridSize[3];
	int memoryBusWidth, l2CacheSize, cooperativeLaunch;
};

static struct properties properties(void) {
	struct properties p = {
		.totalGlobalMem = card.total_bytes,
		.sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock),
		.sharedMemPerBlockOptin = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
		.sharedMemPerMultiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
		.reservedSharedMemPerBlock = attribute(cudaDevAttrReservedSharedMemoryPerBlock),
		.major = attribute(cudaDevAttrComputeCapabilityMajor),
		.minor = attribute(cudaDevAttrComputeCapabilityMinor),
		.multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount),
		.warpSize = attribute(cudaDevAttrWarpSize),
		.regsPerBlock = attribute(cudaDevAttrMaxRegistersPerBlock),
		.regsPerMultiprocessor = attribute(cudaDevAttrMaxRegistersPerMultiprocessor),
		.maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock),
		.maxThreadsPerMultiProcessor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor),
		.maxBlocksPerMultiProcessor = attribute(cudaDevAttrMaxBlocksPerMultiprocessor),
		.memoryBusWidth = attribute(cudaDevAttrGlobalMemoryBusWidth),
		.l2CacheSize = attribute(cudaDevAttrL2CacheSize),
		.cooperativeLaunch = attribute(cudaDevAttrCooperativeLaunch),
	};
	for (int axis = 0; axis < 3; axis++) {
		p.maxThreadsDim[axis] = attribute(cudaDevAttrMaxBlockDimX + axis);
		p.maxGridSize[axis] = attribute(cudaDevAttrMaxGridDimX + axis);
	}
	return p;
}

static cudaError_t check_device(int device) { return device == 0 ? cudaSuccess : failed(cudaErrorInvalidDevice); }

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *to, int device) {
	struct properties from = properties();
	char *bytes = memset(to, 0, PROPERTIES_BYTES);
	snprintf(bytes, NAME_BYTES, "%s", card.name);
#define COPY(field, type, before13, from13) *(type *)(bytes + (card.cuda < 13000 ? before13 : from13)) = from.field;
	PROPERTIES(COPY)
	return check_device(device);
}

cudaError_t cudaGetDeviceProperties_v2(struct cudaDeviceProp *to, int device) {
	return cudaGetDeviceProperties(to, device);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int device) {
	*value = attribute(which);
	return check_device(device);
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int room, int device) {
	snprintf(id, room, "0000:00:00.0");
	return check_device(device);
}

cudaError_t cudaSetDevice(int device) { return check_device(device); }
cudaError_t cudaGetDevice(int *device) { *device = 0; return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int *count) { *count = 1; return cudaSuccess; }
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) { *can = 0; return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { *version = card.cuda; return cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int *version) { *version = card.cuda; return cudaSuccess; }

CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = 0; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { *count = 1; return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { *version = card.cuda; return CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
	*value = attribute(which);
	return CUDA_SUCCESS;
}

// PyTorch counts GPUs with NVML, and asks it for other processes when memory runs out.
SUCCEEDS(nvmlInit) SUCCEEDS(nvmlInit_v2) SUCCEEDS(nvmlInitWithFlags) SUCCEEDS(nvmlShutdown)
SUCCEEDS(nvmlDeviceGetNvLinkRemoteDeviceType) SUCCEEDS(nvmlDeviceGetNvLinkRemotePciInfo_v2)
SUCCEEDS(nvmlDeviceGetGpuFabricInfoV)
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return NVML_SUCCESS; }
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) { *version = card.cuda; return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device) {
	*device = new_handle();
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count, void *processes) {
	*count = 0;
	return NVML_SUCCESS;
}
