package explain

import (
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/intake"
)

// warnOfSubclass says that a subclass may do more than its printed form shows.
func (e *Explanation) warnOfSubclass(c conv.Case, subclass string) {
	if subclass == "" {
		return
	}
	doubt := subclass + " is a subclass, and may pad or change its input by itself"
	e.doubt(doubt)
	advice := "; give --input as the convolution gets it"
	if cases := intake.WithOwnPadding(c, subclass); len(cases) > 1 {
		advice += fmt.Sprintf(", which is %v if it pads to keep the size", intake.InputOf(cases[1]))
	}
	e.Warnings.Add(doubt + advice)
}
