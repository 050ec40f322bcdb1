package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
)

// A section is one part of a report in words. Any of its parts may be empty.
type section struct {
	Title string
	Table *doc.Table
	// Fitting says how the table is made narrower.
	Fitting fitting
	// Lines follow the table. One that starts with commandIndent is a shell command, and one with codeIndent is code.
	Lines []string
}

const commandIndent, codeIndent = "  ", "     "

// Write writes the report for a terminal, within its width: the verdict, the cause and the best cure, and then the
// evidence. Unless allLayers is set, the table of layers groups those that are alike, and has only the largest.
func (r *Report) Write(w io.Writer, allLayers bool) error {
	d, width := doc.New(w, doc.Terminal), terminalWidth()
	head, details := r.head(width)
	d.List(head...)
	d.Gap()
	for _, line := range append([]string{r.Subject + ": " + r.Run, r.Basis()}, details...) {
		d.List(wrap(line, width, 2, r.Rehearse != "" && strings.HasSuffix(line, r.Rehearse))...)
	}
	for _, s := range []section{r.cureSection(), r.failedRemedySection(), r.kindSection(), r.growthSection(),
		r.layerSection(allLayers), r.cliffSection(), r.unseenSection()} {
		s.write(d, width-len("  "))
	}
	return d.Flush()
}

func (s section) write(d *doc.Doc, width int) {
	if s.Table != nil {
		s.Fitting.fit(s.Table, width)
	}
	var lines []string
	for _, line := range s.Lines {
		if strings.HasPrefix(line, codeIndent) {
			lines = append(lines, commentAbove(line, width)...)
		} else {
			lines = append(lines, wrap(line, width, 3, strings.HasPrefix(line, commandIndent))...)
		}
	}
	d.Section(s.Title, s.Table, lines...)
}

// commentAbove moves the comment of a line of code that is too wide to a line of its own.
func commentAbove(line string, width int) []string {
	code, comment, found := strings.Cut(line, "  # ")
	if !found || len(line) <= width || strings.TrimSpace(code) == "" {
		return []string{line}
	}
	return []string{codeIndent + "# " + comment, code}
}

// head returns the report's first lines: the verdict, the cause and the cure. The details are the rest of the verdict.
func (r *Report) head(width int) (head, details []string) {
	const causeLines = 3 // After a failure's one line, the cure then starts by the fifth.
	details = r.verdict(false)
	switch {
	case r.Refused != nil:
		head = []string{"Cannot run: PyTorch refuses " + r.Refused.Operator + "."}
	case len(r.Unsupported()) > 0:
		head = []string{"Cannot run: " + phrase.Count(len(r.Unsupported()), "convolution") + " would be refused."}
	case r.OOM != nil:
		head = []string{fmt.Sprintf("Out of memory: the run needs %s, of %s usable.", r.Peak(), units.Bytes(r.UsableBytes))}
	default:
		head, details = wrap(details[0], width, 2, false), details[1:]
	}
	if r.Cause != "" {
		cause := wrap("Cause: "+string(r.Cause), width, len("Cause: "), false)
		if len(cause) > causeLines {
			cause = cause[:causeLines]
			cause[causeLines-1] = strings.TrimRightFunc(cause[causeLines-1], func(r rune) bool { return r != ' ' }) + "…"
		}
		head = append(head, cause...)
	}
	if cure := r.cureLine(); cure != "" {
		head = append(head, wrap("Cure:  "+cure, width, len("Cure:  "), false)...)
	}
	return head, details
}

// Basis says what was assumed, and how the figures are known.
func (r *Report) Basis() string {
	return fmt.Sprintf("%v, %s (%s)", r.Target, units.Bytes(r.Target.CapacityBytes), r.Evidence)
}

// Peak spells the peak: "2.50 GiB", or "at least 2.50 GiB".
func (r *Report) Peak() string { return words.PeakOf(&r.PeakBytes, r.PeakIs) }

// Verdict says whether the run fits, and where it fails or peaks, a sentence a line.
func (r *Report) Verdict() []string { return r.verdict(true) }

// verdict leaves out what the head of the report says of a failure, unless it stands alone.
func (r *Report) verdict(standsAlone bool) (lines []string) {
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
		if r.IsFragmented() && standsAlone {
			say(fragmented)
		}
		if r.IsFragmented() && !r.Expandable && r.Cure == nil && (r.Cures == nil || r.Target.Runner != "") {
			say("PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True may cure it; that has not been tried.")
		}
		if standsAlone || r.Outcome().Refusal != "" {
			say("The whole run would need %s.", r.Peak())
		}
	case r.Fits == nil:
		say("Peak %s, of %s. A workspace is unknown, and so is whether it fits.", r.Peak(), usable)
	case *r.Fits:
		say("%s: peak %s, with %s reserved, of %s.", r.howItFits(), r.Peak(), units.Bytes(r.ReservedBytes), usable)
	}
	if r.Close {
		say("Only %s is to spare, which a display, another process or a library's own memory could take.",
			units.Bytes(r.UsableBytes-r.PeakBytes))
	}
	if len(r.Caught) > 0 {
		say("The code catches %s, the first in %v.", phrase.Count(len(r.Caught), "out-of-memory error"), r.Caught[0].Moment)
	}
	if r.PeakAt != nil && (standsAlone || r.OOM == nil || *r.PeakAt != r.OOM.Moment) {
		say("The peak is in %v.", *r.PeakAt)
	}
	if r.TrialPeakBytes > r.PeakBytes {
		say("cudnn.benchmark's trials reach %s, and shrink to fit.", units.Bytes(r.TrialPeakBytes))
	}
	if r.Error != "" {
		say("PyTorch says: %s", r.Error)
	}
	if r.Rehearse != "" {
		say("Your PyTorch can rehearse what the trace could not see: %s", r.Rehearse)
	}
	return lines
}

// howItFits returns "Fits", with all that qualifies that.
func (r *Report) howItFits() string {
	text := phrase.Either(r.Close, "Fits narrowly", "Fits")
	if len(r.Caught) > 0 {
		text += " after catching out-of-memory"
	}
	grows := r.stepsLeft() < endless
	if grows {
		text += " for the steps traced, but grows"
	}
	if len(r.Unchecked) > 0 {
		text += phrase.Either(grows, ", and", " as planned, but") + " cannot tell for certain, since " +
			strings.Join(r.Unchecked, "; ")
	}
	return text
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

func size(n int64) string {
	if n == 0 {
		return "-"
	}
	return units.Bytes(n)
}

func (r *Report) kindSection() section {
	t := doc.NewTable("kind", ">at the peak", ">share", ">held for backward")
	for i, kind := range Kinds {
		if r.AtPeak[i] > 0 || r.HeldForBackward[i] > 0 {
			t.Add(kind.String(), size(r.AtPeak[i]), fmt.Sprintf("%.0f%%", 100*float64(r.AtPeak[i])/float64(r.PeakBytes)),
				size(r.HeldForBackward[i]))
		}
	}
	return section{Title: "Memory by kind", Table: t}
}

func (r *Report) growthSection() section {
	s := section{Title: "Growth from step to step", Table: doc.NewTable("allocated at", "by", ">each step"),
		Fitting: fitting{shortened: []string{"allocated at", "by"}}}
	for _, g := range r.Growth[:min(len(r.Growth), 10)] {
		s.Table.Add(g.Where, g.Operator, units.Bytes(g.BytesPerStep))
	}
	if len(r.Growth) > 1 {
		s.Lines = append(s.Lines,
			fmt.Sprintf("In all, %s each step, from %d lines.", units.Bytes(r.totalGrowth()), len(r.Growth)))
	}
	switch {
	case len(r.Growth) == 0 || r.OOM != nil:
	case r.stepsLeft() < endless:
		s.Lines = append(s.Lines, fmt.Sprintf("At this rate, memory lasts for at most %d more steps.", r.stepsLeft()))
	default:
		s.Lines = append(s.Lines, "That is too little to fill the GPU in millions of steps.")
	}
	return s
}

func (r *Report) unseenSection() section {
	s := section{Title: "Not seen by the trace"}
	var kernels []string
	for _, u := range r.Unseen {
		if u.Reason == UnseenScratch {
			kernels = append(kernels, u.Name)
		} else {
			s.Lines = append(s.Lines, u.String())
		}
	}
	if len(kernels) > 0 {
		s.Lines = append(s.Lines, "any scratch memory inside "+strings.Join(kernels, ", "))
	}
	return s
}

// UnseenLines spells what the trace could not see.
func (r *Report) UnseenLines() []string { return r.unseenSection().Lines }
