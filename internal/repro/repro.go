// Package repro writes a bug report that a maintainer can act on as it stands:
// report.md, which is one page, and beside it the long tables,
// scripts that need no convcliff, the records, a chart and cuDNN's log.
//
// A [Request] holds a bad case, and perhaps a good one beside it. It comes from a layer, a cliff, a regression or two
// releases. [Build] plans both, and finds what differs and whose fault that is. [Report.Write] writes the folder.
package repro

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// A Request says what to report. [Choice.Request] makes one of what the user gave.
type Request struct {
	// Bad is the case at fault, and Good, if it has a record, its counterpart from a file.
	Bad, Good intake.Request

	axis       string           // that parts them, or ""
	line       []results.Record // around a cliff
	comparison bool
	isOfTime   bool       // A time is what got worse, which planning cannot show.
	bisection  *bisection // nil unless a later release is all that parts them
	// couldBisect is true if Install would have let more releases be tried.
	couldBisect bool
}

// OfCliff asks for the report of a cliff among records. They count from 1, as in show --cliffs; 0 is the only one.
func OfCliff(t *results.Table, number int) (*Request, error) {
	cliffs := t.Cliffs()
	i, err := pick("cliff", "'convcliff show --cliffs'", number, cliffs.Len())
	if err != nil {
		return nil, err
	}
	cliff, err := cliffs.At(i)
	if err != nil {
		return nil, err
	}
	r, err := ofPair(cliff.Sides())
	if err != nil {
		return nil, err
	}
	r.axis, r.isOfTime = cliff.Axis, slices.Contains(cliff.Kinds, results.KindTime)
	others := slices.DeleteFunc(t.Axes(), func(c *results.Column) bool { return c.Key == cliff.Axis })
	onCliff, _ := cliffs.Rows(i)
	for row := range t.Len() {
		if slices.ContainsFunc(others, func(c *results.Column) bool { return c.At[row] != c.At[onCliff] }) {
			continue
		}
		record, err := t.Record(row)
		if err != nil {
			return nil, err
		}
		r.line = append(r.line, *record)
	}
	if r.bisection != nil {
		r.betweenReleases(r.line)
	}
	return r, nil
}

// betweenReleases makes the request one of a regression. known holds the case's records under other releases.
func (r *Request) betweenReleases(known []results.Record) {
	r.comparison, r.axis, r.line = true, r.bisection.key, nil
	for _, record := range known {
		if version.Parts(record.Get(r.axis))[0] > 0 {
			r.bisection.add(record)
		}
	}
}

// OfRegression asks for the report of a case that got worse. They count from 1, as compare lists them; 0 is the
// only one.
func OfRegression(m *results.Matching, number int) (*Request, error) {
	c, err := m.Comparison(max(number, 1))
	if err != nil {
		return nil, err
	}
	cases := results.ByPair(c.Regressions)
	i, err := pick("regression", "'convcliff compare'", number, c.Counts.Worse)
	if err != nil {
		return nil, err
	}
	r, err := ofPair(cases[i][0].Before, cases[i][0].After)
	if err != nil {
		return nil, err
	}
	r.comparison, r.axis = true, c.By
	r.isOfTime = slices.ContainsFunc(cases[i], func(c results.Change) bool { return c.Metric == results.MetricTime })
	if r.bisection == nil {
		return r, nil
	}
	var known []results.Record
	if h := cases[i][0].History; h != nil {
		known, err = m.RecordsOf(h)
	}
	r.betweenReleases(known)
	return r, err
}

func pick(what, lister string, number, count int) (int, error) {
	switch {
	case count == 0:
		return 0, usererr.Errorf("the records show no %s", what)
	case number == 0 && count == 1:
		return 0, nil
	case number < 1 || number > count:
		return 0, usererr.Errorf("--%s: choose from 1 to %d, in the order that %s lists them", what, count, lister)
	}
	return number - 1, nil
}

func ofPair(good, bad *results.Record) (r *Request, err error) {
	r = &Request{bisection: newBisection(good, bad)}
	if r.Good, err = intake.OfRecord(good); err == nil {
		r.Bad, err = intake.OfRecord(bad)
	}
	return r, err
}

// Open opens the targets, and installs what they need if the engine may. It installs nothing after that.
// It returns the warnings that this gives.
func (r *Request) Open(ctx context.Context, e *engine.Engine) ([]string, error) {
	defer e.StopInstalling()
	said := len(r.Bad.Notes)
	err := r.Bad.Open(ctx, e)
	if err == nil && r.Good.Record != nil {
		err = r.Good.Open(ctx, e)
	}
	return slices.Concat(r.Bad.Notes[said:], r.Good.Notes).Texts(), err
}

// A reportCase is one case of a report.
type reportCase struct {
	name   string
	record results.Record // with nothing private
	spec   engine.Spec
	target *engine.Target // once it is opened
	steps  []torch.Step   // that go to cuDNN
}

// open completes a case that has its record and target.
func (x *reportCase) open(ctx context.Context, eng *engine.Engine) error {
	var err error
	if x.target, err = eng.Open(ctx, x.spec); err != nil {
		return err
	}
	x.record = private(x.record)
	if o := x.target.Outcome(ctx, x.record.Case); x.record.Backend == results.BackendCuDNN && !o.Native {
		x.steps = o.Steps
	}
	return nil
}

// A Report holds all that is written.
type Report struct {
	// Owner is whose tracker the report belongs in, or "" if no one's.
	Owner results.Text

	request     *Request
	explanation *explain.Explanation // of the bad case
	// cases holds the last good case if there is one, the first bad, and the one asked about if that is another.
	cases     []*reportCase
	good, bad *reportCase
	axis      string
	line      []results.Record // for the chart
	onCuDNNs  []results.Record // the bad case on each installed cuDNN
	history   *results.History // nil unless a later release is all that parts the good case from the bad
	log       []byte
	difference

	// fromLog explains the case as a program's log gave it, or is nil.
	fromLog *explain.Explanation
}

// Build gathers a report. The engine should not install: many targets are tried.
func Build(ctx context.Context, eng *engine.Engine, request *Request) (*Report, error) {
	e, err := explain.Explain(ctx, eng, request.Bad)
	if err != nil {
		return nil, err
	}
	r := &Report{request: request, explanation: e, axis: request.axis}
	if len(e.Logged) > 0 {
		r.fromLog = e
	}
	if err := r.findNeighbours(ctx, eng); err != nil {
		return nil, err
	}
	if !r.bad.is(&e.Record) {
		q := intake.Request{Case: r.bad.record.Case, Target: r.bad.spec}
		if r.explanation, err = explain.Explain(ctx, eng, q); err != nil {
			return nil, err
		}
	}
	r.explanation.Record = private(r.explanation.Record)
	for _, x := range r.cases {
		if err := x.open(ctx, eng); err != nil {
			return nil, err
		}
	}
	r.line = each.Map(r.line, private)
	r.conclude()
	if r.Owner == explain.CuDNN {
		if err := r.tryCuDNNs(ctx, eng); err != nil {
			return nil, err
		}
	}
	r.log, err = cudnnLog(ctx, eng.Options(), r.cases)
	return r, err
}

// conclude works out all that follows from the cases' records.
func (r *Report) conclude() {
	r.difference = r.findDifference()
	r.Owner = r.owner()
	r.keepWorkarounds()
	if r.Owner == explain.CuDNN && r.history != nil && r.axis == "cudnn" {
		r.onCuDNNs = slices.Clone(r.line)
	}
}

// owner says whose fault the bad case is.
func (r *Report) owner() results.Text {
	bad, d, bothOnCuDNN := r.badAlone(), r.diagnosis(), r.bothOnCuDNN()
	switch {
	case d.Trouble == explain.TooLarge:
		return ""
	case d.Trouble == explain.LaterPlan && bad.RuleID() == torch.RuleWorkspaceMemory:
		return explain.CuDNN // PyTorch only steps round the workspace.
	case d.Trouble == explain.LaterPlan && bad.RuleID() == torch.RuleWorkspaceLimit:
		return ""
	case bothOnCuDNN && d.Trouble != explain.Refused && r.axis == "cudnn":
		return explain.CuDNN // PyTorch is the same on both sides.
	case bothOnCuDNN && d.Trouble == explain.Copies && len(r.passes) > 0:
		return explain.CuDNN // The copies are large, but a plan is what changed.
	case d.Owner == explain.PyTorch || r.good == nil:
		return d.Owner
	case bothOnCuDNN:
		return explain.CuDNN
	}
	return explain.PyTorch
}

// tryCuDNNs plans the bad case on each installed cuDNN that can plan for its GPU, unless it has a record there.
func (r *Report) tryCuDNNs(ctx context.Context, eng *engine.Engine) error {
	for _, cudnn := range remedy.InstalledCuDNNs() {
		if slices.ContainsFunc(r.onCuDNNs, func(o results.Record) bool { return o.Target.CuDNN == cudnn }) {
			continue
		}
		t := r.bad.spec
		t.Torch, t.CuDNN = r.bad.record.Target.Torch, cudnn
		record, err := eng.Run(ctx, r.bad.record.Case, t)
		if err == nil {
			r.onCuDNNs = append(r.onCuDNNs, private(record))
		} else if !usererr.IsBad(err) {
			return err
		}
	}
	slices.SortFunc(r.onCuDNNs, func(a, b results.Record) int { return version.Compare(a.Target.CuDNN, b.Target.CuDNN) })
	return nil
}
