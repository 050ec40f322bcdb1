package torch

import (
	"fmt"

	"github.com/convcliff/convcliff/conv"
)

// A Tensor is a live tensor, as the operators need to know it.
type Tensor struct {
	ID ID // of its storage; the operators never free an operand, so there it may be 0
	// Layout is what its strides suggest. "" is contiguous.
	Layout conv.Layout
	// Strided is set if it is not dense in Layout: a slice, a permutation or an expansion.
	Strided bool
}

// A Mask says which gradients are wanted.
type Mask struct{ Input, Weight, Bias bool }

// Gradients are the results of a backward pass. One that was not wanted has the zero ID.
type Gradients struct{ Input, Weight, Bias Tensor }

// Convolution is aten::convolution. It returns the output, which the caller
// frees, and has freed its own temporaries.
//
// c is normalised and valid. Its Pass and Layout are not used. If it needs a
// padded copy (a padding mode, or uneven "same"), x is that copy.
func (l *Ledger) Convolution(c conv.Case, x, w Tensor, plans Planner) (Tensor, Choice) {
	o := l.operator(&c, plans)
	y := o.forward(x, w)
	return y, o.Choice
}

// CuDNNConvolution is aten::cudnn_convolution, which no rule keeps from cuDNN. The rest is as for [Ledger.Convolution].
func (l *Ledger) CuDNNConvolution(c conv.Case, x, w Tensor, plans Planner) (Tensor, Choice) {
	o := l.operator(&c, plans)
	o.direct = true
	y := o.forward(x, w)
	return y, o.Choice
}

// ConvolutionBackward is aten::convolution_backward, on autograd's thread, for
// the output gradient gy. The rest is as for [Ledger.Convolution].
func (l *Ledger) ConvolutionBackward(c conv.Case, gy, x, w Tensor, want Mask, plans Planner) (Gradients, Choice) {
	o := l.operator(&c, plans)
	g := o.backward(gy, x, w, want)
	return g, o.Choice
}

// An operator is one convolution on a ledger, and what its passes have chosen so far.
type operator struct {
	*Ledger
	Choice
	plans   Planner
	problem conv.Problem // of the forward pass, in the back end's layout
	sizes
	dims                        int
	transposed, bias, benchmark bool
	outputPadded                bool // output_padding reaches the stride on some axis
	direct                      bool // cuDNN is called with no choice of a back end
	backend                     backend
}

// sizes are those of the operands as the layer sees them, after any padded copy.
type sizes struct{ x, w, y, b product }

func (l *Ledger) operator(c *conv.Case, plans Planner) operator {
	l.cudnnOff = l.cudnnOff || l.env.CuDNNOff
	l.benchmarked = l.benchmarked || c.Benchmark
	o := operator{
		Ledger: l, plans: plans, problem: c.Problem(conv.Forward),
		dims: c.Dims, transposed: c.Transposed, bias: c.Bias, benchmark: c.Benchmark,
	}
	o.Warnings = l.IgnoredSettings()
	o.problem.NoTensorCores = o.problem.NoTensorCores || l.env.forbidsTF32(c.DType)
	p, e := &o.problem, c.DType.Bytes()
	o.x = product{p.Batch, p.InChannels, conv.Shape(p.Size[:p.Dims]).Volume(), e}
	o.y = product{p.Batch, p.OutChannels, conv.Shape(p.Output[:p.Dims]).Volume(), e}
	o.w = product{p.OutChannels, p.InChannels / p.Groups, c.Kernel.Volume(), e}
	o.b = product{1, c.OutChannels, 1, e}
	if c.Transposed {
		o.x, o.y = o.y, o.x
		for i, stride := range c.Stride {
			o.outputPadded = o.outputPadded || c.OutputPadding[i] >= stride
		}
	}
	return o
}

func (o *operator) forward(x, w Tensor) Tensor {
	flat := o.flatten(&x)
	defer o.Free(flat)
	o.choose(x, w)
	if !o.Native {
		return o.cudnnForward(x, w)
	}
	o.nativeStep(conv.Forward)
	o.noteFaults(&o.Steps[len(o.Steps)-1], noEngine)
	if o.backend == depthwise {
		return o.depthwiseForward(x, w)
	}
	return o.slowForward(x, w)
}

func (o *operator) backward(gy, x, w Tensor, want Mask) Gradients {
	flat := o.flatten(&x)
	defer o.Free(flat)
	o.choose(x, w)
	if !o.Native {
		return o.cudnnBackward(gy, x, w, want)
	}
	if want.Input {
		o.nativeStep(conv.DataGrad)
	}
	if want.Weight {
		o.nativeStep(conv.WeightGrad)
	}
	if o.backend == depthwise {
		return o.depthwiseBackward(gy, x, w, want)
	}
	return o.slowBackward(gy, x, w, want)
}

// flatten makes a 1d input contiguous, as PyTorch does before it chooses a back end.
func (o *operator) flatten(x *Tensor) ID {
	if o.dims > 1 || o.env.Release.Bare() {
		return 0
	}
	id := o.dense("input copy", x, o.x, conv.Contiguous)
	x.Layout = conv.Contiguous
	return id
}

func (t Tensor) channelsLast() bool { return t.Layout == conv.ChannelsLast }

func (t Tensor) denseIn(layout conv.Layout, size product) bool {
	return !t.Strided && (t.channelsLast() == (layout == conv.ChannelsLast) || size.anyOrder())
}

// dense is Tensor.contiguous(layout). If t needs a copy, it makes t that copy and returns its ID.
func (o *operator) dense(name string, t *Tensor, size product, layout conv.Layout) ID {
	if t.denseIn(layout, size) {
		return 0
	}
	*t = Tensor{ID: o.tensor(name, Copy, size), Layout: layout}
	return t.ID
}

// result makes an output or a gradient in the back end's layout.
func (o *operator) result(name string, kind Kind, size product) Tensor {
	return Tensor{ID: o.tensor(name, kind, size), Layout: o.problem.Layout}
}

// gradient makes a gradient if it is wanted.
func (o *operator) gradient(wanted bool, name string, size product) Tensor {
	if !wanted {
		return Tensor{}
	}
	return o.result(name, Gradient, size)
}

// problemOf returns the problem of one of the layer's passes.
func (o *operator) problemOf(pass conv.Pass) conv.Problem {
	p := o.problem
	p.Pass = pass.OfProblem(o.transposed)
	return p
}

// refuse keeps the first reason why the case cannot run.
func (o *operator) refuse(format string, args ...any) {
	if o.Unsupported == "" {
		o.Unsupported = fmt.Sprintf(format, args...)
	}
}

// because keeps the first rule that forced a choice.
func (o *operator) because(id, owner, format string, args ...any) {
	if o.Rule == nil {
		o.Rule = &Rule{ID: id, Owner: owner, Text: fmt.Sprintf(format, args...)}
	}
}
