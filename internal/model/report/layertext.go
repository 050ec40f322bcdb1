package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// alike holds layers that do the same to tensors of one size, or meet one kind of cliff. The first stands for all.
type alike []*Layer

func (a alike) held() int64   { return each.Sum(a, func(l *Layer) int64 { return l.HeldBytes }) }
func (a alike) atPeak() int64 { return each.Sum(a, func(l *Layer) int64 { return l.AtPeakBytes }) }

// groupBy gathers layers by a key, in the order of each key's first layer.
func groupBy[K comparable](layers []*Layer, key func(*Layer) K) []alike {
	return each.Map(each.Group(layers, key), func(group []*Layer) alike { return group })
}

// weight is how much memory the layers account for.
func (a alike) weight() int64 {
	if a[0].Convolution == nil {
		return max(a.held(), a.atPeak())
	}
	return max(a.held(), a.atPeak(), a[0].OutputBytes+a[0].workspace())
}

// everyLayer, as the most rows of the table, gives each layer a row of its own.
const everyLayer = -1

// shownLayers returns the rows of the table in the run's order: every layer, or else the largest groups.
func (r *Report) shownLayers(mostRows int) (groups []alike) {
	if mostRows == everyLayer {
		return groupBy(r.Layers, func(l *Layer) *Layer { return l })
	}
	groups = groupBy(r.Layers, func(l *Layer) string {
		if l.Convolution != nil {
			return l.Explain + l.engines()
		}
		return fmt.Sprint(l.Class, l.Where, l.Operators, l.OutputBytes)
	})
	holdsLittle := func(a alike) bool { return a[0].Convolution == nil && a.weight() < r.PeakBytes/100 }
	groups = slices.DeleteFunc(groups, holdsLittle)
	largest := slices.Clone(groups)
	slices.SortStableFunc(largest, func(a, b alike) int { return cmp.Compare(b.weight(), a.weight()) })
	largest = largest[:min(len(largest), mostRows)]
	return slices.DeleteFunc(groups, func(a alike) bool {
		return !slices.ContainsFunc(largest, func(b alike) bool { return a[0] == b[0] })
	})
}

func (r *Report) addLayers(d *doc.Document, mostRows int) {
	t := doc.NewTable("layer", ">alike", "what", "input", ">output", ">held", ">at the peak", "algorithm",
		">workspace", "cliff")
	t.Shorten, t.Drop = []string{"layer", "what"}, []string{"output", "algorithm", "what", "input", "alike", "cliff"}
	left := len(r.Layers)
	for _, group := range r.shownLayers(mostRows) {
		left -= len(group)
		l := group[0]
		var in, algorithm, workspace, cliff string
		name, what := l.Name(), l.What()
		if l.Convolution != nil {
			in, algorithm, workspace = l.input(), l.engines(), units.BytesOr(l.WorkspaceBytes, "unknown")
			if l.Cliff != nil {
				cliff = l.Cliff.Side
			}
		} else if l.Module == "" || l.Module == l.Class { // Only its line tells it from the model's other rows.
			name += " (" + path.Base(l.Where) + ")"
		} else if l.IsBlock {
			what += " (" + l.Where + ")"
		}
		others := phrase.Either(len(group) > 1, fmt.Sprintf("+%d", len(group)-1), "")
		t.Add(name, others, what, in, size(l.OutputBytes), size(group.held()), size(group.atPeak()),
			algorithm, workspace, cliff)
	}
	var rest []string
	if left > 0 {
		rest = []string{fmt.Sprintf("%d more hold less; --all-layers lists every layer by itself.", left)}
	}
	d.Section("Layers", t.WithoutEmptyColumns(), rest...)
}

func (v *Convolution) input() string {
	return fmt.Sprint(v.Case.InputShape(), " ", v.Case.DType)
}

// engines spells the algorithm of each pass, without knobs: "eng47 eng25 eng1".
func (v *Convolution) engines() string {
	var names []string
	for _, step := range v.Steps {
		name := results.EngineOf(step.Algorithm)
		if v.Backend == results.BackendCuDNN || len(names) == 0 {
			names = append(names, cmp.Or(name, "?"))
		}
	}
	return strings.Join(names, " ")
}

// addCliffs tells of each kind of cliff once, by the convolution on or near it that has the largest workspace.
func (r *Report) addCliffs(d *doc.Document) {
	layers := slices.DeleteFunc(r.Convolutions(), func(l *Layer) bool { return l.Cliff == nil })
	if len(layers) > 0 {
		d.Heading(3, "Cliffs")
	}
	for _, group := range groupBy(layers, func(l *Layer) string { return l.Cliff.Side + l.Cliff.Reason }) {
		worst := slices.MaxFunc(group, func(a, b *Layer) int { return cmp.Compare(a.workspace(), b.workspace()) })
		names := worst.Name()
		if others := len(groupBy(group, (*Layer).Name)) - 1; others > 0 {
			names += " and " + phrase.Count(others, "more layer")
		}
		d.Line("%s: %s a cliff. %s", names, worst.Cliff.Side, worst.Cliff.Text)
		d.Command(worst.Explain)
	}
}
