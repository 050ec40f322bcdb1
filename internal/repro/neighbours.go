package repro

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// findNeighbours sets the report's cases, and the records for its chart.
func (r *Report) findNeighbours(ctx context.Context, eng *engine.Engine) (err error) {
	request, e := r.request, r.explanation
	asked := &reportCase{name: "First bad", record: e.Record, spec: request.Bad.Target}
	r.bad, r.line = asked, slices.Clone(request.line)
	if request.Good.Record != nil {
		r.good = &reportCase{name: "Last good", record: *request.Good.Record, spec: request.Good.Target}
	}
	if request.bisection != nil {
		r.line, r.history = slices.Clone(request.bisection.tried), request.bisection.history()
	}
	cliff := r.nearestCliff()
	if cliff == nil && r.good != nil && !r.areNeighbours() {
		r.good.name, asked.name = "Good", "Bad"
	}
	if cliff != nil {
		good, bad := cliff.Sides()
		r.axis, r.good = cliff.Axis, &reportCase{name: "Last good", record: *good, spec: asked.spec}
		if !bad.Case.Equal(asked.record.Case) {
			asked.name, r.bad = "As reported", &reportCase{name: "First bad", record: *bad, spec: asked.spec}
		}
		if r.line == nil {
			r.line, err = around(ctx, eng, r.bad, cliff.Axis)
		}
	} else if r.good == nil && !e.Trouble.IsByDesign() {
		r.nearestRelease()
	}
	if r.good == nil {
		asked.name = "The case"
	}
	r.cases = slices.Compact(slices.DeleteFunc([]*reportCase{r.good, r.bad, asked},
		func(x *reportCase) bool { return x == nil }))
	if r.line == nil {
		r.line = each.Map(r.cases, func(x *reportCase) results.Record { return x.record })
	}
	return err
}

// areNeighbours reports whether nothing lies between the good case and the bad, as they were asked for.
func (r *Report) areNeighbours() bool {
	if r.history != nil {
		return r.history.Bad.Pinned
	}
	good, errGood := strconv.Atoi(r.good.record.Get(r.axis))
	bad, errBad := strconv.Atoi(r.bad.record.Get(r.axis))
	return errGood == nil && errBad == nil && max(good-bad, bad-good) == 1
}

// nearestCliff returns the cliff whose near side is as bad as the case, and whose far side is good.
// For a cliff from a file, that is one between its two records, unless they were measured.
func (r *Report) nearestCliff() *results.Cliff {
	e := r.explanation
	if r.request.comparison || r.good == nil && e.Trouble.IsByDesign() {
		return nil
	}
	for _, n := range e.Cliffs {
		for side, cliff := range []*results.Cliff{n.Below, n.Above} {
			if cliff == nil {
				continue
			}
			near, far := cliff.After, cliff.Before
			if side == 1 {
				near, far = far, near
			}
			if far.Status != results.OK || !results.Worse(near, far) ||
				near.Backend != e.Record.Backend || near.Status != e.Record.Status {
				continue
			}
			if r.good == nil {
				return cliff
			}
			own, good, found := e.Record.Get(n.Axis), r.good.record.Get(n.Axis), far.Get(n.Axis)
			way := version.Compare(good, own)
			if n.Axis == r.axis && e.Record.Env.CuDNNLoaded == near.Env.CuDNNLoaded && e.Record.Target.Runner == "" &&
				version.Compare(found, own) == way && version.Compare(good, found) == way {
				return cliff
			}
		}
	}
	return nil
}

// nearestRelease takes as the good case the same one under the last PyTorch before that is not affected, or else
// the first after.
func (r *Report) nearestRelease() {
	var good *explain.Releases
	for _, run := range r.explanation.Releases {
		older := version.Compare(run.To, r.bad.record.Target.Torch) < 0
		if !run.Affected && results.Worse(&r.bad.record, &run.Record) && (older || good == nil) {
			good = &run
		}
	}
	if good == nil {
		return
	}
	t := r.bad.spec.UnderRelease(good.To)
	r.axis, r.good, r.bad.name = "torch", &reportCase{name: "Good", record: good.Record, spec: t}, "Bad"
	// The chart has the newest patch of each release, or the bad one.
	minor := func(o *results.Record) string { return o.Target.Torch[:strings.LastIndexByte(o.Target.Torch, '.')] }
	all := r.explanation.OnReleases
	for i := range all {
		if (i+1 == len(all) || minor(&all[i]) != minor(&all[i+1])) &&
			!strings.HasPrefix(r.bad.record.Target.Torch, minor(&all[i])+".") {
			r.line = append(r.line, all[i])
		}
	}
	r.line = append(r.line, r.bad.record)
}

// around plans a case's neighbours on an axis.
func around(ctx context.Context, eng *engine.Engine, x *reportCase, axis string) ([]results.Record, error) {
	target, err := eng.Open(ctx, x.spec)
	if err != nil {
		return nil, err
	}
	line, err := search.NewLine(target, x.record.Case, axis, nil)
	if err != nil {
		return nil, err
	}
	return line.Around(ctx, 8)
}
