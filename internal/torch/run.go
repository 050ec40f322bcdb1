package torch

import (
	"sync"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/warning"
)

var ledgers = sync.Pool{New: func() any { return new(Ledger) }}

// Run returns what a fresh process does that makes the input, weight and bias
// of a normalised, valid case, and runs its pass once. The input and the weight
// are in the case's layout, and the output gradient is dense in the output's.
// Many goroutines may call it at once.
func Run(c conv.Case, env Env, plans Planner) Outcome {
	l := ledgers.Get().(*Ledger)
	defer ledgers.Put(l)
	l.reset(env)
	o := l.operator(&c, plans)
	o.run(&c)
	return Outcome{
		Choice: o.Choice, Allocations: l.Allocations(),
		Peak: l.Peak(), Reserved: l.PeakReserved(), TrialPeak: l.TrialPeak(), AtLeast: l.AtLeast(), OOM: l.Failure(),
		PeakRange: l.PeakRange(),
	}
}

func (o *operator) run(c *conv.Case) {
	size := product{c.Batch, c.InChannels, c.Size.Volume(), c.DType.Bytes()}
	input := Tensor{ID: o.tensor("input", Input, size), Layout: c.Layout}
	w := Tensor{ID: o.tensor("weight", Parameter, o.w), Layout: c.Layout}
	if c.Bias {
		o.tensor("bias", Parameter, o.b)
	}
	if c.Dims == 1 && input.channelsLast() && !o.env.Release.Bare() {
		w.Layout = conv.Contiguous
		o.Warnings.Add(warning.LayoutIgnored,
			"PyTorch has no channels-last layout in one dimension: it copies such an input to the contiguous layout")
	}
	x := input
	var padded ID
	if needsPaddedCopy(c) {
		x = o.pad(c, input, size)
		padded = x.ID
	}
	if c.Pass == conv.Forward || c.Pass == conv.Train {
		o.forward(x, w)
	} else {
		o.chooseFor(x, w)
	}
	if c.Pass == conv.Forward {
		o.Free(padded)
		return
	}

	gy := o.result("output gradient", Gradient, o.y)
	parameters := c.Pass != conv.DataGrad
	g := o.backward(gy, x, w, Mask{Input: c.Pass != conv.WeightGrad, Weight: parameters, Bias: parameters && c.Bias})
	o.Free(padded)
	switch {
	case c.Pass == conv.Train && padded == 0:
		o.accumulate("input gradient copy", g.Input, input, size)
		o.accumulate("weight gradient copy", g.Weight, w, o.w)
	case c.Pass == conv.Train:
		o.accumulate("weight gradient copy", g.Weight, w, o.w)
		o.accumulate("input gradient copy", o.unpad(c, g.Input, size), input, size)
	case c.Pass == conv.DataGrad && padded != 0:
		o.unpad(c, g.Input, size)
	}
}

// chooseFor picks the back end as the operators will, with no allocation.
func (o *operator) chooseFor(x, w Tensor) {
	if o.dims == 1 && !o.env.Release.Bare() {
		x.Layout = conv.Contiguous
	}
	o.choose(x, w)
}

// accumulate makes a gradient the .grad of a leaf, which must have the leaf's layout.
func (o *operator) accumulate(name string, gradient, leaf Tensor, size product) {
	if !gradient.denseIn(leaf.Layout, size) && !o.env.Release.Bare() {
		o.tensor(name, Gradient, size)
		o.Free(gradient.ID)
	}
}
