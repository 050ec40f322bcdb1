package text

import (
	"slices"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

func TestOnlyARefinedSweepIsReordered(t *testing.T) {
	for name, c := range map[string]struct {
		total int
		want  []int64
	}{"no sweep": {0, []int64{32, 128, 64}}, "not refined": {3, []int64{32, 128, 64}}, "refined": {2, []int64{32, 64, 128}}} {
		var records []results.Record
		for i, channels := range []int64{32, 128, 64} {
			records = append(records, results.Record{Case: conv.New(channels, 8, conv.Shape{8, 8}, conv.Shape{3})})
			if c.total > 0 {
				records[i].Sweep = &results.Sweep{Index: i, Total: c.total}
			}
		}
		var got []int64
		for _, r := range withRefinedInPlace(records, results.TableOf(records).Axes()) {
			got = append(got, r.Case.InChannels)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
