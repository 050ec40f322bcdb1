package results

import (
	"cmp"
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
)

// Worst returns the numbers, from 0, of at most n cliffs that matter most, and the worst first. Of those that have
// the same kinds at the same step of an axis, only the worst counts, so that one cliff's neighbours hide no other.
// The worst of each set of kinds comes before the second of any.
func (l CliffList) Worst(n int) []int {
	type step struct {
		axis     uint8
		from, to int32
		kinds    kindSet
	}
	var leaders []int
	places := map[step]int{}
	for i, e := range l.edges {
		at := l.grid.columns[e.axis].At
		s := step{e.axis, at[e.before], at[e.after], e.kinds}
		if place, seen := places[s]; !seen {
			places[s], leaders = len(leaders), append(leaders, i)
		} else if l.harm(i).compare(l.harm(leaders[place])) > 0 {
			leaders[place] = i
		}
	}
	slices.SortStableFunc(leaders, func(a, b int) int { return l.harm(b).compare(l.harm(a)) })
	firsts := each.Distinct(leaders, func(i int) kindSet { return l.edges[i].kinds })
	worst := each.WithNew(firsts, leaders[:min(n, len(leaders))]...)
	return worst[:min(n, len(worst))]
}

// harm ranks a change of status first, then of back end, then of tensor cores, and among equals the largest jump
// of the peak. A fall counts half.
func (l CliffList) harm(i int) (s score) {
	s.rank = each.Most(l.edges[i].kinds.list(), func(kind Kind) int { return Severity(metricOfKind[kind]) })
	before, after := l.Rows(i)
	rise := l.grid.table.peakOf(after) - l.grid.table.peakOf(before)
	s.size = max(rise, -rise/2)
	return s
}

// Highest returns the n rows with the highest peaks, and the highest first. Those with no peak come last.
func (t *Table) Highest(n int) []int {
	return highest(t.Len(), n, func(row int) score { return score{size: t.peakOf(row)} })
}

// peakOf returns a row's peak, or NaN.
func (t *Table) peakOf(row int) float64 {
	if t.figures[peakFigure] == nil {
		return math.NaN()
	}
	return t.figures[peakFigure][row]
}

// A score orders items by rank, and then by size.
type score struct {
	rank int
	size float64
}

func (s score) compare(other score) int {
	return cmp.Or(s.rank-other.rank, cmp.Compare(s.size, other.size))
}

// highest returns the n of so many items that have the highest scores. Equal ones keep their order.
func highest(items, n int, of func(item int) score) (best []int) {
	order := func(a, b int) int { return cmp.Or(of(b).compare(of(a)), a-b) }
	for item := range items {
		if at, _ := slices.BinarySearchFunc(best, item, order); at < n {
			best = slices.Insert(best, at, item)
			best = best[:min(len(best), n)]
		}
	}
	return best
}
