package results

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

// An Axis is a key whose value varies among some records.
type Axis struct {
	// Key is as for [Record.Get]. It is "size.0" where that dimension varies by itself.
	Key string
	// Values are distinct, and in order: numbers and versions rising, shapes by
	// volume, and names as they first appear.
	Values []string
	// Numeric is true if every value is a whole number.
	Numeric bool
}

// Value returns the record's place on the axis, as one of Values.
// A shape whose numbers are all equal is spelled as one number.
func (a Axis) Value(r *Record) string { return r.compact(a.Key) }

func (r *Record) compact(key string) string {
	value := r.Get(key)
	if first, _, ok := strings.Cut(value, "x"); ok {
		if shape, isShape := r.Case.Shape(key); isShape && shape.All(shape[0]) {
			return first
		}
	}
	return value
}

// Axes returns the keys of the case and the target that vary among the records,
// in the order of [conv.Keys], then the target's. A key that only follows another
// is left out: the cuDNN that each PyTorch ships, each device's memory, each
// kernel's padding, and channels or dimensions that keep their proportion.
func Axes(records []Record) []Axis {
	var axes []Axis
	for _, c := range columns(records) {
		axes = append(axes, c.Axis)
	}
	return axes
}

// A column is an axis with each record's index into its Values.
type column struct {
	Axis
	at      []int32
	numbers []int64 // Values, if Numeric
}

func columns(records []Record) []column {
	byKey := make([][]column, len(identityKeys))
	var reading sync.WaitGroup
	for i, key := range identityKeys {
		reading.Go(func() { byKey[i] = splitShape(records, newColumn(records, key)) })
	}
	reading.Wait()
	var kept []column
	for _, c := range slices.Concat(byKey...) {
		if len(c.Values) > 1 && !slices.ContainsFunc(kept, c.follows) {
			kept = append(kept, c)
		}
	}
	return kept
}

func newColumn(records []Record, key string) column {
	c := column{Axis: Axis{Key: key, Numeric: true}, at: make([]int32, len(records))}
	seen := map[string]int32{}
	var magnitudes []int64
	for i := range records {
		value := c.Value(&records[i])
		if i > 0 && value == c.Values[c.at[i-1]] {
			c.at[i] = c.at[i-1]
			continue
		}
		n, ok := seen[value]
		if !ok {
			n = int32(len(c.Values))
			seen[value], c.Values = n, append(c.Values, value)
			magnitudes = append(magnitudes, magnitude(&records[i], key))
		}
		c.at[i] = n
	}
	slices.SortStableFunc(c.Values, func(a, b string) int {
		x, errX := strconv.ParseInt(a, 10, 64)
		y, errY := strconv.ParseInt(b, 10, 64)
		switch {
		case key == "torch" || key == "cudnn":
			return units.CompareVersions(a, b)
		case key == "device":
			return 0
		case errX == nil && errY == nil:
			return cmp.Compare(x, y)
		}
		return cmp.Compare(magnitudes[seen[a]], magnitudes[seen[b]])
	})
	rank := make([]int32, len(c.Values))
	for i, value := range c.Values {
		rank[seen[value]] = int32(i)
		n, err := strconv.ParseInt(value, 10, 64)
		c.numbers, c.Numeric = append(c.numbers, n), c.Numeric && err == nil && !slices.Contains(targetKeys, key)
	}
	for i, n := range c.at {
		c.at[i] = rank[n]
	}
	return c
}

// magnitude orders the values of a key other than a version. Names are all 0, and so keep their order.
func magnitude(r *Record, key string) int64 {
	if shape, ok := r.Case.Shape(key); ok {
		return shape.Volume()
	}
	n, _ := units.ParseBytes(r.Get(key))
	return n
}

// splitShape gives each dimension of a shape its own column, if the shapes lie
// on a grid: each differs from some other in one dimension alone.
func splitShape(records []Record, whole column) []column {
	if len(whole.Values) < 2 || whole.Numeric || slices.Contains(whole.Values, "same") {
		return []column{whole}
	}
	shapes := map[[conv.MaxDims]int64]bool{}
	for i := range records {
		shape, ok := records[i].Case.Shape(whole.Key)
		if !ok || len(shape) != records[0].Case.Dims || len(shape) > conv.MaxDims {
			return []column{whole}
		}
		var s [conv.MaxDims]int64
		copy(s[:], shape)
		shapes[s] = true
	}
	dims := records[0].Case.Dims
	without := func(s [conv.MaxDims]int64, dim int) [conv.MaxDims]int64 { s[dim] = -1; return s }
	sharing := map[[conv.MaxDims]int64]int{}
	for s := range shapes {
		for dim := range dims {
			sharing[without(s, dim)]++
		}
	}
	for s := range shapes {
		most := 0
		for dim := range dims {
			most = max(most, sharing[without(s, dim)])
		}
		if most < 2 {
			return []column{whole}
		}
	}
	parts := make([]column, dims)
	for dim := range parts {
		parts[dim] = newColumn(records, whole.Key+"."+strconv.Itoa(dim))
	}
	return parts
}

// follows reports whether c is no axis of its own, but moves with leader.
func (c column) follows(leader column) bool {
	base := func(key string) string { name, _, _ := strings.Cut(key, "."); return name }
	switch pair := base(leader.Key) + " " + base(c.Key); {
	case pair == "torch cudnn", pair == "device memory", pair == "kernel padding", pair == "dilation padding":
		implied := map[int32]int32{}
		for i, n := range leader.at {
			if m, ok := implied[n]; ok && m != c.at[i] {
				return false
			}
			implied[n] = c.at[i]
		}
		return true
	case pair == "in_channels out_channels", pair == "in_channels groups", base(leader.Key) == base(c.Key):
		number := func(c column, i int) float64 { return float64(c.numbers[c.at[i]]) }
		for i := range c.at {
			if number(c, i)*number(leader, 0) != number(c, 0)*number(leader, i) {
				return false
			}
		}
		return true
	}
	return false
}
