package model

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A layoutAnswer is what the traced code was told of the layout of a convolution's results.
type layoutAnswer struct {
	conv         *convolution
	channelsLast bool
}

// isGuarded reports whether the code ran under convcliff.guard().
func (t *trace) isGuarded() bool { return len(t.ofType("guard")) > 0 }

// on returns a tracer that shares this one's Python, and counts for another target. It is not to be closed.
func (s *Tracer) on(ctx context.Context, spec engine.Spec) (*Tracer, error) {
	if spec == s.target.Spec {
		return s, nil
	}
	if s.observe != nil {
		return nil, usererr.Errorf("a run in real PyTorch cannot be replayed on another target")
	}
	target, err := s.target.Engine().Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	other := *s
	other.target = target
	return &other, nil
}

// replayOn returns the report of the same run on another target. It needs no Python, unless the code would have
// gone another way there: with a convolution's result in another layout, other slabs, or other errors to catch.
func (s *Tracer) replayOn(ctx context.Context, report *Report, spec engine.Spec) (*Report, error) {
	other, err := s.on(ctx, spec)
	if err != nil {
		return nil, err
	}
	t := report.trace
	differs := func(a layoutAnswer) bool { return a.conv.givesChannelsLast(other.target.Rules) != a.channelsLast }
	hasOtherRules := other.target.Torch != report.Target.Torch || other.target.CuDNN != report.Target.CuDNN
	hasOtherSlabs := hasOtherRules && t.isGuarded()
	if s.observe == nil && len(report.Caught) == 0 && !hasOtherSlabs && !slices.ContainsFunc(t.layouts, differs) {
		replayed, err := other.replay(ctx, report.request, t)
		if err != nil || replayed.OOM == nil || !t.mayCatch {
			return replayed, err
		}
	}
	request := report.request
	request.Quiet = true
	return other.Run(ctx, request)
}
