package plot

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// Past these sizes, a map's cell stands for several cases.
const (
	mostMaps    = 4
	mostColumns = 200
	mostRows    = 100
)

// heat is a chart of one figure over two axes, with a map for each value of any others.
type heat struct {
	*view
	x, y          *results.Column
	figure        *metric
	shades        chart.Scale
	columns, tall int // in cells
}

var edgePen = canvas.Pen{Color: chart.Blue, Width: 2.5}

func (v *view) heatChart(r request) (*canvas.Canvas, error) {
	h := &heat{view: v, x: cmp.Or(r.x, v.anyAxis(r.by...)), figure: r.metric()}
	h.y = v.anyAxis(h.x)
	if len(r.by) > 0 {
		h.y = r.by[0]
	}
	if h.x == nil || h.y == nil {
		return nil, usererr.Errorf("a heat map needs two keys that vary; here %s does",
			cmp.Or(phrase.List(keysOf(v.axes), 4), "none"))
	}
	h.columns, h.tall = min(len(h.x.Values), mostColumns), min(len(h.y.Values), mostRows)
	across := v.others(h.x, h.y)
	maps := results.Group(v.rows, across)
	maps, omitted := keepBest(maps, mostMaps, "map", "the largest figures",
		func(rows []int) float64 { return v.span(h.figure, rows).Most })
	if h.columns < len(h.x.Values) || h.tall < len(h.y.Values) {
		omitted = append(omitted, "Each cell shows the worst of several cases.")
	}
	span := v.span(h.figure, slices.Concat(maps...))
	h.shades = span.Scale(h.figure.unit, r.logScale(span.Most > 8*span.Least), 6)

	var marks []*mark
	edges := make([][]*mark, len(maps))
	for i, rows := range maps {
		for _, d := range [...][2]*results.Column{{h.x, h.y}, {h.y, h.x}} {
			for _, line := range results.Group(rows, d[1:]) {
				sortAlong(line, d[0])
				edges[i] = append(edges[i],
					v.marksAlong(line, d[0], v.label(line[0], append(slices.Clone(d[1:]), across...)), chart.Blue)...)
			}
		}
		marks = append(marks, edges[i]...)
	}
	notes, unexplained := annotate(marks, 3)
	title := v.title(r, nil, fmt.Sprintf("%s by %s and %s", h.figure.Title, h.x.Key, h.y.Key))
	f := chart.New(r.width(), title, v.subject())
	h.drawLegend(f, len(marks) > 0)
	for i, rows := range maps {
		f.Paragraph(chart.Strong, 0, v.label(rows[0], across), 1)
		h.drawMap(f, rows, edges[i], min(420, f.Inner())/math.Sqrt(float64(len(maps))))
	}
	return v.finish(f, append(omitted, writeNotes(f, notes, unexplained)...)...), nil
}

func (h *heat) drawLegend(f *chart.Figure, cliffs bool) {
	const steps = 64
	title := h.figure.Title
	if h.any(h.figure.IsLowerBound) {
		title += ", at least"
	}
	if h.shades.Log {
		title += " (log scale)"
	}
	if f.IsNarrow() {
		f.Paragraph(chart.Body, 0, title, 1)
	}
	bar := canvas.Rect(f.W-f.Margin-340, f.Y+4, 328, 12)
	for i := range steps {
		f.Fill(canvas.Rect(bar.X+bar.W*float64(i)/steps, bar.Y, bar.W/steps, bar.H), chart.Heat.At((float64(i)+0.5)/steps))
	}
	f.XAxis(bar, h.shades, "")
	if !f.IsNarrow() {
		f.Text(canvas.Pt(bar.X-10, bar.Center().Y), canvas.Right, chart.Body, title)
	}
	top := f.Y
	var keys []chart.Key
	if cliffs {
		keys = append(keys, chart.PenKey("a cliff's edge", edgePen))
	}
	if h.any(func(r *results.Record) bool { return r.Status == results.OOM }) {
		keys = append(keys, chart.FillKey("does not fit", chart.White, chart.Ink))
	}
	if h.any(func(r *results.Record) bool { _, known := h.figure.Of(r); return !known }) {
		keys = append(keys, chart.FillKey("unknown, or cannot run", chart.Faint, canvas.Color{}))
	}
	if len(keys) > 2 || f.IsNarrow() {
		f.Y += 36 // They would reach the shades, or their title.
	}
	f.Legend(keys...)
	f.Y = max(f.Y, top+38)
}

// cell returns a row's column, and its place from the bottom.
func (h *heat) cell(row int) (x, y int) {
	return int(h.x.At[row]) * h.columns / len(h.x.Values), int(h.y.At[row]) * h.tall / len(h.y.Values)
}

// worst returns the row that each cell shows, or -1: one that fails, else the largest.
func (h *heat) worst(rows []int) []int {
	cells := slices.Repeat([]int{-1}, h.columns*h.tall)
	badness := func(row int) float64 {
		value, _ := h.figure.Of(&h.records[row])
		if h.records[row].Status != results.OK {
			return 1e20 + 1e3*value
		}
		return value
	}
	for _, row := range rows {
		x, y := h.cell(row)
		if shown := &cells[y*h.columns+x]; *shown < 0 || badness(row) > badness(*shown) {
			*shown = row
		}
	}
	return cells
}

func (h *heat) shade(row int) canvas.Color {
	value, known := h.figure.Of(&h.records[row])
	if !known {
		return chart.Faint
	}
	return chart.Heat.At(math.Round(h.shades.At(value)*64) / 64)
}

func (h *heat) drawMap(f *chart.Figure, rows []int, edges []*mark, height float64) {
	gutter := min(max(chart.Gutter/2, each.Most(valueNames(h.y), chart.Small.Width)+8), 160)
	f.Paragraph(chart.Body, 0, h.axisTitle(h.y), 1)
	area := canvas.Rect(f.Margin+gutter, f.Y+6, f.Inner()-gutter, min(height, 40*float64(h.tall)))
	w, t := area.W/float64(h.columns), area.H/float64(h.tall)
	box := func(x, y, n int) canvas.Box {
		return canvas.Rect(area.X+w*float64(x), area.Bottom()-t*float64(y+1), w*float64(n), t)
	}
	cells := h.worst(rows)
	full := func(row int) bool { return h.records[row].Status == results.OOM }
	var hatched []canvas.Box
	ink := chart.White // One ink for all, since a change of it would look like an edge.
	for y := range h.tall {
		line := cells[y*h.columns:][:h.columns]
		for x, n := 0, 1; x < len(line); x, n = x+n, 1 {
			row := line[x]
			if row < 0 {
				continue
			}
			for x+n < len(line) && line[x+n] >= 0 && h.shade(line[x+n]) == h.shade(row) && full(line[x+n]) == full(row) {
				n++
			}
			f.Fill(box(x, y, n), h.shade(row))
			if full(row) {
				hatched = append(hatched, box(x, y, n))
				if chart.TextOn(h.shade(row)) == chart.Ink {
					ink = chart.Ink
				}
			}
		}
	}
	f.Hatch(ink, hatched...)
	h.drawEdges(f, edges, box)
	for i, row := range cells {
		if row < 0 {
			continue
		}
		b := box(i%h.columns, i/h.columns, 1)
		f.Spots = append(f.Spots, canvas.Spot{Box: b, ID: row})
		if value, known := h.figure.Of(&h.records[row]); known && w >= 54 && t >= 17 {
			font, text := chart.Small.In(chart.TextOn(h.shade(row))), h.figure.unit.Spell(value)
			if place := font.Place(b.Center(), canvas.Center, text); b.Holds(place) && f.Free(place.Grow(3)) {
				f.Fill(f.Text(b.Center(), canvas.Center, font, text).Grow(1), h.shade(row))
			}
		}
	}
	scale, last := bands(h.y, int(area.H/18)), math.Inf(1)
	for _, tick := range scale.Ticks {
		if y := area.Bottom() - area.H*scale.At(tick.Value); last-y >= 15 {
			last = y
			f.Text(canvas.Pt(area.X-7, y), canvas.Right, chart.Small, chart.Small.Clip(tick.Label, gutter-7))
		}
	}
	f.XAxis(area, bands(h.x, int(area.W/35)), h.axisTitle(h.x))
	f.Y = area.Bottom() + chart.XAxisHeight + 6
}

// drawEdges rules the side of each cell that a cliff leads into, and numbers the first of each note's.
func (h *heat) drawEdges(f *chart.Figure, edges []*mark, box func(x, y, n int) canvas.Box) {
	var sides [][]canvas.Point
	var notes []*note
	drawn, places := map[[2]canvas.Point]bool{}, map[*note][]canvas.Point{}
	for _, m := range edges {
		x, y := h.cell(m.after)
		b := box(x, y, 1)
		side := [2]canvas.Point{canvas.Pt(b.X, b.Bottom()), canvas.Pt(b.Right(), b.Bottom())}
		if m.Axis == h.x.Key {
			side[1] = canvas.Pt(b.X, b.Y)
		}
		if !drawn[side] {
			drawn[side], sides = true, append(sides, side[:])
		}
		if m.note != nil {
			if places[m.note] == nil {
				notes = append(notes, m.note)
			}
			places[m.note] = append(places[m.note], canvas.Pt((side[0].X+side[1].X)/2, (side[0].Y+side[1].Y)/2))
		}
	}
	pen := edgePen
	if cell := box(0, 0, 1); min(cell.W, cell.H) < 8 {
		pen.Width = 1.5
	}
	f.Lines(canvas.Pen{Color: chart.White, Width: pen.Width + 1.5}, sides)
	f.Lines(pen, sides)
	for _, n := range notes {
		free := func(at canvas.Point) bool { return f.Free(canvas.Rect(at.X, at.Y, 0, 0).Grow(chart.BadgeRadius + 3)) }
		if i := slices.IndexFunc(places[n], free); i >= 0 {
			f.Badge(places[n][i], n.number, n.color)
		}
	}
}
