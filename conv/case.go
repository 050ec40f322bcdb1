// Package conv describes one convolution: its shapes, sizes, validity and
// spelling. Names and defaults are those of torch.nn.Conv3d. It does no I/O.
package conv

import (
	"cmp"
	"slices"
)

// A Case is a convolution layer, its input, and the pass to run.
//
// Start from [Default] or [New], set fields, then call [Case.Normalize] and
// [Case.Validate]. The size methods need a normalised, valid case. No method
// writes into a Shape, so copies of a Case may share them.
type Case struct {
	Batch       int64 `json:"batch"`
	InChannels  int64 `json:"in_channels"`
	OutChannels int64 `json:"out_channels"`
	Groups      int64 `json:"groups"`
	// Dims is the number of spatial dimensions, 1 to 3. Zero means that of
	// the first shape with several numbers, or else 3.
	Dims          int   `json:"dims"`
	Size          Shape `json:"size"`
	Kernel        Shape `json:"kernel"`
	Stride        Shape `json:"stride"`
	Padding       Shape `json:"padding"`
	Dilation      Shape `json:"dilation"`
	OutputPadding Shape `json:"output_padding"`
	// PaddingSame is padding="same". Padding then holds what goes before each
	// axis, and [Case.PaddingAfter] gives what goes after it.
	PaddingSame   bool        `json:"padding_same"`
	PaddingMode   PaddingMode `json:"padding_mode"`
	DType         DType       `json:"dtype"`
	Layout        Layout      `json:"layout"`
	Pass          Pass        `json:"pass"`
	Bias          bool        `json:"bias"`
	TF32          bool        `json:"tf32"`
	Transposed    bool        `json:"transposed"`
	Deterministic bool        `json:"deterministic"`
	Benchmark     bool        `json:"benchmark"`
}

// Default returns a case that lacks only its channels, size and kernel.
func Default() Case {
	return Case{
		Batch: 1, Groups: 1,
		PaddingMode: Zeros, DType: FP32, Layout: Contiguous, Pass: Forward,
		Bias: true, TF32: true,
	}
}

// New returns a normalised case with as many dimensions as size has, and
// defaults for all else. A kernel of one number stands for every dimension.
func New(inChannels, outChannels int64, size, kernel Shape) Case {
	c := Default()
	c.InChannels, c.OutChannels, c.Dims, c.Size, c.Kernel = inChannels, outChannels, len(size), size, kernel
	return c.Normalize()
}

// Normalize returns c with Dims set, absent shapes at their defaults, shapes
// of one number repeated for each dimension, and "same" padding worked out.
// It accepts any case, and leaves what is wrong for [Case.Validate].
func (c Case) Normalize() Case {
	if c.Dims == 0 {
		c.Dims = cmp.Or(c.dimsOfShapes(), MaxDims)
	}
	if c.Dims < 1 || c.Dims > MaxDims {
		return c
	}
	c.Size, c.Kernel = c.Size.spread(c.Dims), c.Kernel.spread(c.Dims)
	c.Stride, c.Dilation = c.Stride.or(1).spread(c.Dims), c.Dilation.or(1).spread(c.Dims)
	c.Padding, c.OutputPadding = c.Padding.or(0).spread(c.Dims), c.OutputPadding.or(0).spread(c.Dims)
	if c.PaddingSame && len(c.Kernel) == c.Dims && len(c.Dilation) == c.Dims {
		c.Padding = make(Shape, c.Dims)
		for i := range c.Padding {
			c.Padding[i] = c.reach(i) / 2
		}
	}
	return c
}

// dimsOfShapes returns the length of the first shape that has several numbers, or 0.
func (c *Case) dimsOfShapes() int {
	for _, s := range [...]Shape{c.Size, c.Kernel, c.Stride, c.Padding, c.Dilation, c.OutputPadding} {
		if len(s) > 1 {
			return len(s)
		}
	}
	return 0
}

// Equal reports whether two normalised cases are the same in every key.
func (c Case) Equal(d Case) bool {
	return !slices.ContainsFunc(keys, func(k key) bool { return k.get(&c) != k.get(&d) })
}
