package conv

import (
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/units"
)

// reach is how far the dilated kernel extends past its first element on an axis.
func (c Case) reach(axis int) int64 {
	return units.Mul(max(c.Dilation[axis], 0), max(c.Kernel[axis]-1, 0))
}

// PaddingAfter returns the padding at the end of each axis. It differs from
// Padding, by 1, only where "same" padding cannot be split evenly.
func (c Case) PaddingAfter() Shape {
	if !c.PaddingSame {
		return c.Padding
	}
	after := make(Shape, c.Dims)
	for i := range after {
		after[i] = c.reach(i) - c.Padding[i]
	}
	return after
}

// PaddedSize returns the input's spatial size with the padding on both ends.
func (c Case) PaddedSize() Shape {
	size := make(Shape, c.Dims)
	for i, after := range c.PaddingAfter() {
		size[i] = add(c.Size[i], add(c.Padding[i], after))
	}
	return size
}

// OutputSize returns the output's spatial size.
func (c Case) OutputSize() Shape {
	out := c.PaddedSize()
	for i, padded := range out {
		if c.Transposed {
			full := add(add(units.Mul(c.Size[i]-1, c.Stride[i]), c.reach(i)), add(c.OutputPadding[i], 1))
			out[i] = full - units.Mul(2, c.Padding[i])
		} else {
			out[i] = (padded-c.reach(i)-1)/c.Stride[i] + 1
		}
	}
	return out
}

func (c Case) activationBytes(channels int64, size Shape) int64 {
	return Shape{c.Batch, channels, size.Volume(), c.DType.Bytes()}.Volume()
}

// InputBytes returns the size of the input tensor.
func (c Case) InputBytes() int64 { return c.activationBytes(c.InChannels, c.Size) }

// OutputBytes returns the size of the output tensor.
func (c Case) OutputBytes() int64 { return c.activationBytes(c.OutChannels, c.OutputSize()) }

// WeightBytes returns the size of the weight tensor.
func (c Case) WeightBytes() int64 {
	return Shape{c.OutChannels, c.InChannels / c.Groups, c.Kernel.Volume(), c.DType.Bytes()}.Volume()
}

// BiasBytes returns the size of the bias, or 0 if there is none.
func (c Case) BiasBytes() int64 {
	if !c.Bias {
		return 0
	}
	return units.Mul(c.OutChannels, c.DType.Bytes())
}

// TensorBytes returns the size of the tensors that the pass holds whichever
// algorithm runs: its operands and results, with no copy and no workspace.
func (c Case) TensorBytes() int64 {
	x, params := c.InputBytes(), add(c.WeightBytes(), c.BiasBytes())
	total := add(add(x, params), c.OutputBytes())
	switch c.Pass {
	case DataGrad:
		return add(total, x)
	case WeightGrad:
		return add(total, params)
	case Train:
		return units.Mul(total, 2)
	default:
		return total
	}
}

// FLOPs returns the operations of the direct algorithm, with a multiply-add as two.
func (c Case) FLOPs() float64 {
	positions := c.OutputSize()
	if c.Transposed {
		positions = c.Size
	}
	flops := 2 * float64(c.Batch) * float64(positions.Volume()) * float64(c.WeightBytes()/c.DType.Bytes())
	if c.Pass == Train {
		return 3 * flops
	}
	return flops
}

// LargestTensor returns the elements of the input or the output, whichever has more.
func (c Case) LargestTensor() int64 { return max(c.InputBytes(), c.OutputBytes()) / c.DType.Bytes() }

// PastInt32 reports whether the input or the output is too large for 32-bit indices.
func (c Case) PastInt32() bool { return c.LargestTensor() > math.MaxInt32 }

// InputShape returns the whole shape of the input: the batch, the channels and the size.
func (c Case) InputShape() Shape { return slices.Concat(Shape{c.Batch, c.InChannels}, c.Size) }
