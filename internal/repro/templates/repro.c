/* Print the plan and the workspace that cuDNN chooses for the convolutions below.
 * It needs cuDNN 9.8 or later, and no GPU: the device is only described.
 *
 *   cc repro.c -o repro -I$CUDA_HOME/include -lcudnn -ldl
 *   ./repro $CUDA_HOME/lib64/stubs/libcuda.so    # with a driver installed, just ./repro
 *
 * cuDNN ranks its runtime-compiled engines only if it finds a libcuda.so.1, for
 * which the stub will do. CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=stderr logs the calls.
 */
#define _GNU_SOURCE
#include <cudnn.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum pass { FWD, DGRAD, WGRAD };

struct problem {
    const char *name, *reported;
    enum pass pass;
    cudnnDataType_t type;
    int channels_last, no_tensor_cores, deterministic;
    int plans; /* how many to print; the last is the one that the report names */
    const char *restored_by; /* the cuDNN that gave the report the workspaces of lost plans, or "" */
    int dims;
    int64_t x[5], w[5], y[5], stride[3], padding[3], dilation[3];
};

/* CASES */

/* The engines for 1x1 layers, FFT and non-fused Winograd start cuBLASLt, which fails without a GPU,
 * and cuDNN then drops them silently. So its dlsym gets these in place of the three calls that
 * need a GPU. On a GPU, cuBLASLt may add some scratch of its own to those engines' workspaces. */
static int lt_create(void **handle) {
    static char dummy[64];
    *handle = dummy;
    return 0;
}

static int lt_destroy(void) { return 0; }

static int lt_heuristic(void *handle, void *op, void *a, void *b, void *c, void *d, void *preference, int room,
                        void *results, int *count) {
    (void)handle, (void)op, (void)a, (void)b, (void)c, (void)d, (void)preference, (void)room;
    memset(results, 0, 96); /* one cublasLtMatmulHeuristicResult_t, with no workspace */
    *count = 1;
    return 0;
}

void *dlsym(void *library, const char *name) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    if (!strcmp(name, "cublasLtCreate")) return lt_create;
    if (!strcmp(name, "cublasLtDestroy")) return lt_destroy;
    if (!strcmp(name, "cublasLtMatmulAlgoGetHeuristic")) return lt_heuristic;
    void *(*real)(void *, const char *) = NULL;
    for (int i = 0; i < 3 && !real; i++) real = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return real(library, name);
}

/* LOST */

#define CHECK(call)                                                        \
    do {                                                                   \
        cudnnStatus_t status = (call);                                     \
        if (status != CUDNN_STATUS_SUCCESS) {                              \
            fprintf(stderr, "%s: %s\n", #call, cudnnGetErrorString(status)); \
            exit(1);                                                       \
        }                                                                  \
    } while (0)
#define SET(d, name, type, n, values) CHECK(cudnnBackendSetAttribute(d, name, CUDNN_TYPE_##type, n, values))
#define GET(d, name, type, room, n, values) CHECK(cudnnBackendGetAttribute(d, name, CUDNN_TYPE_##type, room, n, values))

/* The program is short-lived, and destroys no descriptor. */
typedef cudnnBackendDescriptor_t descriptor;

static descriptor create(cudnnBackendDescriptorType_t type) {
    descriptor d;
    CHECK(cudnnBackendCreateDescriptor(type, &d));
    return d;
}

static descriptor finalize(descriptor d) {
    CHECK(cudnnBackendFinalize(d));
    return d;
}

/* A packed tensor, described as PyTorch does. */
static descriptor tensor(const struct problem *p, int64_t id, const int64_t *dims) {
    int rank = p->dims + 2;
    int64_t strides[5], step = p->channels_last ? dims[1] : 1, alignment = 32;
    for (int i = rank - 1; i >= 2; i--) {
        strides[i] = step;
        step *= dims[i];
    }
    strides[1] = p->channels_last ? 1 : step;
    strides[0] = p->channels_last ? step : step * dims[1];

    descriptor d = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    SET(d, CUDNN_ATTR_TENSOR_DATA_TYPE, DATA_TYPE, 1, &p->type);
    SET(d, CUDNN_ATTR_TENSOR_DIMENSIONS, INT64, rank, dims);
    SET(d, CUDNN_ATTR_TENSOR_STRIDES, INT64, rank, strides);
    SET(d, CUDNN_ATTR_TENSOR_UNIQUE_ID, INT64, 1, &id);
    SET(d, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment);
    return finalize(d);
}

static descriptor operation(const struct problem *p) {
#define A(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
    static const struct {
        cudnnBackendDescriptorType_t type;
        cudnnBackendAttributeName_t alpha, beta, conv, x, w, y;
    } passes[] = {
        [FWD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, A(FORWARD_ALPHA), A(FORWARD_BETA),
                 A(FORWARD_CONV_DESC), A(FORWARD_X), A(FORWARD_W), A(FORWARD_Y)},
        [DGRAD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, A(BWD_DATA_ALPHA), A(BWD_DATA_BETA),
                   A(BWD_DATA_CONV_DESC), A(BWD_DATA_DX), A(BWD_DATA_W), A(BWD_DATA_DY)},
        [WGRAD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, A(BWD_FILTER_ALPHA), A(BWD_FILTER_BETA),
                   A(BWD_FILTER_CONV_DESC), A(BWD_FILTER_X), A(BWD_FILTER_DW), A(BWD_FILTER_DY)},
    };
    cudnnDataType_t compute = p->type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int64_t dims = p->dims;
    descriptor conv = create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    SET(conv, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &compute);
    SET(conv, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode);
    SET(conv, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, INT64, 1, &dims);
    SET(conv, CUDNN_ATTR_CONVOLUTION_DILATIONS, INT64, dims, p->dilation);
    SET(conv, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, INT64, dims, p->stride);
    SET(conv, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, INT64, dims, p->padding);
    SET(conv, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, INT64, dims, p->padding);
    finalize(conv);

    descriptor x = tensor(p, 'x', p->x), w = tensor(p, 'w', p->w), y = tensor(p, 'y', p->y);
    descriptor op = create(passes[p->pass].type);
    if (compute == CUDNN_DATA_DOUBLE) {
        SET(op, passes[p->pass].alpha, DOUBLE, 1, &(double){1});
        SET(op, passes[p->pass].beta, DOUBLE, 1, &(double){0});
    } else {
        SET(op, passes[p->pass].alpha, FLOAT, 1, &(float){1});
        SET(op, passes[p->pass].beta, FLOAT, 1, &(float){0});
    }
    SET(op, passes[p->pass].conv, BACKEND_DESCRIPTOR, 1, &conv);
    SET(op, passes[p->pass].x, BACKEND_DESCRIPTOR, 1, &x);
    SET(op, passes[p->pass].w, BACKEND_DESCRIPTOR, 1, &w);
    SET(op, passes[p->pass].y, BACKEND_DESCRIPTOR, 1, &y);
    return finalize(op);
}

static int has_note(descriptor engine, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int note) {
    int notes[10];
    int64_t n = 0;
    CHECK(cudnnBackendGetAttribute(engine, name, type, 10, &n, notes));
    while (n > 0)
        if (notes[--n] == note) return 1;
    return 0;
}
#define NUMERICAL(engine, note) \
    has_note(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_##note)

enum { MOST_KNOBS = 40, MOST_PLANS = 512, LINE = 1024 };

/* Spell a configuration as eng47{k2=2,k6=1}, with its knobs in numeric order. */
static int spell(char *line, descriptor config, descriptor engine) {
    descriptor choices[MOST_KNOBS];
    int64_t index, count, n, value;
    GET(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, INT64, 1, &n, &index);
    for (int i = 0; i < MOST_KNOBS; i++) choices[i] = create(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    GET(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, BACKEND_DESCRIPTOR, MOST_KNOBS, &count, choices);
    int length = sprintf(line, "eng%" PRId64 "{", index);
    for (int wanted = 0, printed = 0; printed < count; wanted++) {
        for (int i = 0, type; i < count; i++) {
            GET(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, 1, &n, &type);
            GET(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, INT64, 1, &n, &value);
            if (type == wanted) length += sprintf(line + length, "%sk%d=%" PRId64, printed++ ? "," : "", type, value);
        }
    }
    return length + sprintf(line + length, "}");
}

static int is_allowed(const struct problem *p, descriptor engine) {
    return !NUMERICAL(engine, DOWN_CONVERT_INPUTS) && !(p->no_tensor_cores && NUMERICAL(engine, TENSOR_CORE)) &&
           !(p->deterministic && NUMERICAL(engine, NONDETERMINISTIC));
}

/* Describe a plan that cuDNN ranked and lost, unless PyTorch would filter it out. */
static int describe_lost(char *line, const struct problem *p, const struct lost_config *c, descriptor graph,
                         descriptor device) {
    descriptor engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    SET(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1, &graph);
    SET(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, INT64, 1, &c->engine);
    SET(engine, CUDNN_ATTR_ENGINE_DEVICEPROP, BACKEND_DESCRIPTOR, 1, &device);
    if (!is_allowed(p, finalize(engine))) return 0;
    lost_spell(line, c);
    size_t length = strlen(line);
    const char *cores = NUMERICAL(engine, TENSOR_CORE) ? "tensor cores" : "no tensor cores";
    long long workspace;
    if (!strncmp(p->reported, line, length) && sscanf(p->reported + length, ", workspace %lld", &workspace) == 1)
        sprintf(line + length, ", workspace %lld bytes, %s (this cuDNN builds it only on a GPU, so the workspace is "
                "copied from the report; cuDNN %.20s gave it)", workspace, cores, p->restored_by);
    else
        sprintf(line + length, ", %s (this cuDNN builds it only on a GPU; cuDNN 9.12 gives its workspace)", cores);
    return 1;
}

/* Describe a configuration's plan, unless PyTorch would filter it out or it does not build. */
static int describe(char *line, const struct problem *p, descriptor config, descriptor device) {
    descriptor engine = create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    int64_t n, workspace;
    GET(config, CUDNN_ATTR_ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &n, &engine);
    int tensor_cores = NUMERICAL(engine, TENSOR_CORE);
    if (!is_allowed(p, engine)) return 0;
    if (has_note(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION)) {
        /* Building this plan would compile a kernel, which needs a real driver. */
        GET(config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, INT64, 1, &n, &workspace);
    } else {
        descriptor plan = create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        SET(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1, &config);
        SET(plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, BACKEND_DESCRIPTOR, 1, &device);
        if (cudnnBackendFinalize(plan) != CUDNN_STATUS_SUCCESS) return 0;
        GET(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &n, &workspace);
    }
    sprintf(line + spell(line, config, engine), ", workspace %" PRId64 " bytes, %s", workspace,
            tensor_cores ? "tensor cores" : "no tensor cores");
    return 1;
}

/* Print the first plans in the order that PyTorch tries them: heuristic mode A, then FALLBACK. */
static void print_plans(const struct problem *p, descriptor device) {
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    static char lines[MOST_PLANS][LINE];
    descriptor op = operation(p), graph = create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR), configs[MOST_PLANS];
    SET(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1, &op);
    finalize(graph);
    static struct lost_list lost;
    int found = 0, wanted = p->plans;
    for (int m = 0; m < 2 && found < wanted; m++) {
        descriptor heuristic = create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
        SET(heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1, &graph);
        SET(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, HEUR_MODE, 1, &modes[m]);
        SET(heuristic, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, BACKEND_DESCRIPTOR, 1, &device);
        int64_t count = 0;
        for (int i = 0; i < MOST_PLANS; i++) configs[i] = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
        if (cudnnBackendFinalize(heuristic) != CUDNN_STATUS_SUCCESS) continue;
        int listens = lost_in_release(cudnnGetVersion()) && p->dims < 3; /* No lost engine computes in 3D. */
        if (listens) lost_listen(&lost, cudnnGetVersion(), cudnnGetCallback, cudnnSetCallback);
        else lost.count = 0;
        if (cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_PLANS,
                                     &count, configs) != CUDNN_STATUS_SUCCESS)
            count = 0;
        if (listens) lost_stop(&lost, cudnnSetCallback);
        for (int i = 0, l = 0; (i < count || l < lost.count) && found < wanted && found < MOST_PLANS;) {
            int is_lost = l < lost.count && (lost.configs[l].position <= i || i >= count);
            int fresh = is_lost ? describe_lost(lines[found], p, &lost.configs[l++], graph, device)
                                : describe(lines[found], p, configs[i++], device);
            for (int j = 0; fresh && j < found; j++) fresh = strcmp(lines[j], lines[found]) != 0;
            if (!fresh) continue;
            printf("  plan %d (%s): %s\n", found + 1, m ? "FALLBACK" : "mode A", lines[found]);
            found++;
            if (is_lost && !*p->restored_by) wanted++; /* The report did not count it. */
        }
    }
    if (!found) printf("  no plan\n");
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0); /* cuDNN may crash. */
    if (!dlopen(argc > 1 ? argv[1] : "libcuda.so.1", RTLD_NOW | RTLD_GLOBAL)) {
        fprintf(stderr, "%s\nWithout a driver, give the path of NVIDIA's stub, stubs/libcuda.so.\n", dlerror());
        return 2;
    }
    printf("cuDNN %zu\n", cudnnGetVersion());
    descriptor device = create(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    SET(device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CHAR, strlen(device_json), device_json);
    finalize(device);
    for (size_t i = 0; i < sizeof problems / sizeof *problems; i++) {
        printf("\n%s\n  in the report: %s\n", problems[i].name, problems[i].reported);
        print_plans(&problems[i], device);
    }
    return 0;
}
