package report

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/results"
)

// WhyNotCertain lists why a run that is not known to fail cannot be said to fit. It is empty for a certain fit.
func (r *Report) WhyNotCertain() []string {
	reasons := slices.Clone(r.Unchecked)
	if r.Fits == nil && len(reasons) == 0 {
		reasons = append(reasons, "a workspace is unknown")
	}
	return reasons
}

// Fails reports whether the run is known not to fit. One that may fit does not fail.
func (r *Report) Fails() bool { return r.Fits != nil && !*r.Fits }

// Load returns the peak as a share of the usable memory.
func (r *Report) Load() float64 { return float64(r.PeakBytes) / float64(max(r.UsableBytes, 1)) }

// RunsOut reports whether the run meets out-of-memory, even if its code catches that.
func (r *Report) RunsOut() bool { return r.OOM != nil || len(r.Caught) > 0 }

// closeShare is the share of the usable memory from which a fit is close.
const closeShare = 0.97

// IsClose reports whether a run fits with so little to spare that what is not counted could tip it.
func (r *Report) IsClose() bool {
	return r.Fits != nil && *r.Fits && float64(r.SpareBytes()) <= (1-closeShare)*float64(r.UsableBytes)
}

// SpareBytes returns how much of the usable memory is left for others, when the allocator has given back all it can.
func (r *Report) SpareBytes() int64 { return max(r.UsableBytes-max(r.PeakBytes, r.PinnedBytes), 0) }

// PeakRange returns the lowest and the highest peak that the winners of cudnn.benchmark are known to give.
func (r *Report) PeakRange() (low, high int64) {
	return cmp.Or(r.PeakLowBytes, r.PeakBytes), *cmp.Or(r.PeakHighBytes, &r.PeakBytes)
}

// A Growth is memory that one line allocates in every step, and that is not freed.
type Growth struct {
	Where        string `json:"where"`
	BytesPerStep int64  `json:"bytes_per_step"`
	Operator     string `json:"operator"` // the one that adds most
}

// endless is more steps than a run takes.
const endless = 10_000_000

func (r *Report) totalGrowth() int64 {
	return each.Sum(r.Growth, func(g Growth) int64 { return g.BytesPerStep })
}

// stepsLeft returns how many more steps the growth leaves room for.
func (r *Report) stepsLeft() int64 {
	if len(r.Growth) == 0 {
		return endless
	}
	return (r.UsableBytes - r.PeakBytes) / r.totalGrowth()
}

// MayOutgrow reports whether growth could fill the GPU in steps that the peak does not account for.
func (r *Report) MayOutgrow() bool { return r.MayGoOn && r.stepsLeft() < endless }

// Outcome gathers what the rule for a cure asks about.
func (r *Report) Outcome() remedy.Outcome {
	o := remedy.Outcome{OutOfMemory: r.RunsOut(), AtLeast: r.PeakIs == results.PeakAtLeast}
	if r.Refused != nil {
		o.Refusal = "PyTorch refuses " + r.Refused.Operator + ": " + r.Refused.Reason
	}
	for _, l := range r.Convolutions() {
		o.Refusal = cmp.Or(o.Refusal, l.Unsupported)
		o.Hazard = cmp.Or(o.Hazard, remedy.OutcomeOf(&l.Record).Hazard)
	}
	return o
}
