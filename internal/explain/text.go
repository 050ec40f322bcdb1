package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Document returns the explanation in words: the cause and the best cure, then the evidence.
// Its short forms give up the later remedies first, then the cliffs, and the allocations last.
func (e *Explanation) Document() *doc.Document {
	d := new(doc.Document)
	r := &e.Record
	if e.Message != nil {
		e.Message.addTo(d, e.Match != nil)
	}
	if e.isOverruled() {
		e.addOverruled(d)
		return d
	}
	if e.Message != nil && e.isUnaccounted {
		d.Gap()
		d.Line("What follows is about the layer by itself, not about that error.")
	}
	if e.Shown != nil {
		d.Field("Result", e.Shown.Result)
	}
	d.Field(phrase.Either(e.Shown == nil, "Result", "Plan"), e.headline())
	d.Field("Cause", e.Cause)
	if len(e.Remedies) > 0 {
		e.Remedies[0].addAsCure(d)
	} else if e.claimsNoCure() && e.Trouble != NoTrouble {
		d.Field("Cure", "None is claimed, since the plan does not show what went wrong.")
	} else if e.Trouble == Crowded {
		d.Field("Cure", "No change to this layer alone makes room for it.")
	} else if e.Trouble != NoTrouble {
		d.Field("Cure", "No remedy that was tried helps. `convcliff fit` finds the largest size that fits.")
	}
	d.Gap()
	d.Field("Case", r.Case.String())
	d.Field("Target", fmt.Sprintf("%v, %s", r.Target, units.Bytes(r.Target.CapacityBytes)))
	if e.HeldBytes > 0 {
		d.Field("Held", fmt.Sprintf("%s by the rest of the program, already taken off the GPU's %s",
			units.Bytes(e.HeldBytes), units.Bytes(r.Target.CapacityBytes+e.HeldBytes)))
	}
	d.Field("Path", words.Path(r)+" ("+words.Known(r)+")")
	if r.Rule != nil {
		d.Field("Rule", fmt.Sprintf("%s, which is %s's", r.Rule.ID, words.Owner(r.Rule.Owner)))
	}

	e.addLogged(d)
	allocations := func(t *doc.Table) *doc.Document {
		return doc.Build(func(d *doc.Document) { d.Section("Allocations, in order", t) })
	}
	largest, cliffs, releases := allocations(e.allocationTable(true)), doc.Build(e.addCliffs), doc.Build(e.addReleases)
	d.Part(allocations(e.AllocationTable()), largest, largest, largest, largest, largest, nil)
	d.PartBy(e.addRemedies, len(e.Remedies), len(e.Remedies), 5, 3, 2, 0)
	d.Part(doc.Build(func(d *doc.Document) { d.Section("Nearest cliffs", e.cliffTable(true)) }),
		cliffs, cliffs, cliffs, nil)
	d.Part(doc.Build(func(d *doc.Document) {
		hasSubstitute := slices.ContainsFunc(e.Releases, func(r Releases) bool { return r.Substituted })
		orElse := phrase.Either(hasSubstitute, " or a substitute", "")
		d.Section("PyTorch releases, each with the cuDNN that it ships"+orElse, e.ReleaseTable())
	}), releases)
	e.addDoubts(d)
	d.Part(nil, doc.Build(func(d *doc.Document) {
		d.Line("--all shows every table in full.%s",
			phrase.Either(e.Functions() != "", " --code prints the functions to copy.", ""))
	}))
	return d
}

// headline is the record's, with what only the explanation knows against it.
func (e *Explanation) headline() string {
	text := words.Headline(&e.Record)
	if e.Record.Status != results.OK {
		return text
	}
	if e.Match != nil && e.Message.HeldBytes > 0 && e.HeldBytes == 0 {
		text += " That is with the card to itself."
	}
	if len(e.doubts) > 0 {
		text += " But " + strings.Join(e.doubts, "; ") + "."
	}
	return text
}

func (r Remedy) addAsCure(d *doc.Document) {
	text := fmt.Sprintf("%s. That %s the output, with a peak of %s and %s.",
		r.Text, phrase.Either(r.ChangesOutput, "changes", "keeps"), words.Peak(&r.record), words.Algorithm(&r.record))
	if r.isAdvice() {
		d.Field("Cure", text+" "+r.How)
		return
	}
	d.Field("Cure", text)
	d.Code("text", r.statements())
}

// addCliffs lists only the cliffs that were found.
func (e *Explanation) addCliffs(d *doc.Document) {
	if t := e.cliffTable(false); len(t.Rows) > 0 {
		d.Section("Nearest cliffs", t)
		return
	}
	d.Gap()
	d.Line("No cliff was found from half to twice its channels, batch or size.")
}

// addReleases names the releases of PyTorch that are affected, if any is.
func (e *Explanation) addReleases(d *doc.Document) {
	var spans []string
	from, substitute := "", ""
	for i, run := range e.Releases {
		if !run.Affected {
			continue
		}
		from = cmp.Or(from, run.From)
		if run.Substituted && run.Record.Backend == results.BackendCuDNN {
			substitute = " Some were planned by a substitute cuDNN."
		}
		if i+1 == len(e.Releases) || !e.Releases[i+1].Affected {
			spans, from = append(spans, torch.Span(from, run.To)), ""
		}
	}
	if len(spans) > 0 {
		d.Gap()
		d.Line("Affected releases of PyTorch: %s.%s", strings.Join(spans, ", "), substitute)
	}
}

// addRemedies adds the best few remedies, and how to apply all but the first, which the cure has shown.
func (e *Explanation) addRemedies(d *doc.Document, most int) {
	title := "Remedies, best first (each was planned, and none was timed)"
	if e.Message != nil && e.Message.HeldBytes > 0 && e.HeldBytes == 0 {
		title += ", beside the " + units.Bytes(e.Message.HeldBytes) + " that the rest of the program holds"
	}
	shown := e.Remedies[:min(len(e.Remedies), most)]
	d.Section(title, e.remedyTable(shown))
	isFirst := true
	for i, r := range shown {
		if i == 0 || r.How == "" {
			continue
		}
		if isFirst {
			d.Heading(3, "How to apply the others")
		}
		isFirst = false
		if r.isAdvice() {
			d.Numbered(i+1, r.How)
		} else {
			d.NumberedCode(i+1, r.statements())
		}
	}
}

// cureDoubts returns the doubts about the best remedy's figures that are not about the case's own too.
func (e *Explanation) cureDoubts() []string {
	if len(e.Remedies) == 0 {
		return nil
	}
	isShared := func(doubt string) bool { return slices.Contains(e.Unchecked, doubt) }
	return slices.DeleteFunc(e.Remedies[0].record.Doubts(), isShared)
}

// addDoubts says what is in doubt, apart from what the result has named itself.
func (e *Explanation) addDoubts(d *doc.Document) {
	d.Gap()
	if e.Record.Status != results.OK && len(e.Unchecked) > 0 {
		d.Line("%s", words.Since("The result and its cause are in doubt", e.Unchecked))
	}
	switch doubts := e.cureDoubts(); {
	case len(doubts) == 0:
	case len(e.Unchecked) == 0 && e.Evidence == results.Derived && e.Trouble != Faulty: // A fault only may strike.
		d.Line("%s", words.Since("The result and its cause are certain. Only the cure's figures are in doubt", doubts))
	default:
		d.Line("%s", words.Since("The cure's figures are in doubt", doubts))
	}
}

// Records returns the records whose warnings the explanation has: the case's, and the best remedy's.
func (e *Explanation) Records() []*results.Record {
	if len(e.Remedies) == 0 {
		return []*results.Record{&e.Record}
	}
	return []*results.Record{&e.Record, &e.Remedies[0].record}
}
