package explain

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/slowpath"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// Releases is a run of PyTorch releases that treat a case alike, each with the cuDNN that it ships.
type Releases struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Affected is whether they fail, have the trouble of the release explained, or run slowly on PyTorch's own kernel.
	Affected bool `json:"affected"`
	// Substituted is whether another cuDNN planned in place of one that they ship.
	Substituted bool           `json:"stand_in"`
	Record      results.Record `json:"record"` // of To
}

// Span spells the run: "1.13.0 to 2.6.0".
func (r Releases) Span() string { return torch.Span(r.From, r.To) }

// A releasePlans plans a case, once, under each known PyTorch, oldest first.
type releasePlans []func() (results.Record, error)

// planReleases plans nothing yet. Bare cuDNN has no releases.
func planReleases(ctx context.Context, s subject) (plans releasePlans) {
	if s.target.Rules.Release.Bare() {
		return nil
	}
	for _, release := range torch.Releases() {
		plans = append(plans, sync.OnceValues(func() (results.Record, error) {
			target, err := s.target.UnderRelease(ctx, release.Version)
			if err != nil {
				return results.Record{}, err
			}
			return target.Run(ctx, s.record.Case)
		}))
	}
	return plans
}

func (p releasePlans) planFromNewest() {
	for _, plan := range slices.Backward(p) {
		if _, err := plan(); err != nil {
			return // records reports it.
		}
	}
}

func (p releasePlans) records() ([]results.Record, error) {
	return each.Try(p, func(plan func() (results.Record, error)) (results.Record, error) { return plan() })
}

// runs joins the records of releases that are alike.
func runs(s subject, records []results.Record) []Releases {
	troubled := Diagnose(s.record, s.target).Trouble != NoTrouble
	list, last := []Releases{}, ""
	for _, r := range records {
		run := Releases{From: r.Target.Torch, To: r.Target.Torch, Substituted: r.Substituted(), Record: r}
		run.Affected = r.Status != results.OK || troubled && Shares(s.record, &r, s.target) ||
			slowpath.OfOwnKernel(&r) != nil
		if outcome := fmt.Sprint(r.Status, r.RuleID(), r.Engine(), orZero(r.WorkspaceBytes), run.Affected); outcome != last {
			list, last = append(list, run), outcome
		} else {
			earlier := &list[len(list)-1]
			run.From, run.Substituted = earlier.From, run.Substituted || earlier.Substituted
			*earlier = run
		}
	}
	return list
}

// Shares reports whether another record of a case fails, or has the trouble of the first. target is the first's.
func Shares(own, other *results.Record, target *engine.Target) bool {
	trouble := Diagnose(own, target).Trouble
	switch {
	case other.Status != results.OK:
		return true
	case trouble == NoTrouble || trouble == Workspace:
		gainsTensorCores := own.LacksTensorCores() && other.HasTensorCores()
		return other.Backend == own.Backend && !gainsTensorCores &&
			10*float64(orZero(other.WorkspaceBytes)) >= 9*float64(orZero(own.WorkspaceBytes))
	}
	return Diagnose(other, target).Trouble == trouble
}
