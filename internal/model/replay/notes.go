package replay

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// firstRefusal returns nil if PyTorch takes every operator.
func (r *replayer) firstRefusal() *report.Refusal {
	t := r.trace
	convolutions := map[int]string{}
	for _, c := range r.calls {
		convolutions[c.moment] = c.choice.Unsupported
	}
	for moment := range t.Events {
		e := &t.Events[moment]
		reason := convolutions[moment]
		if e.Sizes != nil && e.Type == trace.Op {
			reason = r.target.Rules.Release.Refuses(e.Call())
		}
		if reason != "" {
			return &report.Refusal{Operator: e.Name, Where: t.Places[e.Site].Line, Reason: reason}
		}
	}
	return nil
}

// unprobedLimits returns a doubt for the first operator that may be too large for an old release.
func (r *replayer) unprobedLimits() []string {
	release := r.target.Rules.Release
	for _, e := range r.trace.OfType(trace.Op) {
		if e.Sizes != nil && release.MayRefuse(e.Call()) && release.Refuses(e.Call()) == "" {
			return []string{fmt.Sprintf("%s reaches 2³¹ elements, and its limits in PyTorch %s are not known",
				e.Name, release.Version)}
		}
	}
	return nil
}

// unseen lists what Python could not count exactly, and the convolutions that the ledger could not take as they are.
func (r *replayer) unseen() []report.Unseen {
	t, list := r.trace, r.trace.Unseen()
	for _, c := range r.calls {
		if c.err == nil {
			continue
		}
		e := &t.Events[c.moment]
		u := report.Unseen{Name: e.Name, Reason: report.UnseenApproximate,
			Text:  "only its results are counted: " + c.err.Error(),
			Where: results.Text(t.Places[e.Site].Line)}
		isSame := func(other report.Unseen) bool { return other.Name == u.Name && other.Text == u.Text }
		if !slices.ContainsFunc(list, isSame) {
			list = append(list, u)
		}
	}
	return list
}

func (r *replayer) addWarnings(run *report.Report) {
	t := r.trace
	add := run.Warnings.Add
	add(r.target.Warnings.Texts()...)
	add(r.ledger.IgnoredSettings().Texts()...)
	for _, l := range run.Layers {
		if l.Convolution == nil {
			continue
		}
		for i, text := range l.Record.Warnings {
			// That scratch is a few MiB, which can tip only a close fit.
			if l.Record.WarningCodes[i] != warning.CuBLASLtScratch || run.Close {
				add(text)
			}
		}
		if l.Record.Status == results.Crashed || l.Record.Status == results.Timeout {
			add(fmt.Sprintf("the workspace of %s is unknown: %s", l.Case.Layer(), l.Record.Reason))
		}
	}
	for _, e := range t.OfType(trace.Warning) {
		add(e.Text)
	}
	if !t.UsesGPU() {
		add(trace.NothingOnGPU)
	}
	if files := t.Effects.Changed; len(files) > 0 {
		add("what the traced code did to files was not kept: " + phrase.List(files, 3))
	}
	if files := t.Effects.Refused; len(files) > 0 {
		add("convcliff refused to let the traced code change " + phrase.List(files, 3) + "; --allow-writes lets it")
	}
	if sent := t.Effects.HeldBack; len(sent) > 0 {
		add("what the traced code tried to send was held back: " + phrase.List(sent, 5))
	}
}
