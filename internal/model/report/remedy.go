package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
)

// A Remedy is a change, and what trying the run again with it gave.
type Remedy struct {
	Kind remedy.Kind `json:"kind"`
	Text string      `json:"text"`
	// Flags ask for the same run, when added to the command line or put in the place of their namesakes.
	Flags string `json:"flags"`
	// Code makes the change in the user's own program. It is Python, or the one shell line that installs something.
	Code          string `json:"code"`
	ChangesOutput bool   `json:"changes_output"`

	PeakBytes *int64 `json:"peak_bytes"` // nil if the changed run failed
	Fits      *bool  `json:"fits"`
	// Cures is whether it fits and meets no known fault. It is nil while a workspace is unknown.
	Cures *bool `json:"cures"`
	// Obstacle says why it is no cure, unless that is plain from its peak or its error.
	Obstacle  string      `json:"obstacle,omitempty"`
	Error     string      `json:"error,omitempty"`
	Unchecked warning.Set `json:"unchecked"`

	// AtLeast is set if its peak is a lower bound.
	AtLeast bool `json:"-"`
	// Helps is set if it lowers the peak, or takes something else out of the run's way.
	Helps bool `json:"-"`
}

// MayCure reports whether it helps, and nothing is known against it.
func (r Remedy) MayCure() bool { return r.Helps && (r.Cures == nil || *r.Cures) }

// spellPeak is "2.50 GiB", or "at least 2.50 GiB". The remedy must have a peak.
func (r Remedy) spellPeak() string {
	return phrase.Either(r.AtLeast, "at least ", "") + units.Bytes(*r.PeakBytes)
}

// sentence says what a remedy gave, with any doubt that its run does not share with the report's.
func (r Remedy) sentence(known []string) string {
	text := phrase.Capital(r.Text) + ": "
	switch {
	case r.PeakBytes == nil:
		return text + "it fails with " + r.Error
	case r.Obstacle != "":
		return text + r.spellPeak() + ", but " + r.Obstacle + "."
	case r.Cures == nil:
		text += r.spellPeak() + "; whether that fits is unknown"
	case !*r.Cures:
		return text + r.spellPeak() + ", which is too much."
	default:
		text += "it fits, with a peak of " + r.spellPeak()
	}
	text += phrase.Either(r.ChangesOutput, ", and changes the output.", ".")
	isKnown := func(doubt string) bool { return slices.Contains(known, doubt) }
	doubts := slices.DeleteFunc(slices.Clone(r.Unchecked), isKnown)
	if len(doubts) > 0 && r.Cures != nil {
		text += " But " + strings.Join(doubts, "; ") + "."
	}
	return text
}

// cureLine tells of the best cure, or that there is none. It is "" for a run that needs none.
func (r *Report) cureLine() string {
	switch {
	case r.Cure != nil:
		return r.Cure.sentence(r.Unchecked)
	case r.Outcome().IsSound():
		return ""
	case r.Cures == nil:
		return "Add --remedies to look for one."
	}
	return "No remedy that was tried makes it fit."
}

// addRemedies lists the cures, each with the flags that check it and the code that makes it, and then the others.
// The short forms only count the others, and then list fewer cures.
func (r *Report) addRemedies(d *doc.Document) {
	var failed []string
	for _, remedy := range r.Remedies {
		if !remedy.MayCure() {
			failed = append(failed, remedy.shortfall())
		}
	}
	whole := r.cures(len(r.Cures), 0)
	whole.Section("Tried, and no cure", nil, failed...)
	if len(r.Cures) == 0 { // What came closest is then the advice.
		d.Append(whole)
		return
	}
	all := r.cures(len(r.Cures), len(failed))
	d.Part(whole, all, all, r.cures(3, len(failed)), r.cures(2, len(failed)), r.cures(1, len(failed)))
}

// cures lists the first few cures, and counts the rest and the remedies that failed.
func (r *Report) cures(most, failed int) *doc.Document {
	d := new(doc.Document)
	if len(r.Cures) > 0 {
		d.Heading(3, "Remedies, each tried again, the best first")
	}
	for i, cure := range r.Cures[:min(len(r.Cures), most)] {
		d.Numbered(i+1, fmt.Sprintf("%s (%s)", cure.sentence(r.Unchecked), cure.Flags))
		d.Code("python", cure.Code)
	}
	var rest []string
	if len(r.Cures) > most {
		rest = append(rest, phrase.Count(len(r.Cures)-most, "more cure"))
	}
	if failed > 0 {
		rest = append(rest, phrase.Count(failed, "change")+" that did not cure it")
	}
	if len(rest) > 0 {
		d.Line("Not shown: %s.", strings.Join(rest, ", and "))
	}
	return d
}

// shortfall says why a remedy is no cure.
func (r Remedy) shortfall() string {
	if !r.Helps && (r.Cures == nil || *r.Cures) {
		return fmt.Sprintf("%s: %s, which is no gain. (%s)", phrase.Capital(r.Text), r.spellPeak(), r.Flags)
	}
	return fmt.Sprintf("%s (%s)", r.sentence(nil), r.Flags)
}
