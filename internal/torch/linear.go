package torch

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// Linear is a layer whose patches do not overlap, computed by F.linear on them. It calls no convolution.
func (s *Split) Linear() {
	c := s.whole
	isOnePatch, isLast := slices.Equal(c.Kernel, c.Size), c.Layout == conv.ChannelsLast
	covered := c // the part of the input that the patches cover
	covered.Size = c.OutputSize()
	for axis, kernel := range c.Kernel {
		covered.Size[axis] *= kernel
	}
	var patches, weight ID
	if isLast || !isOnePatch {
		patches = s.copy(covered.InputBytes())
	}
	if isLast {
		weight = s.copy(c.WeightBytes())
	}
	y := s.Alloc("output", Output, c.OutputBytes())
	if c.Bias {
		s.UseCuBLASLt(false)
	} else {
		s.UseCuBLAS(false)
	}
	if !s.train {
		s.freeAll(patches, weight)
	}
	isReordered := !isLast && c.OutputSize().Volume() > 1 // The product has its channels last.
	if isReordered {
		s.Alloc("output", Output, c.OutputBytes())
		s.Free(y)
	}
	if !s.train {
		return
	}
	s.Alloc("output gradient", Gradient, c.OutputBytes())
	var rows ID
	if isReordered && c.Batch > 1 {
		rows = s.copy(c.OutputBytes())
	}
	gradient := s.Alloc("input gradient", Gradient, covered.InputBytes())
	s.UseCuBLAS(true)
	s.Alloc("weight gradient", Gradient, c.WeightBytes())
	s.Alloc("bias gradient", Gradient, c.BiasBytes())
	s.freeAll(rows, patches, weight)
	for axis := c.Dims - 1; axis >= 0 && !isOnePatch; axis-- { // Each unfold makes a gradient of its own input.
		covered.Size[axis] = c.Size[axis]
		folded := s.Alloc("input gradient", Gradient, covered.InputBytes())
		s.Free(gradient)
		gradient = folded
	}
}
