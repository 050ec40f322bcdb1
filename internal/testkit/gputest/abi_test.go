package gputest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

const asserts = `
#define SAME(a, b) _Static_assert((long long)(a) == (long long)(b), #a);
#define REAL(ours, theirs) typedef theirs ours;
#define SIGNATURE(result, name, parameters) _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
`

var constantLine = regexp.MustCompile(`(?m)^\t+(?:(\d+): "(\w+)",|.*[=:] +(\d+),?) +// (CU\w+)( \(9\))?$`)

// constants turns each value in a Go file into an assertion about the NVIDIA name in its comment.
func constants(t *testing.T, path string, cudnn8 bool) string {
	t.Helper()
	text := string(must[[]byte](t)(os.ReadFile(path)))
	lines := constantLine.FindAllStringSubmatch(text, -1)
	if values := regexp.MustCompile(`(?m)^\t.*(= +\d|: +\d|\d: ")`).FindAllString(text, -1); len(lines) != len(values) || len(lines) == 0 {
		t.Fatalf("%s has %d values, and %d of them name NVIDIA's", path, len(values), len(lines))
	}
	var c strings.Builder
	for _, m := range lines {
		if !strings.HasSuffix(m[4], m[2]) {
			t.Errorf("%s is called %s", m[4], m[2])
		}
		if m[5] == "" || !cudnn8 {
			fmt.Fprintf(&c, "SAME(%s, %s)\n", m[4], m[1]+m[3])
		}
	}
	return c.String()
}

// agree checks that source compiles, and that it would not with one of our declarations changed.
func agree(t *testing.T, source, right, wrong string, flags ...string) {
	t.Helper()
	flags = append(flags, "-fsyntax-only", "-xc", "-")
	if err := compile(t, source, flags...); err != nil {
		t.Error(err)
	}
	if compile(t, strings.Replace(source, right, wrong, 1), flags...) == nil {
		t.Errorf("%q passes for %q", wrong, right)
	}
}

func TestCuDNNDeclarationsMatchNVIDIAs(t *testing.T) {
	header := string(must[[]byte](t)(os.ReadFile("../../../cudnn/backend.h")))
	// The header's lists are needed before it is read with the real types.
	lists := header[strings.Index(header, "#define DNN_ENUMS"):strings.Index(header, "typedef struct")]
	source := "#include <cudnn.h>\n" + asserts + lists + "DNN_ENUMS(REAL) DNN_POINTERS(REAL) DNN_RANKINGS(REAL)\n#define DNN_REAL_TYPES\n" + header + `
#define LIVE(name, parameters, arguments) SIGNATURE(dnn_status, name, parameters)
#define INT(ours, theirs) SAME(sizeof(theirs), sizeof(int))
#define POINTER(ours, theirs) SAME(sizeof(theirs), sizeof(uintptr_t))
#define FIELD(type, field) SAME(offsetof(type, field), offsetof(dnn_ranking, field)) SAME(sizeof((type){0}.field), sizeof((dnn_ranking){0}.field))
#define RANKING(ours, type) SAME(sizeof(type), sizeof(dnn_ranking)) \
	FIELD(type, algo) FIELD(type, status) FIELD(type, memory) FIELD(type, determinism) FIELD(type, mathType)
DNN_LIVE_FUNCTIONS(LIVE) DNN_ENUMS(INT) DNN_POINTERS(POINTER) DNN_RANKINGS(RANKING)
SAME(CUDNN_STATUS_SUCCESS, 0) SAME(sizeof(cudnnBackendHeurMode_t), 4) SAME(sizeof(cudnnBackendKnobType_t), 4)
SAME(sizeof(cudnnBackendNumericalNote_t), 4) SAME(sizeof(cudnnBackendBehaviorNote_t), 4)
SAME(CUDNN_NUMERICAL_NOTE_TYPE_COUNT <= 10, 1) SAME(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT <= 10, 1)
`
	for _, m := range regexp.MustCompile(`\(\*(\w+)_fn\)`).FindAllStringSubmatch(header, -1) {
		check := fmt.Sprintf("_Static_assert(__builtin_types_compatible_p(__typeof__(&%s), %[1]s_fn), %[1]q);\n", m[1])
		if m[1] == "cudnnGetLastErrorString" {
			check = "#if CUDNN_MAJOR >= 9\n" + check + "#endif\n"
		}
		source += check
	}
	for name, headers := range map[string][2]string{
		"cuDNN 8":          {cudnnHeaders(t, "8"), "headers-cuda12"},
		"cuDNN 9, CUDA 12": {cudnnHeaders(t, "9"), "headers-cuda12"},
		"cuDNN 9, CUDA 13": {"-isystem" + filepath.Join(testenv.Prefix(t, "headers-cuda13"), "include"), "headers-cuda13"},
	} {
		t.Run(name, func(t *testing.T) {
			agree(t, source+constants(t, "../../../cudnn/constants.go", name == "cuDNN 8"), "dnn_filter w, dnn_tensor y", "dnn_tensor w, dnn_filter y",
				headers[0], cudaHeaders(t, headers[1]))
		})
	}
}

func TestDriverDeclarationsMatchNVIDIAs(t *testing.T) {
	header := string(must[[]byte](t)(os.ReadFile("../../host/cuda/declarations.h")))
	source := "#include <cuda.h>\n" + asserts + "#define DRV_REAL_TYPES\n" + header + `
#define TYPE(ours, is, theirs) typedef theirs ours; SAME(sizeof(is), sizeof(theirs))
#define FUNCTION(name, parameters, arguments) SIGNATURE(drv_status, name, parameters)
DRV_TYPES(TYPE) DRV_FUNCTIONS(FUNCTION) SAME(CUDA_SUCCESS, 0)
` + constants(t, "../../host/cuda/constants.go", false)
	for _, name := range []string{"headers-cuda12", "headers-cuda13"} {
		t.Run(name, func(t *testing.T) {
			agree(t, source, "drv_address *a, size_t bytes", "drv_address *a, unsigned bytes", cudaHeaders(t, name))
		})
	}
}

// A name that cuda.h redirects would still compile, and would load an old function with 32-bit sizes.
func TestDriverSymbolsAreTheOnesThatCUDA12Links(t *testing.T) {
	source := "#include <cuda.h>\n#undef cuDeviceGetUuid_v2 // It is defined as itself.\n"
	for _, m := range regexp.MustCompile(`X\((cu\w+),`).FindAllStringSubmatch(string(must[[]byte](t)(os.ReadFile("../../host/cuda/declarations.h"))), -1) {
		source += fmt.Sprintf("#ifdef %s\n#error %[1]s is redirected\n#endif\n", m[1])
	}
	agree(t, source, "#ifdef cuMemAlloc_v2", "#ifdef cuMemAlloc", cudaHeaders(t, "headers-cuda12"))
}
