package model

import (
	"strings"

	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/usererr"
)

// CheckUsesGPU returns an error for a run that put nothing on the GPU, and so says nothing of whether the code fits.
func (r *Run) CheckUsesGPU() error {
	switch {
	case r.Trace.UsesGPU():
		return nil
	case len(r.Unchecked) > 0:
		return usererr.Errorf("nothing on the GPU was traced: %s", strings.Join(r.Unchecked, "; "))
	}
	return usererr.Errorf("%s", trace.NothingOnGPU)
}
