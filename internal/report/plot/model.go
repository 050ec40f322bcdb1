package plot

import (
	"fmt"

	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A Model is a model's report, ready to be drawn. Sizes are in bytes.
type Model struct {
	Title, Subtitle string
	// Caption holds paragraphs. A page repeats only the first, since its findings have the others.
	Caption []string

	// Kinds names the bands of the stack, from the bottom. Each keeps its colour by its place.
	Kinds []string
	// Points holds the bytes of each kind just after each allocation.
	Points [][]int64
	// Owners holds, for each point, the row of Layers that made the allocation, or -1.
	Owners []int
	Spans  []ModelSpan
	Marks  []ModelMark
	// Limit is the most that can be allocated.
	Limit     int64
	LimitText string

	// Findings are the report in words, for its page.
	Findings *doc.Document
	Layers   []ModelLayer
}

// A ModelSpan is a run of points in one phase of one step.
type ModelSpan struct {
	From, To int // To is the first point after it
	Step     int // from 1
	Phase    string
}

// A ModelMark is a point with a numbered note.
type ModelMark struct {
	Point          int
	Alarm          bool
	Headline, Text string
}

// A ModelLayer is a row of the table. Its texts may be empty.
type ModelLayer struct {
	Name, What, Input, Where, Algorithm, Cliff, Explain string
	Output, Held, AtPeak                                int64
	// Failure says in a few words that the run fails here: "out of memory".
	Failure string
	// Record is that of a convolution, and nil for another layer.
	Record *results.Record
}

// stackColors go by a kind's place: blues for what lasts, warm colours for what forward leaves, and the rest apart.
var stackColors = [...]canvas.Color{
	canvas.RGB(0x0b3d63), chart.Blue, chart.Sky, chart.Faint, chart.Tint(chart.Sky, 0.4),
	chart.Orange, chart.Vermilion, canvas.RGB(0xf5dd7a), chart.Green, chart.Tint(chart.Green, 0.4), canvas.RGB(0xa8407f),
}

// SaveModel writes a model's chart for .svg or .png, and all of its report for .html.
func SaveModel(path string, p *Model) error {
	if len(p.Points) == 0 {
		return usererr.Errorf("there is nothing to draw in %s: nothing was put on the GPU", path)
	}
	draw := func(r request) *canvas.Canvas { return modelChart(p, r.width()) }
	return saveChart(path, request{}, draw, page.Page{Title: p.Title, Subtitle: p.Subtitle, Findings: *p.Findings,
		Tables: []*page.Table{layerTable(p.Layers)}, Footer: p.Caption[:min(len(p.Caption), 1)]})
}

func modelChart(p *Model, width float64) *canvas.Canvas {
	f := chart.New(width, p.Title, p.Subtitle)
	totals := make([]float64, len(p.Points))
	most := make([]int64, len(p.Kinds))
	var span chart.Span
	for i, point := range p.Points {
		for k, n := range point {
			totals[i], most[k] = totals[i]+float64(n), max(most[k], n)
		}
		span.Add(totals[i])
	}
	var keys []chart.Key
	for k, kind := range p.Kinds {
		if float64(most[k]) >= span.Most/500 {
			keys = append(keys, chart.FillKey(kind, stackColors[k], canvas.Color{}))
		}
	}
	f.Legend(keys...)
	showLimit := float64(p.Limit) <= 2*span.Most
	span.Add(span.Most * 1.08)
	if showLimit {
		span.Add(float64(p.Limit) * 1.05)
	}
	box := canvas.Rect(f.Margin+chart.Gutter, f.Y+8, f.Inner()-chart.Gutter, 320)
	panel := f.Panel(box, chart.Scale{High: float64(len(p.Points))}, span.Scale(chart.Bytes, false, 7))
	drawStack(panel, p, totals)
	drawPhases(panel, p.Spans)
	f.Y = box.Bottom() + chart.XAxisHeight + 8
	var onTop []canvas.Spot
	for i, mark := range p.Marks {
		color := chart.Ink
		if mark.Alarm {
			color = chart.Vermilion
		}
		at := panel.At(float64(mark.Point)+0.5, totals[mark.Point])
		badge := placeBadge(panel, at, false, &note{number: i + 1, color: color}, true)
		// A badge covers other layers' columns, and its own point may share a column with a higher one.
		owner := p.Owners[mark.Point]
		onTop = append(onTop, canvas.Spot{Box: canvas.Rect(at.X, at.Y, 0, 0).Grow(3), ID: owner})
		if badge.W > 0 {
			onTop = append(onTop, canvas.Spot{Box: badge, ID: owner})
		}
		f.Note(i+1, color, mark.Headline, mark.Text)
	}
	f.Spots = append(onTop, f.Spots...)
	if showLimit {
		panel.Limits(limit{Value: float64(p.Limit), Label: p.LimitText})
	}
	const mostParagraphs = 8
	switch {
	case f.IsNarrow(): // The page that it is on has the caption.
		return f.Finish()
	case len(p.Caption) > mostParagraphs:
		more := fmt.Sprintf("The report has %d more such notes.", len(p.Caption)-mostParagraphs)
		return f.Finish(append(p.Caption[:mostParagraphs:mostParagraphs], more)...)
	}
	return f.Finish(p.Caption...)
}

// drawStack draws a column for each point or, where several share a pixel, for the highest, so that no spike is lost.
func drawStack(panel *chart.Panel, p *Model, totals []float64) {
	count := min(len(p.Points), int(panel.Box.W))
	edge := func(column int) int { return column * len(p.Points) / count }
	x := func(column int) float64 { return panel.Box.X + panel.Box.W*float64(column)/float64(count) }
	shown := make([]int, count)
	for column := range shown {
		shown[column] = edge(column)
		for i := edge(column); i < edge(column+1); i++ {
			if totals[i] > totals[shown[column]] {
				shown[column] = i
			}
		}
		if owner := p.Owners[shown[column]]; owner >= 0 {
			area := canvas.Rect(x(column), panel.Box.Y, x(column+1)-x(column), panel.Box.H)
			panel.Figure.Spots = append(panel.Figure.Spots, canvas.Spot{Box: area, ID: owner})
		}
	}
	// Each kind is painted from the floor, the top one first, which leaves no seam between bands.
	for k := len(p.Kinds) - 1; k >= 0; k-- {
		var outline []canvas.Point
		isEmpty := true
		for column, i := range shown {
			var height int64
			for _, n := range p.Points[i][:k+1] {
				height += n
			}
			isEmpty = isEmpty && p.Points[i][k] == 0
			y := panel.At(0, float64(height)).Y
			if last := len(outline) - 1; last > 0 && outline[last].Y == y {
				outline[last].X = x(column + 1)
			} else {
				outline = append(outline, canvas.Pt(x(column), y), canvas.Pt(x(column+1), y))
			}
		}
		if k == len(p.Kinds)-1 {
			panel.Line(canvas.Pen{}, outline) // It keeps labels off the stack's edge.
		}
		if !isEmpty {
			floor := panel.Box.Bottom()
			panel.Figure.Polygon(stackColors[k], canvas.Pen{},
				append(outline, canvas.Pt(x(count), floor), canvas.Pt(x(0), floor))...)
		}
	}
}

var shortPhases = map[string]string{"forward": "fwd", "backward": "bwd", "optimizer": "opt"}

// drawPhases names the phases under the panel, and the steps under those, where there is room.
func drawPhases(panel *chart.Panel, spans []ModelSpan) {
	f, bottom := panel.Figure, panel.Box.Bottom()
	name := func(from, to int, font canvas.Font, drop float64, texts ...string) {
		left, right := panel.At(float64(from), 0).X, panel.At(float64(to), 0).X
		if right-left >= 4 {
			f.Fill(canvas.Rect(left-0.5, bottom, 1, drop+6), chart.Faint)
		}
		for _, text := range texts {
			if font.Width(text)+6 <= right-left {
				f.Text(canvas.Pt((left+right)/2, bottom+drop), canvas.Center, font, text)
				return
			}
		}
	}
	start := 0
	for i, s := range spans {
		name(s.From, s.To, chart.Small, 11, s.Phase, shortPhases[s.Phase])
		if i+1 == len(spans) || spans[i+1].Step != s.Step {
			name(start, s.To, chart.Body, 29, fmt.Sprintf("step %d", s.Step), fmt.Sprint(s.Step))
			start = s.To
		}
	}
}
