// Package remedy holds what the remedies of a layer and of a whole model share: the changes, each with its text, its
// code and when it applies, and the rule by which a change that was tried is a cure.
// docs/reference/remedies.md describes both.
package remedy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
)

// A Kind names a kind of change. JSON holds it, so a released one never changes.
type Kind = string

// The kinds.
const (
	Layout        Kind = "layout"
	DType         Kind = "dtype"
	TF32          Kind = "tf32"
	Deterministic Kind = "deterministic"
	Benchmark     Kind = "benchmark"
	Padding       Kind = "padding"
	Batch         Kind = "batch"
	Guard         Kind = "guard"
	Torch         Kind = "torch"
	CuDNN         Kind = "cudnn"

	// These are for a layer alone.
	Channels     Kind = "channels"
	Slabs        Kind = "slabs"
	ChannelParts Kind = "channel_parts"
	Linear       Kind = "linear"

	// These are for a model alone.
	Allocator  Kind = "allocator"
	AMP        Kind = "amp"
	Checkpoint Kind = "checkpoint"
	Tiling     Kind = "tiling"
	Slicing    Kind = "slicing"
	Combined   Kind = "combined"
)

// A Change is a remedy that has not been tried.
type Change struct {
	Kind Kind
	Text string // what to do, with no capital and no full stop
	// ChangesOutput is false where the result differs by rounding at most.
	ChangesOutput bool
	// ForLayer is a line of Python for a layer `conv` and its input `x`, or a word of advice.
	ForLayer string
	// ForModel is Python for a `model` and its input `x`.
	ForModel string
	// Shell is the command that installs what the change needs.
	Shell string
}

// NeedsInstalling reports whether a kind of change takes more than an edit to the program.
func NeedsInstalling(kind Kind) bool { return kind == Torch || kind == CuDNN || kind == Guard }

// A CaseChange makes another case of a convolution.
type CaseChange struct {
	Change
	Apply func(*conv.Case)
}

const channelsLastForModel = `layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
for t in [*model.parameters(), *model.buffers(), x]:
    if t.dim() in layouts:
        t.data = t.data.to(memory_format=layouts[t.dim()])`

const zerosForModel = `for m in model.modules():
    if isinstance(m, (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d)):
        m.padding_mode = "zeros"`

// OfCase returns the changes that make another case of c. Those with no ForModel cannot be made to a whole model.
func OfCase(c conv.Case) []CaseChange {
	const allowTF32 = "torch.backends.cudnn.allow_tf32 = True"
	const anyAlgorithm = "torch.backends.cudnn.deterministic = False"
	list := []CaseChange{
		toLayout(conv.Contiguous, c.Dims, "use the contiguous layout", ""),
		toDType(conv.FP16), toDType(conv.BF16), toDType(conv.FP32),
		{Change{Kind: TF32, Text: "allow TF32", ChangesOutput: true, ForLayer: allowTF32, ForModel: allowTF32},
			func(o *conv.Case) { o.TF32 = o.TF32 || o.DType == conv.FP32 }},
		{Change{Kind: Deterministic, Text: "allow non-deterministic algorithms", ForLayer: anyAlgorithm,
			ForModel: anyAlgorithm + "\ntorch.use_deterministic_algorithms(False)"},
			func(o *conv.Case) { o.Deterministic = false }},
		{Change{Kind: Padding, Text: "pad with zeros", ChangesOutput: true,
			ForLayer: `conv.padding_mode = "zeros"`, ForModel: zerosForModel},
			func(o *conv.Case) { o.PaddingMode = conv.Zeros }},
	}
	if c.Dims > 1 {
		list = slices.Insert(list, 0, toLayout(conv.ChannelsLast, c.Dims, "use channels-last", channelsLastForModel))
	}
	switch {
	case c.Benchmark: // It helps where one of the candidates has a known fault.
		list = append(list, toBenchmark(false, "turn cudnn.benchmark off"))
	case !c.Deterministic: // The winner may differ from run to run.
		list = append(list, toBenchmark(true, "turn cudnn.benchmark on, to try cuDNN's other plans"))
	}
	if c.Groups == 1 {
		list = append(list, toAlignedChannels(c)...)
	}
	return slices.DeleteFunc(list, func(change CaseChange) bool { return change.Of(c).Equal(c) })
}

// Of returns the changed case.
func (c CaseChange) Of(own conv.Case) conv.Case {
	c.Apply(&own)
	return own
}

func toLayout(layout conv.Layout, dims int, text, forModel string) CaseChange {
	code := fmt.Sprintf("conv = conv.to(memory_format=%s); x = x.to(memory_format=%[1]s)", MemoryFormat(layout, dims))
	return CaseChange{Change{Kind: Layout, Text: text, ForLayer: code, ForModel: forModel},
		func(o *conv.Case) { o.Layout = layout }}
}

func toBenchmark(on bool, text string) CaseChange {
	code := "torch.backends.cudnn.benchmark = " + phrase.Either(on, "True", "False")
	return CaseChange{Change{Kind: Benchmark, Text: text, ForLayer: code, ForModel: code},
		func(o *conv.Case) { o.Benchmark = on }}
}

func toDType(dtype conv.DType) CaseChange {
	const code = "%s = %[1]s.to(%s); x = x.to(%[2]s)"
	name := TorchName(dtype)
	return CaseChange{Change{Kind: DType, Text: "use " + string(dtype), ChangesOutput: true,
		ForLayer: fmt.Sprintf(code, "conv", name), ForModel: fmt.Sprintf(code, "model", name)},
		func(o *conv.Case) { o.DType = dtype }}
}

func toAlignedChannels(c conv.Case) []CaseChange {
	const aligned = 8 // channels: what tensor cores take without padding
	up := func(n int64) int64 { return (n + aligned - 1) / aligned * aligned }
	down := func(n int64) int64 { return max(n/aligned*aligned, min(n, aligned)) }
	return []CaseChange{
		{Change{Kind: Channels,
			Text:     fmt.Sprintf("widen the layer to %d → %d channels", up(c.InChannels), up(c.OutChannels)),
			ForLayer: "Give the added channels zero weights, and have the layer before make the wider input."},
			func(o *conv.Case) { o.InChannels, o.OutChannels = up(o.InChannels), up(o.OutChannels) }},
		{Change{Kind: Channels, ChangesOutput: true,
			Text: fmt.Sprintf("narrow the layer to %d → %d channels", down(c.InChannels), down(c.OutChannels))},
			func(o *conv.Case) { o.InChannels, o.OutChannels = down(o.InChannels), down(o.OutChannels) }},
	}
}

const (
	turnCuDNNOn = "torch.backends.cudnn.enabled = True"
	callGuard   = "import convcliff; convcliff.guard()"
)

// The changes that have no parameter.
var (
	// CuDNNOn applies where cuDNN is off.
	CuDNNOn = Change{Kind: CuDNN, Text: "turn cuDNN on", ForLayer: turnCuDNNOn, ForModel: turnCuDNNOn}
	// CallGuard applies where torch.GuardSlabs gives several slabs.
	CallGuard = Change{Kind: Guard, Text: "call convcliff.guard()",
		ForLayer: callGuard + "  # once, before the model runs",
		ForModel: callGuard + "  # once, before the model runs"}
)

// ToBatch is a smaller batch.
func ToBatch(batch int64) Change {
	return Change{Kind: Batch, Text: fmt.Sprintf("use a batch of %d", batch),
		ForLayer: "Accumulate gradients over several steps to keep the effective batch.",
		ForModel: fmt.Sprintf("batch_size = %d  # for your DataLoader, or wherever x is made", batch)}
}

// TorchName spells an element type as torch does.
func TorchName(d conv.DType) string {
	return map[conv.DType]string{conv.FP16: "torch.float16", conv.BF16: "torch.bfloat16",
		conv.FP32: "torch.float32", conv.FP64: "torch.float64"}[d]
}

// MemoryFormat spells a layout as torch does. One dimension has only the contiguous one.
func MemoryFormat(l conv.Layout, dims int) string {
	switch {
	case l != conv.ChannelsLast || dims == 1:
		return "torch.contiguous_format"
	case dims == 2:
		return "torch.channels_last"
	}
	return "torch.channels_last_3d"
}

// AsLinear computes as one matrix product a layer for which slowpath.IsMatrixProduct holds.
func AsLinear(c conv.Case) Change {
	patches, back := "x.flatten(1)", "[..."+strings.Repeat(", None", c.Dims)+"]"
	if !slices.Equal(c.Kernel, c.Size) {
		patches, back = "x", ".movedim(-1, 1)"
		for axis, kernel := range c.Kernel {
			patches += fmt.Sprintf(".unfold(%d, %d, %[2]d)", axis+2, kernel)
		}
		patches += fmt.Sprintf(".movedim(1, %d).contiguous().flatten(%[1]d)", c.Dims+1)
		if c.Layout != conv.ChannelsLast {
			back += ".contiguous()"
		}
	}
	return Change{Kind: Linear, Text: "compute it with F.linear, since its patches do not overlap",
		ForLayer: fmt.Sprintf("y = torch.nn.functional.linear(%s, conv.weight.flatten(1), conv.bias)%s", patches, back)}
}
