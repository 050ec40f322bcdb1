package results

import (
	"cmp"
	"math"
	"slices"
)

// Worst returns the numbers, from 0, of the n cliffs that matter most, and the worst first: a change of status,
// then of back end, then of tensor cores, and among equals the largest jump of the peak. A fall counts half.
func (l CliffList) Worst(n int) []int {
	t := l.grid.table
	return highest(l.Len(), n, func(i int) (rank int, size float64) {
		for place, kind := range [...]Kind{KindTensorCores, KindBackend, KindStatus} {
			if l.edges[i].kinds.has(kind) {
				rank = place + 1
			}
		}
		before, after := l.Rows(i)
		rise := t.peakOf(after) - t.peakOf(before)
		return rank, max(rise, -rise/2)
	})
}

// Highest returns the n rows with the highest peaks, and the highest first. Those with no peak come last.
func (t *Table) Highest(n int) []int {
	return highest(t.Len(), n, func(row int) (int, float64) { return 0, t.peakOf(row) })
}

// peakOf returns a row's peak, or NaN.
func (t *Table) peakOf(row int) float64 {
	if t.figures[peakFigure] == nil {
		return math.NaN()
	}
	return t.figures[peakFigure][row]
}

// highest returns the n of so many items that have the highest rank, and then size. Equal ones keep their order.
func highest(items, n int, of func(item int) (rank int, size float64)) (best []int) {
	order := func(a, b int) int {
		rankA, sizeA := of(a)
		rankB, sizeB := of(b)
		return cmp.Or(rankB-rankA, cmp.Compare(sizeB, sizeA), a-b)
	}
	for item := range items {
		if at, _ := slices.BinarySearchFunc(best, item, order); at < n {
			best = slices.Insert(best, at, item)
			best = best[:min(len(best), n)]
		}
	}
	return best
}
