package plot

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/results"
)

// mostNotes is how many kinds of cliff one chart explains.
const mostNotes = 5

// A mark is a cliff as a chart shows it.
type mark struct {
	results.Cliff
	before, after int    // rows
	where         string // its series and panel, or "" if there is only one
	color         canvas.Color
	note          *note // nil if the chart has no room to explain it
}

// A note explains a cliff, and those like it.
type note struct {
	number int
	color  canvas.Color
	marks  []*mark // the first speaks for all
}

func (m *mark) is(kind results.Kind) bool { return slices.Contains(m.Kinds, kind) }

// severity ranks cliffs: what stops a run first, then what grows most.
func (m *mark) severity() float64 {
	weights := map[results.Kind]float64{results.KindStatus: 3, results.KindTensorCores: 1, results.KindBackend: 1}
	score := each.Sum(m.Kinds, func(kind results.Kind) float64 { return weights[kind] })
	if m.Ratio != nil && *m.Ratio > 0 {
		score += max(math.Log2(*m.Ratio), -math.Log2(*m.Ratio)/2)
	}
	return score
}

// marksAlong finds the cliffs of rows that are in order along d.
func (v *view) marksAlong(rows []int, d *results.Column, where string, color canvas.Color) (marks []*mark) {
	for i := 1; i < len(rows); i++ {
		if c, steep := results.Between(d.Key, &v.records[rows[i-1]], &v.records[rows[i]]); steep {
			c.From, c.To = results.Value(d.Of(rows[i-1])), results.Value(d.Of(rows[i]))
			marks = append(marks, &mark{Cliff: c, before: rows[i-1], after: rows[i], where: where, color: color})
		}
	}
	return marks
}

// allMarks finds the cliffs on every axis.
func (v *view) allMarks() (marks []*mark) {
	cliffs := v.table.Cliffs()
	for i := range cliffs.Len() {
		c, _ := cliffs.At(i) // The records are in hand.
		before, after := cliffs.Rows(i)
		others := each.Keep(v.axes, func(d *results.Column) bool { return d.Key != c.Axis })
		marks = append(marks, &mark{Cliff: c, before: before, after: after, where: v.label(before, others), color: chart.Ink})
	}
	return marks
}

// annotate groups marks that tell the same story, and numbers the worst groups.
// It also returns how many marks are left with no note.
func annotate(marks []*mark, most int) (notes []*note, unexplained int) {
	side := func(r *results.Record) string {
		return strings.Join([]string{string(r.Status), string(r.Backend), r.Get("tensor_cores")}, " ")
	}
	story := func(m *mark) string {
		return fmt.Sprint(m.Axis, m.Kinds, side(m.Before), side(m.After), m.Ratio != nil && *m.Ratio > 1, m.CauseCode)
	}
	notes = each.Map(each.Group(marks, story), func(alike []*mark) *note { return &note{marks: alike} })
	for _, n := range notes { // The first speaks for all, unless another is clearly worse.
		worst := slices.Index(n.marks, best(n.marks, 1, (*mark).severity)[0])
		if n.marks[worst].severity() > n.severity()+0.5 {
			n.marks[0], n.marks[worst] = n.marks[worst], n.marks[0]
		}
	}
	slices.SortStableFunc(notes, func(a, b *note) int { return cmp.Compare(b.severity(), a.severity()) })
	notes, unexplained = notes[:min(len(notes), most)], len(marks)
	for i, n := range notes {
		n.number, n.color, unexplained = i+1, n.marks[0].color, unexplained-len(n.marks)
		for _, m := range n.marks {
			m.note = n
			if m.color != n.color {
				n.color = chart.Ink
			}
		}
	}
	return notes, unexplained
}

func (n *note) severity() float64 { return n.marks[0].severity() }
