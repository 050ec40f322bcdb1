package torch

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

// exactGroups is how many groups go through the allocator one by one. The
// results of any more are counted at once, as if in fresh segments.
const exactGroups = 512

type resultNames struct{ output, input, weight, bias string }

var (
	wholeNames = resultNames{"output", "input gradient", "weight gradient", "bias gradient"}
	groupNames = resultNames{"output by group", "input gradient by group",
		"weight gradient by group", "bias gradient by group"}
)

func (o *operator) slowForward(x, w Tensor) Tensor {
	xCopy := o.dense("input copy", &x, o.x, conv.Contiguous)
	wCopy := o.dense("weight copy", &w, o.w, conv.Contiguous)
	defer o.freeAll(wCopy, xCopy)
	if o.problem.Groups == 1 {
		return Tensor{ID: o.slowForwardOf(&o.sizes, &wholeNames), Layout: conv.Contiguous}
	}
	s := o.groupSizes()
	first, last := o.eachGroup(func() [3]ID {
		slice := o.slice("input slice", x, s.x)
		defer o.Free(slice)
		return [3]ID{o.slowForwardOf(&s, &groupNames)}
	})
	y := o.result("output", Output, o.y)
	o.freeAll(first[0], last[0])
	return y
}

func (o *operator) slowBackward(gy, x, w Tensor, want Mask) Gradients {
	xCopy := o.dense("input copy", &x, o.x, conv.Contiguous)
	wCopy := o.dense("weight copy", &w, o.w, conv.Contiguous)
	defer o.freeAll(wCopy, xCopy)
	if o.problem.Groups == 1 {
		return o.slowBackwardOf(&o.sizes, &wholeNames, gy, want)
	}
	s := o.groupSizes()
	first, last := o.eachGroup(func() [3]ID {
		gySlice, xSlice := o.slice("output gradient slice", gy, s.y), o.slice("input slice", x, s.x)
		defer o.freeAll(xSlice, gySlice)
		g := o.slowBackwardOf(&s, &groupNames, Tensor{Layout: gy.Layout}, want) // A slice keeps its layout.
		return [3]ID{g.Input.ID, g.Weight.ID, g.Bias.ID}
	})
	g := Gradients{
		Input:  o.gradient(want.Input, "input gradient", o.x),
		Weight: o.gradient(want.Weight, "weight gradient", o.w),
		Bias:   o.gradient(want.Bias, "bias gradient", o.b),
	}
	o.freeAll(first[2], last[2], first[1], last[1], first[0], last[0])
	return g
}

func (o *operator) groupSizes() sizes {
	s, groups := o.sizes, o.problem.Groups
	s.x[1] /= groups
	s.y[1] /= groups
	s.b[1] /= groups
	s.w[0] /= groups
	return s
}

// slice copies one group's channels, unless they are dense already.
func (o *operator) slice(name string, t Tensor, size product) ID {
	if size[0] == 1 && !t.Strided && (!t.channelsLast() || size[2] == 1) {
		return 0
	}
	return o.tensor(name, Copy, size)
}

// eachGroup runs two or more groups, and returns the results that they leave
// alive. Only the first and the last are listed: the results of those between
// are counted into the first's, so the list stays short.
func (o *operator) eachGroup(run func() [3]ID) (first, last [3]ID) {
	start := len(o.log)
	first = run()
	mark, between := len(o.log), o.problem.Groups-2
	for range min(between, exactGroups) {
		failed := o.failure != nil
		for i, id := range run() {
			if id != 0 {
				o.extend(first[i], 1, o.log[id-1].block)
			}
		}
		if !failed && o.failure != nil {
			o.failure.Index = o.namesake(start, o.failure.Index)
		}
		if o.peakAt > mark {
			o.peakAt = o.namesake(start, o.peakAt-1) + 1
		}
		o.log = o.log[:mark]
	}
	for _, id := range first {
		if id != 0 && between > exactGroups {
			entry := &o.log[id-1]
			r, fits := o.heap.allocBulk(between-exactGroups, entry.factors.bytes())
			if !fits {
				o.fail(entry.Name, int(id-1), entry.factors.bytes(), r)
			}
			o.extend(id, between-exactGroups, r)
		}
	}
	return first, run()
}

// namesake returns the first index from start of an allocation with the same name as the one at index.
func (l *Ledger) namesake(start, index int) int {
	for l.log[start].Name != l.log[index].Name {
		start++
	}
	return start
}

// extend adds count more buffers, held in the block r, to an allocation.
func (l *Ledger) extend(id ID, count int64, r ref) {
	entry := &l.log[id-1]
	entry.Count += count
	entry.Bytes = units.Mul(entry.Count, entry.factors.bytes())
	l.heap.blocks[r].sibling, entry.block = entry.block, r
}
