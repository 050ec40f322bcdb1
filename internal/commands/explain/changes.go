package explain

import (
	"context"
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/results"
)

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

// otherCases tries the remedies that are another case on the same target.
func (c remedySearch) otherCases(ctx context.Context) ([]Remedy, error) {
	own := c.record.Case
	var list []Remedy
	var jobs []engine.Job
	add := func(r Remedy, change func(*conv.Case)) {
		other := own
		change(&other)
		if !other.Equal(own) {
			list, jobs = append(list, r), append(jobs, engine.Job{Case: other, Spec: c.target.Spec})
		}
	}
	for layout, name := range map[conv.Layout]string{conv.ChannelsLast: "channels-last",
		conv.Contiguous: "the contiguous layout"} {
		if format := MemoryFormat(layout, own.Dims); own.Dims > 1 || layout == conv.Contiguous {
			add(Remedy{Kind: "layout", Text: "Use " + name,
				How: fmt.Sprintf("conv = conv.to(memory_format=%s); x = x.to(memory_format=%[1]s)", format)},
				func(o *conv.Case) { o.Layout = layout })
		}
	}
	for _, dtype := range []conv.DType{conv.FP16, conv.BF16, conv.FP32} {
		add(Remedy{Kind: "dtype", Text: "Use " + string(dtype), ChangesOutput: true,
			How: fmt.Sprintf("conv = conv.to(%s); x = x.to(%[1]s)", TorchName(dtype))},
			func(o *conv.Case) { o.DType = dtype })
	}
	add(Remedy{Kind: "tf32", Text: "Allow TF32", ChangesOutput: true, How: "torch.backends.cudnn.allow_tf32 = True"},
		func(o *conv.Case) { o.TF32 = o.TF32 || o.DType == conv.FP32 })
	add(Remedy{Kind: "deterministic", Text: "Allow non-deterministic algorithms",
		How: "torch.backends.cudnn.deterministic = False"},
		func(o *conv.Case) { o.Deterministic = false })
	add(Remedy{Kind: "padding", Text: "Pad with zeros", ChangesOutput: true, How: `conv.padding_mode = "zeros"`},
		func(o *conv.Case) { o.PaddingMode = conv.Zeros })

	const aligned = 8 // channels: what tensor cores take without padding
	if own.Groups == 1 {
		up := func(n int64) int64 { return (n + aligned - 1) / aligned * aligned }
		down := func(n int64) int64 { return max(n/aligned*aligned, min(n, aligned)) }
		add(Remedy{
			Kind: "channels", Text: fmt.Sprintf("Widen the layer to %d → %d channels", up(own.InChannels), up(own.OutChannels)),
			How: "Give the added channels zero weights, and have the layer before make the wider input.",
		}, func(o *conv.Case) { o.InChannels, o.OutChannels = up(o.InChannels), up(o.OutChannels) })
		add(Remedy{Kind: "channels", Text: fmt.Sprintf("Narrow the layer to %d → %d channels",
			down(own.InChannels), down(own.OutChannels)), ChangesOutput: true},
			func(o *conv.Case) { o.InChannels, o.OutChannels = down(o.InChannels), down(o.OutChannels) })
	}
	kept, err := c.try(ctx, list, jobs)
	// A smaller type or layer always takes less, which is news only where memory ran out.
	var news []Remedy
	for _, r := range kept {
		trivial := r.record.Case.TensorBytes() < own.TensorBytes() && !c.cures(&r.record)
		if !trivial || c.short || c.record.Status != results.OK {
			news = append(news, r)
		}
	}
	return news, err
}
