// A stub of cuBLASLt, for planning without a GPU.
//
// Some cuDNN engines (1x1 as a matrix product, FFT, non-fused Winograd) start cuBLASLt when they are
// made. The real one fails with no GPU, and cuDNN's heuristic then drops them silently. This one makes
// handles, and offers one algorithm that needs no scratch. It computes nothing.
//
// Compiled with -DCUBLASLT_MAJOR=12 it is a library of its own. Otherwise its functions are private.
#include <stddef.h>
#include <string.h>

#ifdef CUBLASLT_MAJOR
#define LT_LINKAGE
#else
#define LT_LINKAGE static
#define CUBLASLT_MAJOR 0
#endif

static int lt_major = CUBLASLT_MAJOR; // of the CUDA that it passes for
static long lt_made;                  // how many handles and descriptors it has made

#define LT_MAKERS(X) \
	X(cublasLtCreate) X(cublasLtMatmulDescCreate) X(cublasLtMatmulPreferenceCreate) \
	X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixTransformDescCreate) X(cublasLtGroupedMatrixLayoutCreate)
#define LT_NO_OPS(X) \
	X(cublasLtDestroy) X(cublasLtMatmul) X(cublasLtMatrixTransform) \
	X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescGetAttribute) X(cublasLtMatmulDescSetAttribute) \
	X(cublasLtMatmulPreferenceDestroy) X(cublasLtMatmulPreferenceSetAttribute) \
	X(cublasLtMatrixLayoutDestroy) X(cublasLtMatrixLayoutGetAttribute) X(cublasLtMatrixLayoutSetAttribute) \
	X(cublasLtMatrixTransformDescDestroy) X(cublasLtMatrixTransformDescGetAttribute) \
	X(cublasLtMatrixTransformDescSetAttribute) \
	X(cublasLtMatmulDescInit_internal) X(cublasLtMatmulPreferenceInit_internal) \
	X(cublasLtMatrixLayoutInit_internal) X(cublasLtMatrixTransformDescInit_internal)
#define LT_FUNCTIONS(X) \
	LT_MAKERS(X) LT_NO_OPS(X) X(cublasLtGetVersion) X(cublasLtGetProperty) X(cublasLtMatmulAlgoGetHeuristic)

#define LT_MAKER(name) LT_LINKAGE int name(void **made) { static char handle[64]; *made = handle; lt_made++; return 0; }
#define LT_NO_OP(name) LT_LINKAGE int name(void) { return 0; }
LT_MAKERS(LT_MAKER)
LT_NO_OPS(LT_NO_OP)

static int lt_minor(void) { return lt_major == 12 ? 9 : 1; }

LT_LINKAGE size_t cublasLtGetVersion(void) { return lt_major * 10000 + lt_minor() * 100; }

LT_LINKAGE int cublasLtGetProperty(int part, int *value) {
	*value = part == 0 ? lt_major : part == 1 ? lt_minor() : 0;
	return 0;
}

enum { LT_RESULT_BYTES = 96 }; // sizeof(cublasLtMatmulHeuristicResult_t)

LT_LINKAGE int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c, void *d,
		void *preference, int room, void *results, int *count) {
	memset(results, 0, LT_RESULT_BYTES);
	*count = 1;
	return 0;
}
