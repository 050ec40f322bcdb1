package search

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A Line is one convolution with a key that moves along a scale.
type Line struct {
	Scale
	Key string
	// First is the first step that is a convolution, and Last the first whose
	// tensors alone pass the capacity, past which nothing can fit.
	First, Last int64

	// Planned holds the record of each step that has been planned.
	Planned map[int64]*results.Record

	base   conv.Case
	target *engine.Target
}

// NewLine returns the line through a normalised case along one of [Keys].
func NewLine(target *engine.Target, c conv.Case, key string, multiple conv.Shape) (Line, error) {
	like, err := conv.ParseShape(c.Get(key))
	if err != nil {
		return Line{}, usererr.Errorf("--vary: a convolution in %d dimensions has no %s; they count from size.0", c.Dims, key)
	}
	l := Line{Key: key, base: c, target: target, Planned: map[int64]*results.Record{}}
	if l.Scale, err = NewScale(like, multiple); err == nil && strings.HasSuffix(key, "_channels") && c.Groups > 1 {
		l.Scale, err = NewScale(like, conv.Shape{conv.Shape{l.multiple[0] / gcd(l.multiple[0], c.Groups), c.Groups}.Volume()})
	}
	if err != nil {
		return Line{}, err
	}
	top := l.Start()
	for ; top < l.Scale.Last() && l.Case(top).Validate() != nil; top = min(2*top, l.Scale.Last()) {
		l.First = top
	}
	if err := l.Case(top).Validate(); err != nil {
		return Line{}, l.Case(l.Start()).Validate()
	}
	l.First = firstStep(l.First+1, top, func(step int64) bool { return l.Case(step).Validate() == nil })
	l.Last = min(l.Scale.Last(), firstStep(l.First, l.Scale.Last(), func(step int64) bool {
		c := l.Case(step)
		return c.Validate() != nil || c.TensorBytes() > target.Rules.Capacity
	}))
	return l, nil
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Case returns the case at a step. It may be invalid.
func (l Line) Case(step int64) conv.Case {
	c := l.base
	_ = c.Set(l.Key, l.At(step).String()) // NewLine has read the key.
	return c.Normalize()
}

// Costly reports whether cuDNN will take long over a step: a tenth of a second, where others take a millisecond.
func (l Line) Costly(step int64) bool {
	c := l.Case(step)
	return c.Validate() == nil && c.PastInt32() && !l.target.ByRules(c).Native
}

// regime is equal for steps that PyTorch's rules treat alike, whatever cuDNN says.
func (l Line) regime(step int64) string {
	c := l.Case(step)
	if c.Validate() != nil {
		return "invalid"
	}
	o, sample := l.target.ByRules(c), c
	sample.Batch = 1
	return fmt.Sprint(o.Native, o.Unsupported == "", o.OOM == nil, c.PastInt32(), sample.PastInt32())
}

// Edges returns, in order, the steps from low to high on both sides of each
// change in how PyTorch's rules treat the case. It does not ask cuDNN.
func (l Line) Edges(low, high int64) []int64 {
	var edges []int64
	for low < high {
		// A stride of an eighth sees a regime that returns, such as one limit lifted by another.
		regime, next := l.regime(low), min(low+max(1, low/8), high)
		if l.regime(next) != regime {
			next = firstStep(low+1, next, func(step int64) bool { return l.regime(step) != regime })
			edges = append(edges, next-1, next)
		}
		low = next
	}
	return slices.Compact(edges)
}

// denseSteps is about how many steps that cuDNN answers at once are tried.
const denseSteps = 512

// Seeds returns the steps that a search starts with.
func (l Line) Seeds() []int64 {
	seeds := append(l.Edges(l.First, l.Last), l.Last)
	costly := firstStep(l.First, l.Last,
		func(step int64) bool { c := l.Case(step); return c.Validate() != nil || c.PastInt32() })
	for step := l.First; step < costly; step += max(1, min((costly-l.First)/denseSteps, step/8)) {
		seeds = append(seeds, step)
	}
	for step := costly; step < l.Last; step *= 2 {
		seeds = append(seeds, step, step+1) // Past 32-bit indices, odd and even counts get different plans.
	}
	return seeds
}

// Plan plans the steps that have no record yet, on all workers.
func (l Line) Plan(ctx context.Context, steps ...int64) error {
	steps = slices.DeleteFunc(slices.Clone(steps), func(step int64) bool { return l.Planned[step] != nil })
	jobs := each.Map(steps, func(step int64) engine.Job { return engine.Job{Case: l.Case(step), Spec: l.target.Spec} })
	records, err := l.target.Engine().RunEach(ctx, jobs)
	for i := range records {
		l.Planned[steps[i]] = &records[i]
	}
	return err
}

// Around returns the records of the line's own case, and of those within so many steps of it.
func (l Line) Around(ctx context.Context, reach int64) (records []results.Record, err error) {
	var steps []int64
	for step := max(l.First, l.Start()-reach); step <= l.Start()+reach; step++ {
		steps = append(steps, step)
	}
	if err := l.Plan(ctx, steps...); err != nil {
		return nil, err
	}
	return each.Map(steps, func(step int64) results.Record { return *l.Planned[step] }), nil
}
