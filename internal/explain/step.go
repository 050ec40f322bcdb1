package explain

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
)

// A step follows one of the functions in splits/ through PyTorch's ledger: what
// it makes and frees, and in training what autograd keeps and makes for it.
type step struct {
	*torch.Ledger
	whole   conv.Case
	plans   torch.Planner
	train   bool
	weight  torch.Tensor
	choices []torch.Choice
	refused bool                // a padding kernel cannot index a part
	sums    map[string]torch.ID // the gradients that later parts are added to
}

func newStep(c conv.Case, rules torch.Env, plans torch.Planner) *step {
	s := &step{Ledger: torch.NewLedger(rules), whole: c, plans: plans, train: c.Pass != conv.Forward, sums: map[string]torch.ID{}}
	s.Alloc("input", torch.Input, c.InputBytes())
	s.weight = torch.Tensor{ID: s.Alloc("weight", torch.Parameter, c.WeightBytes()), Layout: c.Layout}
	s.Alloc("bias", torch.Parameter, c.BiasBytes())
	return s
}

func (s *step) copy(bytes int64) torch.ID { return s.Alloc("copy", torch.Copy, bytes) }

// padded makes a part's padded input.
func (s *step) padded(bytes int64) torch.Tensor {
	if s.whole.PaddingMode == conv.Zeros {
		return torch.Tensor{ID: s.copy(bytes), Layout: s.whole.Layout}
	}
	s.refused = s.refused || s.RefusesPadding(s.whole, bytes/s.whole.DType.Bytes(), s.train)
	return torch.Tensor{ID: s.copy(bytes), Layout: conv.Contiguous}
}

func (s *step) free(ids ...torch.ID) {
	for _, id := range ids {
		s.Free(id)
	}
}

func (s *step) forward(c conv.Case, x, w torch.Tensor) torch.Tensor {
	y, choice := s.Convolution(c, x, w, s.plans)
	s.choices = append(s.choices, choice)
	return y
}

func (s *step) backward(c conv.Case, gy, x, w torch.Tensor) torch.Gradients {
	g, choice := s.ConvolutionBackward(c, gy, x, w, torch.Mask{Input: true, Weight: true, Bias: c.Bias}, s.plans)
	s.choices = append(s.choices, choice)
	return g
}

// accumulate keeps the first of a gradient's terms, and frees the others once they are added to it.
func (s *step) accumulate(name string, term torch.ID) {
	if s.sums[name] == 0 {
		s.sums[name] = term
	} else {
		s.Free(term)
	}
}

// scatter turns a slab's input gradient, which it frees, into a term of the whole input's.
func (s *step) scatter(slab torch.ID) {
	term := s.Alloc("input gradient", torch.Gradient, s.whole.InputBytes())
	s.Free(slab)
	s.accumulate("input", term)
}

// slice is a view of a tensor along a spatial axis, which is dense only along the outermost in memory.
func (s *step) slice(layout conv.Layout, axis int) torch.Tensor {
	return torch.Tensor{Layout: layout, Strided: layout != conv.ChannelsLast || axis > 0 || s.whole.Batch > 1}
}

// slabs is conv_in_slabs.
func (s *step) slabs(parts []conv.Case, unpadded []int64, axis int) {
	mode := s.whole.PaddingMode
	gathered, slabs, outputs := make([]torch.ID, len(parts)), make([]torch.Tensor, len(parts)), make([]torch.ID, len(parts))
	var y torch.Tensor
	for i, part := range parts {
		if mode != conv.Zeros {
			gathered[i] = s.copy(unpadded[i])
		}
		if slabs[i] = s.padded(part.InputBytes()); !s.train || mode == conv.Circular {
			s.Free(gathered[i])
		}
		y = s.forward(part, slabs[i], s.weight)
		if outputs[i] = y.ID; !s.train {
			s.Free(slabs[i].ID)
		}
	}
	s.Alloc("output", torch.Output, s.whole.OutputBytes())
	if s.free(outputs...); !s.train {
		return
	}
	s.Alloc("output gradient", torch.Gradient, s.whole.OutputBytes())
	for i, part := range slices.Backward(parts) {
		g := s.backward(part, s.slice(y.Layout, axis), slabs[i], s.weight)
		s.Free(slabs[i].ID)
		s.accumulate("weight", g.Weight.ID)
		s.accumulate("bias", g.Bias.ID)
		cropped := s.copy(unpadded[i])
		s.free(g.Input.ID, gathered[i])
		s.scatter(cropped)
	}
}

// transposedSlabs is conv_transpose_in_slabs. untrimmed is the bytes of the output before its padding is cut off.
func (s *step) transposedSlabs(parts []conv.Case, cropped []int64, untrimmed int64, axis int) {
	x, outputs := s.slice(s.whole.Layout, axis), make([]torch.ID, len(parts))
	var y torch.Tensor
	for i, part := range parts {
		y = s.forward(part, x, s.weight)
		outputs[i] = s.copy(cropped[i])
		s.Free(y.ID)
	}
	s.Alloc("output", torch.Output, untrimmed)
	if s.free(outputs...); !s.train {
		return
	}
	s.Alloc("output gradient", torch.Gradient, s.whole.OutputBytes())
	widened := s.copy(untrimmed)
	s.Alloc("bias gradient", torch.Gradient, s.whole.BiasBytes())
	for i, part := range slices.Backward(parts) {
		gy := torch.Tensor{ID: s.copy(part.OutputBytes()), Layout: conv.Contiguous}
		if i == 0 {
			s.Free(widened)
		}
		g := s.backward(part, gy, x, s.weight)
		s.Free(gy.ID)
		s.accumulate("weight", g.Weight.ID)
		s.scatter(g.Input.ID)
	}
}

// channelParts is conv_in_channel_parts.
func (s *step) channelParts(parts []conv.Case) {
	c := s.whole
	pads := c.PaddingMode != conv.Zeros || !slices.Equal(c.Padding, c.PaddingAfter())
	w, inputs := torch.Tensor{Layout: c.Layout, Strided: true}, make([]torch.Tensor, len(parts))
	var y torch.Tensor
	for i, part := range parts {
		inputs[i] = torch.Tensor{Layout: c.Layout, Strided: c.Batch > 1 || c.Layout == conv.ChannelsLast}
		if p := part.Problem(conv.Forward); pads {
			padded := part
			padded.Size = p.Size[p.Dims-c.Dims : p.Dims]
			inputs[i] = s.padded(padded.InputBytes())
		}
		if y = s.forward(part, inputs[i], w); !s.train {
			s.Free(inputs[i].ID)
		}
		s.accumulate("output", y.ID)
	}
	if !s.train {
		return
	}
	gy := torch.Tensor{ID: s.Alloc("output gradient", torch.Gradient, c.OutputBytes()), Layout: y.Layout}
	var weights []torch.ID
	for i, part := range slices.Backward(parts) {
		g := s.backward(part, gy, inputs[i], w)
		if weights = append(weights, g.Weight.ID); pads {
			s.Free(inputs[i].ID)
			s.copy(part.InputBytes())
			s.Free(g.Input.ID)
		}
	}
	s.Alloc("weight gradient", torch.Gradient, c.WeightBytes())
	s.free(weights...)
	s.Alloc("input gradient", torch.Gradient, c.InputBytes())
}
