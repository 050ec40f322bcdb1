package torch

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// A Call is one pass of an operator other than a convolution, as far as its limits depend on it.
type Call struct {
	// Kernel is aten's name, such as "upsample_bilinear2d" or "upsample_bilinear2d_backward".
	Kernel string
	// Input and Output are those of the forward pass, with the batch and the channels first.
	Input, Output conv.Shape
	ChannelsLast  bool
}

// A quantity is what a limit counts.
type quantity struct {
	name string
	of   func(Call) int64
}

var (
	inputs       = quantity{"its input", func(c Call) int64 { return c.Input.Volume() }}
	outputs      = quantity{"its output", func(c Call) int64 { return c.Output.Volume() }}
	inputSample  = quantity{"one sample of its input", func(c Call) int64 { return c.Input[1:].Volume() }}
	outputSample = quantity{"one sample of its output", func(c Call) int64 { return c.Output[1:].Volume() }}
)

// A limit is the most elements that a kernel takes, in some releases.
type limit struct {
	kernel string
	counts quantity
	most   int64
	// lastFrom, if not 0, confines the limit to channels-last tensors with at least so many channels.
	lastFrom int64
	// since is the first release that has it, and until the first that does not; "" leaves that end open.
	since, until string
}

const maxUnsigned = 1<<32 - 1

// oldestProbed is the oldest release that testdata/probes/limits.py has run on.
const oldestProbed = "2.2.0"

// limits were found by that probe, but for those that end before it, which are from public reports. Those of padding
// are in pad.go.
var limits = []limit{
	{kernel: "upsample_nearest1d", counts: outputs, most: maxIndex},
	{kernel: "upsample_nearest1d_backward", counts: inputs, most: maxIndex},
	// pytorch/pytorch#81665 and huggingface/diffusers#3643
	{kernel: "upsample_nearest2d", counts: inputs, most: maxIndex - 1, lastFrom: 4, until: "2.1.0"},
	{kernel: "upsample_nearest2d", counts: outputs, most: maxIndex - 1, lastFrom: 4, until: "2.1.0"},
	{kernel: "upsample_nearest2d_backward", counts: inputs, most: maxIndex - 1, lastFrom: 4},
	{kernel: "upsample_nearest2d_backward", counts: outputs, most: maxIndex - 1, lastFrom: 4},
	{kernel: "upsample_nearest2d_backward", counts: inputs, most: maxIndex, until: "2.4.0"},
	{kernel: "upsample_nearest2d_backward", counts: outputs, most: maxIndex, since: "2.3.0", until: "2.4.0"},
	{kernel: "upsample_nearest2d_backward", counts: inputSample, most: maxUnsigned, until: "2.7.0"},
	{kernel: "upsample_nearest3d", counts: outputs, most: maxIndex, until: "2.7.0"},
	{kernel: "upsample_nearest3d", counts: outputSample, most: maxUnsigned},
	{kernel: "upsample_nearest3d_backward", counts: inputs, most: maxIndex, until: "2.7.0"},
	{kernel: "upsample_nearest3d_backward", counts: inputSample, most: maxUnsigned},
	{kernel: "upsample_bilinear2d", counts: inputs, most: maxIndex - 1, lastFrom: 16, until: "2.16.0"},
	{kernel: "upsample_bilinear2d", counts: outputs, most: maxIndex - 1, lastFrom: 16, until: "2.16.0"},
	{kernel: "upsample_bilinear2d_backward", counts: outputs, most: maxIndex, until: "2.16.0"},
	{kernel: "max_pool2d_with_indices", counts: outputs, most: maxIndex, until: "2.10.0"},
	{kernel: "avg_pool2d", counts: outputs, most: maxIndex},
	{kernel: "avg_pool2d_backward", counts: inputs, most: maxIndex, until: "2.3.0"},
	{kernel: "avg_pool2d_backward", counts: inputs, most: maxUnsigned},
	{kernel: "_adaptive_avg_pool2d", counts: inputs, most: maxIndex - 1, lastFrom: 1},
}

var paddingKernels = map[string]conv.PaddingMode{"reflection": conv.Reflect, "replication": conv.Replicate}

// Refuses returns why the release would raise an error for a call, however much memory there is, or "".
func (r Release) Refuses(c Call) string {
	if r.Bare() || len(c.Input) < 2 || len(c.Output) < 2 {
		return ""
	}
	if mode, rest, isPadding := strings.Cut(c.Kernel, "_pad"); isPadding && paddingKernels[mode] != "" {
		p := padding{mode: paddingKernels[mode], dims: int(rest[0] - '0'), backward: strings.HasSuffix(rest, "_backward")}
		p.elements, p.rows = c.Input.Volume(), max(c.Input[0], c.Input[max(len(c.Input)-2, 0)])
		if p.backward {
			p.elements = c.Output.Volume()
		}
		return r.refusesPadding(p)
	}
	kernel := strings.Replace(c.Kernel, "_upsample_nearest_exact", "upsample_nearest", 1) // They share their code.
	for _, l := range limits {
		if l.kernel != kernel || !l.holdsIn(r) || l.lastFrom > 0 && (!c.ChannelsLast || c.Input[1] < l.lastFrom) {
			continue
		}
		if count := l.counts.of(c); count > l.most {
			return l.explain(r, count)
		}
	}
	return ""
}

// MayRefuse reports whether a call is large enough for a limit, in a release whose own limits were not probed.
func (r Release) MayRefuse(c Call) bool {
	isLarge := len(c.Input) >= 2 && len(c.Output) >= 2 && max(c.Input.Volume(), c.Output.Volume()) >= maxIndex
	return isLarge && !r.Bare() && ordinal(r.Version) < ordinal(oldestProbed)
}

func (l limit) holdsIn(r Release) bool {
	version := ordinal(r.Version)
	return version >= ordinal(l.since) && (l.until == "" || version < ordinal(l.until))
}

func (l limit) explain(r Release, count int64) string {
	text := fmt.Sprintf("%s has %d elements, and PyTorch %s takes at most %d", l.counts.name, count, r.Version, l.most)
	if l.lastFrom > 0 {
		text += " in channels-last"
	}
	return text
}
