package results

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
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
func (a Axis) Value(r *Record) string { return compact(a.Key, r.Get(a.Key)) }

// compact spells a shape whose numbers are all equal as one number.
func compact(key, value string) string {
	if _, isShape := anyCase.Shape(key); isShape {
		return filter.Compact(value)
	}
	return value
}

// A Column is an axis with the place of each of a table's rows on it.
type Column struct {
	Axis
	// At holds each row's index into Values.
	At []int32
	// Numbers holds Values as numbers, if the axis is Numeric.
	Numbers []float64
}

// Of returns a row's value.
func (c *Column) Of(row int) string { return c.Values[c.At[row]] }

// Fixes reports whether a row's value in c tells its value in other.
func (c *Column) Fixes(other *Column) bool {
	implied := slices.Repeat([]int32{-1}, len(c.Values))
	for row, at := range c.At {
		if implied[at] >= 0 && implied[at] != other.At[row] {
			return false
		}
		implied[at] = other.At[row]
	}
	return true
}

// Axes returns the keys of the case and the target that vary among the rows,
// in the order of [conv.Keys], then the target's. A key that only follows another
// is left out: the cuDNN that each PyTorch ships, each device's memory, each
// kernel's padding, and channels or dimensions that keep their proportion.
func (t *Table) Axes() []*Column { return t.axes(t.allRows()) }

// Column returns the column of any key of the case or the target, whether it varies or not.
func (t *Table) Column(key string) (*Column, error) {
	if !IsKey(usererr.Fold(key), CaseKey, TargetKey) {
		return nil, usererr.Unknown("key", key, identityKeys)
	}
	return t.column(usererr.Fold(key), t.allRows()), nil
}

// axes is Axes for some rows. The columns' At are by place among those rows.
func (t *Table) axes(rows []int32) (kept []*Column) {
	for place, name := range identityKeys {
		if t.keys[place].at == nil {
			continue
		}
		for _, c := range t.splitShape(t.column(name, rows), rows) {
			if len(c.Values) > 1 && !slices.ContainsFunc(kept, c.follows) {
				kept = append(kept, c)
			}
		}
	}
	return kept
}

func (t *Table) column(name string, rows []int32) *Column {
	k, place := findKey(name)
	spelled := &t.keys[place]
	c := &Column{Axis: Axis{Key: name, Numeric: k.kind == CaseKey}, At: make([]int32, len(rows))}

	// Several spellings may be one value: 3x3 and 3x3x3, or the shapes that share a dimension.
	valueOf := make([]string, len(spelled.distinct))
	seen := make([]bool, len(spelled.distinct))
	sizes := map[string]int64{}
	for _, row := range rows {
		n := spelled.of(row)
		if seen[n] {
			continue
		}
		whole := part(name, spelled.distinct[n])
		seen[n], valueOf[n] = true, compact(name, whole)
		if _, known := sizes[valueOf[n]]; !known {
			sizes[valueOf[n]], c.Values = magnitude(whole), append(c.Values, valueOf[n])
		}
	}
	slices.SortStableFunc(c.Values, func(a, b string) int { return k.order.compare(a, b, sizes) })

	ranks := make(map[string]int32, len(c.Values))
	for i, value := range c.Values {
		ranks[value] = int32(i)
		n, err := strconv.ParseInt(value, 10, 64)
		c.Numbers, c.Numeric = append(c.Numbers, float64(n)), c.Numeric && err == nil
	}
	if !c.Numeric {
		c.Numbers = nil
	}
	rankOf := each.Map(valueOf, func(value string) int32 { return ranks[value] })
	for i, row := range rows {
		c.At[i] = rankOf[spelled.of(row)]
	}
	return c
}

// part returns the dimension of a shape that a key such as "size.0" names, or else the whole value.
func part(key, value string) string {
	_, digit, isPart := strings.Cut(key, ".")
	if !isPart {
		return value
	}
	if numbers, dim := strings.Split(value, "x"), int(digit[0]-'0'); dim < len(numbers) {
		return numbers[dim]
	}
	return ""
}

func (o order) compare(a, b string, sizes map[string]int64) int {
	switch o {
	case byVersion:
		return version.Compare(a, b)
	case asMet:
		return 0
	}
	x, errX := strconv.ParseInt(a, 10, 64)
	y, errY := strconv.ParseInt(b, 10, 64)
	if errX == nil && errY == nil {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(sizes[a], sizes[b])
}

// magnitude is a shape's volume, or a size in bytes. Names are all 0, and so keep their order.
func magnitude(value string) int64 {
	if shape, err := conv.ParseShape(value); err == nil {
		return shape.Volume()
	}
	n, _ := units.ParseBytes(value)
	return n
}

// splitShape gives each dimension of a shape its own column, if the shapes lie
// on a grid: each differs from some other in one dimension alone.
func (t *Table) splitShape(whole *Column, rows []int32) []*Column {
	_, isShape := anyCase.Shape(whole.Key)
	if !isShape || len(whole.Values) < 2 || whole.Numeric {
		return []*Column{whole}
	}
	type point [conv.MaxDims]int64
	spelled := &t.keys[keyPlaces[whole.Key]]
	shapes, dims := map[int32]point{}, 0
	for _, row := range rows {
		if _, seen := shapes[spelled.of(row)]; seen {
			continue
		}
		shape, err := conv.ParseShape(spelled.distinct[spelled.of(row)])
		dims = cmp.Or(dims, len(shape))
		if err != nil || len(shape) != dims || dims > conv.MaxDims {
			return []*Column{whole}
		}
		var p point
		copy(p[:], shape)
		shapes[spelled.of(row)] = p
	}
	without := func(p point, dim int) point { p[dim] = -1; return p }
	sharing := map[point]int{}
	for _, p := range shapes {
		for dim := range dims {
			sharing[without(p, dim)]++
		}
	}
	for _, p := range shapes {
		most := 0
		for dim := range dims {
			most = max(most, sharing[without(p, dim)])
		}
		if most < 2 {
			return []*Column{whole}
		}
	}
	parts := make([]*Column, dims)
	for dim := range parts {
		parts[dim] = t.column(whole.Key+"."+strconv.Itoa(dim), rows)
	}
	return parts
}

// follows reports whether c is no axis of its own, but moves with leader.
func (c *Column) follows(leader *Column) bool {
	own, _ := findKey(c.Key)
	other, _ := findKey(leader.Key)
	switch pair := other.name + " " + own.name; {
	case own.leader == other.name, pair == "kernel padding", pair == "dilation padding":
		return leader.Fixes(c)
	case pair == "in_channels out_channels", pair == "in_channels groups", own == other:
		return c.keepsProportionTo(leader)
	}
	return false
}

func (c *Column) keepsProportionTo(leader *Column) bool {
	number := func(c *Column, row int) float64 { return c.Numbers[c.At[row]] }
	for row := range c.At {
		if number(c, row)*number(leader, 0) != number(c, 0)*number(leader, row) {
			return false
		}
	}
	return true
}

// Group splits rows into those that agree on the columns, in the order of their values.
func Group(rows []int, columns []*Column) [][]int {
	order := func(a, b int) int {
		for _, c := range columns {
			if c.At[a] != c.At[b] {
				return int(c.At[a] - c.At[b])
			}
		}
		return 0
	}
	rows = slices.Clone(rows)
	slices.SortFunc(rows, func(a, b int) int { return cmp.Or(order(a, b), a-b) })
	return slices.Collect(each.Run(rows, func(a, b int) bool { return order(a, b) == 0 }))
}
