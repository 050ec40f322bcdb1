package replay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// A loop is the moments at which one loop came round, with no optimizer's step between unless it is that optimizer's.
type loop struct {
	id        int // The same in each of its runs.
	turns     []int
	optimizer bool
}

func findLoops(events []trace.Event) (loops []*loop) {
	open := map[int]*loop{}
	for i := range events {
		e := &events[i]
		if e.Type != trace.Turn {
			continue
		}
		if e.Optimizer {
			maps.DeleteFunc(open, func(_ int, l *loop) bool { return !l.optimizer })
		}
		if open[e.Loop] == nil {
			open[e.Loop] = &loop{id: e.Loop, optimizer: e.Optimizer}
			loops = append(loops, open[e.Loop])
		}
		open[e.Loop].turns = append(open[e.Loop].turns, i)
	}
	return loops
}

// stepStarts returns the moments at which the second and later steps start, by the loop that best stands for the run.
// What follows an optimizer's last step, such as validation, belongs to that step.
func stepStarts(events []trace.Event, loops []*loop) []int {
	var main *loop
	for _, l := range loops {
		if main == nil || l.optimizer && !main.optimizer || l.optimizer == main.optimizer && len(l.turns) > len(main.turns) {
			main = l
		}
	}
	switch {
	case main == nil:
		return nil
	case main.optimizer:
		return main.turns[:len(main.turns)-1]
	}
	starts := main.turns[1:]
	if n := len(starts); n > 0 && !trace.HasOperator(events[starts[n-1]:]) {
		return starts[:n-1]
	}
	return starts
}

func stepAt(starts []int, moment int) int {
	before, _ := slices.BinarySearch(starts, moment)
	return before + 1
}

// growth lists the lines whose live memory rose in each of some loop's last two turns, the most first.
// The loop that the tracer writes has no warm-up beyond its first step, so there one turn is enough.
func (r *replayer) growth() []report.Growth {
	t, ownLoop := r.trace, r.trace.Subject.Model != nil
	batchesVary := slices.ContainsFunc(t.OfType(trace.Doubt), func(e *trace.Event) bool { return e.Loop != 0 })
	type lineOfLoop struct {
		where string
		loop  int
	}
	found, seen := map[string]report.Growth{}, map[lineOfLoop]bool{}
	// A loop's longest run speaks for it, since a short one may end before its inputs have stopped piling up.
	loops := findLoops(t.Events)
	slices.SortStableFunc(loops, func(a, b *loop) int { return cmp.Compare(len(b.turns), len(a.turns)) })
	for _, l := range loops {
		turns := l.turns[max(len(l.turns)-3, 0):]
		if len(turns) < 3 && (len(turns) < 2 || !ownLoop || !l.optimizer) {
			continue
		}
		first, last := r.rise(turns[0], turns[1]), r.rise(turns[len(turns)-2], turns[len(turns)-1])
		// A buffer that gives way to a larger one may gather results, or only be for a larger input. Two rises are
		// taken for the former only where a real run may go on as they did.
		gathers := !batchesVary && (l.optimizer || isOpenEnded(t))
		for where, g := range last {
			g.BytesPerStep = min(g.BytesPerStep, first[where].BytesPerStep)
			key := lineOfLoop{where, l.id}
			if g.BytesPerStep <= 0 || seen[key] || g.buffers <= 0 && !gathers && !r.keepsRising(l, where) {
				continue
			}
			seen[key] = true
			if g.BytesPerStep > found[where].BytesPerStep {
				found[where] = g.Growth
			}
		}
	}
	list := slices.AppendSeq([]report.Growth{}, maps.Values(found))
	slices.SortFunc(list, func(a, b report.Growth) int {
		return cmp.Or(cmp.Compare(b.BytesPerStep, a.BytesPerStep), cmp.Compare(a.Where, b.Where))
	})
	return list
}

// keepsRising reports whether a line's memory rose in more of a loop's last turns than inputs that vary would explain.
// Inputs that are sorted by size explain any number.
func (r *replayer) keepsRising(l *loop, where string) bool {
	turns := l.turns[max(len(l.turns)-8, 0):]
	areSorted, before := true, int64(0)
	for i := range len(turns) - 1 {
		if r.rise(turns[i], turns[i+1])[where].BytesPerStep <= 0 {
			return false
		}
		inputs := r.inputBytes(turns[i], turns[i+1])
		areSorted, before = areSorted && inputs > before, inputs
	}
	return len(turns) > 4 && !areSorted
}

// inputBytes returns the size of the inputs that were made between two moments.
func (r *replayer) inputBytes(from, to int) (bytes int64) {
	for i := range r.buffers {
		if b := &r.buffers[i]; b.kind == report.Inputs && from < b.born && b.born < to {
			bytes += b.bytes
		}
	}
	return bytes
}

// heldBy returns the bytes that some lines hold, just after a moment.
func (r *replayer) heldBy(lines []report.Growth, moment int) (bytes int64) {
	for i := range r.buffers {
		b := &r.buffers[i]
		where := r.trace.Places[r.trace.Events[b.born].Site].Caller
		if b.aliveAt(moment+1) && slices.ContainsFunc(lines, func(g report.Growth) bool { return g.Where == where }) {
			bytes += b.bytes
		}
	}
	return bytes
}

// A change is how a line's live memory changed.
type change struct {
	report.Growth
	buffers int
}

// rise returns each line's change between two moments.
func (r *replayer) rise(from, to int) map[string]change {
	type source struct{ where, operator string }
	t, changes, buffers := r.trace, map[source]int64{}, map[string]int{}
	for i := range r.buffers {
		if b := &r.buffers[i]; b.result && b.aliveAt(from) != b.aliveAt(to) && !t.Events[b.born].IsCarried() {
			e, sign := &t.Events[b.born], 1
			if b.aliveAt(from) {
				sign = -1
			}
			changes[source{t.Places[e.Site].Caller, e.Name}] += int64(sign) * b.bytes
			buffers[t.Places[e.Site].Caller] += sign
		}
	}
	lines := map[string]change{}
	for s, bytes := range changes {
		g := lines[s.where]
		if order := cmp.Compare(bytes, changes[source{s.where, g.Operator}]); order > 0 ||
			order == 0 && s.operator < g.Operator {
			g.Operator = s.operator
		}
		g.Where, g.BytesPerStep, g.buffers = s.where, g.BytesPerStep+bytes, buffers[s.where]
		lines[s.where] = g
	}
	return lines
}
