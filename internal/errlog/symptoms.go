package errlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/paste/plain"
)

// A Code names a kind of symptom. It is in explain's JSON, so a released one never changes.
type Code string

// The codes. docs/reference/json.md lists them, and wordings.go has the phrases of each.
const (
	NotCUDA       Code = "not_cuda"
	NotPyTorch    Code = "not_pytorch"
	HostMemory    Code = "host_memory"
	CorruptSize   Code = "corrupt_size"
	Limit         Code = "limit"
	MissingType   Code = "missing_type"
	Mismatch      Code = "mismatch"
	Installation  Code = "installation"
	IllegalAccess Code = "illegal_access"
	NoEngine      Code = "no_engine"
	LibraryMemory Code = "library_memory"
	CuDNNError    Code = "cudnn_error"
	// Fallback is a sign that PyTorch kept a convolution from cuDNN. It is no error.
	Fallback Code = "fallback"
	// NoSize is an out-of-memory error that does not name its request.
	NoSize   Code = "no_size"
	Harmless Code = "harmless_warning"

	// These are of other runtimes. All but the first are warnings.
	SearchFailed  Code = "search_failed"
	SlowSearch    Code = "slow_search"
	ResultsDiffer Code = "results_differ"
	FallbackList  Code = "fallback_list"
	OnCPU         Code = "on_cpu"
)

// A Kernel is the family of PyTorch's kernels that raises an error.
type Kernel int

// The families.
const (
	AnyKernel Kernel = iota
	DepthwiseKernel
	ColumnKernel // those that unfold a sample into a column buffer
	PaddingKernel
	OtherKernel // no part of a convolution
)

// The programs beside PyTorch whose messages are known. XLA's also come from JAX and TensorFlow.
const (
	XLA         = "XLA"
	TensorFlow  = "TensorFlow"
	ONNXRuntime = "ONNX Runtime"
)

// A Symptom is an error or a warning other than a message that names a request.
type Symptom struct {
	Code   Code
	Kernel Kernel
	// Runtime is the program that words it so, or "" for PyTorch and for NVIDIA's libraries.
	Runtime string
	// Meaning says in sentences what it means, and Advice what to do, if anything.
	Meaning, Advice string
}

// IsWarning reports whether a program goes on after printing it.
func (s Symptom) IsWarning() bool {
	return slices.Contains([]Code{Harmless, Fallback, FallbackList, SlowSearch, ResultsDiffer, OnCPU, Recovered}, s.Code)
}

// namesCause reports whether it says why cuDNN failed, so that the status's general meaning would mislead.
func (s Symptom) namesCause() bool {
	return s.Code == Installation || s.Code == HostMemory || s.Code == LibraryMemory
}

// A wording is a row of the table in wordings.go.
type wording struct {
	// phrases are compact, and otherwise as they are printed. Any one will do.
	phrases []string
	// source says where they were read.
	source string
	Symptom
}

// from starts a row of PyTorch's or NVIDIA's.
func from(source string) wording { return wording{source: source} }

// in starts a row of another runtime's.
func in(runtime, source string) wording {
	return wording{source: source, Symptom: Symptom{Runtime: runtime}}
}

// says completes a row. The phrases have "|" between them.
func (w wording) says(code Code, kernel Kernel, phrases, meaning, advice string) wording {
	w.phrases = strings.Split(plain.Compact(phrases), "|")
	w.Code, w.Kernel, w.Meaning, w.Advice = code, kernel, meaning, advice
	return w
}

var (
	harmless = Symptom{Code: Harmless,
		Meaning: `The warning "Plan failed" is harmless: PyTorch 2.3.0 prints it when it passes over one of cuDNN's plans ` +
			"and takes the next (pytorch/pytorch#121834).",
		Advice: "PyTorch 2.3.1 does not print it."}
	// planFailed finds that warning, whose words would pass for an error's.
	planFailed = regexp.MustCompile(`planfailedwithan?(?:cudnnexception|cudnnerror|outofmemoryerror):` +
		`(?:.{0,160}?(?:cudnn_status_[a-z_]+|cudaoutofmemory))?`)
	// poolWarning finds the start of XLA's warning, whose words would pass for its error's.
	poolWarning = regexp.MustCompile(`_bfc\)ranoutofmemory.{0,80}?(thecallerindicates)`)
)

// readSymptoms returns those of compact text, and where the traceback of the first error among them ends.
func readSymptoms(text string, hasRequest bool) (list []Symptom, call Call) {
	hasHarmless := planFailed.MatchString(text)
	if hasHarmless {
		text = planFailed.ReplaceAllString(text, "")
	}
	text = poolWarning.ReplaceAllString(text, "$1")
	// A program of PyTorch's may load another runtime too, whose messages say nothing of PyTorch's lack of memory.
	pyTorchRanOut := strings.Contains(text, "cudaoutofmemory") || strings.Contains(text, "outofmemoryerror:")
	for _, w := range wordings {
		isKnown := slices.ContainsFunc(list, func(s Symptom) bool { return s.Code == w.Code })
		at := w.place(text)
		if isKnown || at < 0 || w.Code == NoSize && hasRequest || w.Runtime != "" && pyTorchRanOut {
			continue
		}
		if w.Code == CuDNNError && slices.ContainsFunc(list, Symptom.namesCause) {
			continue
		}
		list = append(list, w.Symptom)
		if call == (Call{}) && !w.IsWarning() {
			call = failingCall(text, at)
		}
	}
	if hasHarmless {
		list = append(list, harmless)
	}
	return list, call
}

// place returns where the last of a wording's phrases is in compact text, or -1.
func (w wording) place(text string) int {
	last := -1
	for _, phrase := range w.phrases {
		at := strings.LastIndex(text, phrase)
		// A script that catches the error has not met it.
		isCaught := at >= 0 && strings.Contains(text[max(0, at-len("excepttorch.cuda.")):at], "except") &&
			!strings.Contains(text[max(0, at-len("exceptionmessage:**")):at], "exception")
		if !isCaught {
			last = max(last, at)
		}
	}
	return last
}

// Runtime names the program other than PyTorch that failed, or else whose warning comes first. It is "" for PyTorch.
func (l *Log) Runtime() string {
	for i, s := range l.Symptoms {
		if s.Runtime != "" && (i == 0 || !s.IsWarning()) {
			return s.Runtime
		}
	}
	return ""
}
