package engine

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// timesPlans reports whether the winner of cudnn.benchmark is found by timing, and not left open.
func (t *Target) timesPlans() bool { return t.live != nil && t.live.rehearsal == nil }

// recordCandidate gives a step whose first plan lacks tensor cores those of the first candidate that has them.
// Nothing may be claimed to be lost that cudnn.benchmark can win back.
func recordCandidate(step *results.Step, taken *torch.Step, plansOf planLookup) {
	for _, candidate := range taken.Candidates {
		if *step.TensorCores {
			return
		}
		other := *taken
		other.Rank = candidate.Rank
		if plan := &plansOf(&other)[candidate.Rank]; plan.TensorCores {
			step.TensorCores, step.TensorCoreCandidate = new(true), results.Text(plan.Name)
		}
	}
}

// recordRange adds how far the winners of cudnn.benchmark can move the peak.
func recordRange(r *results.Record, peaks *torch.Range) {
	if peaks != nil {
		r.PeakLowBytes, r.PeakHighBytes = new(peaks.Low), new(peaks.High)
	}
}

// addPlannedRace adds to a rehearsed record what the other candidates of cudnn.benchmark would change.
// A rehearsal times nothing, so there the first one always wins.
func (e *Engine) addPlannedRace(ctx context.Context, spec Spec, r *results.Record) error {
	if !r.Case.Benchmark || r.Status != results.OK {
		return nil
	}
	spec.Runner = ""
	planned, err := e.Run(ctx, r.Case, spec)
	if err != nil || planned.PeakHighBytes == nil {
		return err
	}
	recordRange(r, &torch.Range{
		Low: min(*planned.PeakLowBytes, *r.PeakBytes), High: max(*planned.PeakHighBytes, *r.PeakBytes),
	})
	adoptCandidates(r, &planned)
	return nil
}

// adoptCandidates gives a rehearsed record the tensor cores and known faults of a planned one's candidates.
func adoptCandidates(r, planned *results.Record) {
	if r.LacksTensorCores() && planned.HasTensorCores() {
		r.TensorCores, r.TensorCoreCandidate = new(true), planned.TensorCoreCandidate
	}
	for i := range r.Steps {
		step := &r.Steps[i]
		at := slices.IndexFunc(planned.Steps, func(s results.Step) bool { return s.Pass == step.Pass })
		if at >= 0 && planned.Steps[at].TensorCoreCandidate != "" {
			step.TensorCores, step.TensorCoreCandidate = new(true), planned.Steps[at].TensorCoreCandidate
		}
	}
	for _, id := range planned.Faults {
		if !slices.Contains(r.Faults, id) {
			r.Faults = append(r.Faults, id)
			r.Warn(warning.New(warning.KnownFault, "%v", torch.FaultByID(id)))
		}
	}
}

// AddCandidates gives what [PyTorch.Record] returned for a rehearsal the tensor cores and known faults of
// cudnn.benchmark's other candidates, as a planned record has them.
func (p *PyTorch) AddCandidates(ctx context.Context, r *results.Record) error {
	if !r.Case.Benchmark || r.Evidence != results.Rehearsed || r.Backend != results.BackendCuDNN {
		return nil
	}
	planned, err := p.Planned.Run(ctx, r.Case)
	if err == nil {
		adoptCandidates(r, &planned)
	}
	return err
}
