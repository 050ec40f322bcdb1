package torch

import (
	"math"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/warning"
)

// columns returns the size of the column buffer: one sample of one group, unfolded.
func (o *operator) columns() product {
	positions := o.y[2]
	if o.transposed {
		positions = o.x[2]
	}
	return product{o.w[1], o.w[2], positions, o.w[3]}
}

// hasColumns reports whether a pass makes a column buffer. Some skip it where it would equal their input.
func (o *operator) hasColumns(pass conv.Pass) bool {
	p := &o.problem
	pointwise := o.w[2] == 1 && conv.Shape(p.Stride[:p.Dims]).All(1) &&
		conv.Shape(p.Padding[:p.Dims]).All(0) && !o.dilated()
	switch o.backend {
	case depthwise:
		return false
	case slow2D:
		return !pointwise || pass != conv.Forward
	case slowTransposed:
		return !pointwise || pass == conv.Forward
	default:
		return true
	}
}

// nativeStep lists a native pass, and refuses what its kernels cannot index.
func (o *operator) nativeStep(pass conv.Pass) {
	step := Step{Pass: pass, Problem: o.problemOf(pass), Rank: -1, Known: true}
	if o.hasColumns(pass) {
		step.Workspace = o.columns().bytes()
	}
	if step.Workspace == math.MaxInt64 {
		o.Warnings.Add(warning.SizeOverflow, "the column buffer is past the largest 64-bit size, which stands in for it")
	}
	o.Steps = append(o.Steps, step)

	p, columns := &step.Problem, o.columns()
	if o.backend == depthwise {
		if n := max(o.x.elements(), o.y.elements()); n > maxIndex || n == maxIndex && p.Dims == 2 {
			o.refuse("PyTorch's %s has 32-bit indices, and a tensor has %d elements", o.Kernel, n)
		}
		return
	}
	side := max(columns[0]*columns[1], columns[2], o.w[0]/p.Groups)
	if o.transposed && o.bias && pass == conv.Forward {
		side = max(side, o.y[2]) // The bias is spread by a multiply.
	}
	if side > maxIndex {
		o.refuse("PyTorch's %s would multiply a matrix with a side of %d, and cuBLAS takes at most %d",
			o.Kernel, side, maxIndex)
	}
	if n := o.w[1] * conv.Shape(p.Size[:p.Dims]).Volume(); p.Dims == 3 && p.Pass == conv.DataGrad && n > math.MaxUint32 {
		o.refuse("PyTorch's %s cannot fold columns into a sample of %d elements; the most is %d",
			o.Kernel, n, uint32(math.MaxUint32))
	}
}

// columnBuffer makes the column buffer, if the pass has one.
func (o *operator) columnBuffer(pass conv.Pass) ID {
	if !o.hasColumns(pass) {
		return 0
	}
	return o.tensor("column buffer", Workspace, o.columns())
}

// slowForwardOf computes one group, or all where there is one.
func (o *operator) slowForwardOf(s *sizes, names *resultNames) ID {
	var y, ones ID
	if o.backend == slowTransposed && o.problem.Dims == 3 {
		// The output starts with the input's shape, and a resize never shrinks a storage.
		if s.y.bytes() > s.x.bytes() {
			first := o.tensor("output before its resize", Copy, s.x)
			y = o.tensor(names.output, Output, s.y)
			o.Free(first)
		} else {
			y = o.tensor(names.output, Output, s.x)
		}
	} else {
		y = o.tensor(names.output, Output, s.y)
	}
	columns := o.columnBuffer(conv.Forward)
	if o.transposed && o.bias {
		ones = o.tensor("ones for the bias", Workspace, product{1, 1, s.y[2], s.y[3]})
	}
	o.UseCuBLAS(false)
	o.freeAll(ones, columns)
	return y
}

// slowBackwardOf computes the gradients of one group, or of all where there is one.
func (o *operator) slowBackwardOf(s *sizes, names *resultNames, gy Tensor, want Mask) (g Gradients) {
	copyGY := func() ID { own := gy; return o.dense("output gradient copy", &own, s.y, conv.Contiguous) }
	var gyCopy, columns ID
	switch o.backend {
	case slow2D:
		gyCopy = copyGY()
		g.Input = o.gradient(want.Input, names.input, s.x)
		if want.Input {
			columns = o.columnBuffer(conv.DataGrad)
			o.UseCuBLAS(true)
		}
		g.Bias = o.biasGradient(want.Bias, names.bias, Tensor{}, s)
		g.Weight = o.gradient(want.Weight, names.weight, s.w)
		if want.Weight {
			if columns == 0 {
				columns = o.columnBuffer(conv.WeightGrad)
			}
			o.UseCuBLAS(true)
		}
	case slowDilated:
		gyCopy = copyGY()
		g.Input = o.gradient(want.Input, names.input, s.x)
		g.Weight = o.gradient(want.Weight, names.weight, s.w)
		g.Bias = o.gradient(want.Bias, names.bias, s.b)
		if want.Input || want.Weight {
			columns = o.columnBuffer(conv.DataGrad)
			o.UseCuBLAS(true)
		}
		if want.Bias {
			part := o.tensor("bias gradient of a sample", Gradient, s.b)
			o.sumChannels(biasSums, product{1, s.y[1], s.y[2], s.y[3]}, false)
			o.Free(part)
		}
	default:
		if want.Input {
			gyCopy = copyGY()
			g.Input = o.result(names.input, Gradient, s.x)
			columns = o.columnBuffer(conv.DataGrad)
			o.UseCuBLAS(true)
			o.freeAll(columns, gyCopy)
		}
		g.Weight = o.gradient(want.Weight, names.weight, s.w)
		g.Bias = o.gradient(want.Bias, names.bias, s.b)
		if want.Weight || want.Bias {
			gyCopy, columns = copyGY(), o.columnBuffer(conv.WeightGrad)
		}
		if want.Weight {
			o.UseCuBLAS(true)
		}
		if want.Bias {
			o.sumChannels(biasSums, s.y, false)
		}
	}
	o.freeAll(columns, gyCopy)
	return g
}

func (o *operator) depthwiseForward(x, w Tensor) (y Tensor) {
	xCopy := o.dense("input copy", &x, o.x, conv.Contiguous)
	if o.problem.Dims == 3 {
		y = o.result("output", Output, o.y)
	}
	wCopy := o.dense("weight copy", &w, o.w, conv.Contiguous)
	if o.problem.Dims == 2 {
		y = o.result("output", Output, o.y)
	}
	o.freeAll(wCopy, xCopy)
	return y
}

func (o *operator) depthwiseBackward(gy, x, w Tensor, want Mask) (g Gradients) {
	var xCopy, wCopy ID
	given := gy
	if o.problem.Dims == 3 {
		g.Input = o.gradient(want.Input, "input gradient", o.x)
		g.Weight = o.gradient(want.Weight, "weight gradient", o.w)
	}
	gyCopy := o.dense("output gradient copy", &gy, o.y, conv.Contiguous)
	if want.Weight {
		xCopy = o.dense("input copy", &x, o.x, conv.Contiguous)
	}
	if o.problem.Dims == 2 {
		g.Weight = o.gradient(want.Weight, "weight gradient", o.w)
	}
	o.Free(xCopy)
	if want.Input {
		wCopy = o.dense("weight copy", &w, o.w, conv.Contiguous)
	}
	if o.problem.Dims == 2 {
		g.Input = o.gradient(want.Input, "input gradient", o.x)
	}
	o.freeAll(wCopy, gyCopy)
	g.Bias = o.biasGradient(want.Bias, "bias gradient", given, &o.sizes)
	return g
}
