package explain

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// A split is one of the Python functions with its arguments.
type split struct {
	Remedy
	parts []conv.Case // the convolutions that it runs
	// follow does on a ledger what the function does, and its backward pass if the step trains.
	follow func(*torch.Split)
}

// The numbers of parts that are tried. With under four slabs, one's copies and workspace rival the whole tensors.
var (
	slabCounts        = []int64{4, 6, 8, 12, 16, 24, 32, 48, 64}
	channelPartCounts = append([]int64{2, 3}, slabCounts...)
)

// splits offers the guard, and each way to split by hand.
func (c remedySearch) splits(ctx context.Context) ([]Remedy, error) {
	return slices.Concat(
		c.fewestParts(ctx, inSlabs, slabCounts),
		c.fewestParts(ctx, inChannelParts, channelPartCounts),
		c.guard(ctx),
	), nil
}

// fewestParts offers the split with the fewest parts that helps and keeps tensor cores, or else that helps.
func (c remedySearch) fewestParts(ctx context.Context, divide func(conv.Case, int64) split, counts []int64) []Remedy {
	const mostPlanned = 4
	var best []Remedy
	planned := 0
	for _, count := range counts {
		s := divide(c.record.Case, count)
		if !c.isWorthPlanning(s) {
			continue
		}
		r := s.with(s.plan(c.record.Case, c.target.NewProgram(ctx)))
		if c.helps(&r.record) && (best == nil || r.record.HasTensorCores()) {
			best = []Remedy{r}
		}
		planned++
		if planned == mostPlanned || best != nil && best[0].record.HasTensorCores() {
			break
		}
	}
	return best
}

// guard offers convcliff.guard(), if it would split the case, and its slabs help.
func (c remedySearch) guard(ctx context.Context) []Remedy {
	const mostSlabs = 10_000 // A case that needs more fits no GPU.
	count, axis := torch.GuardSlabs(c.record.Case, c.target.Rules)
	if count > mostSlabs {
		return nil
	}
	return c.fewestParts(ctx, func(c conv.Case, count int64) split { return underGuard(c, count, axis) }, []int64{count})
}

// isWorthPlanning judges a split by PyTorch's rules alone.
func (c remedySearch) isWorthPlanning(s split) bool {
	if len(s.parts) < 2 || slices.ContainsFunc(s.parts, tooWide) {
		return false
	}
	return c.mayHelp(new(s.plan(c.record.Case, c.target.NewProgramByRules())))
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

func inSlabs(c conv.Case, count int64) split {
	axis := torch.LongestAxis(c)
	parts := torch.SlabsOf(c, count, axis)
	slabs := Remedy{
		Kind: remedy.Slabs, Text: fmt.Sprintf("Run it in %d overlapping slabs", len(parts)),
		How: fmt.Sprintf("y = conv_in_slabs(conv, x, slabs=%d, dim=%d)", len(parts), axis+2), Code: slabsCode,
		function: "conv_in_slabs",
	}
	return split{slabs, parts, func(run *torch.Split) { run.Slabs(count, axis) }}
}

func underGuard(c conv.Case, count int64, axis int) split {
	parts := torch.SlabsOf(c, count, axis)
	guard := remedyOf(remedy.CallGuard)
	guard.Text += fmt.Sprintf(", which runs it in %d slabs", len(parts))
	if c.Pass != conv.Forward && c.Pass != conv.Train {
		guard.Text += " (a whole training step)"
	}
	return split{guard, parts, func(run *torch.Split) { run.Guarded(count, axis) }}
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
		Kind: remedy.ChannelParts, Text: fmt.Sprintf("Split the input channels into %d parts", len(s.parts)),
		How: fmt.Sprintf("y = conv_in_channel_parts(conv, x, channels=%d)", channels), Code: channelsCode,
		function: "conv_in_channel_parts",
	}
	s.follow = func(run *torch.Split) { run.ChannelParts(s.parts) }
	return s
}
