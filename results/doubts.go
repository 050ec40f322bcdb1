package results

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
)

// Doubts lists why the record may not show what its target really does: a cuDNN or rules that stood
// in, engines that were not ranked, a figure that is unknown, or gaps in the files that it was read
// from. No verdict that rests on a record with doubts is certain.
func (r *Record) Doubts() []string {
	return append(r.doubts([]string{MetricStatus, MetricBackend, MetricPeak}), r.Gaps...)
}

// DoubtsOfPlans returns those of [Record.Doubts] that are only about cuDNN's plans, and leave PyTorch's rules certain.
func (r *Record) DoubtsOfPlans() []string {
	ofRules := r.doubts([]string{MetricBackend})
	return slices.DeleteFunc(r.doubts([]string{MetricPeak}), func(doubt string) bool {
		return slices.Contains(ofRules, doubt)
	})
}

// doubts lists what keeps a record from being checked on some metrics.
func (r *Record) doubts(metrics []string) (reasons []string) {
	checks := func(some ...string) bool {
		return slices.ContainsFunc(some, func(metric string) bool { return slices.Contains(metrics, metric) })
	}
	// The back end is the one metric that PyTorch's rules settle without cuDNN.
	needsCuDNN := r.Backend == BackendCuDNN &&
		checks(MetricStatus, MetricTensorCores, MetricTime, MetricPeak, MetricWorkspace)
	for i, text := range r.Warnings {
		if len(r.WarningCodes) != len(r.Warnings) {
			reasons = append(reasons, "a record has warnings from an earlier convcliff; plan it again")
			break
		}
		reach := warning.ReachOf(r.WarningCodes[i])
		if reach == warning.Everything || reach == warning.Plans && needsCuDNN {
			reasons = append(reasons, text)
		}
	}
	if needsCuDNN && r.Substituted() {
		reasons = append(reasons, r.substitution())
	}
	switch {
	case r.Status == Crashed || r.Status == Timeout:
		if checks(MetricTensorCores, MetricPeak, MetricWorkspace) {
			reasons = append(reasons, "a case has no figures, since its status is "+string(r.Status))
		}
	case r.Status != OK && r.Status != OOM:
	case r.PeakIs == PeakAtLeast && needsCuDNN, r.WorkspaceBytes == nil && checks(MetricWorkspace):
		reasons = append(reasons, "a workspace is unknown")
	case (r.PeakBytes == nil || r.PeakIs == PeakAtLeast) && checks(MetricPeak):
		reasons = append(reasons, "a peak is unknown")
	case r.Backend == BackendCuDNN && r.TensorCores == nil && checks(MetricTensorCores):
		reasons = append(reasons, "whether tensor cores are used is unknown")
	}
	return reasons
}

func (r *Record) substitution() string {
	return fmt.Sprintf("cuDNN %s stood in for %s", r.Env.CuDNNLoaded, r.Target.CuDNN)
}

// AsDoubt returns the words in which [Record.Doubts] would give one of the record's warnings.
func (r *Record) AsDoubt(text string) string {
	i := slices.Index(r.Warnings, text)
	if i >= 0 && i < len(r.WarningCodes) && r.WarningCodes[i] == warning.CuDNNSubstituted {
		return r.substitution()
	}
	return text
}

// Substituted reports whether another cuDNN answered in place of the target's.
func (r *Record) Substituted() bool {
	loaded := string(r.Env.CuDNNLoaded)
	return loaded != "" && r.Target.CuDNN != "off" && !version.HasPrefix(loaded, r.Target.CuDNN)
}

// Warn gives the record the warnings that it lacks. It never writes into an array that another record shares.
func (r *Record) Warn(warnings ...warning.Warning) {
	for _, w := range warnings {
		if !slices.Contains(r.Warnings, w.Text) {
			r.Warnings, r.WarningCodes = append(slices.Clip(r.Warnings), w.Text), append(slices.Clip(r.WarningCodes), w.Code)
		}
	}
}

// A Certainty says how far a cliff is known to be real.
type Certainty int

// The certainties.
const (
	// InDoubt is for a cliff that rests on a figure that is in doubt.
	InDoubt Certainty = iota
	// ByRules is for a cliff with a side whose plan is in doubt, but where PyTorch's rules alone change the back end.
	ByRules
	// Certain is for a cliff with no doubt on either side.
	Certain
)

// Certainty returns how far one cliff, from 0, is known to be real.
func (l CliffList) Certainty(i int) Certainty {
	before, after := l.Rows(i)
	a, b := l.grid.table.classOf(before), l.grid.table.classOf(after)
	backend := []string{MetricBackend}
	switch {
	case len(a.Doubts())+len(b.Doubts()) == 0:
		return Certain
	case slices.Contains(l.edges[i].kinds.list(), KindBackend) && len(a.doubts(backend))+len(b.doubts(backend)) == 0:
		return ByRules
	}
	return InDoubt
}

// DoubtsAreBefore reports whether every doubt of the table is of a row that leads up to one cliff, on its axis.
func (l CliffList) DoubtsAreBefore(i int) bool {
	g, e := l.grid, l.edges[i]
	if !g.columns[e.axis].Numeric || len(g.table.gaps) > 0 {
		return false
	}
	lines, at := g.lines(int(e.axis)), g.columns[e.axis].At
	for point, row := range g.rows {
		isBefore := lines[point] == lines[e.before] && at[point] <= at[e.before]
		if !isBefore && len(g.table.classOf(int(row)).Doubts()) > 0 {
			return false
		}
	}
	return true
}
