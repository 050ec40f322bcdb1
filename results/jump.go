package results

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

// jumpFactor is how far a jump must pass what the tensors and the work explain.
const jumpFactor = 1.5

// Between judges two records that differ on one axis, and reports whether a cliff parts them.
//
// That is a change of back end, tensor cores or status; or a peak or a time that
// rises 1.5 times more than both the tensors and the work did, or falls 1.5 times
// more than both. A peak must move by 16 MiB, and a time by 0.02 ms with
// significance. Under cudnn.benchmark that must hold whichever candidates win. The cliff's At is empty.
func Between(axis string, before, after *Record) (Cliff, bool) {
	a, b := rowOf(before), rowOf(after)
	kinds := kindsBetween(&a, &b)
	if kinds == 0 {
		return Cliff{}, false
	}
	return describeCliff(axis, before, after, kinds.list()), true
}

// Worse reports whether a is the worse of two records across a cliff: it fails, leaves cuDNN or
// lacks tensor cores where b does not, or else takes more time or memory for its size.
func Worse(a, b *Record) bool {
	faults := func(r *Record) []bool {
		return []bool{r.Status != OK && r.Status != OOM, r.Status == OOM, r.Backend == BackendNative, r.LacksTensorCores()}
	}
	for i, has := range faults(a) {
		if has != faults(b)[i] {
			return has
		}
	}
	x, y := rowOf(a), rowOf(b)
	if kindsBetween(&x, &y).has(KindTime) {
		return x.figures[timeFigure]/x.flops > y.figures[timeFigure]/y.flops
	}
	return x.figures[peakFigure]/x.tensorBytes > y.figures[peakFigure]/y.tensorBytes
}

// A kindSet has a bit for each of allKinds.
type kindSet uint8

var allKinds = [...]Kind{KindMemory, KindTime, KindBackend, KindTensorCores, KindStatus}

func (s *kindSet) add(kind Kind)     { *s |= 1 << slices.Index(allKinds[:], kind) }
func (s kindSet) has(kind Kind) bool { return s&(1<<slices.Index(allKinds[:], kind)) != 0 }

func (s kindSet) list() []Kind {
	return slices.DeleteFunc(slices.Clone(allKinds[:]), func(kind Kind) bool { return !s.has(kind) })
}

func kindsBetween(a, b *row) (kinds kindSet) {
	x, y := a.class, b.class
	if x.Status == Invalid || y.Status == Invalid {
		return 0
	}
	for i := range figures {
		if figures[i].cliff != "" && jumps(a, b, i) {
			kinds.add(figures[i].cliff)
		}
	}
	if x.Backend != "" && y.Backend != "" && x.Backend != y.Backend {
		kinds.add(KindBackend)
	}
	if differ(x.TensorCores, y.TensorCores) {
		kinds.add(KindTensorCores)
	}
	if x.Status != y.Status {
		kinds.add(KindStatus)
	}
	return kinds
}

// areComparable is false if a figure is unknown or 0, or only one of the two is a lower bound.
func areComparable(a, b *row, figure int) bool {
	f := &figures[figure]
	return a.figures[figure] > 0 && b.figures[figure] > 0 && f.IsLowerBound(a.class) == f.IsLowerBound(b.class)
}

// jumps reports whether a figure moves far more than the cases explain, wherever in its bounds it lies.
func jumps(a, b *row, figure int) bool {
	if !areComparable(a, b, figure) {
		return false
	}
	lowA, highA := a.bounds(figure)
	lowB, highB := b.bounds(figure)
	tensors, work, floor := b.tensorBytes/a.tensorBytes, b.flops/a.flops, figures[figure].cliffFloor
	rises := math.Abs(lowB-highA) >= floor && lowB/highA >= jumpFactor*max(1, tensors, work)
	falls := math.Abs(highB-lowA) >= floor && highB/lowA*jumpFactor <= min(1, tensors, work)
	return (rises || falls) && (figure != timeFigure || timesDiffer(a.time, b.time))
}

// ratioAcross returns the peak after over the peak before, or the time's at a cliff in time only. It may be nil.
func ratioAcross(a, b *row, kinds []Kind) *float64 {
	figure := peakFigure
	if slices.Contains(kinds, KindTime) && !slices.Contains(kinds, KindMemory) {
		figure = timeFigure
	}
	if !areComparable(a, b, figure) {
		return nil
	}
	return new(b.figures[figure] / a.figures[figure])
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
