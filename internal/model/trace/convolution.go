package trace

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
)

// A Convolution is a call of aten::convolution, or with Gradient of aten::convolution_backward.
type Convolution struct {
	Input    Operand  `json:"input"`
	Weight   Operand  `json:"weight"`
	Gradient *Operand `json:"gradient"`
	Wanted   [3]bool  `json:"wanted"` // the gradients of the input, the weight and the bias

	DType         string     `json:"dtype"`
	Stride        conv.Shape `json:"stride"`
	Padding       conv.Shape `json:"padding"`
	Dilation      conv.Shape `json:"dilation"`
	OutputPadding conv.Shape `json:"output_padding"`
	Groups        int64      `json:"groups"`
	Transposed    bool       `json:"transposed"`
	Bias          bool       `json:"bias"`

	Direct        bool `json:"direct"` // it is aten::cudnn_convolution
	CuDNNOff      bool `json:"cudnn_off"`
	Benchmark     bool `json:"benchmark"`
	Deterministic bool `json:"deterministic"`
	TF32          bool `json:"tf32"`

	// The module's own padding, if it is not plain zeros. Input is then the padded copy.
	PaddingMode conv.PaddingMode `json:"padding_mode"`
	Before      conv.Shape       `json:"before"`
	After       conv.Shape       `json:"after"`
}

// An Operand is a tensor that a convolution is given.
type Operand struct {
	Shape        conv.Shape `json:"shape"`
	ChannelsLast bool       `json:"channels_last"`
	Strided      bool       `json:"strided"`
}

func (o *Operand) tensor() torch.Tensor {
	if o.ChannelsLast {
		return torch.Tensor{Layout: conv.ChannelsLast, Strided: o.Strided}
	}
	return torch.Tensor{Layout: conv.Contiguous, Strided: o.Strided}
}

// AsCalled returns the case that the operator computes, or why it is none that the ledger takes.
func (v *Convolution) AsCalled() (conv.Case, error) {
	x, w := v.Input.Shape, v.Weight.Shape
	c := conv.Default()
	c.Batch, c.InChannels, c.OutChannels, c.Groups = x[0], x[1], w[0], v.Groups
	c.Dims, c.Size, c.Kernel = len(x)-2, x[2:], w[2:]
	c.Stride, c.Padding, c.Dilation = v.Stride, v.Padding, v.Dilation
	c.Bias, c.TF32, c.Deterministic, c.Benchmark = v.Bias, v.TF32, v.Deterministic, v.Benchmark
	if v.Transposed {
		c.Transposed, c.OutChannels, c.OutputPadding = true, w[1]*v.Groups, v.OutputPadding
	}
	if v.Input.ChannelsLast || v.Weight.ChannelsLast {
		c.Layout = conv.ChannelsLast
	}
	if err := c.Set("dtype", v.DType); err != nil {
		return c, err
	}
	c = c.Normalize()
	return c, c.Validate()
}

// AsWritten returns the case of the module, which pads its input itself, given that of the operator.
func (v *Convolution) AsWritten(called conv.Case) conv.Case {
	if v.PaddingMode == "" || called.Transposed || len(v.Before) != called.Dims {
		return called
	}
	c := called
	c.PaddingMode, c.Padding, c.PaddingSame = v.PaddingMode, v.Before, !slices.Equal(v.Before, v.After)
	c.Size = make(conv.Shape, c.Dims)
	for i := range c.Size {
		c.Size[i] = called.Size[i] + 2*called.Padding[i] - v.Before[i] - v.After[i]
	}
	// A subclass may pad in a way of its own.
	c = c.Normalize()
	if c.Validate() != nil || c.Problem(conv.Forward) != called.Problem(conv.Forward) {
		return called
	}
	return c
}

// GivesChannelsLast reports the layout of the results, which depends on the back end.
func (v *Convolution) GivesChannelsLast(env torch.Env) bool {
	c, err := v.AsCalled()
	if err != nil {
		return false
	}
	l := torch.NewLedger(env)
	l.EnableCuDNN(!v.CuDNNOff)
	y, _ := v.forward(l, c, nil)
	return y.Layout == conv.ChannelsLast && c.Dims > 1
}

func (v *Convolution) forward(l *torch.Ledger, c conv.Case, plans torch.Planner) (torch.Tensor, torch.Choice) {
	if v.Direct {
		return l.CuDNNConvolution(c, v.Input.tensor(), v.Weight.tensor(), plans)
	}
	return l.Convolution(c, v.Input.tensor(), v.Weight.tensor(), plans)
}

// Replay runs the operator on a ledger, and returns its results in PyTorch's order.
func (v *Convolution) Replay(l *torch.Ledger, c conv.Case, plans torch.Planner) ([]torch.ID, torch.Choice) {
	l.EnableCuDNN(!v.CuDNNOff)
	x, w := v.Input.tensor(), v.Weight.tensor()
	if v.Gradient == nil {
		y, choice := v.forward(l, c, plans)
		return []torch.ID{y.ID}, choice
	}
	g, choice := l.ConvolutionBackward(c, v.Gradient.tensor(), x, w,
		torch.Mask{Input: v.Wanted[0], Weight: v.Wanted[1], Bias: v.Wanted[2]}, plans)
	return slices.DeleteFunc([]torch.ID{g.Input.ID, g.Weight.ID, g.Bias.ID}, func(id torch.ID) bool { return id == 0 }),
		choice
}
