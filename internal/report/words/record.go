// Package words is the one vocabulary of tables, reports and charts. Each function takes a record, a comparison or a
// verdict's doubts, and returns plain text, which its caller puts into a document or onto a chart.
package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Peak spells a record's peak: "11.99 GiB", "at least 6.12 GiB" or "unknown".
// Where the winner of cudnn.benchmark is open, it is a range: "5.99 GiB to 11.99 GiB".
func Peak(r *results.Record) string {
	if low, high := r.PeakRange(); low < high && units.Bytes(low) != units.Bytes(high) {
		return units.Bytes(low) + " to " + units.Bytes(high)
	}
	return PeakOf(r.PeakBytes, r.PeakIs)
}

// PeakOf is Peak for the two keys alone.
func PeakOf(bytes *int64, is results.Text) string {
	if bytes == nil {
		return "unknown"
	}
	return AtLeast(is) + units.Bytes(*bytes)
}

// AtLeast returns what goes before a peak: "at least " if it is a lower bound, and else "".
func AtLeast(is results.Text) string {
	return phrase.Either(is == results.PeakAtLeast, "at least ", "")
}

// Figure spells any figure of a record where room is short: "≥ 6.12 GiB", "0.125 ms" or "unknown".
func Figure(f *results.Figure, r *results.Record) string {
	value, known := f.Of(r)
	switch {
	case !known:
		return "unknown"
	case f.Unit == results.Bytes:
		return phrase.Either(f.IsLowerBound(r), "≥ ", "") + units.Bytes(f.Size(r))
	}
	return fmt.Sprintf("%.3f %s", value, phrase.Either(f.Unit == results.Milliseconds, "ms", "TFLOP/s"))
}

// Outcome says in a few words what a record comes to: "runs", "out of memory".
func Outcome(r *results.Record) string {
	return phrase.Either(r.Status == results.OK, "runs", Status(r.Status))
}

// Status spells a status as people say it.
func Status(s results.Status) string {
	return cmp.Or(map[results.Status]string{results.OOM: "out of memory", results.Timeout: "timed out"}[s], string(s))
}

// Owner spells whose a rule or a fault is: "PyTorch" for "pytorch".
func Owner[T ~string](owner T) string {
	return cmp.Or(map[T]string{"pytorch": "PyTorch", "cudnn": "cuDNN"}[owner], string(owner))
}

// UsesTensorCores is "yes", "no", "unknown", "not cuDNN" where cuBLAS decides, or "if eng71 wins" under
// cudnn.benchmark.
func UsesTensorCores(r *results.Record) string {
	switch {
	case r.Backend == results.BackendNative:
		return "not cuDNN"
	case r.TensorCores == nil:
		return "unknown"
	case *r.TensorCores && r.TensorCoreCandidate != "":
		return "if " + phrase.Printable(results.EngineOf(r.TensorCoreCandidate)) + " wins"
	}
	return phrase.YesNo(*r.TensorCores)
}

// Meaning says how figures of one kind of evidence are known, as a clause. gpu names the card, and cudnn the library.
func Meaning(e results.Evidence, gpu, cudnn string) string {
	return map[results.Evidence]string{
		results.Measured:  "run on " + gpu,
		results.Replayed:  "PyTorch's allocations attempted on " + gpu,
		results.Rehearsed: "real PyTorch and " + cudnn + " on the described GPU, with no kernel run",
		results.Planned:   "plans from real " + cudnn + " for the described GPU, not run",
		results.Derived:   "arithmetic alone",
	}[e]
}

// Algorithm names a record's algorithm in a few words: "cuDNN eng47 on tensor cores".
func Algorithm(r *results.Record) string {
	switch {
	case r.Backend == results.BackendNative:
		return "PyTorch's own " + phrase.Printable(string(r.Algorithm))
	case r.Algorithm == "":
		return "an unknown cuDNN plan"
	}
	name := "cuDNN " + phrase.Printable(r.Engine())
	if r.RuleID() == torch.RuleWorkspaceMemory {
		name += " (not its first choice)"
	}
	switch {
	case r.HasTensorCores() && r.TensorCoreCandidate != "":
		return name + " (or " + phrase.Printable(results.EngineOf(r.TensorCoreCandidate)) + " on tensor cores, if faster)"
	case r.HasTensorCores():
		return name + " on tensor cores"
	case r.LacksTensorCores():
		if slices.ContainsFunc(r.Steps, func(s results.Step) bool { return s.TensorCores != nil && *s.TensorCores }) {
			return name + ", a pass without tensor cores"
		}
		return name + " without tensor cores"
	}
	return name
}

// Path names the back end and the algorithm of each pass in full.
func Path(r *results.Record) string {
	switch r.Backend {
	case results.BackendNative:
		return "PyTorch's own " + string(r.Algorithm)
	case "":
		return "none"
	}
	steps := r.Steps
	if len(steps) == 0 {
		steps = []results.Step{{Algorithm: r.Algorithm, Notes: r.Notes, TensorCores: r.TensorCores,
			TensorCoreCandidate: r.TensorCoreCandidate}}
	}
	var parts []string
	for _, s := range steps {
		words := append([]string{cmp.Or(string(s.Algorithm), "plan unknown")}, s.Notes...)
		if s.TensorCores != nil && !*s.TensorCores {
			words = append(words, "no tensor cores")
		}
		if s.TensorCoreCandidate != "" {
			words = append(words, "or "+string(s.TensorCoreCandidate)+" on tensor cores")
		}
		parts = append(parts, strings.TrimSpace(string(s.Pass)+" "+strings.Join(words, ", ")))
	}
	return "cuDNN " + strings.Join(parts, "; ")
}

// TensorCores says whether a record uses tensor cores, and which passes of a training step do not, if only some.
func TensorCores(r *results.Record) string {
	var lacking []string
	for _, step := range r.Steps {
		if step.TensorCores != nil && !*step.TensorCores {
			lacking = append(lacking, string(step.Pass))
		}
	}
	switch {
	case !r.LacksTensorCores():
		return "tensor cores"
	case len(lacking) > 0 && len(lacking) < len(r.Steps):
		return "no tensor cores in " + strings.Join(lacking, ", ")
	}
	return "no tensor cores"
}

// Known says how a record's figures are known, and names a substitute cuDNN: "planned by cuDNN 9.10.2 for 8.5.0".
func Known(r *results.Record) string {
	if r.Substituted() && r.Evidence == results.Planned {
		return fmt.Sprintf("planned by cuDNN %s for %s", r.Env.CuDNNLoaded, r.Target.CuDNN)
	}
	return string(r.Evidence)
}

// KnownFault returns the first known fault that a record meets, or nil.
func KnownFault(r *results.Record) *torch.Fault {
	return cmp.Or(each.Map(r.Faults, torch.FaultByID)...)
}

// Headline says in a sentence what a record comes to.
func Headline(r *results.Record) string {
	switch {
	case r.Status == results.OOM:
		text := "Out of memory: " + strings.TrimSuffix(r.Reason, ".")
		// Where the figures add up to less than the device has, say where the rest is.
		f := r.Failure
		if f != nil && f.AllocatedBytes != nil && f.RequestedBytes+*f.AllocatedBytes <= r.Target.CapacityBytes {
			text += ", of which the CUDA context and the gaps between the allocator's blocks leave too little"
		}
		return text + "."
	case r.Status != results.OK:
		return fmt.Sprintf("It does not run (%s).", r.Status)
	case r.PeakIs == results.PeakAtLeast:
		return fmt.Sprintf("It may fit, with a peak of %s of %s.", Peak(r), units.Bytes(r.Target.CapacityBytes))
	}
	text, doubts := "It runs, with a peak of ", r.Doubts()
	if fault := KnownFault(r); fault != nil {
		text = "It may " + fault.Symptom + ". It fits, with a peak of "
	} else if len(doubts) > 0 {
		text = "It may run, with a peak of "
	}
	text += Peak(r) + " of " + units.Bytes(r.Target.CapacityBytes)
	if r.Time != nil {
		text += fmt.Sprintf(", in %.4g ms", r.Time.MedianMS)
	}
	low, high := r.PeakRange()
	if low < high {
		text += ", depending on the plan that cudnn.benchmark finds fastest"
	}
	if r.TrialPeakBytes != nil && *r.TrialPeakBytes > high {
		text += "; cudnn.benchmark's first call takes up to " + units.Bytes(*r.TrialPeakBytes)
	}
	return text + "." + MayDiffer(doubts)
}

// Values spells values, and leaves out the middle of a long list.
func Values(values []results.Value) string {
	words := each.Map(values, func(v results.Value) string { return string(v) })
	if n := len(words); n > 10 {
		words = slices.Concat(words[:6], []string{"…"}, words[n-2:])
	}
	return strings.Join(words, ", ")
}
