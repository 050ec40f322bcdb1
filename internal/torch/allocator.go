package torch

import (
	"cmp"
	"slices"
	"sort"

	"github.com/convcliff/convcliff/internal/units"
)

// The caching allocator's fixed sizes.
const (
	minBlock      = 512            // every block is a multiple of this
	smallSize     = units.MiB      // the largest block of the small pool
	smallSegment  = 2 * units.MiB  // each segment of the small pool
	minLargeAlloc = 10 * units.MiB // from here, a block gets a segment of its own size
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
	free       bool  // it is cached
	small      bool
	expandable bool  // its segment is
	hole       bool  // it has addresses and no memory
	own        int64 // if not 0, the block is never cached, and this much is reserved for it
	cachedAt   int64 // allocator.largeRequests when it was cached
}

func (b *block) isWholeSegment() bool { return b.prev == 0 && b.next == 0 }

func (b *block) isIdle() bool { return !b.expandable && b.isWholeSegment() }

func (b *block) compareAddress(other *block) int {
	return cmp.Or(cmp.Compare(b.segment, other.segment), cmp.Compare(b.offset, other.offset))
}

// An allocator follows PyTorch's CUDA caching allocator, on one stream.
type allocator struct {
	settings *settings
	capacity int64 // what the driver can give
	total    int64 // the GPU's memory, or 0
	allowed  int64 // the process's share of that, or Unlimited
	exact    bool  // bare cuDNN: no rounding and no cache

	blocks        []block
	spare         []ref    // indices to use again
	pools         [2][]ref // free blocks, large then small, by size and then address
	holes         []ref    // by address
	segments      int32
	largeRequests int64

	allocated, reserved total
	// idle is the part of reserved that emptying the cache would give back: the segments that are wholly free.
	idle total
}

func (a *allocator) reset(env *Env, s *settings) {
	*a = allocator{
		settings: s, capacity: env.Capacity, total: env.Total, exact: env.Release.Bare(),
		blocks: append(a.blocks[:0], block{}), spare: a.spare[:0], pools: [2][]ref{a.pools[0][:0], a.pools[1][:0]},
	}
	a.limit(s.fraction)
}

// limit sets the fraction of the GPU's memory that may be reserved.
func (a *allocator) limit(fraction float64) {
	a.allowed = Unlimited
	if fraction < 1 {
		a.allowed = int64(fraction * float64(a.total))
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
	return sort.Search(len(pool), func(i int) bool {
		m := &a.blocks[pool[i]]
		return m.size > b.size || m.size == b.size && m.compareAddress(b) >= 0
	})
}

func (a *allocator) cache(r ref) {
	b := &a.blocks[r]
	pool := a.pool(b.small)
	b.cachedAt = a.largeRequests
	if b.isIdle() {
		a.idle.add(b.size)
	}
	b.free, *pool = true, slices.Insert(*pool, a.search(*pool, b), r)
}

func (a *allocator) uncache(r ref) {
	b := &a.blocks[r]
	pool := a.pool(b.small)
	at := a.search(*pool, b)
	if b.isIdle() {
		a.idle.sub(b.size)
	}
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
	return a.settings.request(bytes)
}

func (a *allocator) driverHas(bytes int64) bool { return add(a.reserved.bytes(), bytes) <= a.capacity }

func (a *allocator) mayReserve(bytes int64) bool { return add(a.reserved.bytes(), bytes) <= a.allowed }

// makeRoom reports whether so many bytes could be reserved, after emptying the cache if need be.
func (a *allocator) makeRoom(bytes int64) bool {
	if !a.driverHas(bytes) || !a.mayReserve(bytes) {
		a.emptyCache()
	}
	return a.driverHas(bytes) && a.mayReserve(bytes)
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
	size := a.settings.round(bytes)
	r = a.find(size)
	fits = r != 0
	if !fits && !force {
		return 0, false
	}
	if !fits {
		r = a.grow(size, true)
	}
	if a.settings.splits(size, a.blocks[r].size-size) {
		a.cache(a.split(r, size))
	}
	a.allocated.add(a.blocks[r].size)
	return r, fits
}

// charge returns what a request would add to the allocated bytes, and changes nothing.
func (a *allocator) charge(bytes int64) int64 {
	if bytes <= 0 || a.exact {
		return bytes
	}
	size := a.settings.round(bytes)
	whole := a.settings.segment(size)
	if r := a.bestCached(size); r != 0 {
		whole = a.blocks[r].size
	}
	if a.settings.splits(size, whole-size) {
		return size
	}
	return whole
}

// find returns a block of at least the size from the cache, or else from the driver, or else no block.
func (a *allocator) find(size int64) ref {
	r := a.takeCached(size)
	if r == 0 {
		a.collectGarbage()
		r = a.grow(size, false)
	}
	if r == 0 && a.releaseOversize(size) {
		r = a.grow(size, false)
	}
	if r == 0 {
		a.emptyCache()
		r = a.grow(size, false)
	}
	return r
}

// takeCached takes the block that best fits a size out of the cache. It may be no block.
func (a *allocator) takeCached(size int64) ref {
	if size > smallSize {
		a.largeRequests++
	}
	r := a.bestCached(size)
	if r != 0 {
		a.uncache(r)
	}
	return r
}

func (a *allocator) bestCached(size int64) ref {
	s, pool := a.settings, *a.pool(size <= smallSize)
	at := a.search(pool, &block{size: size})
	if at == len(pool) {
		return 0
	}
	for s.expandable && at+1 < len(pool) && a.reach(pool[at+1]) < a.reach(pool[at]) {
		at++
	}
	r := pool[at]
	if found := a.blocks[r].size; found >= s.maxSplit && s.maxSplit != defaultSettings.maxSplit {
		if size < s.maxSplit || found-size >= cmp.Or(s.maxOversize, s.largeSegment) {
			return 0
		}
	}
	return r
}

// grow gets memory for a block from the driver. Unless force is set, it returns no block if there is too little.
func (a *allocator) grow(size int64, force bool) ref {
	segment, small := a.settings.segment(size), size <= smallSize
	switch {
	case !force && !a.mayReserve(segment):
		return 0
	case a.settings.expandable && size < mostExpandable:
		return a.expand(size, small, force)
	case !force && !a.driverHas(segment):
		return 0
	}
	a.segments++
	a.reserved.add(segment)
	return a.newBlock(block{size: segment, segment: a.segments, small: small})
}

// split cuts a block that is in no pool to a size, and returns the rest.
func (a *allocator) split(r ref, size int64) ref {
	b := a.blocks[r]
	rest := a.newBlock(block{size: b.size - size, offset: b.offset + size,
		segment: b.segment, prev: r, next: b.next, small: b.small, expandable: b.expandable})
	if b.next != 0 {
		a.blocks[b.next].prev = rest
	}
	a.blocks[r].size, a.blocks[r].next = size, rest
	return rest
}

func (a *allocator) uncached(charge, reserve int64) ref {
	a.allocated.add(charge)
	a.reserved.add(reserve)
	return a.newBlock(block{size: charge, own: reserve})
}

// allocBulk makes count equal buffers in fresh segments, at once and whether they fit or not.
func (a *allocator) allocBulk(count, bytes int64) (r ref, fits bool) {
	size, segment := a.settings.round(bytes), a.settings.request(bytes)
	each := segment / size
	charge, reserve := units.Mul(count, size), units.Mul((count+each-1)/each, segment)
	if a.settings.expandable {
		reserve = charge
	} else if rest := segment % size; !a.settings.splits(size, rest) {
		charge = add(charge, units.Mul(count/each, rest))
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
	a.mergeAndCache(r)
}

// mergeAndCache caches a block together with its cached neighbours, and returns the whole.
func (a *allocator) mergeAndCache(r ref) ref {
	b := &a.blocks[r]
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
	return r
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

// pinned returns what the allocator cannot give back to the driver: each segment of which some part is in use.
// Expandable segments go back page by page, so of them it counts only what is in use.
func (a *allocator) pinned() int64 {
	if a.settings.expandable {
		return a.allocated.bytes()
	}
	return max(a.reserved.bytes()-a.idle.bytes(), a.allocated.bytes())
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
