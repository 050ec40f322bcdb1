package engine

import (
	"context"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/planner"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/engine/torchrun"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// mostRehearsals run at once. Each is a Python that takes seconds to start, and a gigabyte.
const mostRehearsals = 2

// rehearses reports whether a spec has the torch runner on a described card.
func rehearses(spec Spec) bool {
	isProfile := spec.Device != "" && !targets.IsCUDA(spec.Device) && !strings.EqualFold(spec.Device, targets.CPU)
	return spec.Runner == runnerTorch && isProfile
}

// openRehearsed resolves a target, and starts its first Python to be sure that it can.
func (e *Engine) openRehearsed(ctx context.Context, resolver *targets.Resolver, spec Spec) (*Target, error) {
	card, err := devices.Load(spec.Device)
	if err != nil {
		return nil, &targets.Error{Key: "device", Err: err}
	}
	py, err := resolver.Python()
	if err != nil {
		return nil, &targets.Error{Key: "python", Err: err}
	}
	own, _ := cudnnlib.OfPython(py) // rehearse.Environment reports a Python that has none.
	restorer, err := resolver.Restorer(ctx, card, own.Version)
	if err != nil {
		return nil, err
	}
	l := &live{pool: targets.Pool{Profile: card}}
	l.rehearsal, err = rehearse.Environment(ctx, py, card, spec.Memory, restorer.Path)
	if err != nil {
		return nil, &targets.Error{Key: "runner", Err: err}
	}
	for i := range min(e.options.Jobs, mostRehearsals) {
		l.ordinals = append(l.ordinals, rehearsalOrdinal-i)
	}
	slot, err := e.slots.take(ctx, l.ordinals)
	if err != nil {
		return nil, err
	}
	defer e.slots.give(slot)
	t, err := e.openTorchRunner(ctx, resolver, spec, l, slot)
	if err == nil {
		t.Restorer, t.Env.Planning = restorer, results.PlanningMethod
	}
	return t, err
}

func cardWarnings(card devices.Profile, cudnn string) (warnings warning.List) {
	for _, assumption := range card.Assumptions() {
		warnings.Add(warning.DeviceAssumed, "%s", assumption)
	}
	if doubt := card.PlanningDoubt(cudnn); doubt != "" {
		warnings.Add(warning.CardTooNew, "%s", doubt)
	}
	return warnings
}

func rehearsalWarnings(card devices.Profile, hello torchrun.Hello) warning.List {
	warnings := cardWarnings(card, hello.CuDNN)
	if hello.LacksKernels {
		warnings.Join(rehearse.NoKernels(hello.Torch, card))
	}
	return warnings
}

// recordRehearsal turns what the torch runner recorded into a rehearsed record, with the plans that ran.
func (t *Target) recordRehearsal(r *results.Record, result *torchrun.Result) {
	r.Evidence = results.Rehearsed
	if r.Status == results.OK && r.Backend == results.BackendCuDNN {
		t.recordPlans(r, result.Plans)
	}
}

// recordPlans gives the record of a case that ran on cuDNN the plans that a rehearsal saw.
func (t *Target) recordPlans(r *results.Record, plans []rehearse.Plan) {
	var steps []results.Step
	taken := map[conv.Pass]cudnn.Plan{} // by the pass of cuDNN's problem
	for _, pass := range r.Case.Pass.Parts() {
		plan, found := rehearse.Taken(plans, r.Case, pass)
		if !found {
			continue
		}
		step := torch.Step{Pass: pass, Problem: r.Case.Problem(pass), Workspace: plan.Workspace, Known: true}
		steps = append(steps, t.recordStep(r, &torch.Choice{}, &step,
			func(*torch.Step) []cudnn.Plan { return []cudnn.Plan{plan} }))
		taken[step.Problem.Pass] = plan
	}
	summarize(r, steps)

	// The known faults go by the plan, so the rules are shown these.
	outcome := torch.Run(r.Case, t.Rules, func(p conv.Problem, rank int) (torch.Plan, torch.Answer) {
		if plan, found := taken[p.Pass]; found && rank == 0 {
			return planner.AtRank([]cudnn.Plan{plan}, rank)
		}
		return torch.Plan{}, torch.Unknown
	})
	for _, fault := range outcome.Faults {
		r.Faults = append(r.Faults, fault.ID)
	}
	for _, w := range outcome.Warnings {
		if w.Code == warning.KnownFault {
			r.Warn(w)
		}
	}
}
