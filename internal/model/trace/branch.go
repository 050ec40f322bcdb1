package trace

import (
	"context"
	"fmt"
	"maps"
)

// mostAtOnce is how many runs of one model may be under way. Its remedies seldom have more to try.
const mostAtOnce = 4

// branch has Python fork, so that several runs can be under way at once. It does so before a model's second run, and
// only if the first left nothing behind: the branches share one copy of the files, which is then never dropped.
// A script's runs stay one after another, since each may load much data and has a time limit.
func (s *Session) branch(ctx context.Context) error {
	t := s.last
	if s.isBranched || s.jobs < 2 || t == nil || t.Subject.Model == nil || len(t.children) > 0 ||
		len(t.Effects.Changed) > len(s.prelude.Effects.Changed) || len(t.Effects.Refused) > 0 ||
		len(s.temporaryFiles()) > len(s.preludeFiles) {
		return nil
	}
	s.isBranched = true
	for range min(s.jobs, mostAtOnce) - 1 {
		process, pipes, err := s.process.Branch()
		if err != nil {
			return fmt.Errorf("make pipes for another trace: %w", err)
		}
		s.process.Send(map[string]any{"branch": pipes})
		if _, err := s.receive(ctx); err != nil {
			return err
		}
		other := *s
		other.process, other.kept = process, maps.Clone(s.kept)
		s.idle <- &other
	}
	return nil
}
