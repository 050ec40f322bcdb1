// Package tracetest writes traces by hand, so that what is counted from them can be tested with no Python.
package tracetest

import (
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// A Builder adds events to the trace of a script that runs to its end.
type Builder struct {
	trace.Trace
	// Phase is that of the operators that are added.
	Phase    string
	storages int
}

// New returns a Builder in the forward phase.
func New() *Builder {
	b := &Builder{Phase: trace.Forward}
	b.Subject.Script, b.Places, b.Account.Finished = []string{"train.py"}, map[int]trace.Place{}, true
	return b
}

// Add adds an event as it is.
func (b *Builder) Add(e trace.Event) { b.Events = append(b.Events, e) }

// Op adds an operator of a module at a line, with one result. It returns the result's storage.
func (b *Builder) Op(name, module, line string, bytes int64) int {
	b.storages++
	b.Places[b.storages] = trace.Place{Module: module, Line: line, Caller: line}
	b.Add(trace.Event{Type: trace.Op, Name: name, Phase: b.Phase, Site: b.storages,
		New: []trace.Storage{{ID: b.storages, Bytes: bytes}}})
	return b.storages
}

// Tensor puts a tensor of some kind on the GPU, and returns its storage.
func (b *Builder) Tensor(kind report.Kind, bytes int64) int {
	id := b.Op("_to_copy", "", "train.py:1", bytes)
	b.Events[len(b.Events)-1].Kind = kind
	return id
}

// Conv adds a module's forward convolution, which has no padding of its own. It returns the result's storage.
func (b *Builder) Conv(module, line string, c conv.Case) int {
	c = c.Normalize()
	elements := c.Batch * c.OutChannels
	for _, length := range c.OutputSize() {
		elements *= length
	}
	id := b.Op("convolution", module, line, elements*c.DType.Bytes())
	b.Events[len(b.Events)-1].Conv = &trace.Convolution{
		Input:  trace.Operand{Shape: append(conv.Shape{c.Batch, c.InChannels}, c.Size...)},
		Weight: trace.Operand{Shape: append(conv.Shape{c.OutChannels, c.InChannels / c.Groups}, c.Kernel...)},
		DType:  string(c.DType), Stride: c.Stride, Padding: c.Padding, Dilation: c.Dilation, Groups: c.Groups, TF32: c.TF32,
	}
	return id
}

// Free frees storages.
func (b *Builder) Free(ids ...int) { b.Add(trace.Event{Type: trace.Free, IDs: ids}) }

// Target opens a target for which neither Python nor cuDNN is asked. The test closes its engine.
func Target(t testing.TB, spec engine.Spec) *engine.Target {
	t.Helper()
	e := engine.New(engine.Options{Python: "none", Jobs: 1})
	t.Cleanup(e.Close)
	spec.CuDNN = "none"
	target, err := e.Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return target
}
