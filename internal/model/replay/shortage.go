package replay

import (
	"sort"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// A Shortage is a call of a convolution that lacked memory: it took a later plan, or was the first to fail.
type Shortage struct {
	Case   conv.Case
	held   int64 // by the rest of the program
	failed bool
}

// shortageOf returns nil if the call that has just been replayed had the memory it wanted.
func (r *replayer) shortageOf(c call, isBackward, hadFailed bool) *Shortage {
	failed := r.ledger.Failure() != nil
	if hadFailed || !failed && !isForMemory(c.choice.Rule) {
		return nil
	}
	if isBackward {
		c.called.Pass = conv.Train
	}
	return &Shortage{c.called, max(r.ledger.Allocated()-c.called.TensorBytes(), 0), failed}
}

func isForMemory(rule *torch.Rule) bool { return rule != nil && rule.ID == torch.RuleWorkspaceMemory }

// Held returns the value of explain's --held under which the call lacks memory as it did in the run: what the
// rest of the program has allocated, and as much more as the allocator had lost between its blocks.
// It is in whole MiB, and 0 for a call that lacks memory even alone.
func (q *Shortage) Held(rules torch.Env, planner torch.Planner) int64 {
	lacksMemoryBeside := func(mebibytes int) bool {
		env := rules
		env.Capacity -= int64(mebibytes) * units.MiB
		o := torch.Run(q.Case, env, planner)
		return o.OOM != nil || !q.failed && isForMemory(o.Rule)
	}
	if lacksMemoryBeside(0) {
		return 0
	}
	most := int((rules.Capacity - 1) / units.MiB)
	least := min(int(q.held/units.MiB), most)
	more := sort.Search(most-least, func(more int) bool { return lacksMemoryBeside(least + more) })
	return int64(least+more) * units.MiB
}
