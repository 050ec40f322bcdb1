package plot

import (
	"fmt"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/page"
)

// A Model is a model's report, ready to be drawn. Sizes are in bytes.
type Model struct {
	Title, Subtitle string
	Caption         []string // paragraphs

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

	Findings []ModelFinding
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

// A ModelFinding is a few words in bold, and more after them.
type ModelFinding struct{ Lead, Text string }

// A ModelLayer is a row of the table. Its texts may be empty.
type ModelLayer struct {
	Name, What, Input, Where, Algorithm, Cliff, Explain string
	Output, Held, AtPeak                                int64
	Workspace                                           *int64
}

// stackColors go by a kind's place: blues for what lasts, warm colours for what forward leaves, and the rest apart.
var stackColors = [...]canvas.Color{
	canvas.RGB(0x0b3d63), chart.Blue, chart.Sky, chart.Faint, chart.Tint(chart.Sky, 0.4),
	chart.Orange, chart.Vermilion, canvas.RGB(0xf5dd7a), chart.Green, chart.Tint(chart.Green, 0.4), canvas.RGB(0xa8407f),
}

// SaveModel writes a model's chart for .svg or .png, and all of its report for .html.
func SaveModel(path string, p *Model) error {
	if len(p.Points) == 0 {
		return input.Errorf("there is nothing to draw in %s: nothing was put on the GPU", path)
	}
	drawing := modelChart(p)
	if extension(path) != ".html" {
		return saveDrawing(path, drawing)
	}
	report := page.Page{Title: p.Title, Subtitle: p.Subtitle,
		Charts: []*canvas.Canvas{drawing}, Table: layerTable(p.Layers)}
	for _, finding := range p.Findings {
		report.Findings = append(report.Findings, page.Finding(finding))
	}
	return output.Write(path, report.Write)
}

func layerTable(layers []ModelLayer) page.Table {
	t := page.Table{Title: "Layers", Columns: []page.Column{
		{Name: "layer", Kind: page.Text}, {Name: "what", Kind: page.Text}, {Name: "input", Kind: page.Text},
		{Name: "output", Kind: page.Bytes}, {Name: "held", Kind: page.Bytes}, {Name: "at the peak", Kind: page.Bytes},
		{Name: "algorithm", Kind: page.Text}, {Name: "workspace", Kind: page.Bytes}, {Name: "cliff", Kind: page.Text},
		{Name: "line", Kind: page.Text, Detail: true}, {Name: "explain", Kind: page.Command},
	}}
	for _, l := range layers {
		var workspace any
		if l.Workspace != nil {
			workspace = *l.Workspace
		} else if l.Algorithm == "" {
			workspace = "" // It is no convolution.
		}
		t.Rows = append(t.Rows, []any{l.Name, l.What, l.Input, l.Output, l.Held, l.AtPeak,
			l.Algorithm, workspace, l.Cliff, l.Where, l.Explain})
	}
	return t
}

func modelChart(p *Model) *canvas.Canvas {
	f := chart.New(p.Title, p.Subtitle)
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
	box := canvas.Rect(chart.Margin+chart.Gutter, f.Y+8, chart.Inner-chart.Gutter, 320)
	panel := f.Panel(box, chart.Scale{High: float64(len(p.Points))}, span.Scale(chart.Bytes, false, 7))
	drawStack(panel, p, totals)
	drawPhases(panel, p.Spans)
	f.Y = box.Bottom() + chart.XAxisHeight + 8
	for i, mark := range p.Marks {
		color := chart.Ink
		if mark.Alarm {
			color = chart.Vermilion
		}
		placeBadge(panel, panel.At(float64(mark.Point)+0.5, totals[mark.Point]),
			false, &note{number: i + 1, color: color}, true)
		f.Note(i+1, color, mark.Headline, mark.Text)
	}
	if showLimit {
		panel.Limit(float64(p.Limit), p.LimitText)
	}
	return f.Finish(p.Caption[:min(len(p.Caption), 8)]...)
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
