package results

import (
	"cmp"
	"math"
	"slices"
)

// Severity ranks a change of one metric: 3 for the status, 2 for the back end, 1 for tensor cores, and 0 for a figure.
func Severity(metric string) int {
	return 1 + slices.Index([]string{MetricTensorCores, MetricBackend, MetricStatus}, metric)
}

// A rankedPair is a pair, by its place in a matching, with how much its changes in one direction matter.
// Each field counts only where those before it are equal.
type rankedPair struct {
	severity int
	// share is the part of the card by which the peak moves, or the part of the longer time that is gained or lost.
	share float64
	// workspace is the part of the card by which the workspace moves.
	workspace float64
	flops     float64
	pair      int32
}

func (r *rankedPair) add(d delta, after *row) {
	moved, card := math.Abs(d.now-d.old), float64(max(after.class.Target.CapacityBytes, 1))
	switch d.figure {
	case -1:
		r.severity, r.flops = max(r.severity, Severity(d.metric)), after.flops
	case timeFigure:
		r.share = max(r.share, moved/max(d.old, d.now))
	case workspaceFigure:
		r.workspace = moved / card
	default:
		r.share = max(r.share, moved/card)
	}
}

// rankChanges lists the pairs that change in each direction, those that matter most first.
func (m *Matching) rankChanges() (ranked [3][]rankedPair) {
	var deltas []delta
	for i, p := range m.pairs {
		a, b := m.rowsOf(p)
		deltas = appendDeltas(deltas[:0], &a, &b, m.MinChange)
		for _, d := range deltas {
			list := &ranked[d.way]
			if n := len(*list); n == 0 || (*list)[n-1].pair != int32(i) {
				*list = append(*list, rankedPair{pair: int32(i)})
			}
			(*list)[len(*list)-1].add(d, &b)
		}
	}
	for _, list := range ranked {
		slices.SortFunc(list, func(a, b rankedPair) int {
			return cmp.Or(b.severity-a.severity, cmp.Compare(b.share, a.share), cmp.Compare(b.workspace, a.workspace),
				cmp.Compare(b.flops, a.flops), int(a.pair-b.pair))
		})
	}
	return ranked
}
