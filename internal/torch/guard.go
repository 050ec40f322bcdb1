package torch

import (
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

// The limits of the Python package's guard.
const (
	// GuardElements is the most elements of an input or output that it leaves whole.
	GuardElements = maxIndex
	// GuardColumnBytes is the largest column buffer that it lets PyTorch make.
	GuardColumnBytes = 1 << 30
	// GuardSlabsInLimit is how many of its largest slabs make GuardElements.
	GuardSlabsInLimit = 8
)

// GuardSlabs returns how convcliff.guard() computes the convolution of a valid case: in how many slabs, and along
// which spatial axis, or BatchAxis. The count is 1 for a call that it leaves alone.
// python/convcliff/_cliffs.py decides the same as a program runs, and a test holds the two together.
func GuardSlabs(c conv.Case, env Env) (count int64, axis int) {
	// A slab is under the 32-bit limit, so only the other rules can keep it from cuDNN.
	open := *env.Release.rules
	open.limitLifted = span{0, noEnd}
	env.Release.rules = &open
	o := NewLedger(env).operator(&c, nil)
	x, w := Tensor{Layout: c.Layout}, Tensor{Layout: c.Layout}
	if c.Dims == 1 {
		w.Layout = conv.Contiguous
	}
	if c.PaddingMode != conv.Zeros {
		x.Layout = conv.Contiguous
	}
	o.chooseFor(x, w)

	isDepthwise := !c.Transposed && c.Groups > 1 && c.Groups == c.InChannels
	unfolds := o.Native && !isDepthwise
	largest := units.Mul(c.Batch, o.sample())
	elements, columnBytes := largest, int64(0)
	if unfolds || open.legacyAPI && !isDepthwise { // Both take a batch in parts by themselves.
		elements = o.sample()
	}
	if unfolds && c.Kernel.Volume() > 1 {
		columnBytes = o.columns().bytes()
	}
	if elements <= GuardElements && columnBytes <= GuardColumnBytes || max(largest, columnBytes) == math.MaxInt64 {
		return 1, BatchAxis
	}

	wanted := max(divideUp(largest, GuardElements/GuardSlabsInLimit), divideUp(columnBytes, GuardColumnBytes))
	axis = LongestAxis(c)
	if columnBytes <= GuardColumnBytes && c.Batch >= min(wanted, dividedLength(c, axis)) {
		axis = BatchAxis
	}
	length := dividedLength(c, axis)
	return divideUp(length, max(length/wanted, 1)), axis
}

// GuardRules is what the guard must know of a release.
type GuardRules struct {
	LegacyAPI, DeterministicDilationVetoed bool
	// Half3DVetoed holds the first loaded cuDNN from which 16-bit 3D convolutions are kept, and the first after those.
	// Equal versions stand for none.
	Half3DVetoed [2]string
}

// GuardRules returns the release's row in the guard's table.
func (r Release) GuardRules() GuardRules {
	vetoed := r.rules.half3DVetoed
	switch {
	case r.rules.seesLoaded:
	case vetoed.has(r.builtAgainst()):
		vetoed = span{0, noEnd}
	default:
		vetoed = span{}
	}
	return GuardRules{r.LegacyAPI, r.rules.deterministicDilationVetoed, [2]string{spell(vetoed.from), spell(vetoed.below)}}
}

// Guarded is a layer under convcliff.guard(), which sees only the functional call: a padding
// mode is applied to the whole input before it.
func (s *Split) Guarded(count int64, axis int) {
	c := s.whole
	if c.PaddingMode == conv.Zeros {
		s.Slabs(count, axis)
		return
	}
	o := s.operator(&c, nil)
	size := product{c.Batch, c.InChannels, c.Size.Volume(), c.DType.Bytes()}
	padded := o.pad(&c, Tensor{Layout: c.Layout}, size)
	called := c
	called.Size, called.Padding = c.PaddedSize(), slices.Repeat(conv.Shape{0}, c.Dims)
	called.PaddingMode, called.PaddingSame = conv.Zeros, false
	gradient := s.slabs(called, padded.Layout, count, axis)
	s.Free(padded.ID)
	if s.train {
		o.accumulate("input gradient copy", o.unpad(&c, gradient, size), Tensor{Layout: c.Layout}, size)
	}
	if o.Unsupported != "" {
		s.Choices = append(s.Choices, o.Choice)
	}
}
