package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/engine/planner"
	"github.com/convcliff/convcliff/internal/host/worker"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// Plans returns cuDNN's first plan for one pass, or with all, every plan in the order that PyTorch
// tries them. It is an error if the target has no cuDNN, or cuDNN crashes.
func (t *Target) Plans(ctx context.Context, p conv.Problem, all bool) ([]cudnn.Plan, error) {
	switch {
	case t.Library == "":
		return nil, fmt.Errorf("no cuDNN plans for %v", t.Target)
	case t.live != nil:
		return t.engine.livePlans(ctx, t, p, all)
	}
	question := planner.Question{Problem: p, Depth: 1}
	if all {
		question.Depth = planner.All
	}
	answers, err := t.engine.pool.Ask(ctx, t.source, []planner.Question{question})
	if err != nil {
		return nil, err
	}
	if failure := answers[0].Failure; failure != nil {
		return nil, fmt.Errorf("%s: %w", t.failedWhile(p.Pass, failure), failure)
	}
	return slices.Clone(answers[0].Plans), nil
}

func (t *Target) failedWhile(pass conv.Pass, failure *worker.Failure) string {
	verb := phrase.Either(failure.Timeout, "hung", "crashed")
	return fmt.Sprintf("cuDNN %s %s while planning %s", t.Env.CuDNNLoaded, verb, pass)
}

// plan fills in blank records. PyTorch's rules run over all of them, noting what
// they would ask cuDNN; those questions go to a worker together; and the rules
// run again over the cases that asked, until none has a question left.
func (t *Target) plan(ctx context.Context, records []*results.Record) error {
	pending := slices.DeleteFunc(slices.Clone(records),
		func(r *results.Record) bool { return r.Status == results.Invalid })
	batch := t.newPlanBatch(len(pending))
	for {
		pending = slices.DeleteFunc(pending, func(r *results.Record) bool {
			batch.lacking, batch.failure = false, nil
			outcome := torch.Run(r.Case, t.Rules, batch.planner())
			switch {
			case batch.lacking:
				return false
			case batch.failure != nil:
				t.recordFailure(r, t.failedWhile(batch.failedPass, batch.failure)+": ", batch.failure)
			default:
				t.recordOutcome(r, &outcome, batch.plansOf, batch.all)
			}
			return true
		})
		if len(pending) == 0 {
			return nil
		}
		if err := batch.ask(ctx); err != nil {
			return err
		}
	}
}

// A planBatch holds the questions of some cases, and the answers so far.
type planBatch struct {
	target    *Target
	all       bool // always ask for every plan
	place     map[planner.Question]int
	questions []planner.Question
	answers   []planner.Answer

	// What the current case met.
	lacking    bool
	failure    *worker.Failure
	failedPass conv.Pass
}

func (t *Target) newPlanBatch(cases int) *planBatch {
	return &planBatch{target: t, all: t.engine.options.AllPlans, place: make(map[planner.Question]int, cases)}
}

// ask gets the answers to the questions that have none.
func (b *planBatch) ask(ctx context.Context) error {
	answers, err := b.target.engine.pool.Ask(ctx, b.target.source, b.questions[len(b.answers):])
	b.answers = append(b.answers, answers...)
	return err
}

// plans returns a list that reaches the rank if cuDNN has that many. If it must
// first be asked for, or cuDNN failed on it, plans notes that and reports false.
func (b *planBatch) plans(p conv.Problem, rank int) ([]cudnn.Plan, bool) {
	question := planner.Question{Problem: p, Depth: planner.DepthFor(rank)}
	if b.all {
		question.Depth = planner.All
	}
	i, asked := b.place[question]
	if !asked {
		i = len(b.questions)
		b.place[question], b.questions = i, append(b.questions, question)
	}
	switch {
	case i >= len(b.answers):
		b.lacking = true
	case b.answers[i].Failure != nil:
		b.failure, b.failedPass = b.answers[i].Failure, p.Pass
	default:
		return b.answers[i].Plans, true
	}
	return nil, false
}

// plansOf is a planLookup.
func (b *planBatch) plansOf(step *torch.Step) []cudnn.Plan {
	plans, _ := b.plans(step.Problem, step.Rank)
	return plans
}

// planner answers PyTorch's rules from what has been asked so far. It is nil if the target has no cuDNN.
func (b *planBatch) planner() torch.Planner {
	if b.target.Library == "" {
		return nil
	}
	return func(p conv.Problem, rank int) (torch.Plan, torch.Answer) {
		plans, known := b.plans(p, rank)
		if !known {
			return torch.Plan{}, torch.Unknown
		}
		return planner.AtRank(plans, rank)
	}
}
