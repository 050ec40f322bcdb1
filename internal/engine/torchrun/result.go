package torchrun

import (
	"time"

	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/results"
)

// Hello describes the PyTorch and the device that answer.
type Hello struct {
	Torch      string `json:"torch"`       // "2.10.0+cu128"
	CUDA       string `json:"cuda"`        // "12.8", or "" for a build without it
	CuDNN      string `json:"-"`           // the one loaded, "9.10.2", or "" on the CPU
	GPU        string `json:"gpu"`         // the card's name, or such as "x86_64 CPU"
	TotalBytes int64  `json:"total_bytes"` // the device's memory
	// LacksKernels is set if the PyTorch was not built for the GPU.
	LacksKernels bool `json:"lacks_kernels"`
}

// Options tune one Run. The zero value times the case, and names its kernels.
type Options struct {
	// CuDNNOff runs the case with torch.backends.cudnn.enabled = False.
	CuDNNOff bool
	// LimitBytes caps what the allocator may reserve, the CUDA context not counted. 0 is the whole device.
	LimitBytes int64
	// Timeout bounds each of the three phases: memory, timing and kernel names. 0 is five minutes.
	Timeout time.Duration
	// TimeLimit ends sampling that stays noisy, after one sample at least. 0 is three seconds.
	TimeLimit time.Duration
	// MostSamples ends sampling of a very short pass. 0 is 1000.
	MostSamples int

	SkipTiming, SkipKernels bool

	// BeforeMemory is called once the last case's memory is freed, before this one makes its tensors.
	// AfterMemory is called once the pass has run or failed, while the allocator
	// still holds what it reserved, and before timing adds a buffer of its own.
	// AfterTiming is called straight after the last sample. Each may be nil.
	BeforeMemory, AfterMemory, AfterTiming func()
}

// Result is what one case did.
type Result struct {
	// Status is any but results.Invalid. All but OK have a Reason, in PyTorch's words where it had any.
	Status results.Status `json:"status"`
	Reason string         `json:"reason"`
	// Backend is the answer of PyTorch's selector, such as "Cudnn", "CudnnTranspose",
	// "SlowDilated3d" or "Mkldnn". It is "" if the case failed before it had an input.
	Backend string `json:"backend"`

	// PeakBytes and ReservedBytes are max_memory_allocated and max_memory_reserved,
	// as in a fresh process. Unless Status is OK they are only what was reached
	// before the failure, and after a crash or timeout they are nil. On the CPU
	// PeakBytes is unrounded, and ReservedBytes is nil.
	PeakBytes     *int64 `json:"peak_bytes"`
	ReservedBytes *int64 `json:"reserved_bytes"`
	// TrialPeakBytes is the first call's peak under cudnn.benchmark, and else nil.
	TrialPeakBytes *int64 `json:"trial_peak_bytes"`
	// Refusals counts the requests that did not fit. With status OK, PyTorch passed over plans for lack of memory.
	Refusals int `json:"refusals"`
	// Failure is the request that ran out of memory, or nil if there was none or PyTorch does not say.
	Failure *Failure `json:"failure"`

	// Plans are those that cuDNN was told to run. Only a rehearsal can tell.
	Plans []rehearse.Plan `json:"plans"`

	// FirstCallMS is the first call's wall time, with planning and loading kernels.
	FirstCallMS float64 `json:"first_call_ms"`
	// SamplesMS is in the order taken. A sample covers the whole pass, with the
	// padding and layout copies that it makes, and not the making of its inputs.
	SamplesMS []float64 `json:"samples_ms"`
	// Stopped says why sampling ended: "noise", "time limit" or "sample limit".
	Stopped string `json:"stopped"`
	// ColdCache is whether L2 was cleared before each sample.
	ColdCache bool `json:"cold_cache"`
	// Kernels ran in one pass, longest first. On the CPU they are PyTorch's operators.
	Kernels []results.Kernel `json:"kernels"`

	// Warnings tell of timing or kernel names that failed after the pass itself had run.
	Warnings []string `json:"-"`
}

// Failure is the request that did not fit.
type Failure struct {
	results.Failure
	// Exact is false where the sizes come from a message that rounds them, as in PyTorch 1.13.
	Exact bool `json:"exact"`
}
