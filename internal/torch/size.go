package torch

import (
	"math"
	"math/bits"

	"github.com/convcliff/convcliff/internal/units"
)

// maxIndex is the most elements that a 32-bit index reaches.
const maxIndex = math.MaxInt32

// add takes numbers that are not negative, and stops at math.MaxInt64.
func add(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// roundUp rounds to a multiple of a power of two, and stops at math.MaxInt64.
func roundUp(n, unit int64) int64 { return add(n, -n&(unit-1)) }

// A total is a sum of sizes in 128 bits, so that taking one away undoes adding it.
type total struct{ high, low uint64 }

func (t *total) add(n int64) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, uint64(n), 0)
	t.high += carry
}

func (t *total) sub(n int64) {
	var borrow uint64
	t.low, borrow = bits.Sub64(t.low, uint64(n), 0)
	t.high -= borrow
}

func (t total) bytes() int64 {
	if t.high != 0 || t.low > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(t.low)
}

// A product is a buffer's size as three counts and the bytes of an element.
type product [4]int64

func (p product) elements() int64 { return units.Mul(units.Mul(p[0], p[1]), p[2]) }
func (p product) bytes() int64    { return units.Mul(p.elements(), p[3]) }

// anyOrder reports whether an outer × channels × positions tensor is dense in both layouts.
func (p product) anyOrder() bool { return p[1] == 1 || p[2] == 1 }

// Request returns the size that PyTorch, with its allocator's default settings, reports after "Tried to allocate"
// for a buffer of so many bytes: that of the segment that it asks the driver for.
func Request(bytes int64) int64 { return defaultSettings.request(bytes) }
