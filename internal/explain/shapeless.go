package explain

import (
	"errors"

	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
)

// Shapeless is all that a trace with no shapes shows.
type Shapeless struct {
	Traced   []logs.Shapeless `json:"traced"`
	Warnings []string         `json:"-"`
}

// ShapelessOf returns what the trace does show, if its lack of shapes is the error. Else it returns nil.
func ShapelessOf(err error) *Shapeless {
	if trace, is := errors.AsType[*logs.NoShapesError](err); is {
		return &Shapeless{trace.Shapeless, trace.Warnings}
	}
	return nil
}

// Document returns the calls, and how to record their shapes.
func (a *Shapeless) Document() *doc.Document {
	rows := make([]text.TracedRow, len(a.Traced))
	for i := range a.Traced {
		rows[i] = text.TracedRow{Traced: &a.Traced[i].Traced, Pass: a.Traced[i].Pass}
	}
	d := new(doc.Document)
	text.Traced(d, rows, len(rows))
	d.Gap()
	d.Line("The trace does not describe its layers, so calls are grouped by their kernel, and nothing is planned. " +
		"To record shapes and workspaces, profile like this in PyTorch 2.1 or later:")
	d.Code("python", "torch.profiler.profile(record_shapes=True, profile_memory=True)")
	return d
}
