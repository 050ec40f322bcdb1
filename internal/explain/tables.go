package explain

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// AllocationTable lists each allocation with its arithmetic.
func (e *Explanation) AllocationTable() *doc.Table { return e.allocationTable(false) }

// allocationTable can fold the allocations that are each under a hundredth of the peak into one row.
func (e *Explanation) allocationTable(foldSmall bool) *doc.Table {
	isSmall := func(a Allocation) bool {
		f := e.Record.Failure
		isNamed := f != nil && f.Allocation == a.Name || e.Match != nil && e.Match.Name == a.Name
		isMainWorkspace := a.Kind == torch.Workspace && orZero(a.Bytes) == orZero(e.Record.WorkspaceBytes)
		return foldSmall && !isNamed && !isMainWorkspace && a.Bytes != nil &&
			*a.Bytes < orZero(e.Record.PeakBytes)/100
	}
	folded := each.Keep(e.Allocations, isSmall)
	small, smallBytes := len(folded), each.Sum(folded, func(a Allocation) int64 { return *a.Bytes })
	t := doc.NewTable("buffer", ">size", ">bytes", "arithmetic", "note")
	failed := false
	for _, a := range e.Allocations {
		if small > 1 && isSmall(a) {
			continue
		}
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
	if small > 1 {
		t.Add(fmt.Sprintf("%d small ones", small), units.Bytes(smallBytes), strconv.FormatInt(smallBytes, 10), "", "")
	}
	if peak := e.Record.PeakBytes; peak != nil {
		t.Add("peak", words.Peak(&e.Record), strconv.FormatInt(*peak, 10),
			phrase.Either(e.Target.Torch == torch.None, "", "with the allocator's rounding"), "")
	}
	t.Narrow = t.Without("bytes").WithoutEmptyColumns()
	return t
}

// RemedyTable lists the remedies, numbered from 1.
func (e *Explanation) RemedyTable() *doc.Table { return e.remedyTable(e.Remedies) }

func (e *Explanation) remedyTable(remedies []Remedy) *doc.Table {
	t := doc.NewTable("", "change", ">peak", "algorithm", "tensor cores", "output", "evidence")
	for i, r := range remedies {
		text := r.Text
		if pass := e.Record.Case.Pass; r.Code != "" && pass != conv.Forward && pass != conv.Train {
			text += " (a whole training step)"
		}
		t.Add(strconv.Itoa(i+1), text, words.Peak(&r.record), cmp.Or(r.record.Engine(), "unknown"),
			words.UsesTensorCores(&r.record),
			phrase.Either(r.ChangesOutput, "changes", "same"), words.Known(&r.record))
	}
	t.Narrow = t.Without("algorithm", "evidence")
	return t
}

// cliffTable lists the nearest cliffs, and can list the stretches that have none too.
func (e *Explanation) cliffTable(withClear bool) *doc.Table {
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
			} else if withClear && side.from != side.to {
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
		if run.Substituted && run.From != run.To {
			known = "planned, some by a substitute cuDNN"
		}
		t.Add(run.Span(), phrase.YesNo(run.Affected), words.Outcome(r), words.Peak(r), words.Algorithm(r), r.RuleID(), known)
	}
	t.Narrow = t.Without("rule", "evidence")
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
