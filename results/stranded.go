package results

import (
	"math"
	"sync"
)

// OnCliffs finds the records that show by themselves that they are on a cliff, which no listed cliff accounts for.
// Those are the ones with no neighbour, or all of them if the list is empty. It returns at most so many.
//
// Such a record fails although its tensors fit, unfolds into a large column buffer in place of cuDNN,
// or has no tensor cores past the 32-bit limit.
func (l CliffList) OnCliffs(most int) (records []*Record, err error) {
	t := l.grid.table
	hasNeighbour := sync.OnceValue(l.grid.neighboured)
	for point, i := range l.grid.rows {
		w := t.row(i)
		c := w.class
		fails := c.Status != OK && c.Status != Invalid && w.tensorBytes < float64(c.Target.CapacityBytes)
		unfolds := c.Backend == BackendNative && c.Target.CuDNN != "off" &&
			w.figures[workspaceFigure] >= max(figures[peakFigure].cliffFloor, (jumpFactor-1)*w.tensorBytes)
		mayBeWide := c.LacksTensorCores() && w.tensorBytes > 2*math.MaxInt32
		if !fails && !unfolds && !mayBeWide || len(records) == most || l.Len() > 0 && hasNeighbour()[point] {
			continue
		}
		r, err := t.Record(int(i))
		if err != nil {
			return nil, err
		}
		if unfolds || fails && (r.Status != OOM || sizeOrMinusOne(r.WorkspaceBytes) > 0) || mayBeWide && r.Case.PastInt32() {
			records = append(records, r)
		}
	}
	return records, nil
}

// HasNeighbours reports whether any two rows differ on one axis alone. If none do, there can be no cliff between rows.
func (l CliffList) HasNeighbours() bool {
	for axis := range l.grid.columns {
		for range l.grid.edges(axis) {
			return true
		}
	}
	return false
}

// neighboured says for each point whether it has a neighbour.
func (g *grid) neighboured() []bool {
	has := make([]bool, len(g.rows))
	for axis := range g.columns {
		for e := range g.edges(axis) {
			has[e.before], has[e.after] = true, true
		}
	}
	return has
}
