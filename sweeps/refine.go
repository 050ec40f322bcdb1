package sweeps

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/results"
)

// refine bisects all cliffs together, a round at a time. The cases and their
// order follow from the records alone, so a resumed sweep meets those it has.
func (r *run) refine(ctx context.Context) error {
	coarse := make([]results.Record, r.Total)
	for i := range coarse {
		coarse[i] = *r.kept[i]
	}
	var spans []search.Span
	for _, cliff := range results.Cliffs(coarse) {
		if s, ok := search.NewSpan(cliff); ok {
			spans = append(spans, s)
		}
	}
	for first := r.Total; len(spans) > 0; {
		var jobs []engine.Job
		var indices []int
		var middles []int64
		spans = slices.DeleteFunc(spans, func(s search.Span) bool {
			middle, ok := s.Middle()
			if !ok {
				return true
			}
			if index := first + len(middles); r.kept[index] == nil {
				jobs, indices = append(jobs, engine.Job{Case: s.At(middle), Spec: r.asked[s.Target()]}), append(indices, index)
			}
			middles = append(middles, middle)
			return false
		})
		err := r.engine.RunAll(ctx, slices.Values(jobs), func(records []results.Record) error {
			return r.emit(records, func() int { index := indices[0]; indices = indices[1:]; return index })
		})
		if err != nil {
			return err
		}
		var next []search.Span
		for i, s := range spans {
			next = append(next, s.Split(middles[i], r.kept[first+i])...)
		}
		first, spans = first+len(spans), next
	}
	return nil
}
