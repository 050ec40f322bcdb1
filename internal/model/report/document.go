package report

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Document returns the report in words: the verdict, the cause and the best cure, and then the evidence.
// Unless allLayers is set, the table of layers groups those that are alike, and has only the largest.
func (r *Report) Document(allLayers bool) *doc.Document {
	layers := func(most int) *doc.Document {
		return doc.Build(func(d *doc.Document) { r.addLayers(d, most) })
	}
	if allLayers {
		return r.documentWith(layers(everyLayer))
	}
	var forms doc.Document
	forms.Part(layers(12), layers(12), layers(8), layers(5), layers(3))
	return r.documentWith(&forms)
}

// Records returns the records of the run's convolutions.
func (r *Report) Records() []*results.Record {
	return each.Map(r.Convolutions(), func(l *Layer) *results.Record { return &l.Record })
}

// documentWith is the one list of a report's sections. It takes that of the layers, since a page has a richer one.
func (r *Report) documentWith(layers *doc.Document) *doc.Document {
	d := new(doc.Document)
	headline, details := r.failure(), r.Verdict()
	if headline == "" {
		headline, details = details[0], details[1:]
	}
	d.Line("%s", headline)
	d.Field("Cause", string(r.Cause))
	d.Field("Cure", r.cureLine())
	d.Gap()
	d.List(append([]string{r.Subject + ": " + r.Run, r.Basis()}, details...)...)
	if r.Rehearse != "" {
		d.Line("Your PyTorch can rehearse what the trace could not see:")
		d.Command(r.Rehearse)
	}
	r.addRemedies(d)
	d.Part(r.kinds(0), r.kinds(r.PeakBytes/100))
	r.addGrowth(d)
	d.Append(layers)
	r.addCliffs(d)
	d.Section("Not seen by the trace", nil, r.UnseenLines()...)
	if (r.Fits == nil || !*r.Fits) && len(r.Unchecked) > 0 { // "May fit" names its doubts itself.
		d.Gap()
		d.Line("%s", r.doubtsOfFailure())
	}
	d.Part(nil, doc.Build(func(d *doc.Document) {
		d.Gap()
		d.Line("--all shows every table and remedy in full.")
	}))
	var warnings doc.Document
	warnings.Section("Warnings", nil, r.Warnings...)
	d.OnPage(&warnings) // A terminal gets them on standard error.
	return d
}

// size spells a cell's bytes, and "-" for none.
func size(n int64) string { return phrase.Either(n == 0, "-", units.Bytes(n)) }

// kinds returns the section on each kind of memory that takes more than so many bytes.
func (r *Report) kinds(least int64) *doc.Document {
	t := doc.NewTable("kind", ">at the peak", ">share", ">held for backward")
	for i, kind := range Kinds {
		if r.AtPeak[i] > least || r.HeldForBackward[i] > least {
			t.Add(kind.String(), size(r.AtPeak[i]), fmt.Sprintf("%.0f%%", 100*float64(r.AtPeak[i])/float64(r.PeakBytes)),
				size(r.HeldForBackward[i]))
		}
	}
	return doc.Build(func(d *doc.Document) { d.Section("Memory by kind", t.WithoutEmptyColumns()) })
}

func (r *Report) addGrowth(d *doc.Document) {
	if len(r.Growth) == 0 {
		return
	}
	t := doc.NewTable("allocated at", "by", ">each step")
	t.Shorten = []string{"allocated at", "by"}
	for _, g := range r.Growth[:min(len(r.Growth), 10)] {
		t.Add(g.Where, g.Operator, units.Bytes(g.BytesPerStep))
	}
	d.Section("Growth from step to step", t)
	if len(r.Growth) > 1 {
		d.Line("In all, %s each step, from %d lines.", units.Bytes(r.totalGrowth()), len(r.Growth))
	}
	switch {
	case r.OOM != nil:
	case !r.MayGoOn:
		d.Line("The peak includes all that the run gathers.")
	case r.stepsLeft() < endless:
		d.Line("At this rate, memory lasts for at most %d more steps.", r.stepsLeft())
	default:
		d.Line("That is too little to fill the GPU in millions of steps.")
	}
}

// UnseenLines spells what the trace could not see.
func (r *Report) UnseenLines() (lines []string) {
	var kernels []string
	for _, u := range r.Unseen {
		if u.Reason == UnseenScratch {
			kernels = append(kernels, u.Name)
		} else {
			lines = append(lines, u.String())
		}
	}
	if len(kernels) > 0 {
		lines = append(lines, "any scratch memory inside "+strings.Join(kernels, ", "))
	}
	return lines
}
