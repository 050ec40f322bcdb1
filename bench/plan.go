package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/planner"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/worker"
	"github.com/convcliff/convcliff/results"
)

// Plans returns cuDNN's first plan for one pass on a target, or with all, every
// plan in the order that PyTorch tries them: it takes the first that fits in
// free memory. There are none if cuDNN does not support the problem. It is an
// error if the target has no cuDNN, or cuDNN crashes. On a measured target they
// are the card's own, and none is run.
func (b *Bench) Plans(ctx context.Context, p conv.Problem, t Target, all bool) ([]cudnn.Plan, error) {
	s, err := b.station(ctx, t)
	if err != nil {
		return nil, err
	}
	if s.Library == "" {
		return nil, fmt.Errorf("no cuDNN plans for %v", s.Target)
	}
	if s.live != nil {
		return b.livePlans(ctx, s, p, all)
	}
	answers, err := b.pool.Ask(ctx, s.source(), []planner.Question{{Problem: p, All: all}})
	if err != nil {
		return nil, err
	}
	if failure := answers[0].Failure; failure != nil {
		return nil, fmt.Errorf("%s: %w", s.failed(p.Pass, failure), failure)
	}
	return slices.Clone(answers[0].Plans), nil
}

func (s *station) failed(pass conv.Pass, failure *worker.Failure) string {
	verb := "crashed"
	if failure.Timeout {
		verb = "hung"
	}
	return fmt.Sprintf("cuDNN %s %s while planning %s", s.Env.CuDNNLoaded, verb, pass)
}

// plan fills in blank records. PyTorch's rules run over all of them, noting what
// they would ask cuDNN; those questions go to a worker together; and the rules
// run again over the cases that asked, until none has a question left.
func (b *Bench) plan(ctx context.Context, s *station, records []*results.Record) error {
	pending := slices.DeleteFunc(slices.Clone(records), func(r *results.Record) bool { return r.Status == results.Invalid })
	sheet := &answerSheet{all: b.options.AllPlans, place: make(map[planner.Question]int, len(pending))}
	var ask torch.Planner
	if s.Library != "" {
		ask = sheet.plan
	}
	for {
		pending = slices.DeleteFunc(pending, func(r *results.Record) bool {
			sheet.lacking, sheet.failure = false, nil
			outcome := torch.Run(r.Case, s.rules, ask)
			switch {
			case sheet.lacking:
				return false
			case sheet.failure != nil:
				s.recordFailure(r, sheet.failedPass, sheet.failure)
			default:
				s.recordOutcome(r, &outcome, sheet)
			}
			return true
		})
		if len(pending) == 0 {
			return nil
		}
		answers, err := b.pool.Ask(ctx, s.source(), sheet.questions[len(sheet.answers):])
		if err != nil {
			return err
		}
		sheet.answers = append(sheet.answers, answers...)
	}
}

// An answerSheet holds the questions of some cases, and the answers so far.
type answerSheet struct {
	all       bool // always ask for every plan
	place     map[planner.Question]int
	questions []planner.Question
	answers   []planner.Answer

	// What the current case met.
	lacking    bool
	failure    *worker.Failure
	failedPass conv.Pass
}

// plans returns a list that reaches the rank if cuDNN has that many. If it must
// first be asked for, or cuDNN failed on it, plans notes that and reports false.
func (s *answerSheet) plans(p conv.Problem, rank int) ([]cudnn.Plan, bool) {
	question := planner.Question{Problem: p, All: s.all || rank > 0}
	i, ok := s.place[question]
	if !ok {
		i = len(s.questions)
		s.place[question], s.questions = i, append(s.questions, question)
	}
	switch {
	case i >= len(s.answers):
		s.lacking = true
	case s.answers[i].Failure != nil:
		s.failure, s.failedPass = s.answers[i].Failure, p.Pass
	default:
		return s.answers[i].Plans, true
	}
	return nil, false
}

// plan is a torch.Planner.
func (s *answerSheet) plan(p conv.Problem, rank int) (torch.Plan, torch.Answer) {
	plans, ok := s.plans(p, rank)
	if !ok {
		return torch.Plan{}, torch.Unknown
	}
	return planner.AtRank(plans, rank)
}
