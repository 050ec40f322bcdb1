//go:build linux && cgo

package measure

import (
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/reference"
	"github.com/convcliff/convcliff/internal/torch"
)

// A launch is a call to cuDNN, at the point where its workspace is allocated.
type launch struct {
	step    int
	problem conv.Problem
	// repeats is how many equal chunks of the batch it stands for. All run on the first, which is far larger than L2.
	repeats int64
	// last is set for the smaller chunk that ends a batch.
	last    bool
	tensors [3]int // the allocations that are its X, W and Y
}

// launches returns a supported case's calls to cuDNN, by the index of each one's workspace.
func launches(c *conv.Case, o *torch.Outcome) (map[int]launch, error) {
	found := map[int]launch{}
	for i, a := range o.Allocations {
		call := a.Launch
		if call == nil {
			continue
		}
		l := launch{step: call.Step, problem: o.Steps[call.Step].Problem}
		l.repeats = c.Batch / l.problem.Batch
		if call.Batch != l.problem.Batch {
			l.last, l.repeats, l.problem.Batch = true, 1, call.Batch
		}
		operands := [3]torch.ID{reference.X: call.Input, reference.W: call.Weight, reference.Y: call.Output}
		if c.Transposed {
			operands[reference.X], operands[reference.Y] = call.Output, call.Input
		}
		for t, bytes := range reference.Bytes(l.problem) {
			l.tensors[t] = int(operands[t]) - 1
			if l.tensors[t] < 0 || o.Allocations[l.tensors[t]].Bytes < bytes {
				return nil, fmt.Errorf("no buffer holds an operand at the %s, which is a fault in convcliff", a.Name)
			}
		}
		found[i] = l
	}
	return found, nil
}
