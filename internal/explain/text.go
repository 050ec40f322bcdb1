package explain

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Document returns the explanation in words: the cause and the best cure, then the evidence.
func (e *Explanation) Document() *doc.Document {
	d := new(doc.Document)
	r := &e.Record
	if e.Message != nil {
		e.Message.addTo(d, e.Match != nil)
	}
	if e.Message != nil && e.isUnaccounted {
		d.Gap()
		d.Line("What follows is about the layer by itself, not about that error.")
	}
	d.Field("Result", e.headline())
	d.Field("Cause", e.Cause)
	if len(e.Remedies) > 0 {
		d.Field("Cure", e.Remedies[0].sentence())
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

	d.Section("The log's plans", e.loggedTable())
	d.Section("Allocations, in order", e.AllocationTable())
	title := "Remedies, each planned again but not timed, best first"
	if e.Message != nil && e.Message.HeldBytes > 0 && e.HeldBytes == 0 {
		title += ", beside the " + units.Bytes(e.Message.HeldBytes) + " that is in use besides"
	}
	d.Section(title, e.RemedyTable())
	if how := e.Instructions(); how != "" {
		d.Heading(3, "How to apply them")
		d.Code("text", how)
	}
	d.Section("Nearest cliffs", e.cliffTable())
	d.Section("PyTorch releases, each with the cuDNN that it ships", e.ReleaseTable())
	if r.Status != results.OK { // Otherwise the result names its doubts itself.
		d.Section("Not checked", nil, e.Unchecked...)
	}
	if code := e.Functions(); code != "" {
		d.Gap()
		d.Code("python", "# The functions for the splits\n"+code)
	}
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

func (r Remedy) sentence() string {
	output := "keeps the output"
	if r.ChangesOutput {
		output = "changes the output"
	}
	text := fmt.Sprintf("%s. That %s, with a peak of %s and %s.",
		r.Text, output, words.Peak(&r.record), words.Algorithm(&r.record))
	if r.Code != "" {
		text += " The function is printed below."
	}
	return text
}

// AllocationTable lists each allocation with its arithmetic.
func (e *Explanation) AllocationTable() *doc.Table {
	t := doc.NewTable("buffer", ">size", ">bytes", "arithmetic", "note")
	failed := false
	for _, a := range e.Allocations {
		size, bytes, note := "unknown", "", ""
		if a.Bytes != nil {
			size, bytes = units.Bytes(*a.Bytes), strconv.FormatInt(*a.Bytes, 10)
		}
		switch f := e.Record.Failure; {
		case f != nil && f.Allocation == a.Name && !failed:
			note, failed = "does not fit", true
		case a.NotAtPeak:
			note = "not alive at the peak"
		}
		arithmetic := a.Arithmetic
		if arithmetic == "" && a.Bytes != nil && e.Record.Backend == results.BackendCuDNN && a.Kind == torch.Workspace {
			arithmetic = "as cuDNN asks"
		}
		t.Add(a.Name, size, bytes, arithmetic, note)
	}
	if peak := e.Record.PeakBytes; peak != nil {
		t.Add("peak", words.Peak(&e.Record), strconv.FormatInt(*peak, 10), "with the allocator's rounding", "")
		if e.Target.Torch == "none" {
			t.Rows[len(t.Rows)-1][3] = ""
		}
	}
	return t
}

// RemedyTable lists the remedies, numbered from 1.
func (e *Explanation) RemedyTable() *doc.Table {
	t := doc.NewTable("", "change", ">peak", "algorithm", "tensor cores", "output", "evidence")
	for i, r := range e.Remedies {
		text := r.Text
		if pass := e.Record.Case.Pass; r.Code != "" && pass != conv.Forward && pass != conv.Train {
			text += " (a whole training step)"
		}
		t.Add(strconv.Itoa(i+1), text, words.Peak(&r.record), cmp.Or(r.record.Engine(), "unknown"),
			words.UsesTensorCores(&r.record),
			phrase.Either(r.ChangesOutput, "changes", "same"), words.Known(&r.record))
	}
	return t
}

func (e *Explanation) cliffTable() *doc.Table {
	t := doc.NewTable("axis", "side", "values", "what changes")
	for _, n := range e.Cliffs {
		own := results.Value(e.Record.Get(n.Axis))
		for _, side := range []struct {
			name     string
			cliff    *results.Cliff
			from, to results.Value
		}{{"below", n.Below, n.From, own}, {"above", n.Above, own, n.To}} {
			if c := side.cliff; c != nil {
				t.Add(n.Axis, side.name, fmt.Sprintf("%s → %s", c.From, c.To), words.Change(c.Before, c.After))
			} else if side.from != side.to {
				t.Add(n.Axis, side.name, fmt.Sprintf("%s to %s", side.from, side.to), "none found")
			}
		}
	}
	return t
}

// ReleaseTable lists the runs of releases.
func (e *Explanation) ReleaseTable() *doc.Table {
	t := doc.NewTable("PyTorch", "affected", "result", ">peak", "algorithm", "rule", "evidence")
	for _, run := range e.Releases {
		r, known := &run.Record, words.Known(&run.Record)
		if run.StandIn && run.From != run.To {
			known = "planned, some by a substitute cuDNN"
		}
		t.Add(run.Span(), phrase.YesNo(run.Affected), words.Outcome(r), words.Peak(r), words.Algorithm(r), r.RuleID(), known)
	}
	return t
}

// Instructions returns a numbered line for each remedy that takes a line of code, or a word of advice.
func (e *Explanation) Instructions() (text string) {
	for i, remedy := range e.Remedies {
		if remedy.How != "" {
			text += fmt.Sprintf("%d  %s\n", i+1, remedy.How)
		}
	}
	return text
}
