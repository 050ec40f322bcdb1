package sweeps

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// settleTrace decides whether the sweep is of the run that a profiler's trace measured, so that the records can
// have its figures. Flags may name that run's release and card. Any other target is a question for the planner.
func (s *Sweep) settleTrace(ctx context.Context) {
	log := s.spec.log
	if log == nil || !slices.ContainsFunc(log.Convolutions, func(c logs.Convolution) bool { return c.Traced != nil }) {
		return
	}
	why := s.whyNotTraced(ctx)
	if s.isOfTrace = why == ""; !s.isOfTrace {
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s: the records are planned, and not the trace's measurements, "+
			"since %s", log.file, why))
	}
}

// whyNotTraced returns why the sweep's target is not the trace's own, or "". If no flag names a release, and the
// trace rules out the default one, it takes the newest that fits.
func (s *Sweep) whyNotTraced(ctx context.Context) string {
	log := s.spec.log
	for _, key := range engine.SpecKeys() {
		mayName := key == "torch" || key == "device"
		if s.spec.overrides.find(key) != nil && (!mayName || len(s.spec.Values(key)) > 1) {
			return "flags ask about another " + key
		}
	}
	target, err := s.firstTargets(ctx)
	if err != nil {
		return "" // Prepare meets the error again.
	}
	possible := log.Releases("")
	fits := possible == nil && target.Torch != torch.None || slices.Contains(possible, target.Torch)
	switch {
	case target.Runner != "" || log.Device != "" && target.Device != log.Device:
		return "flags ask about another device"
	case s.spec.overrides.find("torch") != nil && !fits:
		return fmt.Sprintf("PyTorch %s would not run the trace's kernels", target.Torch)
	case s.spec.overrides.find("torch") != nil:
	case fits || possible == nil:
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s does not name its PyTorch, so the records say %s; "+
			"--torch names yours", log.file, target.Torch))
	default:
		newest := possible[len(possible)-1]
		assumed, _ := settingsOf([][2]string{{"torch", newest}}, log.file) // It is a known release.
		s.spec.axes = slices.Concat(s.spec.axes, assumed)
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s has the kernels of PyTorch %s, so %s is assumed; "+
			"--torch names yours", log.file, torch.Ranges(possible), newest))
	}
	return ""
}

// measured returns the record of what a trace measured, which keeps the plan beside that.
// Nothing else of the plan is left in it: a trace does not tell the peak.
func (l *programLog) measured(c *logs.Convolution, planned *results.Record) results.Record {
	t := c.Traced
	r := results.Record{
		Format: planned.Format, Case: planned.Case, Target: planned.Target, Sweep: planned.Sweep, Logged: planned.Logged,
		Name:     planned.Name,
		Env:      results.Env{Convcliff: planned.Env.Convcliff, Hardware: results.Hardware{CUDA: l.CUDA}},
		Evidence: results.Measured, Status: results.OK,
		Backend: t.Backend, Algorithm: t.Algorithm, TensorCores: t.TensorCores,
	}
	r.Logged.Planned = planned.Forecast(c.Case.Pass)
	if planned.Backend == results.BackendNative && t.Backend == results.BackendNative {
		r.Rule = planned.Rule
	}
	if c.Time != nil && c.Time.MedianMS > 0 {
		r.Time, r.Kernels, r.WorkspaceBytes = c.Time, t.Kernels, t.WorkspaceBytes
		r.TFLOPS = new(r.Case.FLOPs() / c.Time.MedianMS / 1e9)
	}
	return r
}

// hashTimes makes two traces of one program two sweeps, so that neither resumes the other.
func (l *programLog) hashTimes(id io.Writer) {
	for _, c := range l.Convolutions {
		if c.Traced != nil {
			fmt.Fprintln(id, c.Traced.Algorithm, c.Traced.TotalMS)
		}
	}
}
