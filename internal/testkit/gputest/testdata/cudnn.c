// A fake for libcudnn.so.N, for tests. It has only the calls that need a GPU. The rest go
// to the real cuDNN, with a description of the fake card wherever a handle was given.
// The setting plans_as gives that description another compute capability than the card has.
#define _GNU_SOURCE
#include <cuda.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <stdio.h>

#include "fake.h"
#include "kernel.h"

#define REAL(name) ({ static __typeof__(name) *real; real ? real : (real = dlsym(RTLD_NEXT, #name)); })
#define HANDLE ((cudnnHandle_t)&stream)
#define LIVE(handle) if (!REQUIRE(handle == HANDLE && fake_device() >= 0)) return CUDNN_STATUS_BAD_PARAM

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
	int driver;
	cuDriverGetVersion(&driver);
	*handle = HANDLE;
	return REQUIRE(fake_device() >= 0 && cudnnGetCudartVersion() / 1000 <= driver / 1000) ? 0 : CUDNN_STATUS_NOT_INITIALIZED;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { LIVE(handle); return 0; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t s) { LIVE(handle); stream = s; return 0; }

#include "legacy.h"

#if CUDNN_MAJOR < 9 // Its graphs need a true handle.
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) { abort(); }
#else

// A shadow is what was said of one descriptor, and of those that it was made from.
typedef struct shadow {
	struct shadow *next;
	cudnnBackendDescriptor_t self, config;
	int kind, live, finalized, compiled;
	problem p;
	int64_t ids[3];
	void *pointers[3], *workspace;
} shadow;

static shadow *shadows;

static shadow **place_of(cudnnBackendDescriptor_t d) {
	shadow **s = &shadows;
	while (*s && (*s)->self != d) s = &(*s)->next;
	if (!REQUIRE(*s)) abort();
	return s;
}

static void inherit(shadow *to, shadow *from) { to->p = from->p, to->live |= from->live; }

static char *description(void) {
	static char json[1024];
	int card = fake_device();
	snprintf(json, sizeof json,
		"{\"deviceName\":\"NVIDIA Fake\",\"deviceVer\":%.0f,\"totalGlobalMem\":%.0f,\"multiProcessorCount\":108,\"warpSize\":32,"
		"\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":166912,\"oversizedSharedMemoryPerBlock\":0,"
		"\"reservedSharedMemoryPerBlock\":1024,\"maxRegistersPerSM\":65536,\"maxCtasPerSM\":32,\"maxThreadsPerBlock\":1024,"
		"\"maxThreadsPerSM\":2048,\"regsPerBlock\":65536,\"maxBlockSize\":[1024,1024,64],\"maxGridSize\":[2147483647,65535,65535],"
		"\"supportCoopLaunch\":1,\"pciDeviceId\":7,\"isTccDriver\":0,\"cudaDeviceId\":0,\"driverVer\":13010,"
		"\"smClockRateKHz\":1410000,\"memClockRateKHz\":1593000,\"l2CacheSize\":41943040}",
		fake_number("plans_as", -1, fake_number("capability", card, 800)), fake_number("total", card, 85100068864));
	return json;
}

static cudnnStatus_t describe(cudnnBackendDescriptor_t d) {
	char *json = description();
	return REAL(cudnnBackendSetAttribute)(d, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, strlen(json), json);
}

static cudnnStatus_t give_properties(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name) {
	static cudnnBackendDescriptor_t properties;
	if (!properties) {
		REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &properties);
		(void)REQUIRE(!describe(properties) && !REAL(cudnnBackendFinalize)(properties));
	}
	return REAL(cudnnBackendSetAttribute)(d, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &properties);
}

// A card has the engines that cuDNN 9.8 to 9.11 lose without one. gputest.go defines LOST_PROGRAM and LOST_RESTORER.
#define CUDNN REAL
#define LOST_SET_DEVICE give_properties
#define LOST_CARD description()
#include "../../../host/lostconfigs/restore.h"

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, cudnnBackendDescriptor_t *d) {
	cudnnStatus_t status = REAL(cudnnBackendCreateDescriptor)(kind, d);
	if (status) return status;
	shadow *s = malloc(sizeof *s);
	*s = (shadow){shadows, *d, .kind = kind}, shadows = s, fake_descriptors++;
	return 0;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d) {
	shadow **place = place_of(d), *s = *place;
	*place = s->next, fake_descriptors--;
	free(s);
	return lost_cudnnBackendDestroyDescriptor(d);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t n, const void *values) {
	shadow *s = *place_of(d), *from = type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? *place_of(*(void **)values) : NULL;
	if (type == CUDNN_TYPE_HANDLE) {
		LIVE(*(cudnnHandle_t *)values);
		s->live = 1;
	}
#define KEEP(attribute, field) case CUDNN_ATTR_##attribute: memcpy(&s->field, values, 8 * n); break;
#define OPERAND(pass, name, i) case CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##name: s->p.t[i] = from->p.t[0]; break;
#define OPERATION(pass, x, w, y, out) OPERAND(pass, x, X) OPERAND(pass, w, W) OPERAND(pass, y, Y) \
	case CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_CONV_DESC: memcpy(s->p.padding, from->p.padding, 9 * 8), s->p.result = out; break;
	switch (name) {
	case CUDNN_ATTR_OPERATIONGRAPH_HANDLE: return 0;
	case CUDNN_ATTR_EXECUTION_PLAN_HANDLE: return s->compiled = -1, give_properties(d, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
	case CUDNN_ATTR_DEVICEPROP_HANDLE: return describe(d);
	case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH: if (from->live) give_properties(d, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP), lost_watch(d, from->self); // and on
	case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG: s->config = from->self; // and on
	case CUDNN_ATTR_OPERATIONGRAPH_OPS: inherit(s, from); break;
	case CUDNN_ATTR_TENSOR_DATA_TYPE: s->p.t[0].type = *(int *)values; break;
	case CUDNN_ATTR_TENSOR_DIMENSIONS: s->p.t[0].rank = n, memcpy(s->p.t[0].dims, values, 8 * n); break;
	KEEP(TENSOR_STRIDES, p.t[0].strides) KEEP(TENSOR_UNIQUE_ID, p.t[0].id)
	KEEP(CONVOLUTION_PRE_PADDINGS, p.padding) KEEP(CONVOLUTION_FILTER_STRIDES, p.stride) KEEP(CONVOLUTION_DILATIONS, p.dilation)
	KEEP(VARIANT_PACK_UNIQUE_IDS, ids) KEEP(VARIANT_PACK_DATA_POINTERS, pointers) KEEP(VARIANT_PACK_WORKSPACE, workspace)
	OPERATION(FORWARD, X, W, Y, Y) OPERATION(BWD_DATA, DX, W, DY, X) OPERATION(BWD_FILTER, X, DW, DY, W)
	default: break;
	}
	return lost_cudnnBackendSetAttribute(d, name, type, n, values);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t d) {
	shadow *s = *place_of(d);
	__typeof__(cudnnBackendGetAttribute) *get = lost_cudnnBackendGetAttribute;
	if (s->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && s->live && REQUIRE(s->compiled == -1 /* it was given the handle */)) {
		cudnnBackendDescriptor_t engine;
		int64_t n = 0, one;
		int notes[16];
		REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
		get(s->config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &one, &engine);
		get(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &one, &s->p.engine);
		get(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, 16, &n, notes);
		lost_cudnnBackendDestroyDescriptor(engine);
		for (s->compiled = 0; n > 0;) s->compiled |= notes[--n] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
		cudnnStatus_t status = s->compiled // Compiling needs a true driver.
			? get(s->config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &one, &s->p.workspace)
			: lost_cudnnBackendFinalize(d) ?: get(d, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &one, &s->p.workspace);
		return s->finalized = !status, status;
	}
	cudnnStatus_t status = lost_cudnnBackendFinalize(d);
	return s->finalized = !status, status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t room, int64_t *n, void *values) {
	shadow *s = *place_of(d);
	if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && s->compiled > 0) return *n = 1, *(int64_t *)values = s->p.workspace, 0;
	for (int i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < room; i++) inherit(*place_of(((void **)values)[i]), s);
	return lost_cudnnBackendGetAttribute(d, name, type, room, n, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t variants) {
	LIVE(handle);
	shadow *s = *place_of(plan), *pack = *place_of(variants);
	if (!REQUIRE(s->live && s->finalized && pack->finalized && *place_of(s->config))) return CUDNN_STATUS_BAD_PARAM;
	void *data[3] = {0};
	for (int i = 0; i < 9; i++)
		if (pack->ids[i % 3] == s->p.t[i / 3].id) data[i / 3] = pack->pointers[i % 3];
	return run(&s->p, data, pack->workspace);
}
#endif
