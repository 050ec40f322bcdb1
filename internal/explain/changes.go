package explain

import (
	"context"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/results"
)

// otherCases tries the remedies that are another case on the same target.
func (c remedySearch) otherCases(ctx context.Context) ([]Remedy, error) {
	own := c.record.Case
	var list []Remedy
	var jobs []engine.Job
	for _, change := range remedy.OfCase(own) {
		list = append(list, remedyOf(change.Change))
		jobs = append(jobs, engine.Job{Case: change.Of(own), Spec: c.target.Spec})
	}
	kept, err := c.try(ctx, list, jobs)
	// A smaller type or layer always takes less, which is news only where memory ran out.
	var news []Remedy
	for _, r := range kept {
		trivial := r.record.Case.TensorBytes() < own.TensorBytes() && !c.cures(&r.record)
		if !trivial || c.short || c.record.Status != results.OK {
			news = append(news, r)
		}
	}
	return news, err
}
