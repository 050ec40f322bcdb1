package results

import (
	"cmp"
	"iter"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
)

// A grid is some rows of a table, placed on their axes. A point is an index into rows.
type grid struct {
	table   *Table
	rows    []int32
	columns []*Column
}

func newGrid(t *Table, rows []int32) *grid { return &grid{t, rows, t.axes(rows)} }

// An edge joins two points that are neighbours on an axis.
type edge struct {
	before, after int32
	// first is the first point of their line, which stands for that line.
	first int32
	axis  uint8
	kinds kindSet
}

// lines numbers each point's line along an axis: two are equal if they differ only on that axis.
func (g *grid) lines(axis int) []uint64 {
	sizes := make([]int, len(g.columns))
	for i, c := range g.columns {
		if i != axis {
			sizes[i] = len(c.Values)
		}
	}
	return combine(len(g.rows), sizes, func(column, point int) int32 { return g.columns[column].At[point] })
}

// edges yields an axis's neighbours, with the kinds of cliff between them. Invalid records are passed over.
func (g *grid) edges(axis int) iter.Seq[edge] {
	return func(yield func(edge) bool) {
		lines, at := g.lines(axis), g.columns[axis].At
		points := make([]int32, 0, len(g.rows))
		for point, row := range g.rows {
			if g.table.classes[g.table.classAt[row]].Status != Invalid {
				points = append(points, int32(point))
			}
		}
		slices.SortFunc(points, func(a, b int32) int {
			if lines[a] != lines[b] {
				return cmp.Compare(lines[a], lines[b])
			}
			return int(cmp.Or(at[a]-at[b], a-b))
		})
		for line := range each.Run(points, func(a, b int32) bool { return lines[a] == lines[b] }) {
			first := slices.Min(line)
			for i := 1; i < len(line); i++ {
				if at[line[i-1]] == at[line[i]] {
					continue
				}
				a, b := g.table.row(g.rows[line[i-1]]), g.table.row(g.rows[line[i]])
				if !yield(edge{line[i-1], line[i], first, uint8(axis), kindsBetween(&a, &b)}) {
					return
				}
			}
		}
	}
}

// steepOn returns the cliffs on one axis, line by line in order of first appearance.
func (g *grid) steepOn(axis int) (steep []edge) {
	for e := range g.edges(axis) {
		if e.kinds != 0 {
			steep = append(steep, e)
		}
	}
	slices.SortStableFunc(steep, func(a, b edge) int { return int(a.first - b.first) })
	return steep
}

// numericEdges returns the cliffs on numeric axes.
func (g *grid) numericEdges() (steep []edge) {
	for axis, c := range g.columns {
		if c.Numeric {
			steep = append(steep, g.steepOn(axis)...)
		}
	}
	return steep
}

// steepEdges returns the cliffs on numeric axes, and then those on other axes that do not repeat them.
func (g *grid) steepEdges() []edge {
	numeric := g.numericEdges()
	all := slices.Clip(numeric)
	for axis, c := range g.columns {
		// Two ways of knowing one case are for compare.
		if !c.Numeric && c.Key != "runner" {
			all = append(all, g.withoutRepeats(g.steepOn(axis), axis, numeric)...)
		}
	}
	return all
}

// withoutRepeats drops each cliff of an axis of names that a cliff on a longer numeric axis explains.
// Say two releases agree up to 62 channels, and one of them has a cliff at 63. That they differ at
// 63, 64 and so on is then no news.
func (g *grid) withoutRepeats(steep []edge, axis int, numeric []edge) []edge {
	for along, c := range g.columns {
		if len(steep) == 0 || !c.Numeric || len(c.Values) <= len(g.columns[axis].Values) {
			continue
		}
		lines := g.lines(along)
		hasCliff := map[uint64]bool{}
		for _, e := range numeric {
			if int(e.axis) == along {
				hasCliff[lines[e.before]] = true
			}
		}
		explained := map[[2]uint64]bool{}
		for e := range g.edges(axis) {
			a, b := lines[e.before], lines[e.after]
			if e.kinds == 0 && (hasCliff[a] || hasCliff[b]) {
				explained[[2]uint64{a, b}] = true
			}
		}
		steep = slices.DeleteFunc(steep, func(e edge) bool { return explained[[2]uint64{lines[e.before], lines[e.after]}] })
	}
	return steep
}

// cliff fetches an edge's records, and puts it into words.
func (g *grid) cliff(e edge) (Cliff, error) {
	before, errBefore := g.table.Record(int(g.rows[e.before]))
	after, errAfter := g.table.Record(int(g.rows[e.after]))
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return Cliff{}, err
	}
	cliff := describeCliff(g.columns[e.axis].Key, before, after, e.kinds.list())
	for i, c := range g.columns {
		if i != int(e.axis) {
			cliff.At[c.Key] = Value(c.Of(int(e.before)))
		}
	}
	return cliff, nil
}
