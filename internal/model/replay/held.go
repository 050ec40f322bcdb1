package replay

import (
	"slices"

	"github.com/convcliff/convcliff/internal/model/trace"
)

// markHeld notes the buffers that are held for backward when that is most, with forward done.
func (r *replayer) markHeld(events []trace.Event) {
	// inBackward says, for each moment, whether the last operator was one of backward.
	inBackward := make([]bool, len(events))
	var ends []int
	for i := range events {
		was := i > 0 && inBackward[i-1]
		inBackward[i] = was
		if events[i].Type == trace.Op {
			inBackward[i] = events[i].Phase == trace.Backward || events[i].Phase == trace.Recompute
		}
		if was && !inBackward[i] {
			ends = append(ends, i)
		}
	}
	// What backward does not free, such as the last step's output, is not held for the next one.
	until := func(b *buffer) int {
		next, _ := slices.BinarySearch(ends, b.born+1)
		if next == len(ends) || b.died < len(events) && inBackward[b.died] {
			return min(b.died, len(events))
		}
		return min(b.died, ends[next])
	}

	change := make([]int64, len(events)+1)
	for i := range r.buffers {
		if b := &r.buffers[i]; b.kind.IsHeld() {
			change[b.born] += b.bytes
			change[until(b)] -= b.bytes
		}
	}
	var held, most int64
	moment := -1
	for i := range events {
		held += change[i]
		if events[i].Type == trace.Saved && held > most {
			most, moment = held, i
		}
	}
	for i := range r.buffers {
		b := &r.buffers[i]
		b.held = b.kind.IsHeld() && b.born < moment && moment < until(b)
	}
}
