package explain

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
)

func inputOf(c conv.Case) conv.Shape { return slices.Concat(conv.Shape{c.Batch, c.InChannels}, c.Size) }

// withOwnPadding returns the case, and for a subclass also the case on an input that is padded to keep its size.
// The causal layers of video models pad so, and print a padding of 0.
func withOwnPadding(c conv.Case, subclass string) []conv.Case {
	if subclass == "" || c.Transposed {
		return []conv.Case{c}
	}
	padded := c
	padded.Size = slices.Clone(c.Size)
	for i, size := range c.PaddedSize() {
		reach := c.Dilation[i] * (c.Kernel[i] - 1)
		padded.Size[i] += max(0, reach-(size-c.Size[i]))
	}
	if padded.Equal(c) || padded.Validate() != nil {
		return []conv.Case{c}
	}
	return []conv.Case{c, padded}
}

// warnOfSubclass says that a subclass may do more than its printed form shows.
func (e *Explanation) warnOfSubclass(c conv.Case, subclass string) {
	if subclass == "" {
		return
	}
	doubt := subclass + " is a subclass, and may pad or change its input by itself"
	e.doubt(doubt)
	advice := "; give --input as the convolution gets it"
	if cases := withOwnPadding(c, subclass); len(cases) > 1 {
		advice += fmt.Sprintf(", which is %v if it pads to keep the size", inputOf(cases[1]))
	}
	e.Warnings = append(e.Warnings, doubt+advice)
}
