package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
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
	// IsBlock is set for a module that has modules inside.
	IsBlock bool `json:"-"`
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

	// Record is that of the calls, with the memory of the whole run.
	Record results.Record `json:"-"`
}

// A Cliff flags a convolution.
type Cliff struct {
	// Side is "on" if the layer pays for the cliff now, and "near" if a slightly different one would.
	Side string `json:"side"`
	Text string `json:"text"`

	// Reason is the same for cliffs that differ only in their figures.
	Reason string `json:"-"`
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

// IsSqueezed reports whether a convolution takes a later plan for lack of memory.
func (l *Layer) IsSqueezed() bool {
	return l.Convolution != nil && l.Rule != nil && l.Rule.ID == torch.RuleWorkspaceMemory
}

// LosesPreferredPlan reports whether a convolution takes a later plan, or is kept from cuDNN.
// PyTorch's own depthwise kernel is its choice, and no loss.
func (l *Layer) LosesPreferredPlan() bool {
	return l.IsSqueezed() ||
		l.Convolution != nil && l.Backend == results.BackendNative && l.Rule != nil && l.Rule.ID != torch.RuleDepthwise
}

// workspace returns 0 for one that is unknown, and for a layer that is no convolution.
func (l *Layer) workspace() int64 {
	if l.Convolution == nil || l.WorkspaceBytes == nil {
		return 0
	}
	return *l.WorkspaceBytes
}

// Convolutions lists the layers that are convolutions.
func (r *Report) Convolutions() []*Layer {
	return slices.DeleteFunc(slices.Clone(r.Layers), func(l *Layer) bool { return l.Convolution == nil })
}

// Unfolded lists the convolutions for which PyTorch's own kernel makes a column buffer.
func (r *Report) Unfolded() []*Layer {
	return slices.DeleteFunc(r.Convolutions(),
		func(l *Layer) bool { return l.Backend != results.BackendNative || l.workspace() == 0 })
}

// Unsupported lists the convolutions that PyTorch or cuDNN would refuse.
func (r *Report) Unsupported() []*Layer {
	return each.Keep(r.Convolutions(), func(l *Layer) bool { return l.Unsupported != "" })
}

// NewConvolution returns a convolution with the record of its calls.
func NewConvolution(c conv.Case, r results.Record) *Convolution {
	v := &Convolution{
		Case: c, Record: r, Backend: r.Backend, Rule: r.Rule, Steps: r.Steps, Algorithm: r.Algorithm,
		WorkspaceBytes: r.WorkspaceBytes, TensorCores: r.TensorCores, Explain: cmdline.Explain(&r),
	}
	if r.Status == results.Unsupported {
		v.Unsupported = r.Reason
	}
	return v
}
