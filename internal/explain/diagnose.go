package explain

import (
	"fmt"
	"math"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/slowpath"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A Trouble is the worst thing that is wrong with a case.
type Trouble string

// The troubles.
const (
	NoTrouble     Trouble = "none"
	TooLarge      Trouble = "tensors"         // the tensors alone do not fit
	Crowded       Trouble = "crowded"         // it fits alone, but not beside the rest of the program
	Refused       Trouble = "refused"         // unsupported, or cuDNN crashed or hung
	Faulty        Trouble = "known_fault"     // it meets a fault that is publicly known
	Native        Trouble = "native"          // PyTorch unfolds it into a column buffer
	LaterPlan     Trouble = "later_plan"      // cuDNN's first plan is passed over
	NoTensorCores Trouble = "no_tensor_cores" // where the type and the GPU have them
	Workspace     Trouble = "workspace"       // cuDNN's is a large part of the peak
	Copies        Trouble = "copies"          // PyTorch's are a large part of the peak
	SlowStart     Trouble = "slow_start"      // its first call compiles a plan, or tries plans on a huge kernel
)

// IsByDesign reports whether a trouble is nobody's fault: there is none, or only a slow first call.
func (t Trouble) IsByDesign() bool { return t == NoTrouble || t == SlowStart }

// Whose a cause is.
const (
	PyTorch results.Text = "pytorch"
	CuDNN   results.Text = "cudnn"
)

// A Diagnosis is the cause of a record's figures.
type Diagnosis struct {
	Cause   string       `json:"cause"` // a few sentences
	Trouble Trouble      `json:"trouble"`
	Owner   results.Text `json:"owner"` // PyTorch, CuDNN, or "" if it is neither's doing
	// Slow is the known slow path that the case is on. It is nil if there is none, or the case does not run.
	Slow *slowpath.Finding `json:"slow"`
}

// Scratch and copies are worth a word from this share of the peak, and this size.
const (
	notableShare = 0.2
	notableBytes = 16 * units.MiB
)

// isNotable reports whether a buffer of so many bytes is worth a word.
func isNotable(r *results.Record, bytes int64) bool {
	return bytes > 0 && r.Status == results.OOM ||
		bytes >= notableBytes && float64(bytes) >= notableShare*float64(orZero(r.PeakBytes))
}

// Diagnose finds a record's cause. target is its own.
func Diagnose(r *results.Record, target *engine.Target) Diagnosis {
	var slow *slowpath.Finding
	if r.Status == results.OK {
		slow = slowpath.Of(r, target.Profile.DeviceVer)
	}
	return diagnosePath(r, target, slow.Is(slowpath.NoTensorCores)).withSlowPath(r, slow)
}

// diagnosePath finds the cause from the way in which a record is computed, and from its memory.
func diagnosePath(r *results.Record, target *engine.Target, missesTensorCores bool) Diagnosis {
	say := func(t Trouble, owner results.Text, format string, args ...any) Diagnosis {
		return Diagnosis{Cause: fmt.Sprintf(format, args...), Trouble: t, Owner: owner}
	}
	tensors, scratch := r.Case.TensorBytes(), orZero(r.WorkspaceBytes)
	copyName, copyBytes := largestCopy(r)
	switch {
	case r.Status != results.OK && r.Status != results.OOM:
		owner := CuDNN
		if r.Backend != results.BackendCuDNN || r.RefusedBy == string(PyTorch) {
			owner = PyTorch
		}
		return say(Refused, owner, "%s%s", ruleText(r), phrase.Sentence(r.Reason))
	case r.Status == results.OOM && tensors > r.Target.CapacityBytes-target.Profile.ContextBytes:
		return say(TooLarge, "",
			"The tensors alone take %s, whatever the algorithm, and the GPU has %s, of which the CUDA context takes %s.",
			units.Bytes(tensors), units.Bytes(r.Target.CapacityBytes), units.Bytes(target.Profile.ContextBytes))
	case r.Status == results.OK && words.KnownFault(r) != nil:
		owner := CuDNN
		if r.Backend == results.BackendNative {
			owner = PyTorch
		}
		return say(Faulty, owner, "%sIt runs on %s, and %v.", ruleText(r), words.Algorithm(r), words.KnownFault(r))
	case r.Backend == results.BackendNative && scratch > 0:
		return say(Native, PyTorch,
			"%s, not a cuDNN workspace. %sIts own kernel, %s, unfolds a whole sample into a column buffer of %s.",
			ruleName(r), ruleText(r), r.Algorithm, units.Bytes(scratch))
	case r.Status == results.OOM && copyBytes > scratch:
		return say(Copies, PyTorch, "PyTorch's %s takes %s, on top of %s of tensors.",
			copyName, units.Bytes(copyBytes), units.Bytes(tensors))
	case r.Status == results.OOM && scratch == 0:
		return say(TooLarge, "",
			"The tensors take %s, and with the allocator's rounding and the CUDA context they pass the GPU's %s.",
			units.Bytes(tensors), units.Bytes(r.Target.CapacityBytes))
	case r.Backend == results.BackendCuDNN && r.Rule != nil && r.Status == results.OK:
		return say(LaterPlan, results.Text(r.Rule.Owner), "%sThe plan taken is %s.", ruleText(r), words.Algorithm(r))
	case missesTensorCores:
		return say(NoTensorCores, CuDNN, "%s", withoutTensorCores(r))
	case r.Backend == results.BackendCuDNN && isNotable(r, scratch) && scratch >= copyBytes:
		return say(Workspace, CuDNN, "cuDNN's plan, %s, asks for a workspace of %s, on top of %s of tensors.",
			r.Engine(), units.Bytes(scratch), units.Bytes(tensors))
	case isNotable(r, copyBytes):
		return say(Copies, PyTorch, "PyTorch's %s takes %s, on top of %s of tensors.",
			copyName, units.Bytes(copyBytes), units.Bytes(tensors))
	case r.PeakIs == results.PeakAtLeast:
		return say(NoTrouble, "", "%s", needs(r))
	}
	return say(NoTrouble, "", "%s %s", phrase.Either(len(r.Doubts()) > 0, noneInThePlan, "Nothing is amiss."), needs(r))
}

// noneInThePlan is the cause's first sentence where the real run may differ. The result gives the reasons.
const noneInThePlan = "The plan shows no trouble."

// needs says what a record that runs takes.
func needs(r *results.Record) string {
	tensors := units.Bytes(r.Case.TensorBytes())
	if r.PeakIs == results.PeakAtLeast {
		return fmt.Sprintf("The case goes to cuDNN, whose workspace is unknown here. The tensors take %s.", tensors)
	}
	if low, high := r.PeakRange(); low < high {
		return fmt.Sprintf("%sThe tensors take %s. The rest is the scratch of the plan that wins, "+
			"and the largest needs %s more than the smallest.", ruleText(r), tensors, units.Bytes(high-low))
	}
	return fmt.Sprintf("%sThe tensors take %s, and %s needs %s of scratch.",
		ruleText(r), tensors, words.Algorithm(r), units.Bytes(orZero(r.WorkspaceBytes)))
}

func orZero(n *int64) int64 {
	if n == nil {
		return 0
	}
	return *n
}

func ruleText(r *results.Record) string {
	if r.Rule == nil {
		return ""
	}
	return phrase.Sentence(r.Rule.Text) + " "
}

func ruleName(r *results.Record) string {
	if r.RuleID() == torch.RuleIndex32 {
		return "PyTorch's 32-bit limit"
	}
	return "PyTorch's own fallback"
}

func largestCopy(r *results.Record) (name string, bytes int64) {
	for _, a := range r.Allocations {
		if a.Kind == torch.Copy && !a.NotAtPeak && orZero(a.Bytes) > bytes {
			name, bytes = a.Name, *a.Bytes
		}
	}
	return name, bytes
}

func withoutTensorCores(r *results.Record) string {
	name, pass := r.Engine(), r.Case.Pass
	for _, step := range r.Steps {
		if step.TensorCores != nil && !*step.TensorCores {
			name, pass = results.EngineOf(step.Algorithm), step.Pass
			break
		}
	}
	text := fmt.Sprintf("cuDNN's first %s plan, %s, does not use tensor cores.", pass, name)
	if r.Case.Benchmark {
		text = fmt.Sprintf("None of the %s plans that cudnn.benchmark tries uses tensor cores.", pass)
	}
	if n := r.Case.LargestTensor(); n > math.MaxInt32 {
		text += fmt.Sprintf(" A tensor has %d elements, past the 32-bit limit of %d, where few of cuDNN's engines work.",
			n, math.MaxInt32)
	}
	return text
}
