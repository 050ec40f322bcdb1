package torch

import "github.com/convcliff/convcliff/conv"

// needsPaddedCopy reports whether a module pads its input itself, before the convolution.
func needsPaddedCopy(c *conv.Case) bool {
	if c.PaddingMode != conv.Zeros {
		return true
	}
	for i := 0; c.PaddingSame && i < c.Dims; i++ {
		if c.Dilation[i]*(c.Kernel[i]-1)%2 == 1 {
			return true
		}
	}
	return false
}

// pad makes the padded copy of an input x of the given size.
func (o *operator) pad(c *conv.Case, x Tensor, size product) Tensor {
	if c.PaddingMode == conv.Zeros || o.env.Release.Bare() {
		return Tensor{ID: o.tensor("padded input", Copy, o.x), Layout: x.Layout}
	}
	o.checkPadIndices(c, size.elements(), false)
	padded := Tensor{ID: o.tensor("padded input", Copy, o.x), Layout: conv.Contiguous}
	if c.PaddingMode == conv.Reflect {
		o.Free(o.dense("input copy", &x, size, conv.Contiguous))
	}
	return padded
}

// unpad turns the padded copy's gradient, which it frees, into the input's.
func (o *operator) unpad(c *conv.Case, padded Tensor, size product) Tensor {
	o.log[padded.ID-1].Name = "padded input gradient"
	defer o.Free(padded.ID)
	if !o.env.Release.Bare() {
		o.checkPadIndices(c, o.x.elements(), true)
	}
	return Tensor{ID: o.tensor("input gradient", Gradient, size), Layout: conv.Contiguous}
}

// checkPadIndices refuses a tensor that the padding kernel cannot index.
func (o *operator) checkPadIndices(c *conv.Case, elements int64, backward bool) {
	limited := c.PaddingMode == conv.Reflect ||
		c.PaddingMode == conv.Replicate && (c.Dims == 2 || c.Dims == 1 && !o.rules.replicate1D64 || c.Dims == 3 && backward)
	if limited && elements >= maxIndex {
		o.refuse("PyTorch's %dd %s padding has 32-bit indices, and a tensor has %d elements", c.Dims, c.PaddingMode, elements)
	}
}
