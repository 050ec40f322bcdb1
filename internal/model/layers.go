package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// A Layer is what one module does at one line. A module that runs several different convolutions has one for each.
type Layer struct {
	Module    string   `json:"module"` // its dotted name; "" for the model itself, and outside any
	Class     string   `json:"class"`
	Where     string   `json:"where"`
	Operators []string `json:"operators"` // those of forward that allocate
	// OutputBytes is its largest result in forward.
	OutputBytes int64 `json:"output_bytes"`
	// HeldBytes is its share of Report.HeldForBackward, and AtPeakBytes its share of the peak.
	HeldBytes   int64 `json:"held_bytes"`
	AtPeakBytes int64 `json:"at_peak_bytes"`
	*Convolution
}

// A Convolution says how a layer is computed. Its keys mean what a record's do.
type Convolution struct {
	Case           conv.Case      `json:"case"`
	Backend        results.Text   `json:"backend"`
	Rule           *results.Rule  `json:"rule"`
	Algorithm      results.Text   `json:"algorithm"`
	TensorCores    *bool          `json:"tensor_cores"`
	WorkspaceBytes *int64         `json:"workspace_bytes"`
	Steps          []results.Step `json:"steps"`
	// Unsupported says why PyTorch or cuDNN would refuse it.
	Unsupported string `json:"unsupported,omitempty"`
	Cliff       *Cliff `json:"cliff"`
	// Explain is the command that tells more of it.
	Explain string `json:"explain"`

	calls  []torch.Choice
	record results.Record // of the calls, with the memory of the whole run
	// squeeze is the first of the calls that lacked memory, or nil.
	squeeze *squeeze
}

// Name returns the module's name, or else its class.
func (l *Layer) Name() string { return cmp.Or(l.Module, l.Class, "-") }

// What returns the torch.nn call of a convolution, less its padding and bias, or else the operators.
func (l *Layer) What() string {
	if l.Convolution != nil {
		brief := l.Case
		brief.Padding, brief.Bias = nil, true
		return brief.Layer()
	}
	if len(l.Operators) > 3 {
		return strings.Join(l.Operators[:3], ", ") + ", …"
	}
	return strings.Join(l.Operators, ", ")
}

type layerKey struct {
	module, class, line string
	problem             conv.Problem
}

// layerTable gathers layers in the order of their first operator.
type layerTable struct {
	trace    *trace
	list     []*Layer
	byKey    map[layerKey]*Layer
	byMoment map[int]*Layer  // for convolutions
	convs    map[place][]int // the moments of each place's convolutions
}

func (table *layerTable) layer(p place, problem conv.Problem) *Layer {
	key := layerKey{p.Module, p.Class, p.Line, problem}
	if problem.Dims != 0 && p.Module != "" {
		key.line = "" // A module that is called from several lines is still one convolution.
	}
	if table.byKey[key] == nil {
		table.byKey[key] = &Layer{Module: p.Module, Class: p.Class, Where: p.Line, Operators: []string{}}
		table.list = append(table.list, table.byKey[key])
	}
	return table.byKey[key]
}

// owner returns the layer of the operator at a moment. A convolution's padded copies and casts count as its own.
func (table *layerTable) owner(moment int) *Layer {
	e := &table.trace.events[moment]
	p := table.trace.places[e.Site]
	moments := table.convs[p]
	if len(moments) == 0 {
		return table.layer(p, conv.Problem{})
	}
	next, found := slices.BinarySearch(moments, moment)
	if next == len(moments) || !found && next > 0 && e.Phase == backward {
		next--
	}
	return table.byMoment[moments[next]]
}

// layers returns the layers, and for each buffer the index of its layer, or -1.
func (r *replayer) layers(t *trace) ([]*Layer, []int) {
	table := layerTable{trace: t, byKey: map[layerKey]*Layer{}, byMoment: map[int]*Layer{}, convs: map[place][]int{}}
	for _, c := range r.calls {
		if c.err != nil {
			continue
		}
		e := &t.events[c.moment]
		p := t.places[e.Site]
		layer := table.layer(p, c.called.Problem(conv.Forward))
		if layer.Convolution == nil {
			layer.Convolution = &Convolution{Case: e.Conv.asWritten(c.called)}
		}
		layer.calls = append(layer.calls, c.choice)
		layer.squeeze = cmp.Or(layer.squeeze, c.squeeze)
		if e.Phase == backward {
			layer.Case.Pass = conv.Train
		}
		table.byMoment[c.moment], table.convs[p] = layer, append(table.convs[p], c.moment)
	}
	for _, layer := range table.list {
		record := r.program.Record(layer.Case, layer.calls...)
		record.Target.Allocator = r.allocator
		layer.describe(record)
	}
	first, owners := map[*Layer]int{}, make([]*Layer, len(r.buffers))
	for i, b := range r.buffers {
		e := &t.events[b.born]
		if e.Phase == "optimizer" || b.kind == Parameters || b.kind == Inputs {
			continue
		}
		layer := table.owner(b.born)
		owners[i] = layer
		if _, seen := first[layer]; !seen {
			first[layer] = i
		}
		if b.result && e.Phase == forward && (layer.Convolution == nil || e.Conv != nil) {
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
	slices.SortStableFunc(table.list, func(a, b *Layer) int { return cmp.Compare(first[a], first[b]) })
	rows, indices := map[*Layer]int{nil: -1}, make([]int, len(owners))
	for i, layer := range table.list {
		rows[layer] = i
	}
	for i, layer := range owners {
		indices[i] = rows[layer]
	}
	return append([]*Layer{}, table.list...), indices
}

// describe fills a convolution in from the record of its calls.
func (v *Convolution) describe(r results.Record) {
	v.record, v.Backend, v.Rule, v.Steps = r, r.Backend, r.Rule, r.Steps
	v.Algorithm, v.WorkspaceBytes, v.TensorCores = r.Algorithm, r.WorkspaceBytes, r.TensorCores
	v.Explain = cmdline.Explain(&r)
	if r.Status == results.Unsupported {
		v.Unsupported = r.Reason
	}
}

// isSqueezed reports whether a convolution takes a later plan for lack of memory.
func (l *Layer) isSqueezed() bool {
	return l.Convolution != nil && l.Rule != nil && l.Rule.ID == torch.RuleWorkspaceMemory
}
