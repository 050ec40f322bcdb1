package conv

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
)

// Layer spells the layer as the torch.nn call that makes it, with defaults
// left out: "Conv3d(64, 32, 3, padding=1)". Of a valid case it is Python.
func (c Case) Layer() string {
	var b strings.Builder
	class := phrase.Either(c.Transposed, "ConvTranspose", "Conv")
	fmt.Fprintf(&b, "%s%dd(%d, %d, %s", class, c.Dims, c.InChannels, c.OutChannels, c.Kernel.python())
	argument := func(name string, s Shape, usual int64) {
		if !s.All(usual) {
			fmt.Fprintf(&b, ", %s=%s", name, s.python())
		}
	}
	argument("stride", c.Stride, 1)
	if c.PaddingSame {
		b.WriteString(`, padding="same"`)
	} else {
		argument("padding", c.Padding, 0)
	}
	argument("output_padding", c.OutputPadding, 0)
	argument("dilation", c.Dilation, 1)
	argument("groups", Shape{c.Groups}, 1)
	if !c.Bias {
		b.WriteString(", bias=False")
	}
	if c.PaddingMode != Zeros {
		fmt.Fprintf(&b, ", padding_mode=%q", c.PaddingMode)
	}
	return b.String() + ")"
}

func (s Shape) python() string {
	if len(s) > 0 && s.All(s[0]) {
		return s[:1].String()
	}
	return "(" + strings.ReplaceAll(s.String(), "x", ", ") + ")"
}

// String describes the whole case:
// "fp16 Conv3d(64, 32, 3, padding=1) on 1x64x370x370x250, fwd".
func (c Case) String() string {
	text := fmt.Sprintf("%s %s on %dx%dx%v, %s", c.DType, c.Layer(), c.Batch, c.InChannels, c.Size, c.Pass)
	for _, option := range [...]struct {
		on   bool
		name string
	}{{c.Layout != Contiguous, string(c.Layout)}, {!c.TF32, "no TF32"},
		{c.Deterministic, "deterministic"}, {c.Benchmark, "benchmark"}} {
		if option.on {
			text += ", " + option.name
		}
	}
	return text
}

// Settings returns the fewest key and value pairs that [Case.Set] needs to
// make this normalised case from [Default], in the order of [Keys].
func (c Case) Settings() [][2]string {
	base := Default()
	base.Dims = c.Dims
	base = base.Normalize()
	var pairs [][2]string
	for _, k := range keys {
		value := k.get(&c)
		switch {
		case k.name == "dims":
			if len(c.Size) == c.Dims && c.Dims > 1 {
				continue // The size tells.
			}
		case value == k.get(&base):
			continue
		case k.shape != nil && k.name != "size" && value != "same":
			if s := *k.shape(&c); len(s) == c.Dims && s.All(s[0]) {
				value = s[:1].String()
			}
		}
		pairs = append(pairs, [2]string{k.name, value})
	}
	return pairs
}
