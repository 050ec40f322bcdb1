package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/worker"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// blank returns the record of a case before anything is asked: complete if the case is invalid.
func (t *Target) blank(c conv.Case) results.Record {
	r := results.Record{
		Format: results.Format, Case: c.Normalize(), Target: t.Target, Env: t.Env,
		Evidence: results.Derived, Status: results.OK,
	}
	r.Env.CuDNNLoaded, r.Env.Planning = "", 0 // until cuDNN answers
	r.Warn(t.general...)
	if err := r.Case.Validate(); err != nil {
		r.Status, r.Reason = results.Invalid, err.Error()
	}
	return r
}

// reachedCuDNN marks a record as that of a case which PyTorch gives to cuDNN.
func (t *Target) reachedCuDNN(r *results.Record) {
	r.Backend = results.BackendCuDNN
	r.Warn(t.Warnings...)
	if t.Library != "" {
		env := t.Env
		env.RestoredBy = r.Env.RestoredBy // of an earlier call
		r.Evidence, r.Env = results.Planned, env
	}
}

// recordFailure notes that cuDNN crashed or hung. The reason starts with the prefix.
func (t *Target) recordFailure(r *results.Record, prefix string, failure *worker.Failure) {
	t.reachedCuDNN(r)
	r.Status, r.Reason = statusOf(failure), prefix+failure.Reason
}

func statusOf(failure *worker.Failure) results.Status {
	if failure.Timeout {
		return results.Timeout
	}
	return results.Crashed
}

// A planLookup returns the plans of a step that took one: at least as far as its own.
type planLookup func(*torch.Step) []cudnn.Plan

// recordOutcome fills in a blank record from what PyTorch's rules gave. With listAll it lists every candidate.
func (t *Target) recordOutcome(r *results.Record, o *torch.Outcome, plansOf planLookup, listAll bool) {
	t.recordChoice(r, &o.Choice)
	if r.Status == results.Unsupported {
		return
	}
	steps := make([]results.Step, len(o.Steps))
	for i := range o.Steps {
		steps[i] = t.recordStep(r, &o.Choice, &o.Steps[i], plansOf)
		if listAll && o.Steps[i].Rank >= 0 {
			r.Plans = append(r.Plans, candidates(o.Steps[i], plansOf(&o.Steps[i]))...)
		}
	}
	summarize(r, steps)
	recordMemory(r, o)
	if t.timesPlans() {
		r.PeakLowBytes = nil
	}
	t.recordOOM(r, o.OOM)
}

// recordChoice adds how one call is computed, but for its plans. Of several calls, the first names the back end.
func (t *Target) recordChoice(r *results.Record, choice *torch.Choice) {
	first := r.Backend
	switch {
	case choice.Native && first == "":
		r.Backend, r.Algorithm = results.BackendNative, results.Text(choice.Kernel)
	case !choice.Native && len(choice.Steps) > 0:
		t.reachedCuDNN(r)
		r.Backend = cmp.Or(first, r.Backend)
	}
	r.Warn(choice.Warnings...)
	for _, fault := range choice.Faults {
		r.Faults = each.WithNew(r.Faults, fault.ID)
	}
	if rule := choice.Rule; rule != nil && (r.Rule == nil || rule.ID == torch.RuleWorkspaceMemory) {
		r.Rule = &results.Rule{ID: rule.ID, Owner: rule.Owner, Text: rule.Text}
		if r.Case.Pass == conv.Train {
			r.Rule.Pass = rule.Pass
		}
	}
	if choice.Unsupported != "" && r.Status != results.Unsupported {
		r.Status, r.Reason = results.Unsupported, choice.Unsupported
		r.RefusedBy = phrase.Either(choice.CuDNNRefuses, "cudnn", "pytorch")
	}
}

// recordStep returns one pass as records hold it, and gives the record the warnings of its plan.
func (t *Target) recordStep(r *results.Record, choice *torch.Choice,
	taken *torch.Step, plansOf planLookup) results.Step {
	step := results.Step{Pass: taken.Pass, Algorithm: results.Text(choice.Kernel)}
	if taken.Known {
		step.WorkspaceBytes = new(taken.Workspace)
	}
	if taken.Rank < 0 {
		return step
	}
	plan := &plansOf(taken)[taken.Rank]
	step.Algorithm, step.Notes, step.TensorCores = results.Text(plan.Name), plan.Notes(), new(plan.TensorCores)
	if !t.timesPlans() {
		recordCandidate(&step, taken, plansOf)
	}
	if plan.RuntimeCompiled && (t.live == nil || t.live.rehearsal != nil) {
		r.Warn(warning.Warning{Code: warning.RuntimeCompiled,
			Text: "the plan is compiled at run time, which cannot be tried without a GPU and could still fail there"})
	}
	if plan.UsesCuBLASLt {
		r.Warn(warning.Warning{Code: warning.CuBLASLtScratch,
			Text: "the plan uses cuBLASLt, which on a GPU may add some scratch of its own that planning cannot know"})
	}
	t.recordLosses(r, taken, plan)
	for _, candidate := range taken.Candidates {
		other := *taken
		other.Rank = candidate.Rank
		t.recordLosses(r, taken, &plansOf(&other)[other.Rank])
	}
	return step
}

// recordLosses notes whether a plan that a step may take was restored, or comes after engines that are missing.
func (t *Target) recordLosses(r *results.Record, step *torch.Step, plan *cudnn.Plan) {
	if plan.Restored {
		r.Env.RestoredBy = t.Restorer.Version
	}
	switch {
	case plan.Dropped == "":
	case targets.NeedsRestorer(t.Profile, string(t.Env.CuDNNLoaded)):
		r.Warn(warning.New(warning.EnginesDropped,
			"a GPU may take a tensor-core plan that cuDNN %s cannot build without one; to plan it with cuDNN %s, "+
				"add --install, or run `convcliff cudnn install %[2]s`", t.Env.CuDNNLoaded, version.Restorer))
	default:
		r.Warn(warning.New(warning.EnginesDropped,
			"cuDNN's %s engines (%s) could not start without a GPU, and a real one might take one of them",
			step.Problem.Pass, plan.Dropped))
	}
}

// recordOOM notes the request that did not fit, if there is one.
func (t *Target) recordOOM(r *results.Record, f *torch.Failure) {
	if f == nil {
		return
	}
	r.Status = results.OOM
	r.Failure = &results.Failure{Allocation: f.Allocation, RequestedBytes: f.Requested, AllocatedBytes: new(f.Allocated)}
	r.Reason = fmt.Sprintf("the %s needs %s with %s already allocated, and the device has %s",
		f.Allocation, units.Bytes(f.Requested), units.Bytes(f.Allocated), units.Bytes(t.CapacityBytes))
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
	r.TensorCores, r.TensorCoreCandidate = largest.TensorCores, largest.TensorCoreCandidate
	for _, step := range steps[1:] {
		if *step.WorkspaceBytes > *largest.WorkspaceBytes {
			largest = step
		}
		if step.TensorCores != nil && !*step.TensorCores {
			r.TensorCores = step.TensorCores
		}
		r.TensorCoreCandidate = cmp.Or(r.TensorCoreCandidate, step.TensorCoreCandidate)
	}
	r.Algorithm, r.Notes, r.WorkspaceBytes = largest.Algorithm, largest.Notes, largest.WorkspaceBytes
}

func candidates(step torch.Step, plans []cudnn.Plan) []results.Plan {
	list := make([]results.Plan, len(plans))
	for rank, p := range plans {
		list[rank] = results.Plan{
			Pass: step.Pass, Algorithm: p.Name, Heuristic: phrase.Either(p.Fallback, "FALLBACK", "A"), Notes: p.Notes(),

			TensorCores: p.TensorCores, WorkspaceBytes: p.Workspace, Chosen: rank == step.Rank,
		}

	}
	return list
}

func recordMemory(r *results.Record, o *torch.Outcome) {
	r.PeakBytes, r.ReservedBytes, r.PeakIs = new(o.Peak), new(o.Reserved), results.PeakComputed
	if o.AtLeast {
		r.PeakIs = results.PeakAtLeast
	}
	recordRange(r, o.PeakRange)
	if o.TrialPeak > 0 {
		r.TrialPeakBytes = new(o.TrialPeak)
	}
	r.Allocations = make([]results.Allocation, len(o.Allocations))
	sizes := make([]int64, len(o.Allocations))
	for i := range o.Allocations {
		a := &o.Allocations[i]
		r.Allocations[i] = results.Allocation{Name: a.Name, Kind: a.Kind, NotAtPeak: !a.AtPeak}
		sizes[i] = a.Bytes
		if !a.Unknown {
			r.Allocations[i].Bytes = &sizes[i]
		}
	}
}
