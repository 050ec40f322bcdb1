package engine

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/worker"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// A Program is a fresh process on a target that runs more than one convolution, such as a
// layer in slabs or a whole model. Its owner drives the ledger. It is for one goroutine.
type Program struct {
	*torch.Ledger
	// Planner asks cuDNN at once. It answers torch.Unknown where cuDNN is not asked, or fails.
	Planner torch.Planner

	target *Target
	batch  *planBatch
	// failures holds the problems on which cuDNN crashed or hung.
	failures map[conv.Problem]*worker.Failure
	err      error
}

// NewProgramByRules returns a program for which no cuDNN is asked.
func (t *Target) NewProgramByRules() *Program {
	return &Program{Ledger: torch.NewLedger(t.Rules), target: t, batch: t.newPlanBatch(0)}
}

// NewProgram returns a program whose convolutions cuDNN plans. The context governs those questions.
func (t *Target) NewProgram(ctx context.Context) *Program {
	p := t.NewProgramByRules()
	known := p.batch.planner()
	if known == nil {
		return p
	}
	p.failures = map[conv.Problem]*worker.Failure{}
	p.Planner = func(problem conv.Problem, rank int) (torch.Plan, torch.Answer) {
		p.batch.lacking, p.batch.failure = false, nil
		plan, answer := known(problem, rank)
		if p.batch.lacking && p.err == nil {
			p.err = p.batch.ask(ctx)
			plan, answer = known(problem, rank)
		}
		if p.batch.failure != nil {
			p.failures[problem] = p.batch.failure
		}
		return plan, answer
	}
	return p
}

// Err returns what kept cuDNN from being asked at all, such as the end of the context.
func (p *Program) Err() error { return p.err }

// Outcome returns what a fresh process does that runs one valid case, with cuDNN's plans.
func (t *Target) Outcome(ctx context.Context, c conv.Case) torch.Outcome {
	return torch.Run(c, t.Rules, t.NewProgram(ctx).Planner)
}

// describe returns how some of the program's calls are computed, as the record of a case with no
// memory. Of the calls of one pass, the one with the largest workspace speaks for all, but the
// record has tensor cores only if every call does.
func (p *Program) describe(c conv.Case, calls ...torch.Choice) results.Record {
	t := p.target
	r := t.blank(c)
	r.Status, r.Reason = results.OK, "" // A whole model has no one case.
	var steps []results.Step
	lacksTensorCores := false
	for i := range calls {
		call := &calls[i]
		t.recordChoice(&r, call)
		for j := range call.Steps {
			taken := &call.Steps[j]
			if failure := p.failures[taken.Problem]; failure != nil && !call.Native {
				reason := t.failedWhile(taken.Pass, failure) + ": " + failure.Reason
				r.Status, r.Reason = statusOf(failure), reason
			}
			step := t.recordStep(&r, call, taken, p.batch.plansOf)
			lacksTensorCores = lacksTensorCores || step.TensorCores != nil && !*step.TensorCores
			steps = keepLargest(steps, step)
		}
	}
	summarize(&r, steps)
	r.Steps = steps
	if lacksTensorCores {
		r.TensorCores = new(false)
	}
	return r
}

// keepLargest adds a step, or lets it replace that of its pass if its workspace is larger or unknown.
func keepLargest(steps []results.Step, step results.Step) []results.Step {
	i := slices.IndexFunc(steps, func(s results.Step) bool { return s.Pass == step.Pass })
	if i < 0 {
		return append(steps, step)
	}
	if kept := steps[i].WorkspaceBytes; kept != nil && (step.WorkspaceBytes == nil || *step.WorkspaceBytes > *kept) {
		steps[i] = step
	}
	return steps
}

// Record returns how some calls are computed, with the memory of the whole program so far, but for its allocations.
func (p *Program) Record(c conv.Case, calls ...torch.Choice) results.Record {
	r := p.describe(c, calls...)
	recordMemory(&r, &torch.Outcome{Peak: p.Peak(), Reserved: p.PeakReserved(),
		TrialPeak: p.TrialPeak(), PeakRange: p.PeakRange(), AtLeast: p.AtLeast()})
	if r.Status == results.OK {
		p.target.recordOOM(&r, p.Failure())
	}
	return r
}
