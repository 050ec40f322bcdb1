package torch

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
)

func (o *operator) plan(p *conv.Problem, rank int) (Plan, Answer) {
	if o.plans == nil {
		return Plan{}, Unknown
	}
	return o.plans(*p, rank)
}

// execute runs one pass on cuDNN, and notes the known faults of the plan that it takes.
func (o *operator) execute(pass conv.Pass, p *conv.Problem, name string) Step {
	refusedBefore := o.Unsupported != ""
	run := o.takePlan
	if o.benchmark {
		run = o.race
	}
	step, engine := run(pass, p, name)
	if !refusedBefore && o.Unsupported != "" {
		o.CuDNNRefuses = true
	}
	o.noteVariables()
	o.noteFaults(&step, engine)
	for _, candidate := range step.Candidates { // Any of them may win.
		o.noteFaults(&step, candidate.Engine)
	}
	return step
}

// takePlan takes the first allowed plan whose workspace fits, and allocates and
// frees that workspace. If none fits, it takes the one that needs least.
func (o *operator) takePlan(pass conv.Pass, p *conv.Problem, name string) (step Step, engine int64) {
	step, engine = Step{Pass: pass, Problem: *p, Rank: -1}, noEngine
	if cached := o.ranks[*p]; cached > 0 {
		if plan, answer := o.plan(p, cached); answer == Found && o.tryWorkspace(name, plan.Workspace) {
			step.Rank, step.Workspace, step.Known = cached, plan.Workspace, true
			return step, plan.Engine
		}
	}
	var first Plan    // the best-ranked plan
	var passed string // the rule that it was passed over for
	for rank := 0; ; rank++ {
		plan, answer := o.plan(p, rank)
		if answer == Unknown {
			o.atLeast = true
			id := o.Alloc(name, Workspace, 0)
			o.log[id-1].Unknown = true
			o.Free(id)
			return Step{Pass: pass, Problem: *p, Rank: -1}, noEngine
		}
		if answer != Found {
			break
		}
		rule := o.env.forbids(p, plan)
		if rule == "" {
			if !step.Known || plan.Workspace < step.Workspace {
				step.Rank, step.Workspace, step.Known, engine = rank, plan.Workspace, true, plan.Engine
			}
			if o.tryWorkspace(name, plan.Workspace) {
				step.Rank, step.Workspace = rank, plan.Workspace
				o.took(&step, first, passed)
				return step, plan.Engine
			}
			if o.env.Release.Bare() {
				break
			}
			rule = RuleWorkspaceMemory
		}
		if rank == 0 {
			first, passed = plan, rule
		}
	}
	switch {
	case step.Known:
		if o.failure == nil && !o.env.Release.Bare() && !o.rules.legacyAPI {
			o.Warnings.Add(warning.NoPlanFits,
				`no plan's workspace fits, which PyTorch reports as "unable to find an engine", not as out of memory`)
		}
		o.Free(o.Alloc(name, Workspace, step.Workspace))
		o.took(&step, first, passed)
	case passed == RuleWorkspaceLimit:
		o.refuse("cuDNN has no %s plan within the workspace limit of %s", pass, units.Bytes(*o.env.WorkspaceLimit))
	default:
		o.refuse("cuDNN has no %s plan for this convolution on this GPU", pass)
	}
	return step, engine
}

// forbids returns the ID of the rule that bars a plan whatever memory is free, or "".
func (e *Env) forbids(p *conv.Problem, plan Plan) string {
	if e.isErratum(p, plan.Engine) {
		return RuleErratum
	}
	if limit := e.WorkspaceLimit; limit != nil && plan.Workspace > *limit {
		return RuleWorkspaceLimit
	}
	return ""
}

// tryWorkspace allocates and frees a workspace, unless it does not fit.
func (o *operator) tryWorkspace(name string, bytes int64) bool {
	r, fits := o.heap.alloc(bytes, false)
	if fits {
		o.Free(o.enter(name, Workspace, bytes, r))
	}
	return fits
}

// took puts a step's plan in the cache, and says why it is not the first.
func (o *operator) took(step *Step, first Plan, rule string) {
	if step.Rank > 0 || o.ranks != nil {
		if o.ranks == nil {
			o.ranks = map[conv.Problem]int{}
		}
		o.ranks[step.Problem] = step.Rank
	}
	if step.Rank == 0 || o.Rule != nil {
		return
	}
	switch rule {
	case RuleErratum:
		o.because(rule, "pytorch", "PyTorch %s passes over cuDNN's first %s plan, engine %d, which it lists as faulty.",
			o.env.Release.Version, step.Pass, first.Engine)
	case RuleWorkspaceLimit:
		o.because(rule, "cudnn",
			"cuDNN's first %s plan needs a workspace of %s, above the limit of %s, so a later plan is taken.",
			step.Pass, units.Bytes(first.Workspace), units.Bytes(*o.env.WorkspaceLimit))
	case RuleWorkspaceMemory:
		if o.failure != nil {
			return // PyTorch has stopped; the later plan only gives the least need.
		}
		o.because(rule, "pytorch", "cuDNN's first %s plan needs a workspace of %s, "+
			"which does not fit beside %s of tensors, so PyTorch takes a later plan.",
			step.Pass, units.Bytes(first.Workspace), units.Bytes(o.Allocated()))
	default:
		return
	}
	o.Rule.Pass = step.Pass
}
