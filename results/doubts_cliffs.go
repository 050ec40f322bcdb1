package results

import "slices"

// A Certainty says how far a cliff is known to be real.
type Certainty int

// The certainties.
const (
	// InDoubt is for a cliff that rests on a figure that is in doubt.
	InDoubt Certainty = iota
	// ByRules is for a cliff with a side whose plan is in doubt, but where PyTorch's rules alone change the back end.
	ByRules
	// Certain is for a cliff with no doubt on either side.
	Certain
)

// Certainty returns how far one cliff, from 0, is known to be real.
func (l CliffList) Certainty(i int) Certainty {
	before, after := l.Rows(i)
	a, b := l.grid.table.classOf(before), l.grid.table.classOf(after)
	backend := []string{MetricBackend}
	switch {
	case len(a.Doubts())+len(b.Doubts()) == 0:
		return Certain
	case slices.Contains(l.edges[i].kinds.list(), KindBackend) && len(a.doubts(backend))+len(b.doubts(backend)) == 0:
		return ByRules
	}
	return InDoubt
}

// DoubtsAreBefore reports whether every doubt of the table is of a row that leads up to one cliff, on its axis.
func (l CliffList) DoubtsAreBefore(i int) bool {
	g, e := l.grid, l.edges[i]
	if !g.columns[e.axis].Numeric || len(g.table.gaps) > 0 {
		return false
	}
	lines, at := g.lines(int(e.axis)), g.columns[e.axis].At
	for point, row := range g.rows {
		isBefore := lines[point] == lines[e.before] && at[point] <= at[e.before]
		if !isBefore && len(g.table.classOf(int(row)).Doubts()) > 0 {
			return false
		}
	}
	return true
}
