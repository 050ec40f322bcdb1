package results

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
)

// A CliffChange is a cliff on a numeric axis that is not the same on both sides.
type CliffChange struct {
	// Change is "appeared", "went", "moved", or "changed" for another kind of cliff in the same place.
	Change string `json:"change"`
	Old    *Cliff `json:"old"` // nil if it appeared
	New    *Cliff `json:"new"` // nil if it went
	// Side is the old side's index in the comparison's Sides.
	Side int `json:"side"`
}

// A gridEdge is a cliff that has not been put into words. The zero value is none.
type gridEdge struct {
	grid *grid
	edge
}

// A cliffChange is a CliffChange that has not been put into words.
type cliffChange struct {
	change   string
	old, now gridEdge
	side     int
}

// cliffChanges looks only at matched rows, so that a case missing from one side moves no cliff.
func (m *Matching) cliffChanges() (changes []cliffChange) {
	rows := make([][2][]int32, len(m.sides)-1)
	for _, p := range m.pairs {
		if a, b := m.rowsOf(p); !classesOf(&a, &b).methodsDiffer() {
			rows[p.side][0], rows[p.side][1] = append(rows[p.side][0], p.before), append(rows[p.side][1], p.after)
		}
	}
	for side := range rows {
		old, now := newGrid(m.sides[side].table, rows[side][0]), newGrid(m.sides[side+1].table, rows[side][1])
		var edges []gridEdge
		for _, g := range [...]*grid{old, now} {
			edges = append(edges, each.Map(g.numericEdges(), func(e edge) gridEdge { return gridEdge{g, e} })...)
		}
		start := len(changes)
		for _, line := range each.Group(edges, func(e gridEdge) string { return e.grid.lineName(e.edge) }) {
			n := len(each.Keep(line, func(e gridEdge) bool { return e.grid == old }))
			changes = append(changes, compareLine(line[:n], line[n:], side)...)
		}
		rank := func(c cliffChange) int {
			return slices.Index([]string{"appeared", "moved", "changed", "went"}, c.change)
		}
		slices.SortStableFunc(changes[start:], func(a, b cliffChange) int { return rank(a) - rank(b) })
	}
	return slices.DeleteFunc(changes, func(c cliffChange) bool {
		return c.old.isUnder(m.MinChange) && c.now.isUnder(m.MinChange)
	})
}

// isUnder reports whether there is no cliff, or only a peak that jumps by less than some bytes.
func (e gridEdge) isUnder(bytes int64) bool {
	if e.grid == nil {
		return true
	}
	a, b := e.grid.table.row(e.grid.rows[e.before]), e.grid.table.row(e.grid.rows[e.after])
	return slices.Equal(e.kinds.list(), []Kind{KindMemory}) &&
		math.Abs(b.figures[peakFigure]-a.figures[peakFigure]) < float64(bytes)
}

// lineName is equal for edges on the same line, even in two grids.
func (g *grid) lineName(e edge) string {
	var name strings.Builder
	for i, c := range g.columns {
		name.WriteString(c.Key)
		if i != int(e.axis) {
			name.WriteString("=" + c.Of(int(e.before)))
		}
		name.WriteByte(0)
	}
	return name.String()
}

// place is equal for cliffs between the same two values.
func (e gridEdge) place() [2]string {
	c := e.grid.columns[e.axis]
	return [2]string{c.Of(int(e.before)), c.Of(int(e.after))}
}

// nature is equal for cliffs of the same kinds and direction, with the same status after them.
func (e gridEdge) nature() [2]string {
	a, b := e.grid.table.row(e.grid.rows[e.before]), e.grid.table.row(e.grid.rows[e.after])
	rises := false
	if e.kinds.has(KindMemory) || e.kinds.has(KindTime) {
		ratio := ratioAcross(&a, &b, e.kinds.list())
		rises = ratio != nil && *ratio > 1
	}
	return [2]string{strconv.Itoa(int(e.kinds)) + strconv.FormatBool(rises), string(b.class.Status)}
}

// compareLine pairs the cliffs of one line: first those in the same place, then those of the same nature, in order.
func compareLine(old, now []gridEdge, side int) (changes []cliffChange) {
	for _, key := range [...]func(gridEdge) [2]string{gridEdge.place, gridEdge.nature} {
		waiting, taken := map[[2]string][]gridEdge{}, map[gridEdge]bool{}
		for _, e := range now {
			waiting[key(e)] = append(waiting[key(e)], e)
		}
		for _, before := range old {
			partners := waiting[key(before)]
			if len(partners) == 0 {
				continue
			}
			after := partners[0]
			waiting[key(before)], taken[before], taken[after] = partners[1:], true, true
			if before.place() != after.place() {
				changes = append(changes, cliffChange{"moved", before, after, side})
			} else if before.nature() != after.nature() {
				changes = append(changes, cliffChange{"changed", before, after, side})
			}
		}
		paired := func(e gridEdge) bool { return taken[e] }
		old, now = slices.DeleteFunc(old, paired), slices.DeleteFunc(now, paired)
	}
	for _, e := range now {
		changes = append(changes, cliffChange{change: "appeared", now: e, side: side})
	}
	for _, e := range old {
		changes = append(changes, cliffChange{change: "went", old: e, side: side})
	}
	return changes
}

func (c cliffChange) describe() (CliffChange, error) {
	old, oldErr := c.old.describe()
	now, newErr := c.now.describe()
	return CliffChange{c.change, old, now, c.side}, cmp.Or(oldErr, newErr)
}

func (e gridEdge) describe() (*Cliff, error) {
	if e.grid == nil {
		return nil, nil
	}
	cliff, err := e.grid.cliff(e.edge)
	return &cliff, err
}
