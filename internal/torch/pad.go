package torch

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// needsPaddedCopy reports whether a module pads its input itself, before the convolution.
func needsPaddedCopy(c *conv.Case) bool {
	return c.PaddingMode != conv.Zeros || !slices.Equal(c.Padding, c.PaddingAfter())
}

// pad makes the padded copy of an input x of the given size.
func (o *operator) pad(c *conv.Case, x Tensor, size product) Tensor {
	if c.PaddingMode == conv.Zeros || o.env.Release.Bare() {
		return Tensor{ID: o.tensor("padded input", Copy, o.x), Layout: x.Layout}
	}
	o.checkPad(c, size.elements(), false)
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
	if c.PaddingMode == conv.Zeros || o.env.Release.Bare() {
		return Tensor{ID: o.tensor("input gradient", Gradient, size), Layout: padded.Layout}
	}
	if c.PaddingMode == conv.Circular {
		return o.unwrap(c, padded.ID, size)
	}
	o.checkPad(c, o.x.elements(), true)
	gradient := Tensor{ID: o.tensor("input gradient", Gradient, size), Layout: conv.Contiguous}
	if c.PaddingMode == conv.Reflect && c.Dims == 2 {
		o.Free(o.dense("padded input gradient copy", &padded, o.x, conv.Contiguous))
	}
	return gradient
}

// unwrap is unpad for circular padding, which has no kernel: it is a chain of
// copies between slices, and autograd undoes each with a whole new gradient.
func (o *operator) unwrap(c *conv.Case, whole ID, size product) Tensor {
	for axis, after := range c.PaddingAfter() {
		for _, width := range [...]int64{after, c.Padding[axis]} {
			if width == 0 {
				continue
			}
			edge := o.x
			edge[2] = edge[2] / (c.Size[axis] + c.Padding[axis] + after) * width
			next := o.tensor("padded input gradient copy", Copy, o.x)
			part := o.tensor("gradient of an edge", Copy, edge)
			o.freeAll(o.tensor("zeros for an edge", Copy, edge), whole)
			spread := o.tensor("padded gradient of an edge", Copy, o.x)
			o.Free(part)
			whole = next
			if !o.rules.addsInPlace {
				whole = o.tensor("sum of padded gradients", Copy, o.x)
				o.Free(next)
			}
			o.Free(spread)
		}
	}
	rest := o.tensor("padded input gradient copy", Copy, o.x)
	gradient := o.tensor("unpadded gradient", Copy, size)
	o.freeAll(whole, rest)
	for axis := range c.Dims { // Each axis of the input was sliced once.
		name, kind, previous := "unpadded gradient", Copy, gradient
		if axis == c.Dims-1 {
			name, kind = "input gradient", Gradient
		}
		gradient = o.tensor(name, kind, size)
		o.Free(previous)
	}
	return Tensor{ID: gradient, Layout: conv.Contiguous}
}

// maxGrid is the most blocks along the second or third axis of a kernel launch.
const maxGrid = 65535

// checkPad refuses a tensor that the padding kernel cannot take.
func (o *operator) checkPad(c *conv.Case, elements int64, backward bool) {
	if c.PaddingMode == conv.Replicate && c.DType == conv.BF16 && !o.rules.replicateBF16 {
		o.refuse("PyTorch %s has no replicate padding for bf16; 2.2 has", o.env.Release.Version)
	}
	reason := o.env.Release.refusesPadding(padding{c.PaddingMode, c.Dims, backward, elements, max(c.Batch, c.InChannels)})
	if reason != "" {
		o.refuse("%s", reason)
	}
}

// A padding is one pass of a padding kernel.
type padding struct {
	mode     conv.PaddingMode
	dims     int
	backward bool
	elements int64 // of the tensor that the pass reads
	rows     int64 // the larger of the batch and the channels
}

func (r Release) refusesPadding(p padding) string {
	gridIsFree := r.rules.reflect1DGrid
	if p.mode == conv.Reflect && p.dims == 1 && p.rows > maxGrid && (!gridIsFree[0] || p.backward && !gridIsFree[1]) {
		return fmt.Sprintf("the 1d reflect padding of PyTorch %s takes at most %d channels or samples", r.Version, maxGrid)
	}
	limited := p.mode == conv.Reflect ||
		p.mode == conv.Replicate && (p.dims == 2 || p.dims == 1 && !r.rules.replicate1D64 || p.dims == 3 && p.backward)
	if limited && p.elements >= maxIndex {
		return fmt.Sprintf("PyTorch's %dd %s padding has 32-bit indices, and a tensor has %d elements",
			p.dims, p.mode, p.elements)
	}
	return ""
}
