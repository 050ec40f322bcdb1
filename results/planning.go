package results

import (
	"slices"

	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
)

const methodsDifferText = "one side was planned by an earlier convcliff, " +
	"which could not see some of cuDNN's engines; plan it again"

// isDeviceless reports whether cuDNN chose the record's plans for a described card.
func (r *Record) isDeviceless() bool { return r.Evidence == Planned || r.Evidence == Rehearsed }

// Outdated reports whether a record was planned by a [PlanningMethod] that may have missed the plan that a GPU takes.
func (r *Record) Outdated() bool {
	missesLostPlans := r.isDeviceless() && r.Case.Dims < 3 && version.LosesPlans(string(r.Env.CuDNNLoaded))
	return r.Env.Planning < 1 && r.Evidence == Planned || r.Env.Planning < 2 && missesLostPlans
}

// methodsDiffer reports whether pairs may differ only because one of their records is outdated.
func (p classPair) methodsDiffer() bool {
	old, other := p.before, p.after
	if other.Outdated() {
		old, other = other, old
	}
	if !old.Outdated() || other.Outdated() || !other.isDeviceless() {
		return false
	}
	// With one cuDNN and one case, the other record tells whether a plan is taken that the old one could not see.
	isAlike := old.Env.CuDNNLoaded == other.Env.CuDNNLoaded && old.Target == other.Target && p.sameCase
	return !isAlike || other.Env.RestoredBy != "" ||
		old.Env.Planning < 1 && slices.Contains(other.WarningCodes, warning.CuBLASLtScratch)
}
