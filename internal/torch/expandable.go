package torch

import (
	"cmp"
	"slices"
)

// Under expandable_segments, a segment is a range of addresses. Pages of memory are mapped into it as blocks need
// them, and unmapped when the cache is emptied. A stretch with no memory behind it is a block too: a hole.

// mostExpandable is a size that no GPU has. Larger blocks get plain segments, so that addresses stay within int64.
const mostExpandable = 1 << 60

func (a *allocator) page(small bool) int64 {
	if small {
		return smallSegment
	}
	return a.settings.largeSegment
}

// wholePages rounds up to a multiple of a page, which need not be a power of two.
func wholePages(size, page int64) int64 { return (size + page - 1) / page * page }

// reach returns the size that a cached block could grow to.
func (a *allocator) reach(r ref) int64 {
	b := &a.blocks[r]
	if next := &a.blocks[b.next]; next.hole {
		return b.size + next.size
	}
	return b.size
}

// expand maps pages until one block has the size, and returns it. If the driver refuses and force is not set,
// it returns no block, and what it has mapped so far stays cached.
func (a *allocator) expand(size int64, small, force bool) ref {
	r := a.findAddresses(size, small)
	for a.blocks[r].hole || a.blocks[r].size < size {
		hole, lacking := r, size
		if !a.blocks[r].hole {
			hole, lacking = a.blocks[r].next, size-a.blocks[r].size
		}
		bytes := min(wholePages(lacking, a.page(small)), a.blocks[hole].size)
		if !force && !a.driverHas(bytes) {
			return 0
		}
		r = a.mapPages(hole, bytes)
	}
	a.uncache(r)
	return r
}

// findAddresses returns the first of the lowest run of cached blocks and holes that has a hole and is long enough.
func (a *allocator) findAddresses(size int64, small bool) ref {
	for _, start := range a.holes {
		if a.blocks[start].small != small {
			continue
		}
		if prev := a.blocks[start].prev; a.blocks[prev].free {
			start = prev
		}
		var length int64
		for b := &a.blocks[start]; length < size && (b.free || b.hole); b = &a.blocks[b.next] {
			length += b.size
		}
		if length >= size {
			return start
		}
	}
	total := min(cmp.Or(a.total, a.capacity), mostExpandable)
	a.segments++
	r := a.newBlock(block{
		size: wholePages(max(total+total/8, size), a.page(small)), segment: a.segments, small: small, expandable: true,
	})
	a.addHole(r)
	return r
}

// mapPages gives memory to the start of a hole, and returns the cached block that this becomes part of.
func (a *allocator) mapPages(hole ref, bytes int64) ref {
	a.removeHole(hole)
	if bytes < a.blocks[hole].size {
		a.addHole(a.split(hole, bytes))
	}
	a.reserved.add(bytes)
	return a.mergeAndCache(hole)
}

// unmapPages gives the whole pages of a cached block back to the driver.
func (a *allocator) unmapPages(r ref) {
	b, page := a.blocks[r], a.page(a.blocks[r].small)
	start, end := wholePages(b.offset, page), (b.offset+b.size)/page*page
	if start >= end {
		return
	}
	a.uncache(r)
	if start > b.offset {
		before := r
		r = a.split(before, start-b.offset)
		a.cache(before)
	}
	if end < b.offset+b.size {
		a.cache(a.split(r, end-start))
	}
	a.reserved.sub(end - start)
	if next := a.blocks[r].next; a.blocks[next].hole {
		a.removeHole(next)
		a.absorbNext(r)
	}
	if prev := a.blocks[r].prev; a.blocks[prev].hole {
		a.removeHole(prev)
		a.absorbNext(prev)
		r = prev
	}
	if a.blocks[r].isWholeSegment() {
		a.spare = append(a.spare, r)
	} else {
		a.addHole(r)
	}
}

func (a *allocator) holeIndex(r ref) int {
	at, _ := slices.BinarySearchFunc(a.holes, &a.blocks[r], func(hole ref, b *block) int {
		return a.blocks[hole].compareAddress(b)
	})
	return at
}

func (a *allocator) addHole(r ref) {
	a.blocks[r].hole, a.holes = true, slices.Insert(a.holes, a.holeIndex(r), r)
}

func (a *allocator) removeHole(r ref) {
	at := a.holeIndex(r)
	a.blocks[r].hole, a.holes = false, slices.Delete(a.holes, at, at+1)
}
