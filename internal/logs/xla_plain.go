package logs

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// plainCall reads a convolution that has not been through XLA's GPU compiler. HLO has only the forward
// pass, in which a framework spells its gradients too, so this undoes that spelling.
func (h *hloConvolution) plainCall() *call {
	// A weight gradient sums over the batch, so the input's batch and channels have changed places.
	isWeightGrad := strings.Index(h.lhsLabels, "f") < strings.Index(h.lhsLabels, "b")
	isDilated := !h.lhsDilation.All(1)
	lhs, rhs := h.lhs.ordered(h.lhsLabels, "bf"), h.rhs.ordered(h.rhsLabels, "oi")
	result := h.result.ordered(h.resultLabels, "bf")
	if len(lhs.dims) == 0 || len(rhs.dims) != len(lhs.dims) || len(result.dims) != len(lhs.dims) {
		return &call{x: lhs}
	}

	c := &call{padBefore: h.padBefore, padAfter: h.padAfter}
	var kernel tensor
	var groups int64
	isBackwards := false // It runs from y to x.
	switch {
	case isWeightGrad:
		c.pass, c.x, c.y, kernel = conv.WeightGrad, lhs.exchanged(), rhs.exchanged(), result
		c.stride, c.dilation = h.rhsDilation, h.stride
		groups = lhs.dims[0] / max(result.dims[0], 1)
		if isDilated { // That of a transposed convolution.
			c.x, c.y, c.stride, isBackwards = c.y, c.x, h.lhsDilation, true
		}
	case h.stride.All(1) && (isDilated || h.isReversed || h.rhs.isReversed):
		c.pass, c.x, c.y, kernel = conv.DataGrad, result, lhs, rhs
		c.stride, c.dilation, isBackwards = h.lhsDilation, h.rhsDilation, true
		groups = lhs.dims[1] / max(rhs.dims[1], 1)
	default:
		c.pass, c.x, c.y, kernel = conv.Forward, lhs, result, rhs
		c.stride, c.dilation, c.isFlipped = h.stride, h.rhsDilation, h.isReversed
		groups = lhs.dims[1] / max(rhs.dims[1], 1)
	}
	// The compiler lays the weight out to suit the input, so its strides here say nothing.
	c.w = tensor{dtype: kernel.dtype}
	c.w.dims = slices.Concat(conv.Shape{c.y.dims[1], c.x.dims[1] / max(groups, 1)}, kernel.dims[2:])
	c.restorePadding(isBackwards)

	isStridedToo := c.pass == conv.Forward || c.pass == conv.WeightGrad && !h.rhsDilation.All(1)
	if isDilated && isStridedToo {
		c.fault = "a case does not both dilate its input and stride over it"
	}
	return c
}

// exchanged returns the tensor with its first two dimensions in each other's place.
func (t tensor) exchanged() tensor {
	t.dims, t.strides = slices.Clone(t.dims), slices.Clone(t.strides)
	t.dims[0], t.dims[1] = t.dims[1], t.dims[0]
	if t.strides != nil {
		t.strides[0], t.strides[1] = t.strides[1], t.strides[0]
	}
	return t
}

// restorePadding works out the forward pass's padding. A gradient's window has only as much after
// the input as is read, so where even padding gives the same output, it is taken to be even.
func (c *call) restorePadding(isBackwards bool) {
	c.padBefore, c.padAfter = slices.Clone(c.padBefore), slices.Clone(c.padAfter)
	for i := range c.padBefore {
		reach := (c.w.dims[2+i] - 1) * c.dilation[i]
		if isBackwards {
			c.padBefore[i] = reach - c.padBefore[i]
		}
		read := (c.y.dims[2+i]-1)*c.stride[i] + reach + 1
		leastAfter := read - c.padBefore[i] - c.x.dims[2+i]
		switch unread := c.padBefore[i] - leastAfter; {
		case unread >= 0 && unread < c.stride[i]:
			c.padAfter[i] = c.padBefore[i]
		case isBackwards:
			c.padAfter[i] = leastAfter
		}
	}
}
