package explain

import (
	"context"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/results"
)

// otherCases tries the remedies that are another case on the same target.
func (c remedySearch) otherCases(ctx context.Context) (list []Remedy, _ error) {
	own := c.record.Case
	for _, change := range remedy.OfCase(own) {
		found, err := c.try(ctx, change.Change, change.Of(own), c.target.Spec)
		if err != nil {
			return nil, err
		}
		list = append(list, found...)
	}
	// A smaller type or layer always takes less, which is news only where memory ran out.
	return each.Keep(list, func(r Remedy) bool {
		trivial := r.record.Case.TensorBytes() < own.TensorBytes() && !c.cures(&r.record)
		return !trivial || c.short || c.record.Status != results.OK
	}), nil
}
