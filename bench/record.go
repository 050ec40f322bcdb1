package bench

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/worker"
	"github.com/convcliff/convcliff/results"
)

const compiledWarning = "the plan is compiled at run time, which cannot be tried without a GPU and could still fail there"

// reachedCuDNN marks a record as that of a case which PyTorch gives to cuDNN.
func (s *station) reachedCuDNN(r *results.Record) {
	r.Backend, r.Warnings = results.BackendCuDNN, s.Warnings
	if s.Library != "" {
		r.Evidence, r.Env = results.Planned, s.Env
	}
}

func (s *station) recordFailure(r *results.Record, pass conv.Pass, failure *worker.Failure) {
	s.reachedCuDNN(r)
	r.Status, r.Reason = results.Crashed, s.failed(pass, failure)+": "+failure.Reason
	if failure.Timeout {
		r.Status = results.Timeout
	}
}

// recordOutcome fills in a blank record from what PyTorch's rules gave.
func (s *station) recordOutcome(r *results.Record, o *torch.Outcome, sheet *answerSheet) {
	switch {
	case o.Native:
		r.Backend, r.Algorithm = results.BackendNative, results.Text(o.Kernel)
	case len(o.Steps) > 0:
		s.reachedCuDNN(r)
	}
	r.Warnings = append(r.Warnings, o.Warnings...)
	if o.Rule != nil {
		r.Rule = &results.Rule{ID: o.Rule.ID, Owner: o.Rule.Owner, Text: o.Rule.Text}
	}
	if o.Unsupported != "" {
		r.Status, r.Reason = results.Unsupported, o.Unsupported
		return
	}
	recordSteps(r, o, sheet)
	recordMemory(r, o)
	if o.OOM != nil {
		r.Status = results.OOM
		r.Failure = &results.Failure{Allocation: o.OOM.Allocation, RequestedBytes: o.OOM.Requested, AllocatedBytes: new(o.OOM.Allocated)}
		r.Reason = fmt.Sprintf("the %s needs %s with %s already allocated, and the device has %s",
			o.OOM.Allocation, units.Bytes(o.OOM.Requested), units.Bytes(o.OOM.Allocated), units.Bytes(s.Target.CapacityBytes))
	}
}

func recordSteps(r *results.Record, o *torch.Outcome, sheet *answerSheet) {
	steps := make([]results.Step, len(o.Steps))
	for i, step := range o.Steps {
		steps[i] = results.Step{Pass: step.Pass, Algorithm: r.Algorithm}
		if step.Known {
			steps[i].WorkspaceBytes = new(step.Workspace)
		}
		if step.Rank < 0 {
			continue
		}
		plans, _ := sheet.plans(step.Problem, step.Rank)
		plan := plans[step.Rank]
		steps[i].Algorithm, steps[i].Notes, steps[i].TensorCores = results.Text(plan.Name), plan.Notes(), new(plan.TensorCores)
		if plan.RuntimeCompiled && !slices.Contains(r.Warnings, compiledWarning) {
			r.Warnings = append(r.Warnings, compiledWarning)
		}
		if sheet.all {
			r.Plans = append(r.Plans, candidates(step, plans)...)
		}
	}
	summarize(r, steps)
}

// summarize gives the record the algorithm and workspace of the step with the largest workspace.
func summarize(r *results.Record, steps []results.Step) {
	if r.Case.Pass == conv.Train {
		r.Steps = steps
	}
	if len(steps) == 0 || slices.ContainsFunc(steps, func(s results.Step) bool { return s.WorkspaceBytes == nil }) {
		return
	}
	largest := steps[0]
	r.TensorCores = largest.TensorCores
	for _, step := range steps[1:] {
		if *step.WorkspaceBytes > *largest.WorkspaceBytes {
			largest = step
		}
		if step.TensorCores != nil && !*step.TensorCores {
			r.TensorCores = step.TensorCores
		}
	}
	r.Algorithm, r.Notes, r.WorkspaceBytes = largest.Algorithm, largest.Notes, largest.WorkspaceBytes
}

func candidates(step torch.Step, plans []cudnn.Plan) []results.Plan {
	list := make([]results.Plan, len(plans))
	for rank, p := range plans {
		list[rank] = results.Plan{
			Pass: step.Pass, Algorithm: p.Name, Heuristic: "A", Notes: p.Notes(),
			TensorCores: p.TensorCores, WorkspaceBytes: p.Workspace, Chosen: rank == step.Rank,
		}
		if p.Fallback {
			list[rank].Heuristic = "FALLBACK"
		}
	}
	return list
}

func recordMemory(r *results.Record, o *torch.Outcome) {
	r.PeakBytes, r.ReservedBytes, r.PeakIs = new(o.Peak), new(o.Reserved), results.PeakComputed
	if o.AtLeast {
		r.PeakIs = results.PeakAtLeast
	}
	if o.TrialPeak > 0 {
		r.TrialPeakBytes = new(o.TrialPeak)
	}
	r.Allocations = make([]results.Allocation, len(o.Allocations))
	sizes := make([]int64, len(o.Allocations))
	for i := range o.Allocations {
		a := &o.Allocations[i]
		r.Allocations[i] = results.Allocation{Name: a.Name, Kind: a.Kind, NotAtPeak: !a.AtPeak}
		if sizes[i] = a.Bytes; !a.Unknown {
			r.Allocations[i].Bytes = &sizes[i]
		}
	}
}
