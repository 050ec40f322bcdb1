// Package report holds what a model's run comes to: the JSON of `convcliff model`, and its forms for people.
//
// Package replay fills in a [Report] from a trace, and package advice adds cliffs and remedies. All else here only
// reads one: the verdict and its cause, the document, the chart and the exported spec.
package report

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Report is what a run would do on the target. Sizes are in bytes. It is the JSON of `model`.
type Report struct {
	Subject  string           `json:"subject"`
	Run      string           `json:"run"` // how it was run, in words
	Steps    int              `json:"steps"`
	Target   results.Target   `json:"target"`
	Env      results.Env      `json:"env"`
	Evidence results.Evidence `json:"evidence"`

	// Fits is nil if it depends on a workspace that is unknown. It is false for a run that catches out-of-memory.
	Fits *bool `json:"fits"`
	// PeakBytes is torch.cuda.max_memory_allocated(). With OOM set, it is the least that the run would need.
	PeakBytes      int64        `json:"peak_bytes"`
	PeakIs         results.Text `json:"peak_is"`
	ReservedBytes  int64        `json:"reserved_bytes"`
	TrialPeakBytes int64        `json:"trial_peak_bytes,omitempty"` // with cudnn.benchmark's trials
	// PeakHighBytes is the peak under cudnn.benchmark if the candidates with the largest workspaces win, or else nil.
	PeakHighBytes *int64  `json:"peak_high_bytes"`
	PeakAt        *Moment `json:"peak_at"` // nil if nothing was allocated
	OOM           *OOM    `json:"oom"`
	// Caught lists the out-of-memory errors that the code catches, and goes on from.
	Caught   []OOM    `json:"caught"`
	Refused  *Refusal `json:"refused"`
	Coverage Coverage `json:"coverage"`
	// Cause says what is wrong with the run, if anything is known to be.
	Cause results.Text `json:"cause"`
	// Cure is the best of Remedies, or nil if the run needs none, or none may cure it.
	Cure *Remedy `json:"cure"`
	// Close is set for a fit with little to spare.
	Close bool `json:"close"`

	AtPeak Breakdown `json:"at_peak"`
	// HeldForBackward is what forward leaves alive for backward, where that is most.
	HeldForBackward Breakdown `json:"held_for_backward"`

	Layers   []*Layer `json:"layers"`
	Growth   []Growth `json:"growth"`
	Unseen   []Unseen `json:"unseen"`
	Remedies []Remedy `json:"remedies"`
	warning.Notes
	// HeldBack lists the requests and connections of the code that were not let out.
	HeldBack []string `json:"held_back"`
	// Error is PyTorch's own message, where it really ran out of memory.
	Error string `json:"error,omitempty"`
	// Rehearse is the command that rehearses a run in which the trace met something that a rehearsal gets right.
	Rehearse string `json:"rehearse,omitempty"`

	Timeline Timeline `json:"-"`
	// GrownBytes is how much of the peak the lines of Growth hold.
	GrownBytes int64 `json:"-"`
	// MayGoOn is set where the real run may take more steps than the peak accounts for.
	MayGoOn bool `json:"-"`
	// UsableBytes is the capacity less the CUDA context.
	UsableBytes int64 `json:"-"`
	// PeakLowBytes is the peak if cudnn.benchmark's smallest workspaces win, or 0 if that is not known.
	PeakLowBytes int64 `json:"-"`
	// PinnedBytes is the most that the allocator held and could not give back: the peak, and the free blocks
	// that shared its segments.
	PinnedBytes int64 `json:"-"`
	// Expandable is set where the allocator has expandable segments.
	Expandable bool `json:"-"`
	// Cures are the Remedies that may cure the run, the best first. It is nil until remedies have been looked for.
	Cures []Remedy `json:"-"`
}

// A Moment is one allocation of a run.
type Moment struct {
	Operator   string `json:"operator"`
	Allocation string `json:"allocation"` // which of the operator's buffers, such as "output" or "workspace"
	Module     string `json:"module"`
	Class      string `json:"class"`
	Where      string `json:"where"`
	// CalledFrom is the user's own line, where Where is in an installed package.
	CalledFrom string `json:"called_from,omitempty"`
	Phase      string `json:"phase"`
	Step       int    `json:"step"` // from 1
}

// An OOM is the first request that does not fit, with the figures of PyTorch's message.
type OOM struct {
	RequestedBytes int64 `json:"requested_bytes"`
	AllocatedBytes int64 `json:"allocated_bytes"`
	Moment
}

// A Refusal is an operator for which PyTorch would raise an error, however much memory there is.
type Refusal struct {
	Operator string `json:"operator"`
	Where    string `json:"where"`
	Reason   string `json:"reason"`
}

// SomeOf lists names, or the first of many.
func SomeOf(names []string) string {
	if len(names) > 6 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:4], ", "), len(names)-4)
	}
	return strings.Join(names, ", ")
}

// A Timeline is memory through a run. Its unit of time is one allocation.
type Timeline struct {
	// Points holds what is alive just after each allocation, as requested: without Rounding.
	Points []Breakdown
	// Owners holds, for each point, the index of the layer that made the allocation, or -1.
	Owners []int
	Spans  []plot.ModelSpan
	// Peak and Failure are indices into Points. Failure is -1 if all fits.
	Peak, Failure int
}
