package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/slowpath"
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

// FindCause says what is wrong with the run, the largest cause first, or returns "" if nothing is known to be.
func (r *Report) FindCause() string {
	o := r.Outcome()
	switch {
	case r.Refused != nil:
		return phrase.Sentence(r.Refused.Reason)
	case o.Refusal != "":
		return phrase.Sentence(o.Refusal)
	case r.OOM != nil && r.AtPeak.Of(Parameters) > r.UsableBytes:
		return "The weights do not fit: they alone take " + units.Bytes(r.AtPeak.Of(Parameters)) + "."
	case r.OOM == nil && o.Hazard != "":
		return phrase.Sentence(o.Hazard)
	}
	column, bytes := r.columnBuffer()
	thenColumn := func(first string) string { return strings.TrimSpace(first + " " + column) }
	switch {
	case r.IsFragmented() && bytes > r.UsableBytes-r.OOM.AllocatedBytes-r.OOM.RequestedBytes && column != "":
		return column + " Memory is also lost between the allocator's blocks."
	case r.IsFragmented():
		return thenColumn("The tensors alone would fit: the rest is lost between the allocator's blocks.")
	case r.OOM == nil && r.MayOutgrow(), r.OOM != nil && r.GrownBytes >= max(r.PeakBytes/4, bytes):
		return thenColumn(fmt.Sprintf("Memory grows by %s each step, most of all at %s.",
			units.Bytes(r.totalGrowth()), r.Growth[0].Where))
	case r.OOM == nil:
		return cmp.Or(column, r.sampleLoop())
	case column != "" && (r.PeakBytes-bytes <= r.UsableBytes || r.AtPeak.Of(Workspace) == slices.Max(r.AtPeak[:])):
		return column
	}
	return thenColumn("The peak holds " + r.AtPeak.largest(3) + ".")
}

// columnBuffer tells of the largest column buffer and gives its size, unless that is under a fifth of the peak.
func (r *Report) columnBuffer() (text string, bytes int64) {
	layers := r.Unfolded()
	if len(layers) == 0 {
		return "", 0
	}
	worst := slices.MaxFunc(layers, func(a, b *Layer) int { return cmp.Compare(a.workspace(), b.workspace()) })
	if bytes = worst.workspace(); bytes < r.PeakBytes/5 {
		return "", 0
	}
	return fmt.Sprintf("%s, and unfolds them into a column buffer of up to %s, which is %.0f%% of the peak.",
		r.keeps(worst), units.Bytes(bytes), 100*float64(bytes)/float64(r.PeakBytes)), bytes
}

// sampleLoop tells of the first layer that PyTorch computes for each of very many samples in turn, or returns "".
func (r *Report) sampleLoop() string {
	for _, l := range r.Unfolded() {
		if slow := slowpath.OfOwnKernel(&l.Record); slow.Is(slowpath.SampleLoop) {
			return fmt.Sprintf("The harm is time, in %s. %s. %v 'convcliff explain' on that layer looks for a cure.",
				l.Name(), r.keeps(l), slow)
		}
	}
	return ""
}

// keeps says, with no full stop, which rule keeps a layer from cuDNN.
func (r *Report) keeps(l *Layer) string {
	return fmt.Sprintf("PyTorch %s keeps %s from cuDNN",
		r.Target.Torch, cmp.Or(keptFromCuDNN[l.Record.RuleID()], "some convolutions"))
}

// IsFragmented reports whether a run fails although its tensors alone would fit.
func (r *Report) IsFragmented() bool {
	return r.OOM != nil && r.PeakBytes <= r.UsableBytes
}
