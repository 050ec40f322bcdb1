package results

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/convcliff/convcliff/internal/units"
)

// A jump must pass what the tensors and the work explain by this factor, and be at least this large.
const (
	jumpFactor = 1.5
	leastBytes = 16 * units.MiB
	leastMS    = 0.02
)

// Between judges two records that differ on one axis, and reports whether a cliff parts them.
//
// That is a change of back end, tensor cores or status; or a peak or a time that
// rises 1.5 times more than both the tensors and the work did, or falls 1.5 times
// more than both. A peak must move by 16 MiB, and a time by 0.02 ms with
// significance. The cliff's At is empty.
func Between(axis string, before, after *Record) (Cliff, bool) {
	kinds := kindsBetween(before, after)
	if kinds == nil {
		return Cliff{}, false
	}
	return describeCliff(axis, before, after, kinds), true
}

func kindsBetween(a, b *Record) []Kind {
	if a.Status == Invalid || b.Status == Invalid {
		return nil
	}
	var kinds []Kind
	if comparablePeaks(a, b) && jumps(a, b, float64(*a.PeakBytes), float64(*b.PeakBytes), leastBytes) {
		kinds = append(kinds, KindMemory)
	}
	if a.Time != nil && b.Time != nil && jumps(a, b, a.Time.MedianMS, b.Time.MedianMS, leastMS) && timesDiffer(a.Time, b.Time) {
		kinds = append(kinds, KindTime)
	}
	if a.Backend != "" && b.Backend != "" && a.Backend != b.Backend {
		kinds = append(kinds, KindBackend)
	}
	if a.TensorCores != nil && b.TensorCores != nil && *a.TensorCores != *b.TensorCores {
		kinds = append(kinds, KindTensorCores)
	}
	if a.Status != b.Status {
		kinds = append(kinds, KindStatus)
	}
	return kinds
}

// comparablePeaks is false if a peak is unknown, or only one of them is a lower bound.
func comparablePeaks(a, b *Record) bool {
	return figure(a.PeakBytes) > 0 && figure(b.PeakBytes) > 0 && (a.PeakIs == PeakAtLeast) == (b.PeakIs == PeakAtLeast)
}

// jumps reports whether a figure that goes from x to y moves far more than the cases explain.
func jumps(a, b *Record, x, y, least float64) bool {
	if x <= 0 || math.Abs(y-x) < least || y < x*jumpFactor && x < y*jumpFactor {
		return false
	}
	tensors := float64(b.Case.TensorBytes()) / float64(a.Case.TensorBytes())
	work := b.Case.FLOPs() / a.Case.FLOPs()
	return y/x >= jumpFactor*max(1, tensors, work) || y/x*jumpFactor <= min(1, tensors, work)
}

// timesDiffer reports whether the U test tells two sets of samples apart at 5%.
func timesDiffer(a, b *Time) bool {
	if len(a.SamplesMS) == 0 || len(b.SamplesMS) == 0 {
		return false
	}
	sample := func(t *Time) *benchmath.Sample {
		return benchmath.NewSample(slices.Clone(t.SamplesMS), &benchmath.DefaultThresholds)
	}
	test := benchmath.AssumeNothing.Compare(sample(a), sample(b))
	return test.P < test.Alpha
}
