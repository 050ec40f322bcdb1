package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// keptFromCuDNN says which convolutions a rule is about.
var keptFromCuDNN = map[string]string{
	torch.RuleDisabled:              "all convolutions, as it is told to,",
	torch.RuleIndex32:               "convolutions past its 32-bit limit",
	torch.RuleHalf3D:                "16-bit 3D convolutions",
	torch.RuleBF16:                  "bf16 convolutions",
	torch.RuleDeterministicDilation: "deterministic dilated convolutions",
}

const fragmented = "The tensors alone would fit: the rest is lost between the allocator's blocks."

// FindCause says in a sentence what is wrong with the run, or returns "" if nothing is known to be.
func (r *Report) FindCause() string {
	o := r.Outcome()
	switch {
	case r.Refused != nil:
		return phrase.Sentence(r.Refused.Reason)
	case o.Refusal != "":
		return phrase.Sentence(o.Refusal)
	case r.IsFragmented():
		return fragmented
	case r.OOM == nil && o.Hazard != "":
		return phrase.Sentence(o.Hazard)
	}
	if layers := r.Unfolded(); len(layers) > 0 {
		worst := slices.MaxFunc(layers, func(a, b *Layer) int { return cmp.Compare(a.workspace(), b.workspace()) })
		if worst.workspace() >= r.PeakBytes/5 {
			return fmt.Sprintf("PyTorch %s keeps %s from cuDNN, and unfolds them into a column buffer of up to %s.",
				r.Target.Torch, cmp.Or(keptFromCuDNN[worst.Record.RuleID()], "some convolutions"), units.Bytes(worst.workspace()))
		}
	}
	switch {
	case r.OOM == nil && r.MayOutgrow(), r.OOM != nil && r.GrownBytes >= r.PeakBytes/4:
		return fmt.Sprintf("Memory grows by %s each step, most of all at %s.",
			units.Bytes(r.totalGrowth()), r.Growth[0].Where)
	case r.OOM != nil:
		return "The peak holds " + r.AtPeak.largest(3) + "."
	}
	return ""
}

// IsFragmented reports whether a run fails although its tensors alone would fit.
func (r *Report) IsFragmented() bool {
	return r.OOM != nil && r.PeakBytes <= r.UsableBytes
}
