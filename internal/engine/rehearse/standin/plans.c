// cuDNN's backend API. The real library plans, and is given the card's description in place of a handle.
#include "standin.h"

void *real_cudnn_function(const char *name) {
	void *library = dlopen("libcudnn.so.9", RTLD_NOW); // PyTorch has loaded it.
	void *function = library ? dlsym(library, name) : NULL;
	if (!function) {
		fprintf(stderr, "a rehearsal needs %s of cuDNN 9: %s\n", name, dlerror());
		abort();
	}
	return function;
}

static cudnnStatus_t set_description(cudnnBackendDescriptor_t device) {
	return CUDNN(cudnnBackendSetAttribute)(device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
		strlen(card.description), card.description);
}

static cudnnBackendDescriptor_t device;

static void describe_device(void) {
	CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device);
	if (set_description(device) || CUDNN(cudnnBackendFinalize)(device)) {
		fprintf(stderr, "PyTorch's cuDNN refused the card's description\n");
		abort();
	}
}

static cudnnStatus_t set_device(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, describe_device);
	return CUDNN(cudnnBackendSetAttribute)(d, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &device);
}

#define LOST_SET_DEVICE set_device
#define LOST_CARD card.description
#define LOST_PROGRAM getenv("CONVCLIFF_CARD_PROGRAM")
#define LOST_RESTORER getenv("CONVCLIFF_CARD_RESTORER")
#include "restore.h"

// get reads an attribute, and returns how many values it has.
static int get(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
		int room, void *values) {
	int64_t count = 0;
	return lost_cudnnBackendGetAttribute(d, name, type, room, &count, values) ? 0 : count;
}

enum { MOST_KNOBS = 32, MOST_NOTES = 16, BUCKETS = 1024 };

// A plan is what the stand-in keeps of one of cuDNN's, for as long as that lives.
struct plan {
	cudnnBackendDescriptor_t descriptor;
	const char *pass; // "" if it is no convolution
	int64_t engine, workspace;
	char knobs[MOST_KNOBS * 48];
	unsigned notes; // a bit for each numerical note
	bool is_fallback, uses_cublaslt;
	bool is_restored, follows_loss; // as in restore.h
	bool is_compiled; // at run time, which needs a GPU. So it is never built, and its configuration answers for it.
	struct plan *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct plan *plans[BUCKETS];

// PyTorch makes an operation, then its graph, then its ranking, then its plans, all on one thread.
static __thread const char *operation_pass = "", *graph_pass = "";
static __thread bool ranking_is_fallback;

// link_to returns where a descriptor's plan is, or would be. It needs the lock.
static struct plan **link_to(cudnnBackendDescriptor_t d) {
	struct plan **link = &plans[(uintptr_t)d / 16 % BUCKETS];
	while (*link && (*link)->descriptor != d) link = &(*link)->next;
	return link;
}

static struct plan *find_plan(cudnnBackendDescriptor_t d) {
	pthread_mutex_lock(&lock);
	struct plan *found = *link_to(d);
	pthread_mutex_unlock(&lock);
	return found;
}

// replace_plan forgets a descriptor's plan, and keeps the new one unless that is NULL.
static void replace_plan(cudnnBackendDescriptor_t d, struct plan *new) {
	pthread_mutex_lock(&lock);
	struct plan **link = link_to(d), *old = *link;
	if (old) *link = old->next;
	if (new) {
		new->next = *link;
		*link = new;
	}
	pthread_mutex_unlock(&lock);
	free(old);
}

static unsigned read_notes(cudnnBackendDescriptor_t engine, cudnnBackendAttributeName_t name,
		cudnnBackendAttributeType_t type) {
	int notes[MOST_NOTES];
	unsigned bits = 0;
	int count = get(engine, name, type, MOST_NOTES, notes);
	for (int i = 0; i < count; i++) bits |= 1u << notes[i];
	return bits;
}

static void read_knobs(struct plan *p, cudnnBackendDescriptor_t config) {
	cudnnBackendDescriptor_t knobs[MOST_KNOBS];
	for (int i = 0; i < MOST_KNOBS; i++)
		CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, &knobs[i]);
	int count = get(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_KNOBS, knobs);
	char *end = p->knobs;
	for (int i = 0; i < count; i++) {
		int kind = 0;
		int64_t value = 0;
		get(knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &kind);
		get(knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1, &value);
		end += sprintf(end, "%s[%d,%lld]", i ? "," : "", kind, (long long)value);
	}
	for (int i = 0; i < MOST_KNOBS; i++) lost_cudnnBackendDestroyDescriptor(knobs[i]);
}

static void keep_plan(cudnnBackendDescriptor_t d, cudnnBackendDescriptor_t config) {
	struct plan *p = calloc(1, sizeof *p);
	p->descriptor = d;
	p->pass = graph_pass;
	p->is_fallback = ranking_is_fallback;
	struct lost_entry entry = lost_entry_of(config);
	p->is_restored = entry.is_restored;
	p->follows_loss = entry.follows_loss;
	cudnnBackendDescriptor_t engine;
	CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
	get(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine);
	get(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &p->engine);
	p->notes = read_notes(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
	unsigned behavior = read_notes(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
	lost_cudnnBackendDestroyDescriptor(engine);
	p->is_compiled = behavior >> CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION & 1;
	if (p->is_compiled) get(config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &p->workspace);
	read_knobs(p, config);
	replace_plan(d, p);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name,
		cudnnBackendAttributeType_t type, int64_t count, const void *values) {
	switch (name) {
	case CUDNN_ATTR_OPERATIONGRAPH_HANDLE: return CUDNN_STATUS_SUCCESS;
	case CUDNN_ATTR_DEVICEPROP_HANDLE: return set_description(d);
	case CUDNN_ATTR_EXECUTION_PLAN_HANDLE: return set_device(d, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
	case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH:
		set_device(d, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
		lost_watch(d, *(cudnnBackendDescriptor_t *)values);
		break;
	case CUDNN_ATTR_ENGINE_OPERATION_GRAPH: set_device(d, CUDNN_ATTR_ENGINE_DEVICEPROP); break;
	case CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X: operation_pass = "fwd"; break;
	case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX: operation_pass = "dgrad"; break;
	case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW: operation_pass = "wgrad"; break;
	case CUDNN_ATTR_OPERATIONGRAPH_OPS:
		graph_pass = operation_pass;
		operation_pass = "";
		break;
	case CUDNN_ATTR_ENGINEHEUR_MODE: ranking_is_fallback = *(int *)values == CUDNN_HEUR_MODE_FALLBACK; break;
	case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG: keep_plan(d, *(cudnnBackendDescriptor_t *)values); break;
	default: break;
	}
	return lost_cudnnBackendSetAttribute(d, name, type, count, values);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t d) {
	struct plan *p = find_plan(d);
	if (p && p->is_compiled) return CUDNN_STATUS_SUCCESS;
	long handles_before = cublaslt_handles();
	cudnnStatus_t status = lost_cudnnBackendFinalize(d);
	if (p && !status) {
		p->uses_cublaslt = cublaslt_handles() > handles_before;
		get(d, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &p->workspace);
	}
	return status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name,
		cudnnBackendAttributeType_t type, int64_t room, int64_t *count, void *values) {
	struct plan *p = find_plan(d);
	if (p && p->is_compiled && name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
		*(int64_t *)values = p->workspace;
		if (count) *count = 1;
		return CUDNN_STATUS_SUCCESS;
	}
	if (p && (p->is_compiled || p->is_restored) && name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) {
		// PyTorch's errata read the compute capability there.
		int version = attribute(cudaDevAttrComputeCapabilityMajor) * 100 + attribute(cudaDevAttrComputeCapabilityMinor) * 10;
		int length = snprintf(values, room, "{\"engine\":{\"smVersion\":%d}}", version);
		if (count) *count = length + 1;
		return CUDNN_STATUS_SUCCESS;
	}
	return lost_cudnnBackendGetAttribute(d, name, type, room, count, values);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d) {
	replace_plan(d, NULL);
	return lost_cudnnBackendDestroyDescriptor(d);
}

static const char *boolean(bool value) { return value ? "true" : "false"; }
static const char *has_note(struct plan *p, int note) { return boolean(p->notes >> note & 1); }

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t d, cudnnBackendDescriptor_t pack) {
	struct plan *p = find_plan(d);
	if (!p) return CUDNN_STATUS_NOT_SUPPORTED;
	char message[sizeof p->knobs + 512];
	snprintf(message, sizeof message,
		"{\"type\":\"plan\",\"pass\":\"%s\",\"engine\":%lld,\"knobs\":[%s],\"workspace\":%lld,\"fallback\":%s,"
		"\"runtimeCompiled\":%s,\"usesCuBLASLt\":%s,\"tensorCores\":%s,\"fft\":%s,\"winograd\":%s,"
		"\"nondeterministic\":%s,\"reducedPrecision\":%s,\"restored\":%s,\"dropped\":\"%s\"}",
		p->pass, (long long)p->engine, p->knobs, (long long)p->workspace, boolean(p->is_fallback),
		boolean(p->is_compiled), boolean(p->uses_cublaslt), has_note(p, CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
		has_note(p, CUDNN_NUMERICAL_NOTE_FFT), has_note(p, CUDNN_NUMERICAL_NOTE_WINOGRAD),
		has_note(p, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC),
		has_note(p, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION), boolean(p->is_restored),
		p->follows_loss ? "some" : "");
	tell(message);
	return CUDNN_STATUS_SUCCESS;
}
