package model

import (
	"context"
	"sort"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// A squeeze is a call of a convolution that lacked memory: it took a later plan, or was the first to fail.
type squeeze struct {
	called conv.Case
	held   int64 // by the rest of the program
	failed bool
}

// squeezeOf returns nil if the call that has just been replayed had the memory it wanted.
func (r *replayer) squeezeOf(c call, isBackward, hadFailed bool) *squeeze {
	failed := r.ledger.Failure() != nil
	if hadFailed || !failed && !isForMemory(c.choice.Rule) {
		return nil
	}
	if isBackward {
		c.called.Pass = conv.Train
	}
	return &squeeze{c.called, max(r.ledger.Allocated()-c.called.TensorBytes(), 0), failed}
}

func isForMemory(rule *torch.Rule) bool { return rule != nil && rule.ID == torch.RuleWorkspaceMemory }

// heldBeside returns the value of explain's --held under which a call is squeezed as it was in the run: what the
// rest of the program has allocated, and as much more as the allocator had lost between its blocks.
// It is in whole MiB, and 0 for a call that is squeezed even alone.
func (r *Report) heldBeside(ctx context.Context, s *Tracer, q *squeeze) int64 {
	planner := s.target.NewProgram(ctx).Planner
	isSqueezedBy := func(mebibytes int) bool {
		env := r.rules
		env.Capacity -= int64(mebibytes) * units.MiB
		o := torch.Run(q.called, env, planner)
		return o.OOM != nil || !q.failed && isForMemory(o.Rule)
	}
	if isSqueezedBy(0) {
		return 0
	}
	most := int((r.rules.Capacity - 1) / units.MiB)
	least := min(int(q.held/units.MiB), most)
	more := sort.Search(most-least, func(more int) bool { return isSqueezedBy(least + more) })
	return int64(least+more) * units.MiB
}
