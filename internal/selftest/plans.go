package selftest

import (
	"context"
	"errors"
	"slices"

	"github.com/convcliff/convcliff/conv"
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
func (t *trial) rank(ctx context.Context, layer conv.Case, whole bool) (Ranking, error) {
	if i := slices.IndexFunc(t.earlier.Rankings, func(r Ranking) bool { return r.Case.Equal(layer) }); i >= 0 {
		return t.earlier.Rankings[i], nil
	}
	r := Ranking{Case: layer, Whole: whole}
	described, err := t.planning.Open(ctx, t.bare())
	if err != nil {
		return r, err
	}
	if r.Planned, err = Rank(ctx, described, layer, whole); err != nil {
		return r, err
	}
	live, err := t.prepare(ctx, layer, t.bare())
	if err == nil {
		r.Live, err = Rank(ctx, live, layer, whole)
	}
	return r, err
}

func (t *trial) comparePlans(ctx context.Context, cases []conv.Case, whole bool) error {
	for _, layer := range cases {
		r, err := t.rank(ctx, layer, whole)
		if err != nil {
			return err
		}
		t.Rankings = append(t.Rankings, r)
		at, otherwise := r.Planned.FirstDifference(r.Live), Differs
		if r.Live.Failure != "" {
			otherwise = Failed
		}
		t.tally(at < 0, otherwise, "%v: at rank %d, planned %s, live %s",
			layer, at+1, r.Planned.at(max(at, 0)), r.Live.at(max(at, 0)))
	}
	return nil
}

func (t *trial) compareFirstPlans(ctx context.Context) error {
	return t.comparePlans(ctx, t.cases, false)
}

func (t *trial) compareRankings(ctx context.Context) error {
	fragile, err := t.ledByFragileEngines(ctx)
	if err != nil {
		return err
	}
	t.note("%s first an engine that cuDNN 9.8 to 9.11 lose without a GPU",
		phrase.Count(len(fragile), "case")+phrase.Either(len(fragile) == 1, " ranks", " rank"))
	return t.comparePlans(ctx, slices.Concat(fragile, t.cases), true)
}

// fragileEngines are those that cuDNN 9.8 to 9.11 drop when they plan for a described card.
var fragileEngines = map[conv.Pass][]int64{
	conv.Forward: {27, 35, 45, 46}, conv.DataGrad: {57, 58, 64, 65}, conv.WeightGrad: {47, 48, 49},
}

// ledByFragileEngines returns a layer for which the card ranks each of those engines first, in 2D and in 3D,
// as far as it finds them among many.
func (t *trial) ledByFragileEngines(ctx context.Context) (cases []conv.Case, err error) {
	type engineOfPass struct {
		pass   conv.Pass
		engine int64
		dims   int
	}
	met := map[engineOfPass]bool{}
	for _, layer := range slices.Concat(patchEmbeddings(), mixed(200, passes, runBytes)) {
		live, err := t.prepare(ctx, layer, t.bare())
		if err != nil {
			return nil, err
		}
		problem := layer.Problem(layer.Pass)
		plans, err := live.Plans(ctx, problem, false)
		if _, crashed := errors.AsType[*worker.Failure](err); err != nil && !crashed {
			return nil, err
		} else if len(plans) == 0 {
			continue
		}
		first := engineOfPass{problem.Pass, plans[0].Engine, problem.Dims}
		if !met[first] && slices.Contains(fragileEngines[first.pass], first.engine) {
			met[first], cases = true, append(cases, layer)
		}
	}
	return cases, nil
}
