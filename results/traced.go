package results

import "github.com/convcliff/convcliff/conv"

// Traced is what PyTorch's profiler measured of one pass in a real program.
type Traced struct {
	// Backend is BackendCuDNN or BackendNative.
	Backend Text `json:"backend"`
	// Algorithm is the name of cuDNN's longest kernel, less its tile sizes, or that of PyTorch's own operator.
	Algorithm Text `json:"algorithm"`
	// TensorCores is read from the kernels' names. It is nil if they do not tell, and for PyTorch's own kernels.
	TensorCores *bool `json:"tensor_cores"`
	// MedianMS is the kernels' time in one call, and TotalMS in all the Calls that were timed.
	MedianMS float64 `json:"median_ms"`
	TotalMS  float64 `json:"total_ms"`
	Calls    int     `json:"calls"`
	// BothGradients is true if the times and kernels are those of the two gradients, which could not be told apart.
	BothGradients bool `json:"both_gradients,omitempty"`
	// WorkspaceBytes is the allocator's block that held the scratch, or nil if memory was not recorded.
	WorkspaceBytes *int64 `json:"workspace_bytes"`
	// Kernels are those of the median call, longest first.
	Kernels []Kernel `json:"kernels"`
}

// LacksTensorCores reports whether the pass is known to have run on cuDNN without them.
func (t *Traced) LacksTensorCores() bool { return t.TensorCores != nil && !*t.TensorCores }

// A Forecast is what planning gives for one pass, to set beside what a trace measured. Its keys are a record's.
type Forecast struct {
	Status         Status `json:"status"`
	Backend        Text   `json:"backend"`
	Algorithm      Text   `json:"algorithm"`
	TensorCores    *bool  `json:"tensor_cores"`
	WorkspaceBytes *int64 `json:"workspace_bytes"`
}

// The ways in which a plan can differ from a trace, the weightiest first.
const (
	OtherStatus      = "status"
	OtherBackend     = "back end"
	OtherTensorCores = "tensor cores"
	OtherWorkspace   = "workspace"
)

// Differs returns the weightiest way in which a plan is known to differ from what was measured, or "".
func (f *Forecast) Differs(t *Traced) string {
	const mostSlack = 1<<20 + 512 // The allocator rounds a request, and does not split off a smaller rest than 1 MiB.
	switch {
	case f.Status != OK:
		return OtherStatus
	case f.Backend != t.Backend:
		return OtherBackend
	case f.TensorCores != nil && t.TensorCores != nil && *f.TensorCores != *t.TensorCores:
		return OtherTensorCores
	case f.WorkspaceBytes == nil || t.WorkspaceBytes == nil || t.BothGradients:
	case *t.WorkspaceBytes < *f.WorkspaceBytes || *t.WorkspaceBytes > *f.WorkspaceBytes+mostSlack:
		return OtherWorkspace
	}
	return ""
}

// Traced returns what a profiler's trace measured of the record's case, or nil.
func (r *Record) Traced() *Traced {
	if r.Logged == nil {
		return nil
	}
	return r.Logged.Traced
}

// IsFromTrace reports whether the record's own figures are those of a profiler's trace.
func (r *Record) IsFromTrace() bool { return r.Traced() != nil && r.Logged.Planned != nil }

// Forecast returns the record's plan for the pass that it is of, or for one of a training step.
func (r *Record) Forecast(pass conv.Pass) *Forecast {
	if r.IsFromTrace() {
		return r.Logged.Planned
	}
	step := r.PassOf(pass)
	return &Forecast{r.Status, r.Backend, step.Algorithm, step.TensorCores, step.WorkspaceBytes}
}
