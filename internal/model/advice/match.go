package advice

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// Matched is a report, with what it shows of an out-of-memory message. It is the JSON of `model`.
type Matched struct {
	*report.Report
	// Source is the run that the report is of, which may be under another release than the one that was traced.
	Source *model.Run `json:"-"`
	// Match is nil if there is no message, or nothing on the report's target makes its request.
	Match *Match `json:"match"`

	// AllLayers makes the document list every layer.
	AllLayers bool `json:"-"`

	lines []string
}

// Document returns the answer to the message, and then the report.
func (m *Matched) Document() *doc.Document { return m.before(m.Report.Document(m.AllLayers)) }

// Picture is the report's, whose page starts with the answer to the message too.
func (m *Matched) Picture() *plot.Model {
	p := m.Report.Picture()
	p.Findings = m.before(p.Findings)
	return p
}

func (m *Matched) before(rest *doc.Document) *doc.Document {
	d := new(doc.Document)
	d.List(m.lines...)
	d.Gap()
	d.Append(rest)
	return d
}

// A Match is the allocation of a run that an out-of-memory message asks for, or the place that meets a limit.
type Match struct {
	report.Moment
	Bytes int64 `json:"bytes"` // unrounded; 0 for a limit
	// Releases are the PyTorch releases under which that module makes this request.
	Releases []string `json:"releases"`
	// Others name the other modules and lines that make it too.
	Others []string `json:"others"`
}

// placeOf names where an allocation is: by its module, or else its line.
func placeOf(c replay.Allocation) string { return cmp.Or(c.Module, c.Where, c.Class) }

// candidatesFor returns the allocations of a trace on a target that print as a message's request, in order.
func candidatesFor(ctx context.Context, oom errlog.OOM, t *trace.Trace, target *engine.Target) []replay.Allocation {
	// When cuDNN's workspace does not fit, PyTorch only warns, and tries the next plan.
	return replay.Allocations(ctx, target, t,
		func(a torch.Allocation) bool { return oom.AsksFor(a) && (a.Launch == nil || oom.Recovered) })
}

// contradicts reports whether a traceback ends in another kind of call than the candidate's.
func contradicts(c replay.Allocation, call errlog.Call) bool {
	return call.Kind == errlog.ConvolutionCall && !c.InConvolution || call.Kind == errlog.OtherCall && c.InConvolution
}

// FindMatch looks in a report's run for the request of a log's message. Where the target names no release and
// only others make that request, it returns the run under the likeliest of them.
// It adds the request's warnings and doubts to the report.
func FindMatch(ctx context.Context, run *model.Run, asked intake.Request) (*Matched, error) {
	if asked.Log == nil {
		return &Matched{Report: run.Report, Source: run}, nil
	}
	matched, err := findMatch(ctx, run, asked.Log)
	if err != nil {
		return nil, err
	}
	matched.Take(asked.Notes)
	return matched, nil
}

func findMatch(ctx context.Context, run *model.Run, log *errlog.Log) (*Matched, error) {
	limit := slices.IndexFunc(log.Symptoms, func(s errlog.Symptom) bool { return s.Code == errlog.Limit })
	if limit >= 0 && (len(log.OOMs) == 0 || log.OOMs[0].Recovered) {
		return matchLimit(ctx, run, log.Symptoms[limit])
	}
	for _, oom := range log.OOMs {
		if matched, err := matchOnTarget(ctx, run, oom); matched != nil || err != nil {
			return matched, err
		}
	}
	for _, oom := range log.OOMs {
		if matched, err := matchOnOtherReleases(ctx, run, oom); matched != nil || err != nil {
			return matched, err
		}
	}
	line := fmt.Sprintf("Nothing in this run asks for the message's %v, under any known PyTorch. "+
		"Its input, batch or type may differ from the failing run's, or the trace may not see it.", log.OOMs[0].Requested)
	return &Matched{Report: run.Report, Source: run, lines: []string{line}}, ctx.Err()
}

// matchOnTarget returns nil if nothing in the report's run makes the request.
func matchOnTarget(ctx context.Context, run *model.Run, oom errlog.OOM) (*Matched, error) {
	found := candidatesFor(ctx, oom, run.Trace, run.Planned)
	if len(found) == 0 {
		return nil, nil
	}
	best := slices.MinFunc(found, likelier(oom, run))
	_, releases, err := underEachRelease(ctx, oom, run, placeOf(best))
	match := newMatch(best, found, releases)
	return &Matched{Report: run.Report, Source: run, Match: match, lines: match.describe(oom, best)}, err
}

// matchOnOtherReleases returns nil if no release makes the request.
func matchOnOtherReleases(ctx context.Context, run *model.Run, oom errlog.OOM) (*Matched, error) {
	found, releases, err := underEachRelease(ctx, oom, run, "")
	if err != nil || len(found) == 0 {
		return nil, err
	}
	if run.Planned.Spec.Torch == "" {
		spec := run.Planned.Spec
		spec.Torch = oom.Likeliest(releases)
		if run, err = run.On(ctx, spec); err != nil {
			return nil, err
		}
		if matched, err := matchOnTarget(ctx, run, oom); err != nil {
			return nil, err
		} else if matched != nil {
			matched.lines = append(matched.lines, "PyTorch "+spec.Torch+" is assumed; --torch names yours.")
			return matched, nil
		}
	}
	best := slices.MinFunc(found, likelier(oom, run))
	line := fmt.Sprintf("Nothing asks for the message's %v under PyTorch %s. The %s of %v does under %s.",
		oom.Requested, run.Target.Torch, best.Allocation, best.Moment, torch.Ranges(releases))
	return &Matched{Report: run.Report, Source: run, lines: []string{line}}, nil
}

// underEachRelease returns the candidates at a place, or at any for "", and the releases that have one.
func underEachRelease(ctx context.Context, oom errlog.OOM, run *model.Run,
	place string) (all []replay.Allocation, releases []string, _ error) {
	targets, err := intake.ReleasesOf(ctx, run.Planned)
	releases = targets.Where(func(target *engine.Target) bool {
		found := slices.DeleteFunc(candidatesFor(ctx, oom, run.Trace, target),
			func(c replay.Allocation) bool { return place != "" && placeOf(c) != place })
		all = append(all, found...)
		return len(found) > 0
	})
	return all, releases, err
}

// likelier orders candidates: those of the traceback's kind of call first, and then by how near they come to what
// the message says was allocated. If it does not say, the one at which the run fails comes next.
func likelier(oom errlog.OOM, run *model.Run) func(a, b replay.Allocation) int {
	rank := func(c replay.Allocation) (mismatches, distance int64) {
		if contradicts(c, oom.Call) {
			mismatches += 2
		}
		if oom.Allocated.Known() {
			return mismatches, units.Distance(c.Before, oom.Allocated.Bytes())
		}
		if run.OOM == nil || run.OOM.Moment != c.Moment {
			mismatches++
		}
		return mismatches, 0
	}
	return func(a, b replay.Allocation) int {
		aMismatches, aDistance := rank(a)
		bMismatches, bDistance := rank(b)
		return cmp.Or(cmp.Compare(aMismatches, bMismatches), cmp.Compare(aDistance, bDistance))
	}
}

func newMatch(best replay.Allocation, all []replay.Allocation, releases []string) *Match {
	var others phrase.Tally
	for _, c := range all {
		if placeOf(c) != placeOf(best) {
			others.Add(placeOf(c))
		}
	}
	return &Match{best.Moment, best.Request.Bytes, releases, append([]string{}, others.Texts...)}
}

// describe returns the sentences that report a match.
func (m *Match) describe(oom errlog.OOM, c replay.Allocation) []string {
	lines := []string{fmt.Sprintf("The message's %v is the %s of %v.", oom.Requested, m.Allocation, m.Moment)}
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if len(m.Releases) > 0 {
		say("It asks for that under PyTorch %s.", torch.Ranges(m.Releases))
	}
	switch {
	case oom.FitsAnySmallBuffer():
		say(errlog.SmallRequest)
	case len(m.Others) > 0:
		say("That is the likeliest; the same request comes from %s.", phrase.List(m.Others, 4))
	}
	if contradicts(c, oom.Call) {
		say("But the traceback ends in %s, so it may be a tensor of the same size that this run lacks.", oom.Call.Name)
	}
	if oom.Allocated.Known() {
		say("The message has %v allocated by then, and this run about %s.", oom.Allocated, units.Bytes(c.Before))
	}
	return lines
}
