package torch

import (
	"slices"

	"github.com/convcliff/convcliff/internal/each"
)

// release gives a cached segment back to the driver.
func (a *allocator) release(r ref) {
	a.uncache(r)
	a.reserved.sub(a.blocks[r].size)
	a.spare = append(a.spare, r)
}

// emptyCache gives every wholly free segment or page back to the driver.
func (a *allocator) emptyCache() {
	for _, pool := range a.pools {
		for _, r := range slices.Backward(slices.Clone(pool)) {
			if b := &a.blocks[r]; b.expandable {
				a.unmapPages(r)
			} else if b.isWholeSegment() {
				a.release(r)
			}
		}
	}
}

// releaseOversize gives back one oversize block that is as large as a request, or else the largest ones until they
// add up to it. It reports whether they did.
func (a *allocator) releaseOversize(size int64) bool {
	if size <= smallSize || a.settings.expandable || a.settings.maxSplit == defaultSettings.maxSplit {
		return false
	}
	size = max(size, a.settings.maxSplit)
	pool := a.pool(false)
	if at := a.search(*pool, &block{size: size}); at < len(*pool) {
		a.release((*pool)[at])
		return true
	}
	for size > 0 && len(*pool) > 0 {
		largest := (*pool)[len(*pool)-1]
		if a.blocks[largest].size < a.settings.maxSplit {
			break
		}
		size -= a.blocks[largest].size
		a.release(largest)
	}
	return size <= 0
}

// collectGarbage gives back the large segments that have been unused for longest, once the reserve has passed
// garbage_collection_threshold. PyTorch does so only for a process whose share of the GPU is limited.
func (a *allocator) collectGarbage() {
	if a.allowed == Unlimited || a.settings.gcThreshold == 0 {
		return
	}
	threshold := int64(a.settings.gcThreshold * float64(a.allowed))
	for a.reserved.bytes() > threshold {
		unused := each.Keep(*a.pool(false), func(r ref) bool { return a.blocks[r].isWholeSegment() })
		if len(unused) == 0 {
			return
		}
		sum := each.Sum(unused, func(r ref) int64 { return a.blocks[r].cachedAt })
		for _, r := range unused {
			isOlderThanMean := a.blocks[r].cachedAt*int64(len(unused)) <= sum
			if isOlderThanMean {
				a.release(r)
			}
		}
	}
}
