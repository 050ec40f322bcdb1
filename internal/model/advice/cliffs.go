package advice

import (
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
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
	near, err := planNeighbours(ctx, run)
	if err != nil {
		return err
	}
	for _, l := range run.Convolutions() {
		switch {
		case l.Unsupported != "":
			l.Cliff = &report.Cliff{Side: "on", Text: l.Unsupported + ".", Reason: "refused"}
		case l.LosesPreferredPlan():
			l.Cliff = &report.Cliff{Side: "on", Text: l.Rule.Text, Reason: l.Rule.ID}
		case near[l.Explain] != nil:
			l.Cliff = near[l.Explain].cliff()
		}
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

// A neighbourhood is one convolution of a model, and the cases around it.
type neighbourhood struct {
	peak       int64 // the model's
	isHeavy    bool  // it does much of the model's work
	here       results.Record
	neighbours []search.Neighbour
	there      []results.Record // of each neighbour
}

// planNeighbours plans a run's distinct convolutions and their neighbours on all cores. The keys are layers' Explain.
func planNeighbours(ctx context.Context, run *model.Run) (map[string]*neighbourhood, error) {
	roomy := run.Planned.Spec
	roomy.Memory = 1 << 50 // Whether a layer fits alone says nothing of the model.
	work := each.Sum(run.Convolutions(), func(l *report.Layer) float64 { return l.Case.FLOPs() })
	byKey := map[string]*neighbourhood{}
	var all []*neighbourhood
	var jobs []engine.Job
	for _, l := range run.Convolutions() {
		if byKey[l.Explain] == nil && l.Case.TensorBytes() >= 4*units.MiB {
			byKey[l.Explain] = &neighbourhood{peak: run.PeakBytes, isHeavy: l.Case.FLOPs() >= mattersAbove*work}
			all, jobs = append(all, byKey[l.Explain]), append(jobs, engine.Job{Case: l.Case, Spec: roomy})
		}
	}
	records, err := run.Planned.Engine().RunEach(ctx, jobs)
	if err != nil {
		return nil, err
	}
	jobs = nil
	for i, h := range all {
		h.here = records[i]
		for _, n := range search.Neighbours(h.here.Case) {
			if n.Larger || h.mayPay(&h.here) { // A smaller one can only show that the layer is past a cliff.
				h.neighbours, jobs = append(h.neighbours, n), append(jobs, engine.Job{Case: n.Case, Spec: roomy})
			}
		}
	}
	if records, err = run.Planned.Engine().RunEach(ctx, jobs); err != nil {
		return nil, err
	}
	for _, h := range all {
		h.there, records = records[:len(h.neighbours)], records[len(h.neighbours):]
	}
	return byKey, nil
}

// cliff returns the cliff that parts the layer from a neighbour, preferring one that it is on, or else nil.
func (h *neighbourhood) cliff() (near *report.Cliff) {
	for i, n := range h.neighbours {
		here, there := &h.here, &h.there[i]
		before, after := there, here
		if n.Larger {
			before, after = after, before
		}
		cliff, found := results.Between(n.Axis, before, after)
		if !found || there.Status == results.Invalid {
			continue
		}
		text := fmt.Sprintf("From %s %s to %s: %s", n.Axis, cliff.From, cliff.To, cliff.Cause)
		switch {
		case h.pays(here, there, cliff.Kinds):
			return &report.Cliff{Side: "on", Text: text, Reason: fmt.Sprint(cliff.Kinds)}
		case near == nil && n.Larger && h.pays(there, here, cliff.Kinds):
			near = &report.Cliff{Side: "near", Text: text, Reason: fmt.Sprint(cliff.Kinds)}
		}
	}
	return near
}

// pays reports whether a is on the costly side of a cliff that matters, and b on the other.
func (h *neighbourhood) pays(a, b *results.Record, kinds []results.Kind) bool {
	has := func(kind results.Kind) bool { return slices.Contains(kinds, kind) }
	switch {
	case has(results.KindStatus):
		return a.Status == results.Unsupported && b.Status == results.OK
	case has(results.KindBackend) && a.Case.Groups == 1:
		return a.Backend == results.BackendNative
	case has(results.KindTensorCores) && h.isHeavy && a.TensorCores != nil:
		return !*a.TensorCores
	case has(results.KindMemory) && a.WorkspaceBytes != nil && b.WorkspaceBytes != nil:
		return h.isLarge(*a.WorkspaceBytes - *b.WorkspaceBytes)
	}
	return false
}

// mayPay reports whether pays could hold for a, beside any other record.
func (h *neighbourhood) mayPay(a *results.Record) bool {
	return a.Status == results.Unsupported || a.Backend == results.BackendNative || h.isHeavy ||
		a.WorkspaceBytes != nil && h.isLarge(*a.WorkspaceBytes)
}

func (h *neighbourhood) isLarge(bytes int64) bool {
	return float64(bytes) >= mattersAbove*float64(h.peak)
}
