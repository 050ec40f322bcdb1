// Package torch works out what PyTorch does around a CUDA convolution, by
// release: which back end it picks, what it allocates and in what order, and
// what its caching allocator makes of that. It does no I/O, and learns cuDNN's
// workspaces from a [Planner].
//
// [Run] answers for one case. A [Ledger] replays a longer program through the
// same two operators. Sizes are in bytes, and stop at math.MaxInt64.
// testdata/README.md says how each rule is known.
package torch

import (
	"math"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/warning"
)

// Unlimited is a capacity that every request fits.
const Unlimited = math.MaxInt64

// An Env is where a convolution runs.
type Env struct {
	Release Release
	// CuDNN is the loaded version that the rules see, such as "9.10.2". What is
	// no version ("", "none") stands for Release.CuDNN, the one built against.
	CuDNN string
	// PlannedBy is the cuDNN that the Planner asks, if that is a substitute for CuDNN.
	PlannedBy string
	// CuDNNOff is torch.backends.cudnn.enabled = False, whatever the program sets.
	CuDNNOff  bool
	DeviceVer int // compute capability: 800 is 8.0
	// SMs is the number of multiprocessors. With 0, the scratch for summing a bias's gradient is left out.
	SMs int
	// Capacity is what the allocator may reserve, with the CUDA context taken
	// off. Nothing fits in 0; see Unlimited.
	Capacity int64
	// Total is the GPU's memory, of which a process may be given a fraction. It is 0 if that is not known.
	Total          int64
	WorkspaceLimit *int64 // the largest cuDNN workspace allowed, or nil
	// Allocator is PYTORCH_CUDA_ALLOC_CONF, as [NormalizeAllocator] gives it, or "".
	Allocator string
	// Variables are the process's, as [VariablesIn] picks them. Allocator is not taken from them.
	Variables Variables
}

// A Plan is one of cuDNN's ways to compute a problem.
type Plan struct {
	Engine    int64
	Workspace int64
}

// An Answer says whether a [Planner] has a plan.
type Answer int

// The answers.
const (
	Found   Answer = iota
	NoMore         // the list ends before this rank
	Unknown        // there is no cuDNN, or it has not been asked yet
)

// A Planner gives the plan of a rank, from 0, among those that pass the
// numerical filters: heuristic A's, then FALLBACK's. Ranks above 0 are asked
// for only when needed. A nil Planner always answers [Unknown].
type Planner func(p conv.Problem, rank int) (Plan, Answer)

// A Rule is what forced a back end or a later plan.
type Rule struct {
	ID    string
	Owner string // "pytorch" or "cudnn"
	Text  string // one sentence, with this case's numbers
	// Pass is the one whose plans the rule is about, or "" for a rule of the whole call.
	Pass conv.Pass
}

// A Step is one pass that was run.
type Step struct {
	Pass conv.Pass // as the layer sees it; a transposed layer's Problem.Pass differs
	// Problem is what cuDNN was asked, or would have been. Where the legacy
	// API splits the batch, it is the first chunk.
	Problem   conv.Problem
	Rank      int   // of the plan taken; -1 if native, unknown or unsupported
	Workspace int64 // cuDNN's workspace, or the native column buffer
	Known     bool  // whether Workspace is
	// Candidates are the plans of which cudnn.benchmark keeps the fastest, or nil. Rank is only the first that fits.
	Candidates []Candidate
}

// A Choice is how a convolution is computed.
type Choice struct {
	Native      bool
	Kernel      string // the native kernel, such as "slow_conv_dilated3d"
	Rule        *Rule  // nil unless something forced the back end or a later plan
	Unsupported string // why PyTorch or cuDNN would refuse, or ""
	Steps       []Step // in the order run
	Warnings    warning.List
	Faults      []*Fault // the known faults that it meets
	// CuDNNRefuses is true if Unsupported is cuDNN's doing, and false if it is PyTorch's.
	CuDNNRefuses bool
}

// An Outcome is what one case does in a fresh process.
type Outcome struct {
	Choice
	Allocations []Allocation // in order; complete even after a failure
	// Peak is torch.cuda.max_memory_allocated(), and Reserved is
	// max_memory_reserved(). With OOM set, they are the least that it would need.
	Peak, Reserved int64
	// TrialPeak is the peak of the first call under cudnn.benchmark. It is 0 if
	// there is no trial, or the candidates are unknown.
	TrialPeak int64
	// PeakRange is what [Ledger.PeakRange] gives.
	PeakRange *Range
	AtLeast   bool     // a workspace is unknown, or a size passes int64
	OOM       *Failure // nil if it fits
}

// A Failure is the first request that did not fit, with the figures of PyTorch's message.
type Failure struct {
	Allocation string // its name
	Index      int    // its place among the allocations
	Requested  int64  // "Tried to allocate"
	Allocated  int64  // "already allocated"
}
