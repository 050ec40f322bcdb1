package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

// Count plays each process of a trace's run on a target, and reports what the ledger gives for the first
// that fails, or else for the one that comes closest. The doubts are those of them all.
func Count(ctx context.Context, target *engine.Target, t *trace.Trace) (*Counted, error) {
	processes := t.Processes()
	var all []*Counted
	var shown *Counted
	for _, p := range processes {
		run, err := countProcess(ctx, target, p)
		if err != nil || len(processes) == 1 {
			return run, err
		}
		if all = append(all, run); shown == nil || !shown.Fails() && (run.Fails() || run.Load() > shown.Load()) {
			shown = run
		}
	}
	for _, other := range slices.DeleteFunc(all, func(run *Counted) bool { return run == shown }) {
		shown.Unchecked.Add(other.Unchecked...)
		shown.Warnings.Add(other.Warnings...)
		shown.Coverage.Finished = shown.Coverage.Finished && other.Coverage.Finished
		if other.Fits == nil && !shown.Fails() {
			shown.Fits = nil
		}
	}
	if life := shown.Trace.Life; life.From != 0 {
		shown.Run += ", in the child process " + cmp.Or(life.Name, "that it starts")
		if lost := target.Rules.Capacity - shown.Rules.Capacity; lost > 0 {
			shown.Run += fmt.Sprintf(", beside %s that other processes hold", units.Bytes(lost))
		}
	}
	return shown, nil
}

// capacityOf returns what a process's allocator may reserve. Each process that was running when it started
// takes a CUDA context, and the most that it reserves while both run: nothing says whose peak comes first.
func capacityOf(ctx context.Context, target *engine.Target, t *trace.Trace) int64 {
	capacity := target.Rules.Capacity
	for _, other := range t.Processes() {
		if !other.Overlaps(t) {
			continue
		}
		soFar := *other
		r := newReplayer(ctx, target, &soFar, target.Rules.Capacity)
		var most int64
		for i, e := range other.Events {
			if e.Order >= t.Life.To {
				break
			}
			soFar.Events = other.Events[:i+1]
			r.catchUp()
			if e.Order != 0 && e.Order < t.Life.From {
				most = 0
			}
			most = max(most, r.ledger.Reserved())
		}
		if len(r.buffers) > 0 {
			capacity -= most + target.CapacityBytes - target.Rules.Capacity
		}
	}
	return max(capacity, 1)
}
