// A bare loop over cuDNN, written against NVIDIA's own headers. It shares only the stub of cuBLASLt with convcliff.
//
//   firstplan print|time LIBCUDA DEVICE_JSON < cases
//
// A case is a line of numbers: pass (0 forward, 1 data, 2 filter), cudnnDataType_t,
// channels-last, no tensor cores, deterministic, N, C, K, groups, dimensions, and then
// size, kernel, stride, padding and dilation for each dimension.
// "print" writes each case's first plan and workspace. "time" reads the same, and writes only the loop's seconds.
#include <cudnn.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef cudnnBackendDescriptor_t desc;
struct conv { int64_t pass, type, last, plain, exact, n, c, k, groups, dims, size[3], kernel[3], stride[3], pad[3], dilation[3]; };

static desc device, made[8192];
static int count, printing;

static desc make(cudnnBackendDescriptorType_t type) { cudnnBackendCreateDescriptor(type, &made[count]); return made[count++]; }
static void unmake(int keep) { while (count > keep) cudnnBackendDestroyDescriptor(made[--count]); }
#define SET(d, name, type, n, values) cudnnBackendSetAttribute(d, CUDNN_ATTR_##name, CUDNN_TYPE_##type, n, values)
#define LINK(d, name, other) SET(d, name, BACKEND_DESCRIPTOR, 1, &(other))
#define GET(d, name, type, room, values) get(d, CUDNN_ATTR_##name, CUDNN_TYPE_##type, room, values)

static int64_t get(desc d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t room, void *values) {
	int64_t n = 0;
	return cudnnBackendGetAttribute(d, name, type, room, &n, values) ? 0 : room && n > room ? room : n;
}

static desc tensor(const struct conv *c, int64_t id, int64_t outer, int64_t channels, const int64_t *size) {
	int64_t dims[5] = {outer, channels}, strides[5], alignment = 32, volume = 1;
	for (int i = c->dims - 1; i >= 0; i--) {
		dims[i + 2] = size[i];
		strides[i + 2] = c->last ? volume * channels : volume;
		volume *= size[i];
	}
	strides[0] = volume * channels;
	strides[1] = c->last ? 1 : volume;
	cudnnDataType_t type = c->type;
	desc d = make(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
	SET(d, TENSOR_DATA_TYPE, DATA_TYPE, 1, &type);
	SET(d, TENSOR_DIMENSIONS, INT64, c->dims + 2, dims);
	SET(d, TENSOR_STRIDES, INT64, c->dims + 2, strides);
	SET(d, TENSOR_UNIQUE_ID, INT64, 1, &id);
	SET(d, TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment);
	cudnnBackendFinalize(d);
	return d;
}

static desc graph(const struct conv *c) {
	int64_t out[3];
	for (int i = 0; i < c->dims; i++) out[i] = (c->size[i] + 2 * c->pad[i] - c->dilation[i] * (c->kernel[i] - 1) - 1) / c->stride[i] + 1;
	desc x = tensor(c, 'x', c->n, c->c, c->size), w = tensor(c, 'w', c->k, c->c / c->groups, c->kernel), y = tensor(c, 'y', c->n, c->k, out);
	int wide = c->type == CUDNN_DATA_DOUBLE;
	cudnnDataType_t compute = wide ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
	cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
	desc conv = make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR), op;
	SET(conv, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &compute);
	SET(conv, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode);
	SET(conv, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &c->dims);
	SET(conv, CONVOLUTION_FILTER_STRIDES, INT64, c->dims, c->stride);
	SET(conv, CONVOLUTION_PRE_PADDINGS, INT64, c->dims, c->pad);
	SET(conv, CONVOLUTION_POST_PADDINGS, INT64, c->dims, c->pad);
	SET(conv, CONVOLUTION_DILATIONS, INT64, c->dims, c->dilation);
	cudnnBackendFinalize(conv);
	float narrow[] = {1, 0};
	double broad[] = {1, 0};
#define OPERATION(kind, pass, X, W, Y) \
	op = make(CUDNN_BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR); \
	if (wide) { SET(op, OPERATION_CONVOLUTION_##pass##_ALPHA, DOUBLE, 1, broad); SET(op, OPERATION_CONVOLUTION_##pass##_BETA, DOUBLE, 1, broad + 1); } \
	else { SET(op, OPERATION_CONVOLUTION_##pass##_ALPHA, FLOAT, 1, narrow); SET(op, OPERATION_CONVOLUTION_##pass##_BETA, FLOAT, 1, narrow + 1); } \
	LINK(op, OPERATION_CONVOLUTION_##pass##_CONV_DESC, conv); LINK(op, OPERATION_CONVOLUTION_##pass##_##X, x); \
	LINK(op, OPERATION_CONVOLUTION_##pass##_##W, w); LINK(op, OPERATION_CONVOLUTION_##pass##_##Y, y);
	if (c->pass == 0) { OPERATION(FORWARD, FORWARD, X, W, Y) }
	else if (c->pass == 1) { OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY) }
	else { OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY) }
	cudnnBackendFinalize(op);
	desc g = make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
	LINK(g, OPERATIONGRAPH_OPS, op);
	cudnnBackendFinalize(g);
	return g;
}

static desc knobs[32];

static void report(desc config, desc engine, int64_t workspace) {
	int64_t index, n = GET(config, ENGINECFG_KNOB_CHOICES, BACKEND_DESCRIPTOR, 32, knobs), values[32];
	cudnnBackendKnobType_t types[32];
	GET(engine, ENGINE_GLOBAL_INDEX, INT64, 1, &index);
	for (int i = 0; i < n; i++) {
		GET(knobs[i], KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, 1, &types[i]);
		GET(knobs[i], KNOB_CHOICE_KNOB_VALUE, INT64, 1, &values[i]);
	}
	if (!printing) return;
	printf("eng%ld{", index);
	for (unsigned wanted = 0, shown = 0; shown < n; wanted++)
		for (int i = 0; i < n; i++)
			if (types[i] == wanted) printf("%sk%u=%ld", shown++ ? "," : "", wanted, values[i]);
	printf("} %ld\n", workspace);
}

static int take(const struct conv *c, desc config) {
	desc engine = make(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
	GET(config, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &engine);
	int notes[16], compiled = 0;
	for (int i = GET(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT, notes); i--;)
		if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS || (c->plain && notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) ||
		    (c->exact && notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) return 0;
	for (int i = GET(engine, ENGINE_BEHAVIOR_NOTE, BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT, notes); i--;)
		compiled |= notes[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
	int64_t workspace;
	if (compiled) {
		if (!GET(config, ENGINECFG_WORKSPACE_SIZE, INT64, 1, &workspace)) return 0;
	} else {
		desc plan = make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
		LINK(plan, EXECUTION_PLAN_ENGINE_CONFIG, config);
		LINK(plan, EXECUTION_PLAN_DEVICEPROP, device);
		if (cudnnBackendFinalize(plan) || !GET(plan, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &workspace)) return 0;
	}
	report(config, engine, workspace);
	return 1;
}

static int first_plan(const struct conv *c) {
	desc g = graph(c), configs[1024];
	cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
	for (int m = 0; m < 2; m++) {
		desc heuristic = make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
		LINK(heuristic, ENGINEHEUR_OPERATION_GRAPH, g);
		SET(heuristic, ENGINEHEUR_MODE, HEUR_MODE, 1, &modes[m]);
		LINK(heuristic, ENGINEHEUR_DEVICEPROP, device);
		if (cudnnBackendFinalize(heuristic)) continue;
		for (int all = printing; all < 2; all++) { // For speed, the first alone comes first.
			int64_t room = all ? GET(heuristic, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, 0, NULL) : 1;
			for (int i = 0; i < room; i++) configs[i] = make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
			int64_t n = room ? GET(heuristic, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, room, configs) : 0;
			for (int i = all && !printing; i < n; i++)
				if (take(c, configs[i])) return 1;
		}
	}
	return 0;
}

int main(int argc, char **argv) {
	if (argc != 4 || !dlopen(argv[2], RTLD_NOW)) return fprintf(stderr, "usage: firstplan print|time LIBCUDA DEVICE_JSON\n"), 2;
	printing = !strcmp(argv[1], "print");
	device = make(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
	SET(device, DEVICEPROP_JSON_REPRESENTATION, CHAR, strlen(argv[3]), argv[3]);
	if (cudnnBackendFinalize(device)) return fprintf(stderr, "the device was refused\n"), 1;

	for (int i = 0; i < 32; i++) cudnnBackendCreateDescriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, &knobs[i]);
	struct conv *cases = NULL, c;
	size_t n = 0;
	while (scanf("%ld%ld%ld%ld%ld%ld%ld%ld%ld%ld", &c.pass, &c.type, &c.last, &c.plain, &c.exact, &c.n, &c.c, &c.k, &c.groups, &c.dims) == 10) {
		for (int i = 0; i < c.dims; i++)
			if (scanf("%ld%ld%ld%ld%ld", &c.size[i], &c.kernel[i], &c.stride[i], &c.pad[i], &c.dilation[i]) != 5) return 1;
		if (n % 4096 == 0) cases = realloc(cases, (n + 4096) * sizeof c);
		cases[n++] = c;
	}
	if (n && !printing) first_plan(&cases[0]), unmake(1); // cuDNN loads the rest of itself outside the timed loop.
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (size_t i = 0; i < n; i++, unmake(1))
		if (!first_plan(&cases[i]) && printing) puts("none");
	clock_gettime(CLOCK_MONOTONIC, &end);
	if (!printing) printf("%f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
	return 0;
}
