package fit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// A Line is one convolution with a key that moves along a scale.
type Line struct {
	Scale
	Key string
	// First is the first step that is a convolution, and Last the first whose
	// tensors alone pass the capacity, past which nothing can fit.
	First, Last int64

	base  conv.Case
	rules torch.Env
}

// NewLine returns the line through a normalised case along one of [Keys].
func NewLine(c conv.Case, key string, multiple conv.Shape, rules torch.Env) (Line, error) {
	like, err := conv.ParseShape(c.Get(key))
	if err != nil {
		return Line{}, input.Errorf("--vary: a convolution in %d dimensions has no %s; they count from size.0", c.Dims, key)
	}
	l := Line{Key: key, base: c, rules: rules}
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
		return c.Validate() != nil || c.TensorBytes() > rules.Capacity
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

// wide reports whether a tensor is too large for 32-bit indices.
func wide(c conv.Case) bool {
	return max(c.InputBytes(), c.OutputBytes())/c.DType.Bytes() > math.MaxInt32
}

// Costly reports whether cuDNN will take long over a step: a tenth of a second, where others take a millisecond.
func (l Line) Costly(step int64) bool {
	c := l.Case(step)
	return c.Validate() == nil && wide(c) && !torch.Run(c, l.rules, nil).Native
}

// regime is equal for steps that PyTorch's rules treat alike, whatever cuDNN says.
func (l Line) regime(step int64) string {
	c := l.Case(step)
	if c.Validate() != nil {
		return "invalid"
	}
	o, sample := torch.Run(c, l.rules, nil), c
	sample.Batch = 1
	return fmt.Sprint(o.Native, o.Unsupported == "", o.OOM == nil, wide(c), wide(sample))
}

// Edges returns, in order, the steps from low to high on both sides of each
// change in how PyTorch's rules treat the case. It does not ask cuDNN.
func (l Line) Edges(low, high int64) []int64 {
	var edges []int64
	for low < high {
		// A stride of an eighth sees a regime that returns, such as one gate lifted by another.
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

// seeds returns the steps that a search starts with.
func (l Line) seeds() []int64 {
	seeds := append(l.Edges(l.First, l.Last), l.Last)
	costly := firstStep(l.First, l.Last, func(step int64) bool { c := l.Case(step); return c.Validate() != nil || wide(c) })
	for step := l.First; step < costly; step += max(1, min((costly-l.First)/denseSteps, step/8)) {
		seeds = append(seeds, step)
	}
	for step := costly; step < l.Last; step *= 2 {
		seeds = append(seeds, step, step+1) // Past 32-bit indices, odd and even counts get different plans.
	}
	return seeds
}

// Plan adds to planned the record of each step that it lacks.
func (l Line) Plan(ctx context.Context, b *bench.Bench, t bench.Target, steps []int64, planned map[int64]*results.Record) error {
	steps = slices.DeleteFunc(slices.Clone(steps), func(step int64) bool { return planned[step] != nil })
	jobs := make([]bench.Job, len(steps))
	for i, step := range steps {
		jobs[i] = bench.Job{Case: l.Case(step), Target: t}
	}
	records, err := PlanAll(ctx, b, jobs)
	for i := range records {
		planned[steps[i]] = &records[i]
	}
	return err
}

// PlanAll returns the record of each job, in order, using all workers.
func PlanAll(ctx context.Context, b *bench.Bench, jobs []bench.Job) ([]results.Record, error) {
	records := make([]results.Record, 0, len(jobs))
	err := b.RunAll(ctx, slices.Values(jobs), func(some []results.Record) error {
		records = append(records, some...)
		return nil
	})
	return records, err
}
