package results

import (
	"slices"

	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
)

const methodsDifferText = "one side was planned by an earlier convcliff, " +
	"which could not see some of cuDNN's engines; plan it again"

// A blindSpot is a family of engines that planning did not see before some [PlanningMethod].
type blindSpot struct {
	// hides reports whether a record was planned without the family.
	hides func(*Record) bool
	// serves reports whether the family usually has plans for a record's case.
	serves func(*Record) bool
	// shows reports whether a record has such a plan.
	shows func(*Record) bool
}

var blindSpots = [...]blindSpot{
	{ // The engines that use cuBLASLt.
		hides:  func(r *Record) bool { return r.Env.Planning < 1 && r.Evidence == Planned },
		serves: func(r *Record) bool { return r.Case.Dims < 3 || r.Case.Kernel.All(1) },
		shows:  func(r *Record) bool { return slices.Contains(r.WarningCodes, warning.CuBLASLtScratch) },
	},
	{ // The tensor-core engines that cuDNN 9.8 to 9.11 lose.
		hides: func(r *Record) bool {
			return r.Env.Planning < 2 && r.isDeviceless() && version.LosesPlans(string(r.Env.CuDNNLoaded))
		},
		serves: func(r *Record) bool { return r.Case.Dims < 3 },
		shows:  func(r *Record) bool { return r.Env.RestoredBy != "" },
	},
}

// isDeviceless reports whether cuDNN chose the record's plans for a described card.
func (r *Record) isDeviceless() bool { return r.Evidence == Planned || r.Evidence == Rehearsed }

// Outdated reports whether a record was planned by a method that may have missed the plan that a GPU takes.
func (r *Record) Outdated() bool {
	return blindSpots[0].hides(r) || blindSpots[1].hides(r) && blindSpots[1].serves(r)
}

// methodsDiffer reports whether pairs may differ only because one of their records has a blind spot.
func (p classPair) methodsDiffer() bool {
	for _, spot := range blindSpots {
		blind, other := p.before, p.after
		if spot.hides(other) {
			blind, other = other, blind
		}
		if !spot.hides(blind) || spot.hides(other) || !other.isDeviceless() {
			continue
		}
		// With one cuDNN and one case, the other record tells whether such a plan is taken.
		alike := blind.Env.CuDNNLoaded == other.Env.CuDNNLoaded && blind.Target == other.Target && p.sameCase
		if spot.shows(other) || !alike && spot.serves(blind) {
			return true
		}
	}
	return false
}
