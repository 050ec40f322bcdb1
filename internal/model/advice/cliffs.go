// Package advice asks more of a model's run than its peak.
//
// Each function starts from a [model.Run], and plans or runs it again with something changed: its layers' neighbours
// for [FindCliffs], each known change for [FindRemedies], other releases for [FindMatch], and other sizes for
// [FitModel] and [FitScript]. What they find goes into the run's report, or into an answer that holds reports.
package advice

import (
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A cliff matters to a model if it moves this share of its peak, or slows this share of its work.
const mattersAbove = 0.05

// FindCliffs flags the report's convolutions that are on or near a cliff. It
// plans each, and its neighbours in size and in channels.
func FindCliffs(ctx context.Context, run *model.Run) error {
	work := 0.0
	for _, l := range run.Convolutions() {
		work += l.Case.FLOPs()
	}
	known := map[string]*report.Cliff{}
	for _, l := range run.Convolutions() {
		cliff, seen := known[l.Explain]
		switch {
		case l.Unsupported != "":
			cliff = &report.Cliff{Side: "on", Text: l.Unsupported + ".", Reason: "refused"}
		case l.LosesPreferredPlan():
			cliff = &report.Cliff{Side: "on", Text: l.Rule.Text, Reason: l.Rule.ID}
		case !seen:
			var err error
			if cliff, err = probe(ctx, run, l.Case, l.Case.FLOPs() >= mattersAbove*work); err != nil {
				return err
			}
			known[l.Explain] = cliff
		}
		l.Cliff = cliff
		if shortage := run.Shortages[l]; shortage != nil {
			// The command must leave the layer as short of memory as it was in the run.
			if held := shortage.Held(run.Rules, run.Planned.NewProgram(ctx).Planner); held > 0 {
				record := l.Record
				record.Case = shortage.Case
				l.Explain = cmdline.Explain(&record) + " --held " + units.Exact(held)
			}
		}
	}
	return nil
}

// probe returns the cliff that parts a case from a neighbour, preferring one that it is on.
func probe(ctx context.Context, run *model.Run, c conv.Case, isHeavy bool) (*report.Cliff, error) {
	if c.TensorBytes() < 4*units.MiB {
		return nil, nil
	}
	roomy := run.Planned.Spec
	roomy.Memory = 1 << 50 // Whether a layer fits alone says nothing of the model.
	here, err := run.Planned.Engine().Run(ctx, c, roomy)
	if err != nil {
		return nil, err
	}
	var near *report.Cliff
	for _, n := range search.Neighbours(c) {
		there, err := run.Planned.Engine().Run(ctx, n.Case, roomy)
		if err != nil {
			return nil, err
		}
		before, after := &there, &here
		if n.Larger {
			before, after = after, before
		}
		cliff, found := results.Between(n.Axis, before, after)
		if !found || there.Status == results.Invalid {
			continue
		}
		text := fmt.Sprintf("From %s %s to %s: %s", n.Axis, cliff.From, cliff.To, cliff.Cause)
		switch {
		case pays(&here, &there, cliff.Kinds, run.PeakBytes, isHeavy):
			return &report.Cliff{Side: "on", Text: text, Reason: fmt.Sprint(cliff.Kinds)}, nil
		case near == nil && n.Larger && pays(&there, &here, cliff.Kinds, run.PeakBytes, isHeavy):
			near = &report.Cliff{Side: "near", Text: text, Reason: fmt.Sprint(cliff.Kinds)}
		}
	}
	return near, nil
}

// pays reports whether a is on the costly side of a cliff that matters, and b on the other.
func pays(a, b *results.Record, kinds []results.Kind, peak int64, isHeavy bool) bool {
	has := func(kind results.Kind) bool { return slices.Contains(kinds, kind) }
	switch {
	case has(results.KindStatus):
		return a.Status == results.Unsupported && b.Status == results.OK
	case has(results.KindBackend) && a.Case.Groups == 1:
		return a.Backend == results.BackendNative
	case has(results.KindTensorCores) && isHeavy && a.TensorCores != nil:
		return !*a.TensorCores
	case has(results.KindMemory) && a.WorkspaceBytes != nil && b.WorkspaceBytes != nil:
		return float64(*a.WorkspaceBytes-*b.WorkspaceBytes) >= mattersAbove*float64(peak)
	}
	return false
}
