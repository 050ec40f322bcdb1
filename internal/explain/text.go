package explain

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/fit"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/table"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// WriteText writes the explanation for a terminal: the cause and the best cure, then the evidence.
func (e *Explanation) WriteText(w io.Writer) error {
	var b strings.Builder
	field := func(label, text string) { fmt.Fprintf(&b, "%-8s%s\n", label+":", input.Printable(text)) }
	section := func(title string, t *table.Table) {
		if len(t.Rows) > 0 {
			b.WriteString("\n" + title + "\n")
			var rows strings.Builder
			_ = t.Text(&rows) // A Builder cannot fail.
			for line := range strings.Lines(rows.String()) {
				b.WriteString("  " + line)
			}
		}
	}
	r := &e.Record
	if e.Message != nil {
		if field("Error", e.Message.Text); e.Match == nil && e.Message.Requested != "" {
			b.WriteString("\nWhat follows is about the layer by itself, not about that error.\n")
		}
	}
	field("Result", Headline(r))
	field("Cause", e.Cause)
	if len(e.Remedies) > 0 {
		field("Cure", e.Remedies[0].sentence())
	} else if e.Trouble == Crowded {
		field("Cure", "No change to this layer alone makes room for it.")
	} else if e.Trouble != NoTrouble {
		field("Cure", "None of the remedies tried helps. 'convcliff fit' finds the largest size that fits.")
	}
	b.WriteString("\n")
	field("Case", r.Case.String())
	field("Target", fmt.Sprintf("%v, %s", r.Target, units.Bytes(r.Target.CapacityBytes)))
	field("Path", Path(r)+" ("+Known(r)+")")
	if r.Rule != nil {
		field("Rule", fmt.Sprintf("%s, which is %s's", r.Rule.ID, OwnerName(results.Text(r.Rule.Owner))))
	}

	section("Allocations, in order", e.AllocationTable())
	title := "Remedies, each planned again but not timed, best first"
	if e.Message != nil && e.Message.HeldBytes > 0 {
		title += ", beside the " + units.Bytes(e.Message.HeldBytes) + " that something else holds"
	}
	section(title, e.RemedyTable())
	if how := e.Instructions(); how != "" {
		b.WriteString("\nHow to apply them\n" + how)
	}
	section("Nearest cliffs", e.cliffTable())
	section("PyTorch releases, each with the cuDNN that it ships", e.ReleaseTable())
	if code := e.Functions(); code != "" {
		b.WriteString("\n# The functions for the splits\n" + code)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// OwnerName spells an owner.
func OwnerName(owner results.Text) string {
	return cmp.Or(map[results.Text]string{PyTorch: "PyTorch", CuDNN: "cuDNN"}[owner], string(owner))
}

// Headline says in a sentence what a record comes to.
func Headline(r *results.Record) string {
	switch {
	case r.Status == results.OOM:
		return "Out of memory: " + strings.TrimSuffix(r.Reason, ".") + "."
	case r.Status != results.OK:
		return fmt.Sprintf("It does not run (%s).", r.Status)
	case r.PeakIs == results.PeakAtLeast:
		return fmt.Sprintf("It may fit, with a peak of %s of %s.", fit.Peak(r), units.Bytes(r.Target.CapacityBytes))
	}
	text := "It runs, with a peak of "
	if fault := KnownFault(r); fault != nil {
		text = "It may " + fault.Symptom + ". It fits, with a peak of "
	} else if doubts := r.Doubts(); len(doubts) > 0 {
		text = "Cannot tell whether it runs: " + strings.Join(doubts, "; ") + ". As planned it fits, with a peak of "
	}
	text += fit.Peak(r) + " of " + units.Bytes(r.Target.CapacityBytes)
	if r.Time != nil {
		text += fmt.Sprintf(", in %.4g ms", r.Time.MedianMS)
	}
	if r.TrialPeakBytes != nil {
		text += "; cudnn.benchmark's first call takes up to " + units.Bytes(*r.TrialPeakBytes)
	}
	return text + "."
}

// Path names the back end and the algorithm of each pass in full.
func Path(r *results.Record) string {
	switch r.Backend {
	case results.BackendNative:
		return "PyTorch's own " + string(r.Algorithm)
	case "":
		return "none"
	}
	steps := r.Steps
	if len(steps) == 0 {
		steps = []results.Step{{Algorithm: r.Algorithm, Notes: r.Notes, TensorCores: r.TensorCores}}
	}
	var parts []string
	for _, s := range steps {
		words := append([]string{cmp.Or(string(s.Algorithm), "plan unknown")}, s.Notes...)
		if s.TensorCores != nil && !*s.TensorCores {
			words = append(words, "no tensor cores")
		}
		parts = append(parts, strings.TrimSpace(string(s.Pass)+" "+strings.Join(words, ", ")))
	}
	return "cuDNN " + strings.Join(parts, "; ")
}

func (r Remedy) sentence() string {
	output := "keeps the output"
	if r.ChangesOutput {
		output = "changes the output"
	}
	text := fmt.Sprintf("%s. That %s, with a peak of %s and %s.", r.Text, output, fit.Peak(&r.record), fit.Algorithm(&r.record))
	if r.Code != "" {
		text += " The function is printed below."
	}
	return text
}

func columns(names ...string) *table.Table {
	t := &table.Table{}
	for _, name := range names {
		t.Columns = append(t.Columns, table.Column{Name: name, Right: slices.Contains([]string{"size", "bytes", "peak"}, name)})
	}
	return t
}

// AllocationTable lists each allocation with its arithmetic.
func (e *Explanation) AllocationTable() *table.Table {
	t := columns("buffer", "size", "bytes", "arithmetic", "note")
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
		if arithmetic == "" && a.Bytes != nil && e.Record.Backend == results.BackendCuDNN && strings.Contains(a.Name, "workspace") {
			arithmetic = "as cuDNN asks"
		}
		t.Add(a.Name, size, bytes, arithmetic, note)
	}
	if peak := e.Record.PeakBytes; peak != nil {
		t.Add("peak", fit.Peak(&e.Record), strconv.FormatInt(*peak, 10), "with the allocator's rounding", "")
		if e.Target.Torch == "none" {
			t.Rows[len(t.Rows)-1][3] = ""
		}
	}
	return t
}

func tensorCores(r *results.Record) string {
	if r.Backend == results.BackendNative {
		return "not cuDNN"
	}
	return map[string]string{"true": "yes", "false": "no", "": "unknown"}[r.Get("tensor_cores")]
}

// RemedyTable lists the remedies, numbered from 1.
func (e *Explanation) RemedyTable() *table.Table {
	t := columns("", "change", "peak", "algorithm", "tensor cores", "output", "evidence")
	for i, r := range e.Remedies {
		text := r.Text
		if pass := e.Record.Case.Pass; r.Code != "" && pass != conv.Forward && pass != conv.Train {
			text += " (a whole training step)"
		}
		t.Add(strconv.Itoa(i+1), text, fit.Peak(&r.record), cmp.Or(r.record.Engine(), "unknown"), tensorCores(&r.record),
			map[bool]string{true: "changes", false: "same"}[r.ChangesOutput], Known(&r.record))
	}
	return t
}

func (e *Explanation) cliffTable() *table.Table {
	t := columns("axis", "side", "values", "what changes")
	for _, n := range e.Cliffs {
		own := results.Value(e.Record.Get(n.Axis))
		for _, side := range []struct {
			name     string
			cliff    *results.Cliff
			from, to results.Value
		}{{"below", n.Below, n.From, own}, {"above", n.Above, own, n.To}} {
			if c := side.cliff; c != nil {
				t.Add(n.Axis, side.name, fmt.Sprintf("%s → %s", c.From, c.To), Change(c.Before, c.After))
			} else if side.from != side.to {
				t.Add(n.Axis, side.name, fmt.Sprintf("%s to %s", side.from, side.to), "none found")
			}
		}
	}
	return t
}

// ReleaseTable lists the runs of releases.
func (e *Explanation) ReleaseTable() *table.Table {
	t := columns("PyTorch", "affected", "result", "peak", "algorithm", "rule", "evidence")
	for _, run := range e.Releases {
		r, known := &run.Record, Known(&run.Record)
		if run.StandIn && run.From != run.To {
			known = "planned, some by a stand-in cuDNN"
		}
		t.Add(run.Span(), map[bool]string{true: "yes", false: "no"}[run.Affected], Outcome(r), fit.Peak(r), fit.Algorithm(r), r.Get("rule"), known)
	}
	return t
}

// Instructions returns a numbered line for each remedy that takes a line of code, or a word of advice.
func (e *Explanation) Instructions() (text string) {
	for i, remedy := range e.Remedies {
		if remedy.How != "" {
			text += fmt.Sprintf("  %d  %s\n", i+1, remedy.How)
		}
	}
	return text
}

// Functions returns the Python that the remedies call, as one module, or "".
func (e *Explanation) Functions() string {
	var imports, bodies string
	for _, r := range e.Remedies {
		if head, body, found := strings.Cut(r.Code, "\n\n\n"); found {
			imports, bodies = max(imports, head), bodies+"\n\n"+body // The longer list of imports holds the shorter.
		}
	}
	if bodies == "" {
		return ""
	}
	return imports + "\n" + bodies
}
