package fit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Wording says how to write the answer for one kind of subject.
type Wording[R any] struct {
	// Verb completes "the largest batch that ...".
	Verb string
	// Uncertain is whether what was not checked could change the answer.
	Uncertain bool
	// Fitting and Failing describe the record of a value, in a line or more.
	Fitting, Failing func(*R) []string
	// Subject labels and spells what was fitted.
	Subject func(*R) (label, text string)
}

// DocumentIn returns the answer in the words for its kind of subject.
func (a Answer[R]) DocumentIn(w Wording[R]) *doc.Document {
	d := new(doc.Document)
	verdict := fmt.Sprintf("No %s %s", a.Key, w.Verb)
	if a.Value != nil {
		verdict = fmt.Sprintf("The largest %s that %s is %s%s", a.Key, w.Verb,
			phrase.Either(a.Fits == nil, "at most ", ""), *a.Value)
	}
	switch {
	case a.Value != nil && a.Fits == nil:
		a.write(d, verdict+": cuDNN's workspace is unknown.", w)
	case w.Uncertain || len(a.Unchecked) == 0:
		a.write(d, words.Qualify(verdict, a.Unchecked), w)
	default:
		a.write(d, verdict+".", w)
		d.Line("%s", words.Since("The limit is certain. Only the figures of what fits are in doubt", a.Unchecked))
	}
	switch p := a.Preferred; {
	case p == nil || a.Value == nil:
	case p.Value == nil:
		p.write(d, fmt.Sprintf("No %s gets cuDNN's preferred plan.", a.Key), w)
	case *p.Value == *a.Value:
		d.Title(3, "The answer is the same for cuDNN's preferred plan.")
	default:
		p.write(d, fmt.Sprintf("The largest that gets cuDNN's preferred plan is %s.", *p.Value), w)
	}
	d.Gap()
	if shown := cmp.Or(a.Record, a.FailureRecord); shown != nil {
		d.Field(w.Subject(shown))
	}
	room := units.Bytes(a.Target.CapacityBytes)
	if a.HeadroomBytes > 0 {
		room += " after a headroom of " + units.Bytes(a.HeadroomBytes)
	}
	d.Field("Target", fmt.Sprintf("%v, %s; values tried: %d", a.Target, room, a.Tried))
	return d
}

func (l Limit[R]) write(d *doc.Document, heading string, w Wording[R]) {
	d.Heading(3, heading)
	labelled := func(value *results.Value, lines []string) {
		d.Line("%s: %s", *value, lines[0])
		d.List(lines[1:]...)
	}
	if l.Record != nil {
		labelled(l.Value, w.Fitting(l.Record))
	}
	if l.FailureRecord != nil {
		labelled(l.FirstFailure, w.Failing(l.FailureRecord))
	}
	if len(l.FitsBeyond) > 0 {
		d.Line("Past that, of the values tried, these do too: %s.", words.Values(l.FitsBeyond))
	}
}

// Document returns the answer in words.
func (a LayerAnswer) Document() *doc.Document {
	return a.DocumentIn(Wording[results.Record]{
		Verb:      phrase.Either(a.KeepTensorCores, "runs with tensor cores", "runs"),
		Uncertain: a.uncertain(),
		Fitting: func(r *results.Record) []string {
			return []string{fmt.Sprintf("peak %s, %s (%s)", words.Peak(r), words.Algorithm(r), r.Evidence)}
		},
		Failing: func(r *results.Record) []string {
			lines := []string{fmt.Sprintf("%s (%s)", failure(r), r.Evidence)}
			if r.Rule != nil && (r.Status == results.OK || r.Backend == results.BackendNative) {
				lines = append(lines, r.Rule.Text)
			}
			return lines
		},
		Subject: func(r *results.Record) (string, string) { return "Case", r.Case.String() },
	})
}

func failure(r *results.Record) string {
	switch r.Status {
	case results.OK:
		return fmt.Sprintf("runs, but with %s; peak %s", words.Algorithm(r), words.Peak(r))
	case results.OOM:
		return "out of memory: " + r.Reason
	}
	return fmt.Sprintf("%s: %s", r.Status, r.Reason)
}

// uncertain reports whether the answer itself may differ on the real target. A substitute cuDNN
// does not decide it where PyTorch's own kernel fails next, since PyTorch takes any plan that fits.
func (a LayerAnswer) uncertain() bool {
	decidedByRules := a.FailureRecord != nil && len(a.FailureRecord.Doubts()) == 0 &&
		a.Record != nil && !slices.Contains(a.Record.WarningCodes, warning.CardUnsupported)
	return len(a.Unchecked) > 0 && !decidedByRules
}
