package results

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
)

// The codes of causes. A rule's is "rule:" and its ID, and a copy's is "copy:" and its name.
const (
	causeStatus        = "status"
	causeOutOfMemory   = "out-of-memory"
	causePlan          = "plan"
	causeWideTensor    = "wide-tensor"
	causeTime          = "time"
	causeSameAlgorithm = "same-algorithm"
	causePlanning      = "planning-method"
)

// metricOfKind gives the metric that changes at each kind of cliff.
var metricOfKind = map[Kind]string{KindMemory: MetricPeak, KindTime: MetricTime, KindBackend: MetricBackend,
	KindTensorCores: MetricTensorCores, KindStatus: MetricStatus}

func describeCliff(axis string, a, b *Record, kinds []Kind) Cliff {
	x, y, along := rowOf(a), rowOf(b), Axis{Key: axis}
	c := Cliff{
		Name: LabelOf(a.Name, b.Name),
		Axis: axis, From: Value(along.Value(a)), To: Value(along.Value(b)), At: map[string]Value{},
		Kinds: kinds, Ratio: ratioAcross(&x, &y, kinds), Before: a, After: b,
	}
	metrics := each.Map(kinds, func(kind Kind) string { return metricOfKind[kind] })
	c.Passes = ChangedPasses(a, b, metrics...)
	c.CauseCode, c.Cause = cause(a, b, metrics, c.Passes)
	if kinds[0] == KindTime && (c.CauseCode == causePlan || c.CauseCode == causeSameAlgorithm) {
		c.CauseCode = causeTime
		c.Cause = fmt.Sprintf("the time goes from %.3g ms to %.3g ms; %s", a.Time.MedianMS, b.Time.MedianMS, c.Cause)
	}
	return c
}

// cause says in a sentence why two records differ on some metrics, the deepest reason first.
// passes are the [ChangedPasses] of those metrics.
func cause(a, b *Record, metrics []string, passes []PassChange) (code, text string) {
	for _, r := range []*Record{b, a} {
		if a.Status != b.Status && r.Status != OK && r.Status != OOM {
			return causeStatus, fmt.Sprintf("%s: %s", r.Status, r.Reason)
		}
	}
	if slices.Equal(metrics, []string{MetricStatus}) {
		full := b
		if a.Status == OOM {
			full = a
		}
		return causeOutOfMemory, "out of memory: " + full.Reason
	}
	if slices.Equal(metrics, []string{MetricPeakHigh}) {
		return causePlan, "the largest workspace among the plans that cudnn.benchmark tries has changed"
	}
	code, parts := causePlan, spellPasses(a, b, passes)
	if slices.Contains(metrics, MetricPeak) && len(behindPeak(pairPasses(a, b), a, b)) == 0 {
		var buffer string
		code, buffer = otherBuffer(a, b, len(passes) > 0)
		parts = slices.Insert(parts, 0, buffer)
	}
	if unmoved, other := unmovedPlans(a, b); len(parts) == 0 {
		code, parts = unmoved, other
	} else if code == causePlan && !slices.ContainsFunc(pairPasses(a, b), PassChange.differs) {
		code = causeSameAlgorithm // as where only a time moves
	}
	bothOnCuDNN := a.Backend == BackendCuDNN && b.Backend == BackendCuDNN
	text = strings.Join(parts, "; ")
	if rule := DifferingRule(a, b, passes); rule != nil {
		return "rule:" + rule.ID, strings.TrimSuffix(rule.Text, ".") + "; " + text
	}
	x, y := a.Case, b.Case
	for _, what := range [...]string{"a tensor", "one sample"} { // PyTorch splits a batch that is past the limit.
		if code == causePlan && bothOnCuDNN && a.UsualTarget() == b.UsualTarget() && x.PastInt32() != y.PastInt32() {
			return causeWideTensor, what + " passes 2³¹−1 elements, and " + text
		}
		x.Batch, y.Batch = 1, 1
	}
	return code, text
}

// DifferingRule returns the rule that only one of two records meets, if it bears on the passes that changed.
// Otherwise it returns nil: what both sides have is no cause of their difference.
func DifferingRule(a, b *Record, passes []PassChange) *Rule {
	if a.Backend != b.Backend {
		if a.Rule != nil && (a.Backend == BackendNative || b.Rule == nil) {
			return a.Rule
		}
		return b.Rule
	}
	if len(passes) == 0 {
		passes = []PassChange{{}} // Only a rule of the whole call can bear on that.
	}
	for _, p := range passes {
		old, now := a.ruleOf(p.Pass), b.ruleOf(p.Pass)
		switch {
		case now != nil && (old == nil || old.ID != now.ID):
			return now
		case old != nil && now == nil:
			return old
		}
	}
	return nil
}

// ruleOf returns the record's rule, unless that is about the plans of another pass of a training step.
func (r *Record) ruleOf(pass conv.Pass) *Rule {
	if r.Rule != nil && r.Rule.Pass != "" && r.Rule.Pass != pass {
		return nil
	}
	return r.Rule
}

// spellPasses says how each pass's algorithm and workspace differ.
func spellPasses(a, b *Record, passes []PassChange) (parts []string) {
	for _, p := range passes {
		from, to := p.Old.summary(a.Backend), p.New.summary(b.Backend)
		subject, suffix := phrase.Either(a.Backend == BackendCuDNN, "cuDNN", "PyTorch"), ""
		if len(a.Steps) > 0 && p.Pass != "" {
			subject, suffix = string(p.Pass), " for "+string(p.Pass)
		}
		text := fmt.Sprintf("%s goes from %s to %s", subject, from, to)
		switch {
		case from == to && p.Old.Algorithm == p.New.Algorithm:
			text = "both run " + from + suffix
		case from == to:
			text = fmt.Sprintf("%s goes from %s to %s", subject, p.Old.Algorithm, p.New.Algorithm)
		case a.Backend != b.Backend:
			text = from + " gives way to " + to + suffix
		case p.Old.Algorithm != p.New.Algorithm && EngineOf(p.Old.Algorithm) == EngineOf(p.New.Algorithm):
			text = fmt.Sprintf("%s goes from %s to another variant of %s", subject, from, to)
		}
		parts = append(parts, text)
	}
	return parts
}

// unmovedPlans is the cause where no figure points to a pass: any plans that differ, or else that none does.
func unmovedPlans(a, b *Record) (code string, parts []string) {
	replanned := each.Keep(pairPasses(a, b), func(p PassChange) bool { return p.Old.Algorithm != p.New.Algorithm })
	if len(replanned) == 0 {
		return causeSameAlgorithm, []string{"the algorithm is the same"}
	}
	return causePlan, spellPasses(a, b, replanned)
}

// otherBuffer is the cause of a peak that no pass's workspace moved: a copy, or the buffer that moves most with it.
func otherBuffer(a, b *Record, plansDiffer bool) (code, text string) {
	if name, sizes := grownCopy(a, b); max(sizes[1]-sizes[0], sizes[0]-sizes[1]) >= floorBytes {
		return "copy:" + name, fmt.Sprintf("the %s goes from %s to %s", name, units.Bytes(sizes[0]), units.Bytes(sizes[1]))
	}
	sizes := map[string][2]int64{}
	for side, r := range [...]*Record{a, b} {
		for _, buffer := range r.Allocations {
			if pair := sizes[buffer.Name]; !buffer.NotAtPeak {
				pair[side] += max(sizeOrMinusOne(buffer.Bytes), 0)
				sizes[buffer.Name] = pair
			}
		}
	}
	way, _ := higher(sizeOrMinusOne(a.PeakBytes), sizeOrMinusOne(b.PeakBytes), a, b)
	text, most := "no listed buffer differs by much", int64(floorBytes-1)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if pair := sizes[name]; way*(pair[1]-pair[0]) > most {
			most = way * (pair[1] - pair[0])
			text = fmt.Sprintf("at the peak the %s goes from %s to %s", name, units.Bytes(pair[0]), units.Bytes(pair[1]))
		}
	}
	if code, _ = unmovedPlans(a, b); code == causeSameAlgorithm && !plansDiffer {
		return code, "the algorithm is the same, and " + text
	}
	return causePlan, text
}

// summary is "eng47 (tensor cores, 5.99 GiB workspace)".
func (s Step) summary(backend Text) string {
	name := EngineOf(s.Algorithm)
	if name == "" {
		return "an unknown cuDNN plan"
	}
	if s.TensorCoreCandidate != "" {
		return fmt.Sprintf("a choice between %s and %s (tensor cores)", name, EngineOf(s.TensorCoreCandidate))
	}
	var facts []string
	if s.TensorCores != nil {
		facts = append(facts, phrase.Either(*s.TensorCores, "tensor cores", "no tensor cores"))
	}
	buffer := phrase.Either(backend == BackendNative, "column buffer", "workspace")
	switch n := sizeOrMinusOne(s.WorkspaceBytes); {
	case n == 0:
		facts = append(facts, "no "+buffer)
	case n > 0:
		facts = append(facts, units.Bytes(n)+" "+buffer)
	default:
		facts = append(facts, "unknown "+buffer)
	}
	return name + " (" + strings.Join(facts, ", ") + ")"
}
