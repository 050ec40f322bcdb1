package explain

import (
	"context"
	_ "embed" // the Python functions
	"fmt"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/replay"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

var (
	//go:embed splits/slabs.py
	slabsCode string
	//go:embed splits/transposed_slabs.py
	transposedSlabsCode string
	//go:embed splits/channels.py
	channelsCode string
)

// A split is one of the Python functions with its arguments.
type split struct {
	Remedy
	parts []conv.Case // the convolutions that it runs
	// replay does on a ledger what the function does, and its backward pass if the step trains.
	replay func(*step)
}

// splits offers, for each way to split, the fewest parts that help and keep tensor cores, or else that help.
func (c clinic) splits(ctx context.Context) ([]Remedy, error) {
	setup, err := replay.Open(ctx, c.bench, c.target)
	if err != nil {
		return nil, err
	}
	var list []Remedy
	for _, divide := range []func(conv.Case, int64) split{inSlabs, inChannelParts} {
		var best []Remedy
		const mostPlanned = 4
		planned := 0
		for _, count := range []int64{2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64} {
			s := divide(c.record.Case, count)
			if len(s.parts) < 2 || slices.ContainsFunc(s.parts, tooWide) {
				continue
			}
			if byRules := s.plan(c.record, setup, nil); byRules.Status != results.OK || c.record.Status == results.OK && !c.short && !c.mayHelp(&byRules) {
				continue
			}
			if r := s.with(s.plan(c.record, setup, setup.Planner)); c.helps(&r.record) && (best == nil || r.keepsTensorCores()) {
				best = []Remedy{r}
			}
			if planned++; planned == mostPlanned || best != nil && best[0].keepsTensorCores() {
				break
			}
		}
		list = append(list, best...)
	}
	return list, nil
}

// mayHelp judges a record that lacks cuDNN's plans.
func (c clinic) mayHelp(r *results.Record) bool {
	return r.Backend == results.BackendCuDNN || lower(r, c.record)
}

// tooWide reports whether a part is no convolution, or still has a sample past 32-bit indices.
func tooWide(c conv.Case) bool {
	return c.Validate() != nil || largestTensor(c)/c.Batch > math.MaxInt32
}

// plan returns what a split comes to, in the form of a record. A single gradient is taken as a whole training step.
func (s split) plan(own *results.Record, setup *replay.Target, plans torch.Planner) results.Record {
	st := newStep(own.Case, setup.Rules, plans)
	s.replay(st)
	r := results.Record{
		Case: own.Case, Target: setup.Target, Env: setup.Env, Evidence: results.Derived, Status: results.OK,
		Backend: results.BackendNative, PeakBytes: new(st.Peak()), PeakIs: results.PeakComputed,
	}
	if st.AtLeast() {
		r.PeakIs = results.PeakAtLeast
	}
	if st.Failure() != nil {
		r.Status = results.OOM
	}
	for i, choice := range st.choices {
		if choice.Unsupported != "" || st.refused {
			r.Status = results.Unsupported
		}
		for _, fault := range choice.Faults {
			r.Faults = append(r.Faults, fault.ID)
		}
		if choice.Rule != nil {
			r.Rule = &results.Rule{ID: choice.Rule.ID, Owner: choice.Rule.Owner, Text: choice.Rule.Text}
		}
		if i == 0 && choice.Native {
			r.Algorithm = results.Text(choice.Kernel)
		} else if i == 0 {
			r.Backend, r.Warnings = results.BackendCuDNN, setup.Warnings
		}
		for _, taken := range choice.Steps {
			if plans != nil && setup.Errors[taken.Problem] != nil {
				r.Status = results.Crashed
			}
			if plan, ok := setup.Plan(taken); ok {
				if r.Algorithm == "" {
					r.Algorithm, r.Evidence = results.Text(plan.Name), results.Planned
				}
				r.TensorCores = new(plan.TensorCores && r.Get("tensor_cores") != "false")
			}
		}
	}
	return r
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// withLength returns a shape with one number replaced.
func withLength(s conv.Shape, axis int, n int64) conv.Shape {
	s = slices.Clone(s)
	s[axis] = n
	return s
}

func inSlabs(c conv.Case, count int64) split {
	if c.Transposed {
		return inTransposedSlabs(c, count)
	}
	out := c.OutputSize()
	axis := slices.Index(out, slices.Max(out))
	var s split
	var unpadded []int64 // the bytes of each slab before it is padded
	for first, rows := int64(0), ceilDiv(out[axis], count); first < out[axis]; first += rows {
		length := (min(rows, out[axis]-first)-1)*c.Stride[axis] + c.Dilation[axis]*(c.Kernel[axis]-1) + 1
		part, bare := c, c
		part.Size, part.Padding, part.PaddingSame, part.PaddingMode = withLength(c.PaddedSize(), axis, length), nil, false, conv.Zeros
		bare.Size = withLength(c.Size, axis, length)
		s.parts, unpadded = append(s.parts, part.Normalize()), append(unpadded, bare.InputBytes())
	}
	s.Remedy = Remedy{
		Kind: "slabs", Text: fmt.Sprintf("Run it in %d overlapping slabs", len(s.parts)),
		How: fmt.Sprintf("y = conv_in_slabs(conv, x, slabs=%d, dim=%d)", len(s.parts), axis+2), Code: slabsCode,
	}
	s.replay = func(st *step) { st.slabs(s.parts, unpadded, axis) }
	return s
}

func inTransposedSlabs(c conv.Case, count int64) split {
	axis := slices.Index(c.Size, slices.Max(c.Size))
	length, stride, reach := c.Size[axis], c.Stride[axis], c.Dilation[axis]*(c.Kernel[axis]-1)
	untrimmed := c
	untrimmed.Padding = withLength(c.Padding, axis, 0)
	total := untrimmed.OutputSize()[axis]
	var s split
	var cropped []int64 // the bytes of each slab's share of the output
	for first, rows := int64(0), ceilDiv(length, count); first < length; first += rows {
		part, share := untrimmed, rows*stride
		if first+rows >= length {
			share = total - first*stride
		}
		part.Size = withLength(c.Size, axis, min(first+rows, length)-max(first-reach/stride, 0))
		part.OutputPadding, part.Bias = withLength(c.OutputPadding, axis, 0), false
		s.parts, cropped = append(s.parts, part), append(cropped, untrimmed.OutputBytes()/total*share)
	}
	s.Remedy = Remedy{
		Kind: "slabs", Text: fmt.Sprintf("Run it in %d overlapping slabs", len(s.parts)),
		How: fmt.Sprintf("y = conv_transpose_in_slabs(conv, x, slabs=%d, dim=%d)", len(s.parts), axis+2), Code: transposedSlabsCode,
	}
	s.replay = func(st *step) { st.transposedSlabs(s.parts, cropped, untrimmed.OutputBytes(), axis) }
	return s
}

func inChannelParts(c conv.Case, count int64) (s split) {
	if c.Transposed || c.Groups > 1 {
		return s
	}
	channels := ceilDiv(c.InChannels, count)
	if channels > 8 {
		channels = ceilDiv(channels, 8) * 8
	}
	for first := int64(0); first < c.InChannels; first += channels {
		part := c
		part.InChannels, part.Bias = min(channels, c.InChannels-first), c.Bias && first == 0
		s.parts = append(s.parts, part)
	}
	s.Remedy = Remedy{
		Kind: "channel_parts", Text: fmt.Sprintf("Split the input channels into %d parts", len(s.parts)),
		How: fmt.Sprintf("y = conv_in_channel_parts(conv, x, channels=%d)", channels), Code: channelsCode,
	}
	s.replay = func(st *step) { st.channelParts(s.parts) }
	return s
}
