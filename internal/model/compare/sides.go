package compare

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/results"
)

// A Run is what a comparison keeps of a report, without its layers. Its keys mean what the report's do.
type Run struct {
	Subject       string           `json:"subject"`
	Run           string           `json:"run"`
	Target        results.Target   `json:"target"`
	Env           results.Env      `json:"env"`
	Evidence      results.Evidence `json:"evidence"`
	Fits          *bool            `json:"fits"`
	PeakBytes     *int64           `json:"peak_bytes"`
	PeakHighBytes *int64           `json:"peak_high_bytes"`
	PeakIs        results.Text     `json:"peak_is"`
	OOM           *report.OOM      `json:"oom"`
	Unchecked     []string         `json:"unchecked"`

	runsOut bool
}

func runOf(r *report.Report) Run {
	return Run{r.Subject, r.Run, r.Target, r.Env, r.Evidence, r.Fits, &r.PeakBytes, r.PeakHighBytes, r.PeakIs, r.OOM,
		r.Unchecked, r.RunsOut()}
}

// Figures are what a layer has in one report. Only a convolution has a Case and the fields after it.
type Figures struct {
	OutputBytes    int64        `json:"output_bytes"`
	HeldBytes      int64        `json:"held_bytes"`
	Case           *conv.Case   `json:"case"`
	Backend        results.Text `json:"backend"`
	Algorithm      results.Text `json:"algorithm"`
	TensorCores    *bool        `json:"tensor_cores"`
	WorkspaceBytes *int64       `json:"workspace_bytes"`
}

// figuresOf returns nil for a layer that is absent.
func figuresOf(l *report.Layer) *Figures {
	switch {
	case l == nil:
		return nil
	case l.Convolution == nil:
		return &Figures{OutputBytes: l.OutputBytes, HeldBytes: l.HeldBytes}
	}
	return &Figures{l.OutputBytes, l.HeldBytes, &l.Case, l.Backend, l.Algorithm, l.TensorCores, l.WorkspaceBytes}
}

// doubts lists why the run's figures may not be its target's own.
func (r *Run) doubts() []string {
	switch {
	case r.Unchecked == nil:
		return []string{"it does not say what it could not check; trace it again"}
	case r.Fits == nil && len(r.Unchecked) == 0:
		return []string{"whether it fits is unknown"}
	}
	return r.Unchecked
}

// record returns the run's status and peak, in the form that package results compares.
func (r *Run) record() *results.Record {
	record := &results.Record{
		Case:   conv.Default(), // A whole run has no one case.
		Target: r.Target, Env: r.Env, Evidence: r.Evidence, Status: results.OK, PeakBytes: r.PeakBytes, PeakIs: r.PeakIs,
		PeakHighBytes: r.PeakHighBytes,
	}
	if r.runsOut {
		record.Status = results.OOM
	} else if r.Fits != nil && !*r.Fits {
		record.Status = results.Unsupported
	}
	return record
}

// recordOf returns how one of a report's convolutions is computed, in that form.
func recordOf(r *report.Report, l *report.Layer) *results.Record {
	record := &results.Record{
		Case: l.Case, Target: r.Target, Env: r.Env, Evidence: r.Evidence, Status: results.OK, Backend: l.Backend,
		Rule: l.Rule, Algorithm: l.Algorithm, TensorCores: l.TensorCores, WorkspaceBytes: l.WorkspaceBytes, Steps: l.Steps,
	}
	if l.Unsupported != "" {
		record.Status, record.Reason = results.Unsupported, l.Unsupported
	}
	return record
}
