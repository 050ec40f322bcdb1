package repro

import (
	"slices"

	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// keepWorkarounds leaves only the remedies that undo the report's fault, at no greater cost.
func (r *Report) keepWorkarounds() {
	r.explanation.Remedies = slices.DeleteFunc(r.explanation.Remedies, func(remedy explain.Remedy) bool {
		leavesCuDNN := r.bad.record.Backend == results.BackendCuDNN && remedy.Backend == results.BackendNative
		return r.isTooSmall() || leavesCuDNN || r.addsHazard(remedy.Target) || !r.isUndoneBy(remedy)
	})
}

// isUndoneBy reports whether a remedy gets back the gravest thing that the bad case lost, and loses nothing graver.
// It may spend memory to get back tensor cores, but not the other way round.
func (r *Report) isUndoneBy(remedy explain.Remedy) bool {
	bad := &r.bad.record
	hasTensorCores := remedy.TensorCores != nil && *remedy.TensorCores
	switch {
	case bad.Status != results.OK || r.knownFault() != nil:
		return true // Every remedy runs, and meets no known fault.
	case r.worsens(results.MetricBackend):
		return remedy.Backend == results.BackendCuDNN
	case r.worsens(results.MetricTensorCores), r.good == nil && !bad.HasTensorCores() && hasTensorCores:
		return hasTensorCores
	case bad.HasTensorCores() && !hasTensorCores, bad.PeakBytes == nil, remedy.PeakBytes == nil:
		return false
	case r.isOfMemoryAlone():
		return *bad.PeakBytes-*remedy.PeakBytes >= r.extraBytes()/2
	}
	return *remedy.PeakBytes <= *bad.PeakBytes
}

// addsHazard reports whether another target exposes a model to a known fault that the bad case's does not.
func (r *Report) addsHazard(other results.Target) bool {
	hazards := func(t results.Target) []string {
		env := r.bad.target.Rules
		env.CuDNN = t.CuDNN
		if release, err := torch.Lookup(t.Torch); err == nil {
			env.Release = release
		}
		return torch.Hazards(env, r.bad.record.Case.Dims)
	}
	own := hazards(r.bad.record.Target)
	return slices.ContainsFunc(hazards(other), func(id string) bool { return !slices.Contains(own, id) })
}

// wayBack returns the good record of a regression between releases, if going back to it is a sound workaround.
func (r *Report) wayBack() *results.Record {
	if r.request.bisection == nil || r.isTooSmall() {
		return nil
	}
	good := &r.good.record
	release := r.bad.target.Rules.Release
	// PyTorch refuses a cuDNN that is older than the one it ships.
	loads := r.request.bisection.key == "torch" || release.Bare() || version.Compare(good.Target.CuDNN, release.CuDNN) >= 0
	isSound := good.Status == results.OK && len(good.Faults)+len(good.Doubts()) == 0 && !r.addsHazard(good.Target)
	// Going back gives up what the later release gained.
	costsMore := len(r.regressions) > 0 && slices.ContainsFunc(r.improvements, func(c results.Change) bool {
		return results.Severity(c.Metric) >= max(1, results.Severity(r.regressions[0].Metric))
	})
	if !loads || !isSound || costsMore {
		return nil
	}
	return good
}
