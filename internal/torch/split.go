package torch

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// A Split follows a convolution that is computed in parts through a ledger: what the
// function makes and frees, and in training what autograd keeps and makes for it.
type Split struct {
	*Ledger
	whole  conv.Case
	plans  Planner
	train  bool
	weight Tensor
	// Choices are those of each call so far.
	Choices []Choice
	sums    map[string]ID // the gradients that later parts are added to
}

// NewSplit makes the input and the parameters of a case. Any pass but the forward one is taken as a training step.
func (l *Ledger) NewSplit(c conv.Case, plans Planner) *Split {
	s := &Split{Ledger: l, whole: c, plans: plans, train: c.Pass != conv.Forward, sums: map[string]ID{}}
	s.Alloc("input", Input, c.InputBytes())
	s.weight = Tensor{ID: s.Alloc("weight", Parameter, c.WeightBytes()), Layout: c.Layout}
	s.Alloc("bias", Parameter, c.BiasBytes())
	return s
}

func (s *Split) copy(bytes int64) ID { return s.Alloc("copy", Copy, bytes) }

// padded makes a part's padded input.
func (s *Split) padded(bytes int64) Tensor {
	if s.whole.PaddingMode == conv.Zeros {
		return Tensor{ID: s.copy(bytes), Layout: s.whole.Layout}
	}
	o := s.operator(&s.whole, nil)
	o.checkPad(&s.whole, bytes/s.whole.DType.Bytes(), s.train)
	if o.Unsupported != "" {
		s.Choices = append(s.Choices, o.Choice)
	}
	return Tensor{ID: s.copy(bytes), Layout: conv.Contiguous}
}

func (s *Split) forward(c conv.Case, x, w Tensor) Tensor {
	y, choice := s.Convolution(c, x, w, s.plans)
	s.Choices = append(s.Choices, choice)
	return y
}

func (s *Split) backward(c conv.Case, gy, x, w Tensor) Gradients {
	g, choice := s.ConvolutionBackward(c, gy, x, w, Mask{Input: true, Weight: true, Bias: c.Bias}, s.plans)
	s.Choices = append(s.Choices, choice)
	return g
}

// accumulate keeps the first of a gradient's terms, and frees the others once they are added to it.
func (s *Split) accumulate(name string, term ID) {
	if s.sums[name] == 0 {
		s.sums[name] = term
	} else {
		s.Free(term)
	}
}

// ChannelParts is conv_in_channel_parts.
func (s *Split) ChannelParts(parts []conv.Case) {
	c := s.whole
	pads := needsPaddedCopy(&c)
	w, inputs := Tensor{Layout: c.Layout, Strided: true}, make([]Tensor, len(parts))
	var y Tensor
	for i, part := range parts {
		inputs[i] = Tensor{Layout: c.Layout, Strided: c.Batch > 1 || c.Layout == conv.ChannelsLast}
		if p := part.Problem(conv.Forward); pads {
			padded := part
			padded.Size = p.Size[p.Dims-c.Dims : p.Dims]
			inputs[i] = s.padded(padded.InputBytes())
		}
		y = s.forward(part, inputs[i], w)
		if !s.train {
			s.Free(inputs[i].ID)
		}
		s.accumulate("output", y.ID)
	}
	if !s.train {
		return
	}
	gy := Tensor{ID: s.Alloc("output gradient", Gradient, c.OutputBytes()), Layout: y.Layout}
	var weights []ID
	for i, part := range slices.Backward(parts) {
		g := s.backward(part, gy, inputs[i], w)
		weights = append(weights, g.Weight.ID)
		if pads {
			s.Free(inputs[i].ID)
			s.copy(part.InputBytes())
			s.Free(g.Input.ID)
		}
	}
	s.Alloc("weight gradient", Gradient, c.WeightBytes())
	s.freeAll(weights...)
	s.Alloc("input gradient", Gradient, c.InputBytes())
}
