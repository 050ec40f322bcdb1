package plots

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A view is the records of one chart, placed on the keys that vary. A row is an index into records.
type view struct {
	records []results.Record
	rows    []int
	axes    []*dimension
	varied  map[string]bool // every key of the case that varies, followers too
	invalid int             // records left out
}

// A dimension is a key, with each record's place among its values.
type dimension struct {
	key     string
	values  []string
	numbers []float64 // the values, if all are numbers
	at      []int32   // by row
}

var (
	targetKeys = []string{"device", "torch", "cudnn", "memory", "runner", "api", "workspace_limit"}
	allKeys    = slices.Concat(conv.Keys(), targetKeys)
)

func isKey(key string) bool {
	probe := conv.New(1, 1, conv.Shape{1, 1, 1}, conv.Shape{1})
	return slices.Contains(allKeys, key) || probe.Get(key) != ""
}

func newView(records []results.Record) (*view, error) {
	if len(records) == 0 {
		return nil, input.Errorf("there are no records to draw")
	}
	v := &view{records: records, varied: map[string]bool{}}
	if invalid := func(r results.Record) bool { return r.Status == results.Invalid }; slices.ContainsFunc(records, invalid) {
		v.records = slices.DeleteFunc(slices.Clone(records), invalid)
		if v.invalid = len(records) - len(v.records); len(v.records) == 0 {
			return nil, input.Errorf("there is nothing to draw, since every record is invalid: %s", input.Printable(records[0].Reason))
		}
	}
	for row := range v.records {
		if err := v.records[row].Case.Validate(); err != nil {
			return nil, input.Errorf("cannot draw record %d: %w", row, err)
		}
		v.rows = append(v.rows, row)
	}
	for _, axis := range results.Axes(v.records) {
		v.axes = append(v.axes, v.place(axis))
	}
	for _, key := range append(conv.Keys(), "size.0", "size.1", "size.2") {
		first := v.records[0].Get(key)
		v.varied[key] = v.any(func(r *results.Record) bool { return r.Get(key) != first })
	}
	return v, nil
}

func (v *view) any(test func(*results.Record) bool) bool {
	return slices.ContainsFunc(v.rows, func(row int) bool { return test(&v.records[row]) })
}

func (v *view) place(axis results.Axis) *dimension {
	d := &dimension{key: axis.Key, values: axis.Values, at: make([]int32, len(v.records))}
	places := make(map[string]int32, len(axis.Values))
	for i, value := range axis.Values {
		places[value] = int32(i)
		if n, err := strconv.ParseInt(value, 10, 64); err == nil && axis.Numeric {
			d.numbers = append(d.numbers, float64(n))
		}
	}
	for row := range v.records {
		d.at[row] = places[axis.Value(&v.records[row])]
	}
	return d
}

// dimension returns a key that the user named. It need not be an axis: it may follow one, or not vary.
func (v *view) dimension(word string) (*dimension, error) {
	key := input.Fold(word)
	if i := slices.IndexFunc(v.axes, func(d *dimension) bool { return d.key == key }); i >= 0 {
		return v.axes[i], nil
	}
	if !isKey(key) {
		return nil, input.Unknown("key", word, allKeys)
	}
	axis, volumes := results.Axis{Key: key, Numeric: !slices.Contains(targetKeys, key)}, map[string]int64{}
	for row := range v.records {
		value := axis.Value(&v.records[row])
		if _, seen := volumes[value]; seen {
			continue
		}
		n, err := strconv.ParseInt(value, 10, 64)
		if shape, ok := v.records[row].Case.Shape(key); ok {
			n = shape.Volume()
		}
		volumes[value], axis.Values, axis.Numeric = n, append(axis.Values, value), axis.Numeric && err == nil
	}
	slices.SortStableFunc(axis.Values, func(a, b string) int {
		if axis.Numeric || key == "torch" || key == "cudnn" {
			return units.CompareVersions(a, b)
		}
		return cmp.Compare(volumes[a], volumes[b])
	})
	if len(axis.Values) == 1 && len(v.axes) > 0 {
		return nil, input.Errorf("%s is the same in every record; what varies is %s", key, strings.Join(keysOf(v.axes), ", "))
	}
	return v.place(axis), nil
}

func keysOf(dims []*dimension) []string {
	keys := make([]string, len(dims))
	for i, d := range dims {
		keys[i] = d.key
	}
	return keys
}

func (d *dimension) value(row int) string { return d.values[d.at[row]] }

func (d *dimension) isVersion() bool { return d.key == "torch" || d.key == "cudnn" }

// position returns a row's value on the dimension's scale.
func (d *dimension) position(row int) float64 {
	if d.numbers != nil {
		return d.numbers[d.at[row]]
	}
	return float64(d.at[row])
}

// fixes reports whether the value of d tells that of other.
func (d *dimension) fixes(other *dimension) bool {
	implied := make([]int32, len(d.values))
	for row, at := range d.at {
		if implied[at] != 0 && implied[at] != other.at[row]+1 {
			return false
		}
		implied[at] = other.at[row] + 1
	}
	return true
}

func without(dims []*dimension, drop ...*dimension) []*dimension {
	return slices.DeleteFunc(slices.Clone(dims), func(d *dimension) bool {
		return slices.ContainsFunc(drop, func(e *dimension) bool { return e != nil && e.key == d.key })
	})
}

// others returns the axes that still tell records apart once the given dimensions are known.
func (v *view) others(known ...*dimension) []*dimension {
	return slices.DeleteFunc(slices.Clone(v.axes), func(d *dimension) bool {
		return slices.ContainsFunc(known, func(k *dimension) bool { return k.fixes(d) })
	})
}

// group splits rows into those that agree on dims, in the order of the dimensions' values.
func group(rows []int, dims []*dimension) [][]int {
	order := func(a, b int) int {
		for _, d := range dims {
			if d.at[a] != d.at[b] {
				return int(d.at[a] - d.at[b])
			}
		}
		return 0
	}
	rows = slices.Clone(rows)
	slices.SortFunc(rows, func(a, b int) int { return cmp.Or(order(a, b), a-b) })
	var groups [][]int
	for start, end := 0, 1; start < len(rows); end++ {
		if end == len(rows) || order(rows[start], rows[end]) != 0 {
			groups, start = append(groups, rows[start:end:end]), end
		}
	}
	return groups
}

// groupAsListed is group, in the order in which the groups first appear.
func groupAsListed(rows []int, dims []*dimension) [][]int {
	groups := group(rows, dims)
	slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	return groups
}

func sortAlong(rows []int, d *dimension) {
	slices.SortFunc(rows, func(a, b int) int { return cmp.Or(int(d.at[a]-d.at[b]), a-b) })
}

// best keeps the n items that score highest, in the order that they had.
func best[T any](items []T, n int, score func(T) float64) []T {
	if len(items) <= n {
		return items
	}
	order, scores := make([]int, len(items)), make([]float64, len(items))
	for i, item := range items {
		order[i], scores[i] = i, score(item)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	slices.Sort(order[:n])
	kept := make([]T, n)
	for i := range kept {
		kept[i] = items[order[i]]
	}
	return kept
}
