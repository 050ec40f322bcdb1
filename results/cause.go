package results

import (
	"fmt"
	"math"
	"slices"
	"strings"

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

func describeCliff(axis string, a, b *Record, kinds []Kind) Cliff {
	x, y, along := rowOf(a), rowOf(b), Axis{Key: axis}
	c := Cliff{
		Axis: axis, From: Value(along.Value(a)), To: Value(along.Value(b)), At: map[string]Value{},
		Kinds: kinds, Ratio: ratioAcross(&x, &y, kinds), Before: a, After: b,
	}
	c.CauseCode, c.Cause = cause(a, b, kinds)
	return c
}

// cause says in a sentence why two records differ, the deepest reason first.
func cause(a, b *Record, kinds []Kind) (code, text string) {
	for _, r := range []*Record{b, a} {
		if a.Status != b.Status && r.Status != OK && r.Status != OOM {
			return causeStatus, fmt.Sprintf("%s: %s", r.Status, r.Reason)
		}
	}
	if len(kinds) == 1 && kinds[0] == KindStatus {
		full := b
		if a.Status == OOM {
			full = a
		}
		return causeOutOfMemory, "out of memory: " + full.Reason
	}
	if a.Backend != b.Backend || a.RuleID() != b.RuleID() {
		forced := b
		if b.Rule == nil || a.Rule != nil && a.Backend == BackendNative && b.Backend != BackendNative {
			forced = a
		}
		if forced.Rule != nil {
			return "rule:" + forced.Rule.ID, strings.TrimSuffix(forced.Rule.Text, ".") + "; " + change(a, b)
		}
	}
	if name, grown := largestChange(a, b); slices.Contains(kinds, KindMemory) && name != "" {
		return "copy:" + name, fmt.Sprintf("the %s goes from %s to %s", name, units.Bytes(grown[0]), units.Bytes(grown[1]))
	}
	code, text = causePlan, change(a, b)
	if kinds[0] == KindTime {
		code = causeTime
		text = fmt.Sprintf("the time goes from %.3g ms to %.3g ms; %s", a.Time.MedianMS, b.Time.MedianMS, text)
	}
	bothOnCuDNN := a.Backend == BackendCuDNN && b.Backend == BackendCuDNN
	if bothOnCuDNN && a.UsualTarget() == b.UsualTarget() && a.Case.PastInt32() != b.Case.PastInt32() {
		code, text = causeWideTensor, "a tensor passes 2³¹−1 elements, and "+text
	}
	return code, text
}

// change says how the algorithm and its workspace differ, for the step of a training pass that differs most.
func change(a, b *Record) string {
	x, y, pass := a.step(), b.step(), ""
	if len(a.Steps) > 1 && len(a.Steps) == len(b.Steps) {
		most := -1.0
		for i := range a.Steps {
			gap := math.Abs(float64(sizeOrMinusOne(a.Steps[i].WorkspaceBytes) - sizeOrMinusOne(b.Steps[i].WorkspaceBytes)))
			if p, q := a.Steps[i].TensorCores, b.Steps[i].TensorCores; p != nil && q != nil && *p != *q {
				gap += math.MaxInt64
			}
			if gap > most {
				most, x, y, pass = gap, a.Steps[i], b.Steps[i], " for "+string(a.Steps[i].Pass)
			}
		}
	}
	from, to := x.summary(a.Backend), y.summary(b.Backend)
	switch {
	case from == to && x.Algorithm == y.Algorithm:
		return fmt.Sprintf("both run %s%s", from, pass)
	case from == to:
		return fmt.Sprintf("cuDNN goes from %s to %s%s", x.Algorithm, y.Algorithm, pass)
	case a.Backend != b.Backend:
		return fmt.Sprintf("%s gives way to %s%s", from, to, pass)
	case a.Backend == BackendCuDNN:
		return fmt.Sprintf("cuDNN goes from %s to %s%s", from, to, pass)
	}
	return fmt.Sprintf("PyTorch goes from %s to %s%s", from, to, pass)
}

func (r *Record) step() Step {
	return Step{Algorithm: r.Algorithm, TensorCores: r.TensorCores, WorkspaceBytes: r.WorkspaceBytes,
		TensorCoreCandidate: r.TensorCoreCandidate}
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
	buffer := "workspace"
	if backend == BackendNative {
		buffer = "column buffer"
	}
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

// largestChange names the copy whose size changes most, if that is more than the workspace's does.
func largestChange(a, b *Record) (name string, sizes [2]int64) {
	copies := map[string][2]int64{}
	var names []string
	for side, r := range []*Record{a, b} {
		for _, allocation := range r.Allocations {
			if pair := copies[allocation.Name]; allocation.Kind == "copy" {
				pair[side] = max(pair[side], sizeOrMinusOne(allocation.Bytes))
				copies[allocation.Name], names = pair, append(names, allocation.Name)
			}
		}
	}
	most := math.Abs(float64(sizeOrMinusOne(a.WorkspaceBytes) - sizeOrMinusOne(b.WorkspaceBytes)))
	for _, n := range names {
		if gap := math.Abs(float64(copies[n][1] - copies[n][0])); gap > most {
			most, name, sizes = gap, n, copies[n]
		}
	}
	return name, sizes
}
