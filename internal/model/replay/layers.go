package replay

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

type layerKey struct {
	module, class, line string
	problem             conv.Problem
}

// keyOf tells layers apart. The problem is zero for all that is no convolution.
func keyOf(p trace.Place, problem conv.Problem) layerKey {
	if problem.Dims != 0 && p.Module != "" {
		p.Line = "" // A module that is called from several lines is still one convolution.
	}
	return layerKey{p.Module, p.Class, p.Line, problem}
}

// layerTable gathers layers in the order of their first operator.
type layerTable struct {
	trace    *trace.Trace
	list     []*report.Layer
	byKey    map[layerKey]*report.Layer
	byMoment map[int]*report.Layer // for convolutions
	convs    map[trace.Place][]int // the moments of each place's convolutions
}

func (table *layerTable) layer(p trace.Place, problem conv.Problem) *report.Layer {
	key := keyOf(p, problem)
	if table.byKey[key] == nil {
		table.byKey[key] = &report.Layer{Module: p.Module, Class: p.Class, Where: p.Line, Operators: []string{}}
		table.list = append(table.list, table.byKey[key])
	}
	return table.byKey[key]
}

// owner returns the layer of the operator at a moment. A convolution's padded copies and casts count as its own.
func (table *layerTable) owner(moment int) *report.Layer {
	e := &table.trace.Events[moment]
	p := table.trace.Places[e.Site]
	moments := table.convs[p]
	if len(moments) == 0 {
		return table.layer(p, conv.Problem{})
	}
	next, found := slices.BinarySearch(moments, moment)
	if next == len(moments) || !found && next > 0 && e.Phase == trace.Backward {
		next--
	}
	return table.byMoment[moments[next]]
}

// addLayers gives a run its layers, and says which made each buffer. recordOf tells how a convolution was computed.
func (r *replayer) addLayers(run *Counted, recordOf func(*report.Layer, []torch.Choice) results.Record) {
	t := r.trace
	r.markHeld(t.Events)
	run.Shortages = map[*report.Layer]*Shortage{}
	table := layerTable{
		trace: t, byKey: map[layerKey]*report.Layer{}, byMoment: map[int]*report.Layer{}, convs: map[trace.Place][]int{},
	}
	choices := map[*report.Layer][]torch.Choice{}
	for _, c := range r.calls {
		if c.err != nil {
			continue
		}
		e := &t.Events[c.moment]
		p := t.Places[e.Site]
		layer := table.layer(p, c.called.Problem(conv.Forward))
		if layer.Convolution == nil {
			layer.Convolution = &report.Convolution{Case: e.Conv.AsWritten(c.called)}
		}
		choices[layer] = append(choices[layer], c.choice)
		run.Shortages[layer] = cmp.Or(run.Shortages[layer], c.shortage)
		if e.Phase == trace.Backward {
			layer.Case.Pass = conv.Train
		}
		table.byMoment[c.moment], table.convs[p] = layer, append(table.convs[p], c.moment)
	}
	for _, layer := range table.list {
		layer.Convolution = report.NewConvolution(layer.Case, recordOf(layer, choices[layer]))
	}
	first, owners := map[*report.Layer]int{}, make([]*report.Layer, len(r.buffers))
	for i, b := range r.buffers {
		e := &t.Events[b.born]
		if e.Phase == trace.Optimizer || b.kind == report.Parameters || b.kind == report.Inputs {
			continue
		}
		layer := table.owner(b.born)
		owners[i] = layer
		if _, seen := first[layer]; !seen {
			first[layer] = i
		}
		if b.result && e.Phase == trace.Forward && (layer.Convolution == nil || e.Conv != nil) {
			layer.OutputBytes = max(layer.OutputBytes, b.bytes)
			if !slices.Contains(layer.Operators, e.Name) {
				layer.Operators = append(layer.Operators, e.Name)
			}
		}
		if b.held {
			layer.HeldBytes += b.bytes
		}
		if r.ledger.Allocation(torch.ID(i + 1)).AtPeak {
			layer.AtPeakBytes += b.bytes
		}
	}
	slices.SortStableFunc(table.list, func(a, b *report.Layer) int { return cmp.Compare(first[a], first[b]) })
	blocks := t.Blocks()
	rows, indices := map[*report.Layer]int{nil: -1}, make([]int, len(owners))
	for i, layer := range table.list {
		rows[layer], layer.IsBlock = i, slices.Contains(blocks, layer.Module)
	}
	for i, layer := range owners {
		indices[i] = rows[layer]
	}
	run.Layers, run.Timeline.Owners = append([]*report.Layer{}, table.list...), indices
}
