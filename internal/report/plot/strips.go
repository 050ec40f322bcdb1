package plot

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// stripGutter is the room left of a lone facet: enough for its series' names, if they need no more than most.
func stripGutter(f *facet, most float64) float64 {
	gutter := each.Most(f.series, func(s *series) float64 { return chart.Small.Width(s.label) + 9 })
	if gutter > most {
		return chart.Gutter
	}
	return max(gutter, chart.Gutter)
}

func stripKeys() []chart.Key {
	return []chart.Key{
		chart.FillKey("algorithm with tensor cores", chart.Tint(chart.Muted, 0.35), canvas.Color{}),
		chart.FillKey("without", chart.White, chart.Faint),
		chart.FillKey("not known", chart.Tint(chart.Muted, 0.08), canvas.Color{}),
	}
}

// A stretch is neighbouring records that share an algorithm.
type stretch struct {
	left, right float64
	record      *results.Record
	mixed       bool // the algorithm changes faster than can be drawn
}

// algorithmNames lists ways to name a record's algorithm, the fullest first.
func algorithmNames(r *results.Record) []string {
	if r.Status != results.OK && r.Status != results.OOM {
		return []string{words.Status(r.Status)}
	}
	engine := cmp.Or(r.Engine(), "unknown")
	owner := phrase.Either(isNative(r), "PyTorch's ", "cuDNN ")
	if r.Algorithm == "" {
		return []string{"unknown cuDNN plan", engine}
	}
	var names []string
	full := owner + engine
	if len(r.Steps) > 1 && r.Backend == results.BackendCuDNN {
		var steps, engines []string
		for _, step := range r.Steps {
			engine := results.EngineOf(step.Algorithm)
			steps, engines = append(steps, string(step.Pass)+" "+engine), append(engines, strings.TrimPrefix(engine, "eng"))
		}
		full, engine = strings.Join(steps, ", "), "eng"+strings.Join(engines, "/")
	}
	if r.TensorCores != nil {
		names = append(names, full+", "+words.TensorCores(r), engine+", "+words.TensorCores(r))
	}
	names = append(names, full, engine)
	if r.Backend == results.BackendNative {
		names = append(names, "native")
	}
	return names
}

func sameAlgorithm(a, b *results.Record) bool {
	ran := func(r *results.Record) bool { return r.Status == results.OK || r.Status == results.OOM }
	alike := ran(a) && ran(b) || a.Status == b.Status
	if !alike || a.Engine() != b.Engine() || a.Get("tensor_cores") != b.Get("tensor_cores") {
		return false
	}
	return len(a.Steps) < 2 || slices.EqualFunc(a.Steps, b.Steps, func(x, y results.Step) bool {
		sameEngine := results.EngineOf(x.Algorithm) == results.EngineOf(y.Algorithm)
		return sameEngine && reflect.DeepEqual(x.TensorCores, y.TensorCores)
	})
}

// stretches cuts a series halfway between neighbours that differ in algorithm.
func (l *lines) stretches(s *series, area canvas.Box, x chart.Scale) (list []stretch) {
	const narrowest = 3
	at := func(i int) float64 { return area.X + x.At(position(l.x, s.rows[i]))*area.W }
	n, half := len(s.rows), area.W/float64(2*len(l.x.Values))
	for i, row := range s.rows {
		left, right := max(at(i)-half, area.X), min(at(i)+half, area.Right())
		if i > 0 {
			left = (at(i-1) + at(i)) / 2
		}
		if i < n-1 {
			right = (at(i) + at(i+1)) / 2
		}
		r := &l.records[row]
		if len(list) > 0 {
			last := &list[len(list)-1]
			if same := sameAlgorithm(last.record, r); same && !last.mixed || last.right-last.left < narrowest {
				last.right, last.mixed = right, last.mixed || !same
				continue
			}
		}
		list = append(list, stretch{left: left, right: right, record: r})
	}
	return list
}

// drawStrips draws a strip for each series that names the algorithm along each stretch, and returns the bottom.
func (l *lines) drawStrips(f *chart.Figure, facet *facet, box, area canvas.Box, x chart.Scale) float64 {
	y, height := area.Y-4, 15.0
	if len(l.facets) == 1 {
		heading := f.Text(canvas.Pt(box.X, area.Y+9), canvas.Left, chart.Strong, "Algorithm")
		if l.any((*results.Record).LacksTensorCores) {
			f.Text(canvas.Pt(heading.Right()+8, area.Y+9.5), canvas.Left, chart.Small, "hatched: no tensor cores")
		}
		y, height = area.Y+21, 20
	}
	for _, s := range facet.series {
		color := s.style.Pen.Color
		if chart.Small.Width(s.label)+8 <= area.X-box.X {
			f.Text(canvas.Pt(area.X-7, y+height/2), canvas.Right, chart.Small.In(chart.Ink), s.label)
		} else {
			chart.LineKey("", s.style).Draw(f.Canvas, canvas.Rect(area.X-34, y, 26, height))
		}
		for _, part := range l.stretches(s, area, x) {
			b := canvas.Rect(part.left+0.5, y, part.right-part.left-1, height)
			switch cores := part.record.TensorCores; {
			case cores == nil:
				f.Fill(b, chart.Tint(color, 0.1))
			case *cores:
				f.Fill(b, chart.Tint(color, 0.3))
			default:
				f.Hatch(chart.Tint(color, 0.55), b)
				f.Outline(b.Grow(-0.5), canvas.Pen{Color: chart.Tint(color, 0.55), Width: 1})
			}
			for _, text := range algorithmNames(part.record) {
				if font := chart.Small.In(chart.Ink); !part.mixed && font.Width(text)+6 <= b.W {
					if label := f.Text(b.Center(), canvas.Center, font, text); part.record.LacksTensorCores() {
						f.Fill(label.Grow(1.5), chart.White)
					}
					break
				}
			}
		}
		y += height + 3
	}
	return y
}
