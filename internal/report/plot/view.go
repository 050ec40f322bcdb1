package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A view is the records of one chart, placed on the keys that vary. A row is an index into records.
type view struct {
	// records and table hold the valid records. all and whole have the invalid ones too, at the end.
	records, all []results.Record
	table, whole *results.Table

	rows   []int
	axes   []*results.Column
	varied map[string]bool // every key of the case that varies, followers too
	naming map[string]bool // what namesLayer has found, by the keys of the dimensions
	// drewWorkspace is whether a chart of the view has had a panel of workspaces.
	drewWorkspace bool
	diffs         map[string]*diff // by the key that is compared
}

func newView(records []results.Record) (*view, error) {
	if len(records) == 0 {
		return nil, usererr.Errorf("there are no records to draw")
	}
	v := &view{records: records, all: records, varied: map[string]bool{}, diffs: map[string]*diff{}}
	v.naming = map[string]bool{}
	isInvalid := func(r results.Record) bool { return r.Status == results.Invalid }
	if invalid := each.Keep(records, isInvalid); invalid != nil {
		v.all = append(slices.DeleteFunc(slices.Clone(records), isInvalid), invalid...)
		v.records = v.all[:len(records)-len(invalid)]
	}
	if len(v.records) == 0 {
		return nil, usererr.Errorf("there is nothing to draw, since every record is invalid: %s",
			phrase.Printable(records[0].Reason))
	}
	for row := range v.records {
		if err := v.records[row].Case.Validate(); err != nil {
			return nil, usererr.Errorf("cannot draw record %d: %w", row, err)
		}
		v.rows = append(v.rows, row)
	}
	v.table = results.TableOf(v.records)
	v.whole = v.table
	if len(v.all) > len(v.records) {
		v.whole = results.TableOf(v.all)
	}
	v.axes = v.table.Axes()
	for _, key := range append(conv.Keys(), "size.0", "size.1", "size.2", "name") {
		axis := results.Axis{Key: key} // To it, kernels of 3x3 and 3x3x3 are alike.
		first := axis.Value(&v.records[0])
		v.varied[key] = v.any(func(r *results.Record) bool { return axis.Value(r) != first })
	}
	return v, nil
}

func (v *view) any(test func(*results.Record) bool) bool {
	return slices.ContainsFunc(v.rows, func(row int) bool { return test(&v.records[row]) })
}

// dimension returns a key that the user named. It need not be an axis: it may follow one, or not vary.
func (v *view) dimension(word string) (*results.Column, error) {
	key := usererr.Fold(word)
	if i := slices.IndexFunc(v.axes, func(d *results.Column) bool { return d.Key == key }); i >= 0 {
		return v.axes[i], nil
	}
	column, err := v.table.Column(word)
	if err == nil && len(column.Values) == 1 && len(v.axes) > 0 {
		return nil, usererr.Errorf("%s is the same in every record; what varies is %s",
			key, strings.Join(keysOf(v.axes), ", "))
	}
	return column, err
}

func keysOf(dims []*results.Column) []string {
	return each.Map(dims, func(d *results.Column) string { return d.Key })
}

func isVersion(d *results.Column) bool { return results.Product(d.Key) != "" }

// position returns a row's value on an axis's scale.
func position(d *results.Column, row int) float64 {
	if d.Numbers != nil {
		return d.Numbers[d.At[row]]
	}
	return float64(d.At[row])
}

func without(dims []*results.Column, drop ...*results.Column) []*results.Column {
	return slices.DeleteFunc(slices.Clone(dims), func(d *results.Column) bool {
		return slices.ContainsFunc(drop, func(e *results.Column) bool { return e != nil && e.Key == d.Key })
	})
}

// others returns the axes that still tell records apart once the given dimensions are known.
func (v *view) others(known ...*results.Column) []*results.Column {
	return slices.DeleteFunc(slices.Clone(v.axes), func(d *results.Column) bool {
		return slices.ContainsFunc(known, func(k *results.Column) bool { return k.Fixes(d) })
	})
}

// groupAsListed is group, in the order in which the groups first appear.
func groupAsListed(rows []int, dims []*results.Column) [][]int {
	groups := results.Group(rows, dims)
	slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	return groups
}

func sortAlong(rows []int, d *results.Column) {
	slices.SortFunc(rows, func(a, b int) int { return cmp.Or(int(d.At[a]-d.At[b]), a-b) })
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
	return each.Map(order[:n], func(i int) T { return items[i] })
}

// keepBest is best for what a chart shows. It also returns what the caption must say, if any item is left out.
func keepBest[T any](items []T, n int, noun, which string, score func(T) float64) (kept []T, omitted []string) {
	if len(items) > n {
		omitted = []string{fmt.Sprintf("Shown: the %d of %s with %s; --where picks others.",
			n, phrase.Count(len(items), noun), which)}
	}
	return best(items, n, score), omitted
}
