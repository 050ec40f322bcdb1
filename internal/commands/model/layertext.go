package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

func (r *Report) layerSection(all bool) section {
	s := section{Title: "Layers", Table: doc.NewTable("layer", "what", "input", ">output",
		">held", ">at the peak", "algorithm", ">workspace", "cliff")}
	left := 0
	for _, l := range r.Layers {
		if !all && l.Convolution == nil && max(l.AtPeakBytes, l.HeldBytes) < r.PeakBytes/100 {
			left++
			continue
		}
		var in, algorithm, workspace, cliff string
		what := l.What()
		if l.Convolution != nil {
			in, algorithm, workspace = l.input(), l.engines(), "unknown"
			if l.WorkspaceBytes != nil {
				workspace = units.Bytes(*l.WorkspaceBytes)
			}
			if l.Cliff != nil {
				cliff = l.Cliff.Side
			}
		} else if l.Module == "" || slices.Contains(r.blocks, l.Module) ||
			!strings.Contains(l.Module, ".") && l.Module == l.Class {
			what += " (" + l.Where + ")"
		}
		s.Table.Add(l.Name(), what, in, size(l.OutputBytes), size(l.HeldBytes),
			size(l.AtPeakBytes), algorithm, workspace, cliff)
	}
	if left > 0 {
		s.Lines = []string{fmt.Sprintf("%d more hold under 1%% of the peak each; --all-layers lists them.", left)}
	}
	return s
}

func (v *Convolution) input() string {
	return fmt.Sprintf("%dx%dx%v %s", v.Case.Batch, v.Case.InChannels, v.Case.Size, v.Case.DType)
}

// engines spells the algorithm of each pass, without knobs: "eng47 eng25 eng1".
func (v *Convolution) engines() string {
	var names []string
	for _, step := range v.Steps {
		name := results.EngineOf(string(step.Algorithm))
		if v.Backend == results.BackendCuDNN || len(names) == 0 {
			names = append(names, cmp.Or(name, "?"))
		}
	}
	return strings.Join(names, " ")
}

// A flagged is a convolution on or near a cliff, with the names of the layers that run it.
type flagged struct {
	*Layer
	names []string
}

// lead is "enc.0, enc.1: on a cliff."
func (f flagged) lead() string { return fmt.Sprintf("%s: %s a cliff.", someOf(f.names), f.Cliff.Side) }

func (r *Report) flaggedLayers() (list []flagged) {
	for _, l := range r.Layers {
		if l.Convolution == nil || l.Cliff == nil {
			continue
		}
		i := slices.IndexFunc(list, func(f flagged) bool { return f.Explain == l.Explain })
		if i < 0 {
			i, list = len(list), append(list, flagged{Layer: l})
		}
		list[i].names = append(list[i].names, l.Name())
	}
	return list
}

func (r *Report) cliffSection() section {
	s := section{Title: "Cliffs"}
	for _, f := range r.flaggedLayers() {
		s.Lines = append(s.Lines, f.lead()+" "+f.Cliff.Text, "  "+f.Explain)
	}
	return s
}
