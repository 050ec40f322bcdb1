// Package replay gives code that drives PyTorch's ledger itself, for a whole
// model or for an allocation's arithmetic, the rules and plans that a bench uses.
package replay

import (
	"context"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/planner"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/torch"
)

// A Target is a resolved target, for one goroutine.
type Target struct {
	bench.Setup
	// Rules is for torch.Run and torch.NewLedger.
	Rules torch.Env
	// Errors holds what kept cuDNN from answering, such as a crash, for each such problem.
	Errors map[conv.Problem]error

	plans func(p conv.Problem, all bool) ([]cudnn.Plan, error)
}

// Open resolves a target. The context also governs the later questions to cuDNN.
func Open(ctx context.Context, b *bench.Bench, t bench.Target) (*Target, error) {
	setup, err := b.Resolve(ctx, t)
	if err != nil {
		return nil, err
	}
	rules, err := targets.Rules(setup.Target, setup.DeviceVer, setup.SMs, setup.ContextBytes)
	rules.PlannedBy = string(setup.Env.CuDNNLoaded)
	return &Target{
		Setup: setup, Rules: rules, Errors: map[conv.Problem]error{},
		plans: func(p conv.Problem, all bool) ([]cudnn.Plan, error) { return b.Plans(ctx, p, t, all) },
	}, err
}

// Planner is a torch.Planner. It answers Unknown with no cuDNN, and for a problem that it adds to Errors.
func (t *Target) Planner(p conv.Problem, rank int) (torch.Plan, torch.Answer) {
	if t.Library == "" {
		return torch.Plan{}, torch.Unknown
	}
	plans, err := t.plans(p, rank > 0)
	if err != nil {
		t.Errors[p] = err
		return torch.Plan{}, torch.Unknown
	}
	return planner.AtRank(plans, rank)
}

// Plan returns the plan that a step took, if it took one of cuDNN's.
func (t *Target) Plan(step torch.Step) (cudnn.Plan, bool) {
	if step.Rank < 0 {
		return cudnn.Plan{}, false
	}
	plans, err := t.plans(step.Problem, step.Rank > 0)
	if err != nil || step.Rank >= len(plans) {
		return cudnn.Plan{}, false
	}
	return plans[step.Rank], true
}
