//go:build linux && cgo

package measure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/reference"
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

var workspaceNames = []string{"workspace", "dgrad workspace", "wgrad workspace"}

// operandNames gives, for each pass of a layer, the names that the buffer on its
// input's side, its weight's and its output's can have. The newest live one is it.
var operandNames = func() map[conv.Pass][3][]string {
	x, w := []string{"input", "padded input", "input copy"}, []string{"weight", "weight copy"}
	gy := []string{"output gradient", "output gradient copy"}
	return map[conv.Pass][3][]string{
		conv.Forward:    {x, w, {"output"}},
		conv.DataGrad:   {{"input gradient", "padded input gradient"}, w, gy},
		conv.WeightGrad: {x, {"weight gradient", "weight gradient of a chunk"}, gy},
	}
}()

// launches returns a supported case's calls to cuDNN, by the index of each one's workspace.
func launches(c *conv.Case, o *torch.Outcome) (map[int]launch, error) {
	found, step := map[int]launch{}, -1
	for i, a := range o.Allocations {
		name, last := strings.CutSuffix(a.Name, " of the last chunk")
		if !slices.Contains(workspaceNames, name) {
			continue
		}
		l := launch{last: last}
		if !l.last {
			step++
		}
		l.step, l.problem = step, o.Steps[step].Problem
		if l.repeats = c.Batch / l.problem.Batch; l.last {
			l.repeats, l.problem.Batch = 1, c.Batch%l.problem.Batch
		}
		names := operandNames[o.Steps[step].Pass]
		if c.Transposed {
			names[reference.X], names[reference.Y] = names[reference.Y], names[reference.X]
		}
		for t, bytes := range reference.Bytes(l.problem) {
			if l.tensors[t] = newestLive(o.Allocations, i, names[t]); l.tensors[t] < 0 || o.Allocations[l.tensors[t]].Bytes < bytes {
				return nil, fmt.Errorf("no buffer holds the %s at the %s, which is a fault in convcliff", names[t][0], a.Name)
			}
		}
		found[i] = l
	}
	return found, nil
}

// newestLive returns the last allocation before one that has one of the names and is still alive then, or -1.
func newestLive(list []torch.Allocation, before int, names []string) int {
	for i, a := range slices.Backward(list[:before]) {
		if (a.FreedBefore == 0 || a.FreedBefore > before) && slices.Contains(names, a.Name) {
			return i
		}
	}
	return -1
}
