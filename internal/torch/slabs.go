package torch

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// BatchAxis stands in the place of a spatial axis, for slabs of whole samples.
const BatchAxis = -1

// dividedSize returns the size whose rows are shared out among slabs. The other side's rows overlap.
func dividedSize(c conv.Case) conv.Shape {
	if c.Transposed {
		return c.Size
	}
	return c.OutputSize()
}

func dividedLength(c conv.Case, axis int) int64 {
	if axis == BatchAxis {
		return c.Batch
	}
	return dividedSize(c)[axis]
}

// LongestAxis returns the spatial axis along which slabs overlap least.
func LongestAxis(c conv.Case) int {
	size := dividedSize(c)
	return slices.Index(size, slices.Max(size))
}

// withLength returns a shape with one number replaced.
func withLength(s conv.Shape, axis int, n int64) conv.Shape {
	s = slices.Clone(s)
	s[axis] = n
	return s
}

// SlabsOf returns the convolutions that compute a case in at most so many slabs. They have no bias.
func SlabsOf(c conv.Case, count int64, axis int) (parts []conv.Case) {
	common := c
	common.Bias, common.PaddingSame, common.PaddingMode = false, false, conv.Zeros
	if c.PaddingMode != conv.Zeros {
		common.Padding = make(conv.Shape, c.Dims)
	}
	// What the kernel cannot pad is in the slab's copy.
	common.Size = c.PaddedSize()
	for i, padding := range common.Padding {
		common.Size[i] -= 2 * padding
	}
	length := dividedLength(c, axis)
	step := divideUp(length, count)
	for first := int64(0); first < length; first += step {
		part, rows := common, min(step, length-first)
		if axis == BatchAxis {
			part.Batch = rows
		} else {
			if !c.Transposed {
				rows = (rows-1)*c.Stride[axis] + c.Dilation[axis]*(c.Kernel[axis]-1) + 1
			}
			part.Size = withLength(common.Size, axis, rows)
			part.Padding = withLength(common.Padding, axis, 0)
			part.OutputPadding = withLength(c.OutputPadding, axis, 0)
		}
		parts = append(parts, part)
	}
	return parts
}

// Slabs is conv_in_slabs, of python/convcliff/_slabs.py.
func (s *Split) Slabs(count int64, axis int) { s.slabs(s.whole, s.whole.Layout, count, axis) }

// slabs follows convolve_in_slabs on an input of a layout. In training it returns the input's gradient.
func (s *Split) slabs(c conv.Case, layout conv.Layout, count int64, axis int) Tensor {
	if c.Dims == 1 {
		layout = conv.Contiguous
	}
	parts := SlabsOf(c, count, axis)
	var y Tensor
	for _, part := range parts {
		x := s.cutInput(c, part, layout, axis)
		result := s.forward(part, x, s.weight)
		s.Free(x.ID)
		if y.ID == 0 {
			y = s.zeros("output", Output, c.OutputBytes(), result.Layout)
		}
		s.Free(result.ID)
	}
	if !s.train {
		return Tensor{}
	}

	gy := Tensor{ID: s.Alloc("output gradient", Gradient, c.OutputBytes()), Layout: y.Layout}
	o := s.operator(&c, nil)
	o.biasGradient(c.Bias, "bias gradient", gy, &o.sizes)
	gx := s.zeros("input gradient", Gradient, c.InputBytes(), layout)
	sum := s.Alloc("weight gradient sum", Gradient, c.WeightBytes()/c.DType.Bytes()*max(c.DType.Bytes(), 4))
	for _, part := range parts {
		gySlab := s.zeros("copy", Copy, part.OutputBytes(), y.Layout)
		x := s.cutInput(c, part, layout, axis)
		g := s.backward(part, gySlab, x, s.weight)
		s.freeAll(x.ID, gySlab.ID)
		if c.PaddingMode != conv.Zeros {
			s.throughPadding(c, part, axis)
		}
		s.freeAll(g.Input.ID, g.Weight.ID)
	}
	if c.DType.Bytes() < 4 {
		s.Alloc("weight gradient", Gradient, c.WeightBytes())
		s.Free(sum)
	}
	return gx
}

// zeros makes a tensor in the image of one element, as _zeros does.
func (s *Split) zeros(name string, kind Kind, bytes int64, layout conv.Layout) Tensor {
	element := s.copy(s.whole.DType.Bytes())
	defer s.Free(element)
	return Tensor{ID: s.Alloc(name, kind, bytes), Layout: layout}
}

// cutInput makes the input of a part of c.
func (s *Split) cutInput(c, part conv.Case, layout conv.Layout, axis int) Tensor {
	if c.PaddingMode == conv.Zeros {
		return s.zeros("copy", Copy, part.InputBytes(), layout)
	}
	gathered := s.copy(gatheredBytes(c, part, axis))
	defer s.Free(gathered)
	return s.padded(part.InputBytes())
}

// throughPadding pads a slab again, to take its gradient back through the padding.
func (s *Split) throughPadding(c, part conv.Case, axis int) {
	gathered := s.copy(gatheredBytes(c, part, axis))
	padded := s.copy(part.InputBytes())
	cropped := s.copy(gatheredBytes(c, part, axis))
	s.freeAll(padded, gathered, cropped)
}

// gatheredBytes returns the size of a part's rows, before the other axes are padded.
func gatheredBytes(c, part conv.Case, axis int) int64 {
	c.Batch = part.Batch
	if axis != BatchAxis {
		c.Size = withLength(c.Size, axis, part.Size[axis])
	}
	return c.InputBytes()
}
