package sweeps

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/results"
)

// A namedSpan has the name that the cases in it get.
type namedSpan struct {
	search.Span
	name results.Label
}

// refine bisects all cliffs together, a round at a time. The cases and their
// order follow from the records alone, so a resumed sweep meets those it has.
func (r *run) refine(ctx context.Context) error {
	coarse := make([]results.Record, r.Total)
	for i := range coarse {
		coarse[i] = *r.kept[i]
	}
	var spans []namedSpan
	for _, cliff := range results.Cliffs(coarse) {
		if s, ok := search.NewSpan(cliff); ok {
			// A case between two layers is neither of them.
			isOneLayer := cliff.Before.Name == cliff.After.Name
			spans = append(spans, namedSpan{s, results.Label(phrase.Either(isOneLayer, string(cliff.Name), ""))})
		}
	}
	for first := r.Total; len(spans) > 0; {
		var jobs []engine.Job
		var indices []int
		var names []results.Label
		var middles []int64
		spans = slices.DeleteFunc(spans, func(s namedSpan) bool {
			middle, ok := s.Middle()
			if !ok {
				return true
			}
			if index := first + len(middles); r.kept[index] == nil {
				jobs, indices = append(jobs, engine.Job{Case: s.At(middle), Spec: r.asked[s.Target()]}), append(indices, index)
				names = append(names, s.name)
			}
			middles = append(middles, middle)
			return false
		})
		err := r.engine.RunAll(ctx, slices.Values(jobs), func(records []results.Record) error {
			for i := range records {
				records[i].Name, names = names[0], names[1:]
			}
			return r.emit(records, func() int { index := indices[0]; indices = indices[1:]; return index })
		})
		if err != nil {
			return err
		}
		var next []namedSpan
		for i, s := range spans {
			for _, half := range s.Split(middles[i], r.kept[first+i]) {
				next = append(next, namedSpan{half, s.name})
			}
		}
		first, spans = first+len(spans), next
	}
	return nil
}
