package rehearse

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
)

// A Plan is one that PyTorch told cuDNN to run, as the stand-in tells of it.
type Plan struct {
	// Pass is that of cuDNN's problem, or "" for one that is no convolution.
	Pass conv.Pass `json:"pass"`
	cudnn.Plan
}

// Taken returns, of the plans that ran, the one with the largest workspace that computed a pass of a case.
func Taken(plans []Plan, c conv.Case, pass conv.Pass) (taken cudnn.Plan, found bool) {
	wanted := c.Problem(pass).Pass
	for _, p := range plans {
		if p.Pass == wanted && (!found || p.Workspace > taken.Workspace) {
			taken, found = p.Plan, true
		}
	}
	return taken, found
}
