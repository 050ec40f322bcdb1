package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
)

// spellPeak is "2.50 GiB", or "at least 2.50 GiB". The remedy must have a peak.
func (r Remedy) spellPeak() string {
	return phrase.Either(r.atLeast, "at least ", "") + units.Bytes(*r.PeakBytes)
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
	case r.outcome().IsSound():
		return ""
	case !r.searched:
		return "Add --remedies to look for one."
	}
	return "None of the remedies tried is one."
}

// cureSection lists the cures, each with the flags that check it and the code that makes it.
func (r *Report) cureSection() section {
	s := section{Title: "Remedies, each tried again, the best first"}
	for i, cure := range r.cures() {
		s.Lines = append(s.Lines, fmt.Sprintf("%d. %s (%s)", i+1, cure.sentence(r.Unchecked), cure.Flags))
		for line := range strings.SplitSeq(cure.Code, "\n") {
			s.Lines = append(s.Lines, codeIndent+line)
		}
	}
	return s
}

func (r *Report) failedRemedySection() section {
	s := section{Title: "Tried, and no cure"}
	for _, remedy := range r.Remedies {
		if !remedy.mayCure() {
			s.Lines = append(s.Lines, remedy.shortfall())
		}
	}
	return s
}

// shortfall says why a remedy is no cure.
func (r Remedy) shortfall() string {
	if !r.helps && (r.Cures == nil || *r.Cures) {
		return fmt.Sprintf("%s: %s, which is no gain. (%s)", phrase.Capital(r.Text), r.spellPeak(), r.Flags)
	}
	return fmt.Sprintf("%s (%s)", r.sentence(nil), r.Flags)
}
