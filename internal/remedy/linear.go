package remedy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// Linear is the kind of [AsLinear], which is for a layer alone.
const Linear Kind = "linear"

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
