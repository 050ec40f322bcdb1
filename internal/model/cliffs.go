package model

import (
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A Cliff flags a convolution.
type Cliff struct {
	// Side is "on" if the layer pays for the cliff now, and "near" if a slightly different one would.
	Side string `json:"side"`
	Text string `json:"text"`

	reason string // the same for cliffs that differ only in their figures
}

// A cliff matters to a model if it moves this share of its peak, or slows this share of its work.
const mattersAbove = 0.05

// FindCliffs flags the report's convolutions that are on or near a cliff. It
// plans each, and its neighbours in size and in channels.
func (s *Tracer) FindCliffs(ctx context.Context, report *Report) error {
	work := 0.0
	for _, l := range report.Layers {
		if l.Convolution != nil {
			work += l.Case.FLOPs()
		}
	}
	known := map[string]*Cliff{}
	for _, l := range report.Layers {
		if l.Convolution == nil {
			continue
		}
		cliff, seen := known[l.Explain]
		switch {
		case l.Unsupported != "":
			cliff = &Cliff{"on", l.Unsupported + ".", "refused"}
		case l.losesPreferredPlan():
			cliff = &Cliff{"on", l.Rule.Text, l.Rule.ID}
		case !seen:
			var err error
			if cliff, err = s.probe(ctx, l.Case, report.PeakBytes, l.Case.FLOPs() >= mattersAbove*work); err != nil {
				return err
			}
			known[l.Explain] = cliff
		}
		l.Cliff = cliff
		if l.squeeze != nil {
			l.Explain = s.explainSqueeze(ctx, report, l)
		}
	}
	return nil
}

// explainSqueeze returns the command that shows a layer as short of memory as it was in the run.
func (s *Tracer) explainSqueeze(ctx context.Context, report *Report, l *Layer) string {
	held := report.heldBeside(ctx, s, l.squeeze)
	if held == 0 {
		return l.Explain
	}
	record := l.record
	record.Case = l.squeeze.called
	return cmdline.Explain(&record) + " --held " + units.Exact(held)
}

// probe returns the cliff that parts a case from a neighbour, preferring one that it is on.
func (s *Tracer) probe(ctx context.Context, c conv.Case, peak int64, isHeavy bool) (*Cliff, error) {
	if c.TensorBytes() < 4*units.MiB {
		return nil, nil
	}
	roomy := s.target.Spec
	roomy.Memory = 1 << 50 // Whether a layer fits alone says nothing of the model.
	here, err := s.target.Engine().Run(ctx, c, roomy)
	if err != nil {
		return nil, err
	}
	var near *Cliff
	for _, n := range search.Neighbours(c) {
		there, err := s.target.Engine().Run(ctx, n.Case, roomy)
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
		case pays(&here, &there, cliff.Kinds, peak, isHeavy):
			return &Cliff{"on", text, fmt.Sprint(cliff.Kinds)}, nil
		case near == nil && n.Larger && pays(&there, &here, cliff.Kinds, peak, isHeavy):
			near = &Cliff{"near", text, fmt.Sprint(cliff.Kinds)}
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
