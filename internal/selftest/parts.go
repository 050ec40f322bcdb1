package selftest

import (
	"context"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A part is one check: what it needs, what it costs, and its code.
type part struct {
	name string
	// agreeing ends the sentence "3 of 4 ..." that opens the summary, or is "" if the check's notes say all.
	agreeing string
	needs    needs
	onlyFull bool
	// last is set for the check that takes whatever time all the others leave.
	last bool

	layers func(context.Context) []conv.Case
	// The budget allows for starting so many workers, and for each layer a fixed time and so many calls on the card.
	starts, calls int
	each          time.Duration

	run func(*trial)
}

// needs is a set of things that the machine must have.
type needs int

const (
	aGPU needs = 1 << iota
	planningForIt
	anyPyTorch
	cudaBuild
	wholeRuns   // a PyTorch in which a whole model can be measured
	cudaPyTorch = aGPU | anyPyTorch | cudaBuild
)

// lacks says why a check with these needs cannot run here, or is "".
func (s *suite) lacks(ctx context.Context, n needs) string {
	switch {
	case n&aGPU != 0 && s.live == nil:
		return "it needs a GPU"
	case n&anyPyTorch != 0 && s.python.Torch == "":
		return "no Python with PyTorch was found; name one with --python"
	case n&cudaBuild != 0 && s.python.TorchCUDA == "":
		return "PyTorch " + s.python.Torch + " was built without CUDA"
	case n&wholeRuns != 0 && rehearse.CheckBuild(s.python) != nil:
		return "it needs PyTorch 2.8 or later"
	case n&planningForIt != 0:
		if _, err := s.planning.Open(ctx, s.bare()); usererr.IsBad(err) {
			return err.Error()
		}
	}
	return ""
}

const ms = time.Millisecond

// parts are in the order in which they run: the most telling first, and the slowest kernels last.
// Neighbours share a runner where they can, since a change of runner starts a new worker.
var parts = []part{
	{name: "the card's description", onlyFull: true, needs: aGPU, starts: 1, run: (*trial).compareCard},
	{name: "results, backend API", agreeing: "cases match the CPU reference", needs: aGPU,
		layers: everyKind, starts: 1, calls: 2, each: 300 * ms, run: (*trial).verifyBackend},
	{name: "planned against live plans", agreeing: "cases have the same first plan and workspace",
		needs: aGPU | planningForIt, layers: manyLayers, starts: 1, each: 50 * ms, run: (*trial).compareFirstPlans},
	{name: "planned against live rankings", agreeing: "whole rankings are the same", onlyFull: true,
		needs: aGPU | planningForIt, layers: rankedLayers, starts: 2, each: 1500 * ms, run: (*trial).compareRankings},
	{name: "the U-Net layer, in cuDNN", agreeing: "cases are right, and ran as planned", onlyFull: true, needs: aGPU,
		layers: aroundTheCliffs, calls: 2, each: 500 * ms, run: (*trial).runUNetInCuDNN},
	{name: "the U-Net layer, in PyTorch", agreeing: "peaks agree to the byte", onlyFull: true, needs: cudaPyTorch,
		layers: aroundTheCliffs, starts: 2, calls: 2, each: 500 * ms, run: (*trial).runUNetInPyTorch},
	{name: "PyTorch's error for the U-Net layer", onlyFull: true, needs: cudaPyTorch,
		layers: pastTheCliff, starts: 1, calls: 1, run: (*trial).provokeFoundingError},
	{name: "predicted against PyTorch's peaks", agreeing: "peaks agree to the byte", needs: cudaPyTorch,
		layers: runnableLayers, starts: 1, calls: 4, each: 400 * ms, run: (*trial).comparePeaks},
	{name: "our timer against PyTorch's", agreeing: "times agree", onlyFull: true, needs: cudaPyTorch,
		layers: timedLayers, starts: 2, calls: 8, each: 2000 * ms, run: (*trial).compareTimers},
	{name: "with and without tensor cores", agreeing: "layers are right both ways, and no slower with them",
		onlyFull: true, needs: aGPU, layers: timedLayers, calls: 8, each: 2000 * ms, run: (*trial).compareTensorCores},
	{name: "every candidate", agreeing: "layers are right on every plan", onlyFull: true, needs: aGPU,
		layers: smallTraining, calls: 1, each: 15000 * ms, run: (*trial).verifyCandidates},
	{name: "results, legacy API", agreeing: "cases match the CPU reference", needs: aGPU,
		layers: everyKind, starts: 1, calls: 8, each: 300 * ms, run: (*trial).verifyLegacy},
	{name: "out of memory", needs: aGPU, starts: 1, run: (*trial).surviveOOM},
	{name: "nnU-Net's layers in training", agreeing: "results and peaks are as expected", onlyFull: true, needs: aGPU,
		layers: nnUNetLayers, starts: 1, calls: 5, each: 1000 * ms, run: (*trial).runNNUNet},
	{name: "benchmark's winner", agreeing: "layers have PyTorch's winner, or one as fast", onlyFull: true,
		needs: cudaPyTorch, layers: racedLayers, starts: 2, calls: 30, each: 3000 * ms, run: (*trial).compareWinners},
	{name: "the guard against the plain layer", agreeing: "layers give the same results in slabs", onlyFull: true,
		needs: cudaPyTorch, layers: guardedLayers, starts: 2, calls: 4, each: 1000 * ms, run: (*trial).compareGuard},
	{name: "a whole model, measured against traced", onlyFull: true, needs: cudaPyTorch | wholeRuns, starts: 4,
		run: (*trial).compareModel},
	{name: "planning with no GPU", starts: 1, run: (*trial).planUNet},
	{name: "PyTorch on the CPU", needs: anyPyTorch, starts: 1, run: (*trial).runOnCPU},
	{name: "the U-Net layer's slowest kernels", agreeing: "results and peaks are as expected", onlyFull: true, last: true,
		needs: aGPU, layers: aroundTheCliffs, starts: 1, calls: 1, run: (*trial).runSlowest},
}
