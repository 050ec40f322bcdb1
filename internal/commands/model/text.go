package model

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
	// Lines follow the table. One that starts with spaces is a command or a detail of the line before.
	Lines []string
}

// Write writes the report for a terminal. Unless allLayers is set, the table
// leaves out layers that are no convolution and hold little.
func (r *Report) Write(w io.Writer, allLayers bool) error {
	d := doc.New(w, doc.Terminal)
	d.List(r.Subject+": "+r.Run, r.Basis())
	d.Gap()
	d.List(r.Verdict()...)
	for _, s := range []section{
		r.kindSection(), r.growthSection(), r.remedySection(), r.layerSection(allLayers), r.cliffSection(), r.unseenSection(),
	} {
		d.Section(s.Title, s.Table, s.Lines...)
	}
	return d.Flush()
}

// Basis says what was assumed, and how the figures are known.
func (r *Report) Basis() string {
	return fmt.Sprintf("%v, %s (%s)", r.Target, units.Bytes(r.Target.CapacityBytes), r.Evidence)
}

// Peak spells the peak: "2.50 GiB", or "at least 2.50 GiB".
func (r *Report) Peak() string { return words.PeakOf(&r.PeakBytes, r.PeakIs) }

// Verdict says whether the run fits, and where it fails or peaks, a sentence a line.
func (r *Report) Verdict() (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	usable := units.Bytes(r.UsableBytes) + " usable"
	for _, l := range r.unsupported() {
		say("Cannot run: %s (%s): %s.", l.Name(), l.Where, l.Unsupported)
	}
	if f := r.Refused; f != nil && !slices.ContainsFunc(r.unsupported(),
		func(l *Layer) bool { return l.Unsupported == f.Reason }) {
		say("Cannot run: PyTorch refuses %s (%s): %s.", f.Operator, f.Where, f.Reason)
	}
	switch {
	case r.OOM != nil:
		say("Out of memory in %v.", r.OOM.Moment)
		say("It asks for %s (%s) with %s already allocated, of %s.",
			units.Bytes(r.OOM.RequestedBytes), r.OOM.Allocation, units.Bytes(r.OOM.AllocatedBytes), usable)
		if r.PeakBytes <= r.UsableBytes {
			say("The tensors alone would fit: the rest is lost between the allocator's blocks%s.",
				phrase.Either(r.expandable, "", ", which PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True may cure"))
		}
		say("The whole run would need %s.", r.Peak())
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
	if r.PeakAt != nil {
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
	s := section{Title: "Growth from step to step", Table: doc.NewTable("allocated at", "by", ">each step")}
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

func (r *Report) remedySection() section {
	s := section{Title: "Remedies, each traced again", Table: doc.NewTable(">peak", "fits", "change")}
	for _, remedy := range r.Remedies {
		fits := "unknown"
		if remedy.Fits != nil {
			fits = phrase.YesNo(*remedy.Fits)
		}
		if remedy.PeakBytes == nil {
			s.Lines = append(s.Lines, "With "+remedy.Flags+" it fails: "+remedy.Error)
		} else {
			s.Table.Add(units.Bytes(*remedy.PeakBytes), fits, remedy.Text+" ("+remedy.Flags+")")
		}
	}
	if slices.ContainsFunc(r.Remedies,
		func(m Remedy) bool { return m.Fits != nil && !*m.Fits && m.peak() <= r.UsableBytes }) {
		s.Lines = append(s.Lines, "A peak under "+units.Bytes(r.UsableBytes)+" can still fail, as when memory is lost "+
			"between the allocator's blocks. Run with its flags for the cause.")
	}
	return s
}

func (r *Report) unseenSection() section {
	s := section{Title: "Not seen by the trace"}
	var kernels []string
	for _, u := range r.Unseen {
		if u.Reason == unseenScratch {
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
