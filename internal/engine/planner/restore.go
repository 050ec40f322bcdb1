package planner

import (
	"context"
	"slices"
)

// restore gives each lost plan among the answers its workspace, from the source's restorer, and cuts the
// answers to their depths. A plan that stays lost is left out, and those after it name its engine in Dropped.
func (p *Pool) restore(ctx context.Context, source Source, questions []Question, answers []Answer) error {
	type place struct{ answer, rank int }
	for {
		var places []place
		var asking []Question
		for i, a := range answers {
			for rank := range a.Plans[:min(len(a.Plans), questions[i].Depth)] {
				if a.Plans[rank].Lost {
					places = append(places, place{i, rank})
					asking = append(asking, Question{Problem: questions[i].Problem, Only: a.Plans[rank].Name})
				}
			}
		}
		if len(asking) == 0 {
			break
		}
		built, err := p.askRestorer(ctx, source, asking)
		if err != nil {
			return err
		}
		for i, at := range slices.Backward(places) {
			plans := answers[at.answer].Plans
			if len(built[i].Plans) > 0 {
				plan := &plans[at.rank]
				plan.Workspace, plan.Lost, plan.Restored = built[i].Plans[0].Workspace, false, true
				continue
			}
			for later := at.rank + 1; later < len(plans); later++ {
				plans[later] = plans[later].After(plans[at.rank])
			}
			answers[at.answer].Plans = slices.Delete(plans, at.rank, at.rank+1)
		}
	}
	for i, a := range answers {
		answers[i].Plans = a.Plans[:min(len(a.Plans), questions[i].Depth)]
	}
	return nil
}

// askRestorer answers with no plans if there is no restorer, or it does not load: the user did not ask for it.
func (p *Pool) askRestorer(ctx context.Context, source Source, questions []Question) ([]Answer, error) {
	if _, isBroken := p.broken.Load(source.Restorer); source.Restorer != "" && !isBroken {
		answers, err := p.askWorker(ctx, Source{Library: source.Restorer, Device: source.Device}, questions)
		if err == nil || ctx.Err() != nil {
			return answers, err
		}
		p.broken.Store(source.Restorer, true)
	}
	return make([]Answer, len(questions)), nil
}
