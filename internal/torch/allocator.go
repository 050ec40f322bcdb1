package torch

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/units"
)

// The caching allocator's default sizes.
const (
	minBlock      = 512            // every block is a multiple of this
	smallSize     = units.MiB      // the largest block of the small pool
	smallSegment  = 2 * units.MiB  // each segment of the small pool
	minLargeAlloc = 10 * units.MiB // from here, a block gets a segment of its own size
	largeSegment  = 20 * units.MiB // the segment for a large block below that
	largeRounding = 2 * units.MiB
)

// A ref is a block's index in allocator.blocks. Index 0 is no block.
type ref int32

// A block is a stretch of one segment, which is memory got from the driver.
type block struct {
	size       int64
	offset     int64 // within the segment
	segment    int32 // segments are numbered as they are made, which stands for their addresses
	prev, next ref   // neighbours within the segment
	sibling    ref   // the next block of the same Allocation
	free       bool
	small      bool
	own        int64 // if not 0, the block is never cached, and this much is reserved for it
}

// An allocator follows PyTorch's CUDA caching allocator, with default settings, on one stream.
type allocator struct {
	capacity int64
	exact    bool // bare cuDNN: no rounding and no cache

	blocks   []block
	spare    []ref    // indices to use again
	pools    [2][]ref // free blocks, large then small, by size and then address
	segments int32

	allocated, reserved total
}

func (a *allocator) reset(capacity int64, exact bool) {
	*a = allocator{
		capacity: capacity, exact: exact,
		blocks: append(a.blocks[:0], block{}), spare: a.spare[:0], pools: [2][]ref{a.pools[0][:0], a.pools[1][:0]},
	}
}

func (a *allocator) pool(small bool) *[]ref {
	if small {
		return &a.pools[1]
	}
	return &a.pools[0]
}

// search returns the place in a pool of the first block that is not before b.
func (a *allocator) search(pool []ref, b *block) int {
	low, high := 0, len(pool)
	for low < high {
		middle := (low + high) / 2
		m := &a.blocks[pool[middle]]
		if cmp.Or(cmp.Compare(m.size, b.size), cmp.Compare(m.segment, b.segment), cmp.Compare(m.offset, b.offset)) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func (a *allocator) cache(r ref) {
	b := &a.blocks[r]
	pool := a.pool(b.small)
	b.free, *pool = true, slices.Insert(*pool, a.search(*pool, b), r)
}

func (a *allocator) uncache(r ref) {
	b := &a.blocks[r]
	pool := a.pool(b.small)
	at := a.search(*pool, b)
	b.free, *pool = false, slices.Delete(*pool, at, at+1)
}

func (a *allocator) newBlock(b block) ref {
	if n := len(a.spare); n > 0 {
		r := a.spare[n-1]
		a.spare, a.blocks[r] = a.spare[:n-1], b
		return r
	}
	a.blocks = append(a.blocks, b)
	return ref(len(a.blocks) - 1)
}

// request returns what the driver is asked for when no cached block fits.
func (a *allocator) request(bytes int64) int64 {
	if a.exact {
		return bytes
	}
	return Request(bytes)
}

// makeRoom reports whether the driver would give a segment, after emptying the cache if need be.
func (a *allocator) makeRoom(segment int64) bool {
	if add(a.reserved.bytes(), segment) > a.capacity {
		a.emptyCache()
	}
	return add(a.reserved.bytes(), segment) <= a.capacity
}

// alloc returns a block for so many bytes, and whether it fits. One that does
// not fit is still made if force is set. No bytes need no block.
func (a *allocator) alloc(bytes int64, force bool) (r ref, fits bool) {
	if bytes <= 0 {
		return 0, true
	}
	if a.exact {
		fits = a.makeRoom(bytes)
		if fits || force {
			r = a.uncached(bytes, bytes)
		}
		return r, fits
	}
	size := roundUp(bytes, minBlock)
	small := size <= smallSize
	pool := *a.pool(small)
	if at := a.search(pool, &block{size: size}); at < len(pool) {
		r, fits = pool[at], true
		a.uncache(r)
	} else {
		segment := Request(size)
		fits = a.makeRoom(segment)
		if !fits && !force {
			return 0, false
		}
		a.segments++
		a.reserved.add(segment)
		r = a.newBlock(block{size: segment, segment: a.segments, small: small})
	}
	if b := a.blocks[r]; splits(b.size-size, small) {
		rest := a.newBlock(block{size: b.size - size, offset: b.offset + size,
			segment: b.segment, prev: r, next: b.next, small: small})
		if b.next != 0 {
			a.blocks[b.next].prev = rest
		}
		a.blocks[r].size, a.blocks[r].next = size, rest
		a.cache(rest)
	}
	a.allocated.add(a.blocks[r].size)
	return r, fits
}

// splits reports whether a remainder becomes a block. If not, it is charged to the request.
func splits(remainder int64, small bool) bool {
	return remainder > smallSize || small && remainder >= minBlock
}

func (a *allocator) uncached(charge, reserve int64) ref {
	a.allocated.add(charge)
	a.reserved.add(reserve)
	return a.newBlock(block{size: charge, own: reserve})
}

// allocBulk makes count equal buffers in fresh segments, at once and whether they fit or not.
func (a *allocator) allocBulk(count, bytes int64) (r ref, fits bool) {
	size, segment := roundUp(bytes, minBlock), Request(bytes)
	each := segment / size
	charge, reserve := mul(count, size), mul((count+each-1)/each, segment)
	if rest := segment % size; !splits(rest, size <= smallSize) {
		charge = add(charge, mul(count/each, rest))
	}
	fits = a.makeRoom(reserve)
	return a.uncached(charge, reserve), fits
}

// free gives a block back to the cache, where it merges with free neighbours.
func (a *allocator) free(r ref) {
	if r == 0 {
		return
	}
	b := &a.blocks[r]
	a.allocated.sub(b.size)
	b.sibling = 0
	if b.own != 0 {
		a.reserved.sub(b.own)
		a.spare = append(a.spare, r)
		return
	}
	if a.blocks[b.next].free {
		a.uncache(b.next)
		a.absorbNext(r)
	}
	if prev := b.prev; a.blocks[prev].free {
		a.uncache(prev)
		a.absorbNext(prev)
		r = prev
	}
	a.cache(r)
}

func (a *allocator) absorbNext(r ref) {
	b := &a.blocks[r]
	next := a.blocks[b.next]
	a.spare = append(a.spare, b.next)
	b.size, b.next = b.size+next.size, next.next
	if b.next != 0 {
		a.blocks[b.next].prev = r
	}
}

// emptyCache gives every wholly free segment back to the driver.
func (a *allocator) emptyCache() {
	for i := range a.pools {
		a.pools[i] = slices.DeleteFunc(a.pools[i], func(r ref) bool {
			b := &a.blocks[r]
			whole := b.prev == 0 && b.next == 0
			if whole {
				a.reserved.sub(b.size)
				a.spare = append(a.spare, r)
			}
			return whole
		})
	}
}

// largestRoom returns the larger of the driver's free memory and the largest cached block.
func (a *allocator) largestRoom() int64 {
	room := max(a.capacity, 0) - a.reserved.bytes()
	for _, pool := range a.pools {
		if len(pool) > 0 {
			room = max(room, a.blocks[pool[len(pool)-1]].size)
		}
	}
	return max(room, 0)
}
