package selftest

import (
	"fmt"
	"math"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/results"
)

// sampling is how long each plan is timed where its time is what counts.
const sampling = 400 * ms

// near reports whether two times of one kernel agree. Clocks drift between runs, and the profiler's cache is warm.
func near(aMS, bMS float64) bool { return math.Abs(aMS-bMS) <= 0.2*max(aMS, bMS)+0.02 }

// inBothRunners times the cases in PyTorch and then in cuDNN, and calls compare for those that both timed on cuDNN.
func (t *trial) inBothRunners(compare func(ours, theirs *results.Record)) {
	t.how.MaxTime = sampling
	direct := t.underRules()
	direct.CuDNN = t.live.Library
	// All go to PyTorch first, so that each worker starts once.
	inPyTorch := each.Map(t.cases, func(layer conv.Case) *results.Record { return t.measure(layer, t.inPyTorch()) })
	for i, theirs := range inPyTorch {
		switch ours := t.measure(t.cases[i], direct); {
		case t.failsOn(ours):
		case ours.Time == nil:
			t.tally(false, Incomplete, "%v: this PyTorch keeps it from cuDNN", ours.Case)
		case theirs.Time != nil && ours.Env.CuDNNLoaded != theirs.Env.CuDNNLoaded:
			t.tally(false, Incomplete, "%v: we ran cuDNN %s and PyTorch %s, so the times cannot be compared",
				ours.Case, ours.Env.CuDNNLoaded, theirs.Env.CuDNNLoaded)
		case theirs.Time == nil:
			t.tally(false, Failed, "%v: PyTorch gave no time: %s%s %s",
				ours.Case, theirs.Status, reasonText(theirs), strings.Join(theirs.Warnings, "; "))
		default:
			compare(ours, theirs)
		}
	}
}

// compareTimers holds the cudnn runner's time to PyTorch's CUDA events, and to its profiler's kernels.
func (t *trial) compareTimers() {
	t.inBothRunners(func(ours, theirs *results.Record) {
		own, byEvents := ours.Time.MedianMS, theirs.Time.MedianMS
		t.tally(near(own, byEvents), Failed, "%v: we time %.3f ms, and PyTorch's events %.3f ms", ours.Case, own, byEvents)
		byKernels := each.Sum(theirs.Kernels, func(k results.Kernel) float64 { return k.MS })
		if len(theirs.Kernels) == 0 {
			t.tally(false, Incomplete, "%v: PyTorch's profiler named no kernels", ours.Case)
		} else {
			t.tally(near(own, byKernels), Failed, "%v: we time %.3f ms, and the profiler's kernels come to %.3f ms",
				ours.Case, own, byKernels)
		}
	})
}

// compareTensorCores runs each layer in fp32 with TF32 and without, which is the one switch that forbids tensor cores.
func (t *trial) compareTensorCores() {
	const firstWithTF32 = 800
	if t.live.Profile.DeviceVer < firstWithTF32 {
		t.skip("this card has no tensor cores for fp32")
		return
	}
	t.how.MaxTime = sampling
	var gains []string
	for _, layer := range t.cases {
		layer.DType = conv.FP32
		with := t.measure(layer, t.bare())
		layer.TF32 = false
		without := t.measure(layer, t.bare())
		if t.failsOn(with) || t.failsOn(without) {
			continue
		}
		gain := without.Time.MedianMS / with.Time.MedianMS
		gains = append(gains, fmt.Sprintf("%.1f", gain))
		t.tally(with.HasTensorCores() && without.LacksTensorCores() && gain >= 0.9, Differs,
			"%v: with TF32, %s takes %.3f ms and has the notes %q; without, %s takes %.3f ms and has %q",
			with.Case, with.Algorithm, with.Time.MedianMS, with.Notes, without.Algorithm, without.Time.MedianMS, without.Notes)
	}
	if len(gains) > 0 {
		t.note("without them the layers take %s times as long", strings.Join(gains, ", "))
	}
}

// compareWinners races each layer's candidates, and lets PyTorch race them. PyTorch does not name its winner,
// but its peak shows the winner's workspace. Of two candidates that are about as fast, either may win.
func (t *trial) compareWinners() {
	var winners []*results.Record
	t.inBothRunners(func(ours, theirs *results.Record) {
		winners = append(winners, ours)
		t.tally(*ours.PeakBytes == *theirs.PeakBytes || near(ours.Time.MedianMS, theirs.Time.MedianMS), Differs,
			"%v: our winner %s peaks at %d bytes and takes %.3f ms; PyTorch's has %d bytes and %.3f ms", ours.Case,
			ours.Algorithm, *ours.PeakBytes, ours.Time.MedianMS, *theirs.PeakBytes, theirs.Time.MedianMS)
	})
	plannedFirst := each.Keep(winners, func(r *results.Record) bool {
		return t.plan(r.Case, t.underRules()).Algorithm == r.Algorithm
	})
	t.note("the planned first plan won %d of our %d races", len(plannedFirst), len(winners))
}
