package torch

import "github.com/convcliff/convcliff/conv"

func (o *operator) cudnnForward(x, w Tensor) Tensor {
	layout := o.problem.Layout
	xCopy := o.dense("input copy", &x, o.x, layout)
	y := o.result("output", Output, o.y)
	wCopy := o.dense("weight copy", &w, o.w, layout)
	o.cudnnStep(conv.Forward, "workspace", Operands{x.ID, w.ID, y.ID})
	o.freeAll(wCopy, xCopy)
	return y
}

func (o *operator) cudnnBackward(gy, x, w Tensor, want Mask) (g Gradients) {
	var xCopy, gyCopy ID
	given := gy
	if want.Weight {
		xCopy = o.dense("input copy", &x, o.x, o.problem.Layout)
	}
	// The gradient first takes the input's layout. Each pass then takes that of its own two operands.
	switch like := layoutIf(suggestsLast(x, o.x)); {
	case !want.Input && !want.Weight, o.env.Release.Bare():
	case !o.rules.lateGradientCopy || o.transposed:
		gyCopy = o.dense("output gradient copy", &gy, o.y, like)
	case layoutIf(suggestsLast(gy, o.y)) != like:
		gyCopy = o.tensor("output gradient copy", Copy, o.y)
		gy = Tensor{ID: gyCopy, Layout: like}
	}
	if want.Input {
		own, layout := gy, o.useLayout(suggestsLast(gy, o.y) || suggestsLast(w, o.w))
		g.Input = o.result("input gradient", Gradient, o.x)
		wCopy := o.dense("weight copy", &w, o.w, layout)
		lateCopy := o.dense("output gradient copy", &own, o.y, layout)
		o.cudnnStep(conv.DataGrad, "dgrad workspace", Operands{g.Input.ID, w.ID, own.ID})
		o.freeAll(lateCopy, wCopy)
	}
	if want.Weight {
		layout := o.useLayout(suggestsLast(gy, o.y) || suggestsLast(x, o.x))
		lateCopy := o.dense("output gradient copy", &gy, o.y, layout)
		g.Weight = o.result("weight gradient", Gradient, o.w)
		o.cudnnStep(conv.WeightGrad, "wgrad workspace", Operands{x.ID, g.Weight.ID, gy.ID})
		o.Free(lateCopy)
	}
	o.freeAll(gyCopy, xCopy)
	g.Bias = o.biasGradient(want.Bias, "bias gradient", given, &o.sizes)
	return g
}

// useLayout sets the layout of cuDNN's next pass, given whether an operand
// suggests channels-last. PyTorch never takes that for fp64.
func (o *operator) useLayout(channelsLast bool) conv.Layout {
	if !o.env.Release.Bare() {
		o.problem.Layout = layoutIf(channelsLast && o.problem.DType != conv.FP64)
	}
	return o.problem.Layout
}

// cudnnStep runs one pass. The legacy API takes a batch past 32-bit indices in chunks.
func (o *operator) cudnnStep(pass conv.Pass, name string, operands Operands) {
	p := o.problemOf(pass)
	if !o.rules.legacyAPI || max(o.x.elements(), o.y.elements()) <= maxIndex {
		o.Steps = append(o.Steps, o.launch(pass, &p, name, Launch{len(o.Steps), p.Batch, operands}))
		return
	}
	var most int64 // elements in a chunk
	var sum, part ID
	switch p.Pass {
	case conv.Forward:
		most = 1 << 28
	case conv.DataGrad:
		most = 1 << 27
	default:
		most = 1 << 29
		sum = o.tensor("weight gradient sum", Gradient, product{o.w[0], o.w[1], o.w[2], max(o.w[3], 4)})
		part = o.tensor("weight gradient of a chunk", Gradient, o.w)
		operands.Weight = part
	}
	batch := p.Batch
	p.Batch = max(1, most/o.sample())
	step := len(o.Steps)
	o.Steps = append(o.Steps, o.launch(pass, &p, name, Launch{step, p.Batch, operands}))
	p.Batch = batch % p.Batch
	if p.Batch > 0 {
		o.launch(pass, &p, name+" of the last chunk", Launch{step, p.Batch, operands})
	}
	o.freeAll(part, sum)
}

// A Launch is a call to cuDNN, which happens while its workspace is allocated.
type Launch struct {
	Step int // in its operator's Steps
	// Batch is smaller than the step's for the chunk that ends a batch under the legacy API.
	Batch int64
	Operands
}

// Operands are the buffers on a layer's input's side, its weight's and its output's.
type Operands struct{ Input, Weight, Output ID }

// launch executes a pass, and marks its workspace with the call.
func (o *operator) launch(pass conv.Pass, p *conv.Problem, name string, call Launch) Step {
	step := o.execute(pass, p, name)
	if step.Known {
		o.log[len(o.log)-1].Launch = &call
	}
	return step
}
