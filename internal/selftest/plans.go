package selftest

import (
	"context"
	"errors"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/host/worker"
	"github.com/convcliff/convcliff/internal/phrase"
)

// Rank asks a target's cuDNN for the first plan of a case of one pass, or for all. A crash or a hang is an answer.
func Rank(ctx context.Context, target *engine.Target, layer conv.Case, whole bool) (Plans, error) {
	found, err := target.Plans(ctx, layer.Problem(layer.Pass), whole)
	if failure, ok := errors.AsType[*worker.Failure](err); ok {
		return Plans{Failure: failure.Reason}, ctx.Err()
	}
	var plans Plans
	for _, plan := range found {
		plans.List = append(plans.List, Plan{plan.Name, plan.Workspace})
	}
	return plans, err
}

// rank returns the planned and the live plans of a layer.
func (t *trial) rank(layer conv.Case, whole bool) Ranking {
	if i := slices.IndexFunc(t.earlier.Rankings, func(r Ranking) bool { return r.Case.Equal(layer) }); i >= 0 {
		return t.earlier.Rankings[i]
	}
	r := Ranking{Case: layer, Whole: whole}
	described := must(t.planning.Open(t.ctx, t.bare()))
	r.Planned = must(Rank(t.ctx, described, layer, whole))
	r.Live = must(Rank(t.ctx, t.prepare(layer, t.bare()), layer, whole))
	return r
}

func (t *trial) comparePlans(cases []conv.Case, whole bool) {
	for _, layer := range cases {
		r := t.rank(layer, whole)
		t.Rankings = append(t.Rankings, r)
		at, otherwise := r.Planned.FirstDifference(r.Live), Differs
		if r.Live.Failure != "" {
			otherwise = Failed
		}
		t.tally(at < 0, otherwise, "%v: at rank %d, planned %s, live %s",
			layer, at+1, r.Planned.at(max(at, 0)), r.Live.at(max(at, 0)))
	}
}

func (t *trial) compareFirstPlans() { t.comparePlans(t.cases, false) }

func (t *trial) compareRankings() {
	fragile := t.ledByFragileEngines()
	t.note("%s first an engine that cuDNN 9.8 to 9.11 lose without a GPU",
		phrase.Count(len(fragile), "case")+phrase.Either(len(fragile) == 1, " ranks", " rank"))
	t.comparePlans(slices.Concat(fragile, t.cases), true)
}

// fragileEngines are those that cuDNN 9.8 to 9.11 drop when they plan for a described card.
var fragileEngines = map[conv.Pass][]int64{
	conv.Forward: {27, 35, 45, 46}, conv.DataGrad: {57, 58, 64, 65}, conv.WeightGrad: {47, 48, 49},
}

// ledByFragileEngines returns a layer for which the card ranks each of those engines first, in 2D and in 3D,
// as far as it finds them among many.
func (t *trial) ledByFragileEngines() (cases []conv.Case) {
	type engineOfPass struct {
		pass   conv.Pass
		engine int64
		dims   int
	}
	met := map[engineOfPass]bool{}
	for _, layer := range slices.Concat(patchEmbeddings(), mixed(200, passes, runBytes)) {
		problem, plans := layer.Problem(layer.Pass), t.firstLivePlan(layer)
		if len(plans) == 0 {
			continue
		}
		first := engineOfPass{problem.Pass, plans[0].Engine, problem.Dims}
		if !met[first] && slices.Contains(fragileEngines[first.pass], first.engine) {
			met[first], cases = true, append(cases, layer)
		}
	}
	return cases
}

// firstLivePlan returns the card's first plan for a layer, or none if it has none or cuDNN crashes.
func (t *trial) firstLivePlan(layer conv.Case) []cudnn.Plan {
	plans, err := t.prepare(layer, t.bare()).Plans(t.ctx, layer.Problem(layer.Pass), false)
	if _, crashed := errors.AsType[*worker.Failure](err); !crashed {
		endOn(err)
	}
	return plans
}
