package view

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// withRefinedInPlace orders the rows of a refined sweep by their keys, since a file has the
// refined cases last. Numbers and shapes rise, and other values keep the order they came in.
func withRefinedInPlace(records []results.Record, keys []string) []results.Record {
	if !slices.ContainsFunc(records, func(r results.Record) bool { return r.Sweep != nil && r.Sweep.Index >= r.Sweep.Total }) {
		return records
	}
	type place struct {
		record int
		rank   []int64
	}
	places, seen := make([]place, len(records)), map[[2]string]int64{}
	for i := range records {
		places[i].record = i
		for _, key := range keys {
			value := records[i].Get(key)
			if shape, err := conv.ParseShape(value); err == nil && records[i].Case.Get(key) != "" {
				places[i].rank = append(append(places[i].rank, int64(len(shape))), shape...)
				continue
			}
			if _, known := seen[[2]string{key, value}]; !known {
				seen[[2]string{key, value}] = int64(len(seen))
			}
			places[i].rank = append(places[i].rank, 0, seen[[2]string{key, value}])
		}
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(slices.Compare(a.rank, b.rank), a.record-b.record) })
	ordered := make([]results.Record, len(records))
	for i, p := range places {
		ordered[i] = records[p.record]
	}
	return ordered
}
