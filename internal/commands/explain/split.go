package explain

import (
	"context"
	_ "embed" // the Python functions
	"fmt"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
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
	// follow does on a ledger what the function does, and its backward pass if the step trains.
	follow func(*torch.Split)
}

// splits offers, for each way to split, the fewest parts that help and keep tensor cores, or else that help.
func (c remedySearch) splits(ctx context.Context) ([]Remedy, error) {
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
			if !c.mayHelp(new(s.plan(c.record.Case, c.target.NewProgramByRules()))) {
				continue
			}
			r := s.with(s.plan(c.record.Case, c.target.NewProgram(ctx)))
			if c.helps(&r.record) && (best == nil || r.keepsTensorCores()) {
				best = []Remedy{r}
			}
			planned++
			if planned == mostPlanned || best != nil && best[0].keepsTensorCores() {
				break
			}
		}
		list = append(list, best...)
	}
	return list, nil
}

// mayHelp judges a record that lacks cuDNN's plans.
func (c remedySearch) mayHelp(r *results.Record) bool {
	ranOutOrFailed := c.record.Status != results.OK || c.short
	return r.Status == results.OK && (ranOutOrFailed || r.Backend == results.BackendCuDNN || lower(r, c.record))
}

// tooWide reports whether a part is no convolution, or still has a sample past 32-bit indices.
func tooWide(c conv.Case) bool {
	return c.Validate() != nil || c.LargestTensor()/c.Batch > math.MaxInt32
}

// plan follows the split through a fresh program, and returns what it comes to.
func (s split) plan(whole conv.Case, program *engine.Program) results.Record {
	run := program.NewSplit(whole, program.Planner)
	s.follow(run)
	return program.Record(whole, run.Choices...)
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
		part.Size = withLength(c.PaddedSize(), axis, length)
		part.Padding = nil
		part.PaddingSame = false
		part.PaddingMode = conv.Zeros
		bare.Size = withLength(c.Size, axis, length)
		s.parts, unpadded = append(s.parts, part.Normalize()), append(unpadded, bare.InputBytes())
	}
	s.Remedy = Remedy{
		Kind: "slabs", Text: fmt.Sprintf("Run it in %d overlapping slabs", len(s.parts)),
		How: fmt.Sprintf("y = conv_in_slabs(conv, x, slabs=%d, dim=%d)", len(s.parts), axis+2), Code: slabsCode,
	}
	s.follow = func(run *torch.Split) { run.Slabs(s.parts, unpadded, axis) }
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
		How:  fmt.Sprintf("y = conv_transpose_in_slabs(conv, x, slabs=%d, dim=%d)", len(s.parts), axis+2),
		Code: transposedSlabsCode,
	}
	s.follow = func(run *torch.Split) { run.TransposedSlabs(s.parts, cropped, untrimmed.OutputBytes(), axis) }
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
	s.follow = func(run *torch.Split) { run.ChannelParts(s.parts) }
	return s
}
