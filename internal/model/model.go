// Package model works out the GPU memory of a whole PyTorch model or script.
//
// [Open] gives a [Runner]: a [Tracer], which runs the code on tensors that have no memory, or else the user's own
// CUDA PyTorch. Either has package trace record a run, and package replay count it into a report. Package advice
// asks a [Run] for more: cliffs, remedies, the largest batch. Package compare reads two saved reports.
package model

import (
	"context"
	"strings"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Runner holds one subject loaded in Python, to be run as often as needed. Run is safe for concurrent use.
type Runner interface {
	// Run runs the subject. An exception in the user's code is a *[trace.Fault].
	Run(context.Context, trace.Request) (*Run, error)
	// Close ends Python, and deletes whatever the code wrote.
	Close()
}

// A Run is a report, with all that is needed to run it again in another way.
type Run struct {
	*replay.Counted
	Runner Runner
	// Planned is the run's target, for planning its layers.
	Planned *engine.Target

	tracer *Tracer // the Runner, or nil in real PyTorch
}

// Open loads a subject for a target, in the Python of the engine's options. The code's output goes to the engine's
// log. With the torch runner, the first run writes PyTorch's memory snapshot to a file, unless its name is "".
// The caller closes the Runner before the engine.
func Open(ctx context.Context, e *engine.Engine, spec engine.Spec, subject trace.Subject,
	snapshot string) (Runner, error) {
	private.Command(cmdline.Join(subject.Script...))
	for _, name := range []*trace.Name{subject.Model, subject.Loss} {
		if name != nil {
			private.Expression(name.String())
		}
	}
	if spec.Runner == "" {
		return openTracer(ctx, e, spec, subject)
	}
	return openPyTorch(ctx, e, spec, subject, snapshot)
}

// ExportCases returns the run's convolutions as a sweep's spec.
func (r *Run) ExportCases() ([]byte, error) { return r.Spec(r.Planned.Spec.Settings()) }

// CheckUsesGPU returns an error for a run that put nothing on the GPU, and so says nothing of whether the code fits.
func (r *Run) CheckUsesGPU() error {
	switch {
	case r.Trace.UsesGPU():
		return nil
	case len(r.Unchecked) > 0:
		return usererr.Errorf("nothing on the GPU was traced: %s", strings.Join(r.Unchecked, "; "))
	}
	return usererr.Errorf("%s", trace.NothingOnGPU)
}
