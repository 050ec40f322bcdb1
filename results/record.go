// Package results holds the record of one case, the files that store records,
// and what can be learnt from them: axes, cliffs and comparisons.
//
// A file is JSON Lines, one complete [Record] a line. Sizes are in bytes. What
// is unknown is null, never 0.
//
// [Load] returns whole records. For long files, [Open] returns a [Table], which keeps a few columns of each row and
// reads a record again when asked. A table gives its cliffs. [Match] pairs the rows of two, and the pairs give a
// [Comparison], which a [Gate] passes or fails.
package results

import (
	"encoding/json"

	"github.com/convcliff/convcliff/conv"
)

// Format is the version of the records that this package writes, and the newest that it reads.
const Format = 1

// PlanningMethod numbers the ways in which convcliff has asked cuDNN for plans. It rises when the
// same cuDNN may give other answers. Method 1 sees the engines that use cuBLASLt, which 0 did not.
// Method 2 also sees the tensor-core plans that cuDNN 9.8 to 9.11 lose without a GPU.
const PlanningMethod = 2

// A Record is what one case needs on one target, and how that is known.
// Case and Target together are its identity.
type Record struct {
	Format int `json:"format"`
	// Name is the layer's, if it was given one. It is a label, and no part of the identity.
	Name   Label     `json:"name,omitempty"`
	Case   conv.Case `json:"case"`
	Target Target    `json:"target"`
	Env    Env       `json:"env"`
	Sweep  *Sweep    `json:"sweep"` // nil outside a sweep
	// Logged is nil unless the case is just as a program's log has it.
	Logged *Logged `json:"logged,omitempty"`

	Evidence Evidence `json:"evidence"`
	Status   Status   `json:"status"`
	Reason   string   `json:"reason,omitempty"` // for every status but OK

	Backend Text  `json:"backend"` // BackendCuDNN or BackendNative
	Rule    *Rule `json:"rule"`    // nil unless something forced the choice
	// Algorithm is cuDNN's plan, "eng47{k2=2,k6=1}", or the native kernel's name.
	Algorithm Text `json:"algorithm"`
	// Notes describe the algorithm in plain words, such as "tensor cores" or "FFT".
	Notes []string `json:"notes,omitempty"`
	// TensorCores says whether the plan uses them. Where cudnn.benchmark's winner was not timed, it says whether
	// any candidate does, and TensorCoreCandidate names that one if Algorithm does not.
	TensorCores         *bool `json:"tensor_cores"`
	TensorCoreCandidate Text  `json:"tensor_core_candidate,omitempty"`
	// WorkspaceBytes is the scratch that the algorithm requests, unrounded:
	// cuDNN's workspace or the native column buffer.
	WorkspaceBytes *int64 `json:"workspace_bytes"`
	// PeakBytes is torch.cuda.max_memory_allocated() in a fresh process that
	// runs the pass once. For OOM it is the least that the pass would need.
	PeakBytes *int64 `json:"peak_bytes"`
	PeakIs    Text   `json:"peak_is"` // PeakObserved, PeakComputed or PeakAtLeast
	// PeakHighBytes is the peak under cudnn.benchmark if the candidates with the largest workspaces win, and
	// PeakLowBytes if those with the smallest do. Both are nil without it, and PeakLowBytes where plans were timed.
	PeakHighBytes *int64 `json:"peak_high_bytes"`
	PeakLowBytes  *int64 `json:"peak_low_bytes,omitempty"`
	// ReservedBytes is the most that the allocator holds from the driver.
	ReservedBytes *int64 `json:"reserved_bytes,omitempty"`
	// TrialPeakBytes is the peak of the first call under cudnn.benchmark.
	TrialPeakBytes *int64 `json:"trial_peak_bytes,omitempty"`
	// Failure is the request that did not fit, where the status is OOM and it is known.
	Failure *Failure `json:"failure,omitempty"`

	Allocations []Allocation `json:"allocations"` // every buffer, in order
	// Steps are the passes of a training step. The record's own algorithm and
	// workspace are those of the largest workspace; TensorCores needs every step.
	Steps []Step `json:"steps,omitempty"`
	Plans []Plan `json:"plans,omitempty"` // every candidate, if they were asked for

	Measurement

	Warnings []string `json:"warnings"`
	// WarningCodes names the kind of each of Warnings, such as "cudnn-substituted".
	// Records of convcliff 0.1 have none.
	WarningCodes []string `json:"warning_codes,omitempty"`
	// Faults holds the ID of each known fault that the case meets, such as "engine-23-forward".
	Faults []string `json:"faults,omitempty"`
	// RefusedBy is "pytorch" or "cudnn", where the status is Unsupported.
	RefusedBy string `json:"refused_by,omitempty"`

	// Gaps says what the files that [Load] read this record from lack: shards, cases or lines.
	// It is nil if they are whole, and is never written.
	Gaps []string `json:"-"`
}

// Text is a string that JSON holds as null when it is empty.
type Text string

// MarshalJSON writes null for the empty string.
func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(t))
}

// Values of Record.Backend and Record.PeakIs.
const (
	BackendCuDNN  Text = "cudnn"
	BackendNative Text = "native" // PyTorch's own kernels

	PeakObserved Text = "observed"
	PeakComputed Text = "computed"
	PeakAtLeast  Text = "at_least" // a workspace is unknown
)

// Evidence says how a record's figures are known.
type Evidence string

// The kinds of evidence.
const (
	Measured  Evidence = "measured"  // it ran on a device
	Replayed  Evidence = "replayed"  // PyTorch's allocations were attempted on a GPU
	Rehearsed Evidence = "rehearsed" // real PyTorch and cuDNN ran it for a described GPU, with no kernels
	Planned   Evidence = "planned"   // real cuDNN chose the plan for a described GPU
	Derived   Evidence = "derived"   // arithmetic alone
)

// Status is a case's outcome.
type Status string

// The outcomes.
const (
	OK          Status = "ok"
	Invalid     Status = "invalid"     // no convolution
	Unsupported Status = "unsupported" // PyTorch or cuDNN would refuse
	OOM         Status = "oom"         // does not fit, whichever plan is taken
	Crashed     Status = "crashed"
	Timeout     Status = "timeout"
)

// A Target is what a case was asked of, normalised. It holds every option that changes the answer.
type Target struct {
	Device        string `json:"device"` // a profile's name
	Torch         string `json:"torch"`  // "2.10.0", or "none" for bare cuDNN
	CuDNN         string `json:"cudnn"`  // the version that PyTorch's rules see, "none", or "off"
	CapacityBytes int64  `json:"capacity_bytes"`
	Runner        Text   `json:"runner"`        // "cudnn" or "torch" when measured
	API           string `json:"api,omitempty"` // "backend", "legacy", or "" for the one that Torch calls
	// WorkspaceLimit is the largest workspace allowed, in bytes, or "" for no limit.
	WorkspaceLimit json.Number `json:"workspace_limit,omitempty"`
	// Allocator is PYTORCH_CUDA_ALLOC_CONF, or "" for PyTorch's defaults.
	Allocator string `json:"allocator,omitempty"`
}

// Env is what answered.
type Env struct {
	CuDNNLoaded Text   `json:"cudnn_loaded"` // may stand in for Target.CuDNN
	Convcliff   string `json:"convcliff"`
	// Planning is the [PlanningMethod] of a planned record. It is 0 in those of convcliff 0.1.
	Planning int `json:"planning,omitempty"`
	// RestoredBy is the later cuDNN that gave the workspace of a plan that CuDNNLoaded ranks and
	// cannot build without a GPU. It is "" if the record has no such plan.
	RestoredBy string `json:"restored_by,omitempty"`
	// UsualCapacityBytes is set where Target.CapacityBytes is a card's own total, and so moves
	// with its driver. It is the figure by which cards of that model count as one target.
	UsualCapacityBytes int64 `json:"usual_capacity_bytes,omitempty"`
	// ProfileFile is the name of the file that described the card, without its folder, or "" if none did.
	ProfileFile string `json:"profile_file,omitempty"`
	// Variables lists the environment variables that were set and change plans, as "NAME=VALUE NAME=VALUE".
	// The record's warnings say which were applied.
	Variables string `json:"variables,omitempty"`
	Hardware
}

// Sweep places a record in the sweep that made it.
type Sweep struct {
	ID    string `json:"id"` // the same for the same cases, targets and options
	Name  string `json:"name,omitempty"`
	Index int    `json:"index"` // from 0, in case order; Total and above for refined cases
	Total int    `json:"total"` // cases in the whole sweep, before refining
	// Shard, from 0, is which of Shards parts the record belongs to. Both are 0 in an undivided sweep.
	Shard  int `json:"shard,omitempty"`
	Shards int `json:"shards,omitempty"`
}

// Logged is what a real program's log says of a case. Only a profiler's trace gives a record its own figures.
type Logged struct {
	// Kind is the log's: "cudnn", "cudnn-frontend", "xla" or "pytorch-profiler".
	Kind string `json:"kind"`
	// CuDNN is the version that wrote the log, and Device the profile of its card, where it tells them.
	CuDNN  Text `json:"cudnn"`
	Device Text `json:"device"`
	// Line is where the case first comes, from 1. It is 0 for a trace.
	Line int `json:"line,omitempty"`
	// Stage is the furthest that the log follows the case: "named", "tried", "built" or "ran".
	// Count is how often it shows that stage.
	Stage string `json:"stage"`
	Count int64  `json:"count"`
	// Algorithm is the last plan at that stage, and WorkspaceBytes what the program gave it.
	Algorithm      Text   `json:"algorithm"`
	WorkspaceBytes *int64 `json:"workspace_bytes"`
	// SeveralPlans is true if that stage has more than one, as when a program times them all.
	SeveralPlans bool `json:"several_plans,omitempty"`
	// Failure is the status with which cuDNN failed the last call, such as "CUDNN_STATUS_NOT_SUPPORTED".
	// It may also be one of XLA's, with the FailedPlans that XLA lists.
	Failure     string   `json:"failure,omitempty"`
	FailedPlans []string `json:"failed_plans,omitempty"`
	// Traced is what a profiler's trace measured, or nil. Where the record's own figures are those, Planned
	// keeps what planning gives.
	Traced  *Traced   `json:"traced,omitempty"`
	Planned *Forecast `json:"planned,omitempty"`
	// Differences say what the logged convolution has that a case cannot express.
	Differences []string `json:"differences,omitempty"`
}

// What XLA's autotuner reports of a convolution, as Logged.Failure.
const (
	XLANoAlgorithm = "XLA_NO_ALGORITHM" // It chose none, and the text does not say why.
	XLAAllFailed   = "XLA_ALL_FAILED"   // It ran each engine, and each failed.
	XLAOutOfMemory = "XLA_OUT_OF_MEMORY"
)

// A Rule is what forced a back end or a plan.
type Rule struct {
	ID    string `json:"id"`
	Owner string `json:"owner"` // "pytorch" or "cudnn"
	Text  string `json:"text"`
	// Pass is set where the rule is about the plans of one pass of a training step.
	Pass conv.Pass `json:"pass,omitempty"`
}

// An Allocation is one buffer that a pass asks for.
type Allocation struct {
	Name  string `json:"name"`
	Bytes *int64 `json:"bytes"` // unrounded; nil for a workspace that is unknown
	// Kind is input, parameter, output, gradient, copy or workspace.
	Kind string `json:"kind,omitempty"`
	// NotAtPeak is true if the buffer is not alive at the peak.
	NotAtPeak bool `json:"not_at_peak,omitempty"`
}

// A Failure is the request that ran out of memory, with the figures of PyTorch's message.
type Failure struct {
	Allocation     string `json:"allocation,omitempty"` // its name
	RequestedBytes int64  `json:"requested_bytes"`      // "Tried to allocate"
	AllocatedBytes *int64 `json:"allocated_bytes"`      // "already allocated"
}

// A Step is one pass of a training step.
type Step struct {
	Pass           conv.Pass `json:"pass"`
	Algorithm      Text      `json:"algorithm"`
	Notes          []string  `json:"notes,omitempty"`
	TensorCores    *bool     `json:"tensor_cores"`
	WorkspaceBytes *int64    `json:"workspace_bytes"`
	Time           *Time     `json:"time,omitempty"`
	// TensorCoreCandidate is as in a [Record].
	TensorCoreCandidate Text `json:"tensor_core_candidate,omitempty"`
}

// A Plan is one candidate for one pass. A pass's plans are in the order of cuDNN's ranking.
type Plan struct {
	Pass           conv.Pass `json:"pass"`
	Algorithm      string    `json:"algorithm"`
	Heuristic      string    `json:"heuristic,omitempty"` // the list that it is from: "A" or "FALLBACK"
	Notes          []string  `json:"notes,omitempty"`
	TensorCores    bool      `json:"tensor_cores"`
	WorkspaceBytes int64     `json:"workspace_bytes"`
	Chosen         bool      `json:"chosen"`
	Time           *Time     `json:"time,omitempty"`
	Reason         string    `json:"reason,omitempty"` // why a plan that was to be timed has no time
}
