package torch

import "github.com/convcliff/convcliff/conv"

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
