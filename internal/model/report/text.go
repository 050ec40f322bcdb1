package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
)

// failure says in one sentence that the run fails, or returns "" if it is not known to.
func (r *Report) failure() string {
	switch {
	case r.Refused != nil:
		return "Cannot run: PyTorch refuses " + r.Refused.Operator + "."
	case len(r.Unsupported()) > 0:
		return "Cannot run: " + phrase.Count(len(r.Unsupported()), "convolution") + " would be refused."
	case r.IsFragmented():
		return fmt.Sprintf("Out of memory: the run needs more than the %s usable, with its peak of %s and what is lost "+
			"between the allocator's blocks.", units.Bytes(r.UsableBytes), r.Peak())
	case r.OOM != nil:
		return fmt.Sprintf("Out of memory: the run needs %s, of %s usable.", r.Peak(), units.Bytes(r.UsableBytes))
	}
	return ""
}

// Basis says what was assumed, and how the figures are known.
func (r *Report) Basis() string {
	return fmt.Sprintf("%v, %s (%s)", r.Target, units.Bytes(r.Target.CapacityBytes), r.Evidence)
}

// Peak spells the peak: "2.50 GiB", or "at least 2.50 GiB".
func (r *Report) Peak() string { return words.PeakOf(&r.PeakBytes, r.PeakIs) }

// Verdict says whether the run fits, and where it fails or peaks, a sentence a line.
func (r *Report) Verdict() (lines []string) {
	const mostRefusals = 3
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	usable := units.Bytes(r.UsableBytes) + " usable"
	refused := r.Unsupported()
	for _, l := range refused[:min(len(refused), mostRefusals)] {
		say("Cannot run: %s (%s): %s.", l.Name(), l.Where, l.Unsupported)
	}
	if len(refused) > mostRefusals {
		say("%s would be refused too.", phrase.Count(len(refused)-mostRefusals, "more convolution"))
	}
	if f := r.Refused; f != nil && !slices.ContainsFunc(r.Unsupported(),
		func(l *Layer) bool { return l.Unsupported == f.Reason }) {
		say("Cannot run: PyTorch refuses %s (%s): %s.", f.Operator, f.Where, f.Reason)
	}
	switch {
	case r.OOM != nil:
		say("Out of memory in %v.", r.OOM.Moment)
		say("It asks for %s (%s) with %s already allocated, of %s.",
			units.Bytes(r.OOM.RequestedBytes), r.OOM.Allocation, units.Bytes(r.OOM.AllocatedBytes), usable)
		if !r.IsFragmented() && r.OOM.RequestedBytes+r.OOM.AllocatedBytes <= r.UsableBytes { // Else the cause says it.
			say("The rest is lost between the allocator's blocks.")
		}
		if r.IsFragmented() && !r.Expandable && r.Cure == nil && (r.Cures == nil || r.Target.Runner != "") {
			say("PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True may cure it; that has not been tried.")
		}
		if r.Outcome().Refusal != "" {
			say("The whole run would need %s.", r.Peak())
		}
	case r.Fits == nil:
		say("Peak %s, of %s. A workspace is unknown, and so is whether it fits.", r.Peak(), usable)
	case len(r.Caught) > 0:
		say("Runs out of memory at %s. The script catches that, and goes on with a peak of %s, of %s.%s",
			cmp.Or(r.Caught[0].CalledFrom, r.Caught[0].Where), r.Peak(), usable, words.MayDiffer(r.Unchecked))
	case *r.Fits:
		say("%s%s: peak %s, with %s reserved, of %s.%s", phrase.Either(len(r.Unchecked) > 0, "May fit", "Fits"),
			phrase.Either(r.Close, " narrowly", ""), r.Peak(), units.Bytes(r.ReservedBytes), usable,
			words.MayDiffer(r.Unchecked))
	}
	if r.Coverage.Summary != "" {
		say("Covered: %s.", r.Coverage.Summary)
	}
	if r.Close {
		say("Only %s is to spare, which a display, another process or a library's own memory could take.",
			units.Bytes(r.SpareBytes()))
	}
	if len(r.Caught) > 0 {
		say("The code catches %s, the first in %v.", phrase.Count(len(r.Caught), "out-of-memory error"), r.Caught[0].Moment)
	}
	if r.PeakAt != nil && (r.OOM == nil || *r.PeakAt != r.OOM.Moment) {
		say("The peak is in %v.", *r.PeakAt)
	}
	low, high := r.PeakRange()
	if units.Bytes(low) != units.Bytes(high) && r.OOM == nil {
		say("The peak may be from %s to %s, depending on the plans that cudnn.benchmark finds fastest. "+
			"It passes over those that do not fit.", units.Bytes(low), units.Bytes(high))
	}
	if r.TrialPeakBytes > high {
		say("cudnn.benchmark's trials reach %s, and shrink to fit.", units.Bytes(r.TrialPeakBytes))
	}
	if r.Error != "" {
		say("PyTorch says: %s", r.Error)
	}
	return lines
}

// doubtsOfFailure says what the doubts bear on, for a run that is not known to fit.
func (r *Report) doubtsOfFailure() string {
	var ofPlans []string
	for _, record := range r.Records() {
		ofPlans = append(ofPlans, record.DoubtsOfPlans()...)
	}
	isOfPlans := !slices.ContainsFunc(r.Unchecked, func(doubt string) bool { return !slices.Contains(ofPlans, doubt) })
	// No cuDNN workspace outlives its convolution, so none is among what is allocated.
	if f := r.OOM; f != nil && isOfPlans && len(r.Caught) == 0 && f.RequestedBytes+f.AllocatedBytes > r.UsableBytes &&
		!strings.HasSuffix(f.Allocation, "workspace") {
		return words.Since("It is certain to run out of memory, whichever plans cuDNN takes. "+
			"Only their workspaces, and so the size of the peak, are in doubt", r.Unchecked)
	}
	return words.Since("The verdict and the figures are in doubt", r.Unchecked)
}

// String spells a moment: "step 1, forward: upsample_bilinear2d in up.2 (net.py:30)".
func (m Moment) String() string {
	text := fmt.Sprintf("step %d, %s: %s", m.Step, m.Phase, m.Operator)
	if name := cmp.Or(m.Module, m.Class); name != "" {
		text += " in " + name
	}
	switch {
	case m.CalledFrom != "":
		text += fmt.Sprintf(" (%s, called from %s)", m.Where, m.CalledFrom)
	case m.Where != "" && !strings.HasPrefix(m.Module, "("): // The tracer's own loss and optimizer have no line.
		text += " (" + m.Where + ")"
	}
	return text
}
