package advice

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
)

// A refusal is a place in a run that meets a limit, and the kernels whose error that would be.
type refusal struct {
	report.Moment
	reason string
	kernel errlog.Kernel
}

// refusals lists what PyTorch's rules refuse of a run on a target: its convolutions, and then its other operators.
func refusals(run *model.Run, target *engine.Target) (list []refusal) {
	for _, l := range run.Convolutions() {
		o := target.ByRules(l.Case)
		if o.Unsupported == "" {
			continue
		}
		kernel := errlog.PaddingKernel
		if o.Native && strings.Contains(o.Unsupported, o.Kernel) {
			kernel = errlog.ColumnKernel
			if strings.Contains(o.Kernel, "depthwise") {
				kernel = errlog.DepthwiseKernel
			}
		}
		at := report.Moment{Operator: "convolution", Module: l.Module, Class: l.Class, Where: l.Where}
		list = append(list, refusal{at, o.Unsupported, kernel})
	}
	for i := range run.Trace.Events {
		e := &run.Trace.Events[i]
		if e.Sizes == nil || e.Type != trace.Op {
			continue
		}
		if reason := target.Rules.Release.Refuses(e.Call()); reason != "" {
			p, kernel := run.Trace.Places[e.Site], errlog.OtherKernel
			if strings.Contains(e.Name, "_pad") {
				kernel = errlog.PaddingKernel
			}
			at := report.Moment{Operator: e.Name, Module: p.Module, Class: p.Class, Where: p.Line, Phase: e.Phase}
			list = append(list, refusal{at, reason, kernel})
		}
	}
	return list
}

// matchLimit looks for the place in a run that meets the size limit of a log's error. Where the target names no
// release and only others have that limit, it returns the run under the newest of them.
func matchLimit(ctx context.Context, run *model.Run, limit errlog.Symptom) (*Matched, error) {
	meeting := func(target *engine.Target) []refusal {
		return slices.DeleteFunc(refusals(run, target),
			func(r refusal) bool { return limit.Kernel != errlog.AnyKernel && limit.Kernel != r.kernel })
	}
	all, err := intake.ReleasesOf(ctx, run.Planned)
	if err != nil {
		return nil, err
	}
	releases := all.Where(func(target *engine.Target) bool { return len(meeting(target)) > 0 })
	found, last := meeting(run.Planned), ""
	switch {
	case len(found) > 0:
	case len(releases) == 0:
		return &Matched{Report: run.Report, Source: run, lines: []string{noLimitMet(run)}}, nil
	case run.Planned.Spec.Torch != "":
		found, last = meeting(all.Target(releases[len(releases)-1])), "PyTorch "+run.Target.Torch+" has no such limit."
	default:
		spec := run.Planned.Spec
		spec.Torch = releases[len(releases)-1]
		found, last = meeting(all.Target(spec.Torch)), "PyTorch "+spec.Torch+" is assumed; --torch names yours."
		if run, err = run.On(ctx, spec); err != nil {
			return nil, err
		}
	}
	m := &Matched{Report: run.Report, Source: run, Match: &Match{Moment: found[0].Moment, Releases: releases}}
	var places phrase.Tally
	for _, r := range found {
		places.Add(r.place())
	}
	m.Match.Others = places.Texts[1:]
	m.lines = []string{fmt.Sprintf("The error's limit is met by %s: %s.", places.Texts[0], found[0].reason)}
	if len(m.Match.Others) > 0 {
		m.lines = append(m.lines, "It is also met by "+phrase.List(m.Match.Others, 4)+".")
	}
	m.lines = append(m.lines, strings.TrimSpace("It meets that under PyTorch "+torch.Ranges(releases)+". "+last))
	return m, nil
}

func (r refusal) place() string {
	if r.Module == "" {
		return r.Operator + " (" + r.Where + ")"
	}
	return r.Module + " (" + r.Where + ")"
}

// noLimitMet says that no known limit is met, and which convolutions are large enough for one that is not known.
func noLimitMet(run *model.Run) string {
	const text = "Nothing in this run meets a known limit that gives this error, under any known PyTorch. "
	large := each.Keep(run.Convolutions(), func(l *report.Layer) bool { return l.Case.PastInt32() })
	if large == nil {
		return text + "Its input or batch may differ from the failing run's."
	}
	return text + "A tensor is past 32-bit indices in " + phrase.List(each.Map(large, (*report.Layer).Name), 4) +
		", so look there first."
}
