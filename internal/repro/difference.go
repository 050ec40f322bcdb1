package repro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A difference is what parts the bad case from the good one, as package results finds it.
// It is empty if there is no good case.
type difference struct {
	regressions, improvements []results.Change
	// cliff is nil unless the two are cases on either side of one.
	cliff  *results.Cliff
	passes []results.PassChange
	cause  string
}

func (r *Report) findDifference() (d difference) {
	if r.good == nil {
		return d
	}
	good, bad := &r.good.record, &r.bad.record
	d.regressions, d.improvements, _ = results.Pair{Before: good, After: bad}.Changes(0)
	if len(d.regressions) > 0 {
		d.passes, d.cause = d.regressions[0].Passes, d.regressions[0].Cause
	}
	if !r.request.comparison && !good.Case.Equal(bad.Case) {
		if cliff, found := results.Between(r.axis, good, bad); found {
			d.cliff, d.passes, d.cause = &cliff, cliff.Passes, cliff.Cause
		}
	}
	return d
}

// worsens reports whether a metric gets worse.
func (d *difference) worsens(metric string) bool {
	return slices.ContainsFunc(d.regressions, func(c results.Change) bool { return c.Metric == metric })
}

// isOfMemoryAlone reports whether the bad case runs as the good one does, but for its memory.
func (r *Report) isOfMemoryAlone() bool {
	isGraver := func(c results.Change) bool { return results.Severity(c.Metric) > 0 }
	return r.good != nil && r.bad.record.Status == results.OK && !r.request.isOfTime && r.knownFault() == nil &&
		!slices.ContainsFunc(r.regressions, isGraver)
}

// extraBytes returns by how much the peak or the workspace grows, whichever is more.
func (r *Report) extraBytes() (bytes int64) {
	for _, metric := range []string{results.MetricPeak, results.MetricWorkspace} {
		f := results.FigureNamed(metric)
		bytes = max(bytes, f.Size(&r.bad.record)-f.Size(&r.good.record))
	}
	if r.worsens(results.MetricPeakHigh) {
		bytes = max(bytes, *r.bad.record.PeakHighBytes-*r.good.record.PeakHighBytes)
	}
	return bytes
}

func (r *Report) bothOnCuDNN() bool {
	return r.good != nil && r.good.record.Backend == results.BackendCuDNN && r.bad.record.Backend == results.BackendCuDNN
}

// badAlone returns the bad record without the known faults that the good one meets too,
// and without a rule of cuDNN's plans that does not part the two.
func (r *Report) badAlone() *results.Record {
	bad := r.bad.record
	if r.good == nil {
		return &bad
	}
	isShared := func(id string) bool { return slices.Contains(r.good.record.Faults, id) }
	bad.Faults = slices.DeleteFunc(slices.Clone(bad.Faults), isShared)
	if r.bothOnCuDNN() && results.DifferingRule(&r.good.record, &bad, r.passes) != bad.Rule {
		bad.Rule = nil
	}
	return &bad
}

// diagnosis is that of the bad case, less what the good one shares.
func (r *Report) diagnosis() explain.Diagnosis { return explain.Diagnose(r.badAlone(), r.bad.target) }

// changedPasses returns the passes of a training step that the report is about. Any other case gives none.
func (r *Report) changedPasses() []results.PassChange {
	if len(r.bad.record.Steps) == 0 || len(r.passes) == 0 || r.passes[0].Pass == "" {
		return nil
	}
	return r.passes
}

// passAlone returns a record that has the plan and the workspace of one pass, in place of the whole step's.
func passAlone(r *results.Record, pass conv.Pass) *results.Record {
	step := r.PassOf(pass)
	return &results.Record{Backend: r.Backend, Algorithm: step.Algorithm, Notes: step.Notes,
		TensorCores: step.TensorCores, TensorCoreCandidate: step.TensorCoreCandidate, WorkspaceBytes: step.WorkspaceBytes}
}

// algorithm names what a record runs with. Of a training step, it names the passes that the report is about.
func (r *Report) algorithm(record *results.Record) string {
	if len(record.Steps) == 0 || record.Backend != results.BackendCuDNN {
		return words.Algorithm(record)
	}
	var parts []string
	for _, step := range record.Steps {
		if r.isAbout(step.Pass) {
			parts = append(parts, words.Algorithm(passAlone(record, step.Pass))+" for the "+words.PassName(step.Pass))
		}
	}
	return strings.Join(parts, ", ")
}

// isAbout reports whether a pass is one that changed. If none is known to have, the report is about every pass.
func (r *Report) isAbout(pass conv.Pass) bool {
	passes := r.changedPasses()
	return passes == nil || slices.ContainsFunc(passes, func(p results.PassChange) bool { return p.Pass == pass })
}

// effects says in a few sentences what gets worse, and in which pass.
func (r *Report) effects() string {
	good, bad := &r.good.record, &r.bad.record
	// A training step's largest workspace may be that of another pass on each side. The passes give their own.
	shown := slices.DeleteFunc(slices.Concat(r.regressions, r.improvements), func(c results.Change) bool {
		return c.Metric == results.MetricWorkspace && len(r.passes) > 0
	})
	text := words.Summary(shown)
	if r.cliff != nil {
		text = words.Effects(good, bad, r.cliff.Kinds)
	} else if len(r.regressions) == 0 {
		text = words.Change(good, bad)
	}
	text = r.step() + ": " + cmp.Or(text, "the peak stays near "+words.Peak(bad)) + "."
	for _, p := range r.passes {
		text += passSentence(p)
	}
	return text
}

// passSentence is " The weight gradient goes from eng9 to eng10, and its scratch memory from 0 B to 12.75 MiB."
func passSentence(p results.PassChange) string {
	old, now := results.EngineOf(p.Old.Algorithm), results.EngineOf(p.New.Algorithm)
	if old == "" || now == "" || p.Old.WorkspaceBytes == nil || p.New.WorkspaceBytes == nil {
		return ""
	}
	from, to := units.Bytes(*p.Old.WorkspaceBytes), units.Bytes(*p.New.WorkspaceBytes)
	name := words.PassName(p.Pass)
	switch {
	case old != now:
		return fmt.Sprintf(" The %s goes from %s to %s, and its scratch memory from %s to %s.", name, old, now, from, to)
	case from != to:
		return fmt.Sprintf(" The %s stays on %s, and its scratch memory goes from %s to %s.", name, old, from, to)
	}
	return ""
}

// explainCause says why the bad case is worse. Where both sides go the same way through PyTorch,
// it cites only what differs between them.
func (r *Report) explainCause() string {
	if r.Owner == "" && r.fromLog != nil {
		return r.fromLog.Cause // It tells where planning does not account for the log.
	}
	d := r.diagnosis()
	switch {
	case r.cause == "" || r.good.record.Backend != r.bad.record.Backend,
		d.Trouble == explain.Refused, d.Trouble == explain.Faulty, d.Trouble == explain.TooLarge:
		return d.Cause
	case r.bothOnCuDNN():
		return "Both cases go to cuDNN. What differs: " + r.cause + "."
	}
	return d.Cause + " What differs: " + r.cause + "."
}
