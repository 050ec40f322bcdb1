package compare

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A Listing is a comparison whose document lists at most Top layers, or all for 0. Its JSON is the comparison's.
type Listing struct {
	*Comparison
	Top int `json:"-"`
}

// Document returns the comparison in words.
func (c Listing) Document() *doc.Document {
	d := new(doc.Document)
	d.Title(2, c.headline())
	d.List("Old: "+c.Old.describe(), "New: "+c.New.describe())
	if f := c.New.OOM; f != nil {
		d.Line("The new run is out of memory in %s (%s), asking for %s.",
			cmp.Or(f.Module, "the model"), f.Where, units.Bytes(f.RequestedBytes))
	}
	shown := c.Layers
	if c.Top > 0 {
		shown = shown[:min(c.Top, len(shown))]
	}
	d.PartBy(func(d *doc.Document, most int) {
		shown := shown[:min(most, len(shown))]
		if len(shown) > 0 {
			d.Heading(3, "Layers that changed")
		}
		for i, l := range shown {
			d.Numbered(i+1, l.title(), l.details()...)
		}
		if left := len(c.Layers) - len(shown); left > 0 {
			d.Line("and %d more; --all lists them", left)
		}
	}, len(shown), 12, 9, 7, 5, 3, 1)
	d.Section("Not checked", nil, c.Unchecked...)
	if c.Gate != nil {
		d.Title(3, "Gate: "+c.GateText())
	}
	return d
}

// GateText says in a few words what the gate decided.
func (c *Comparison) GateText() string {
	if c.Gate.Failures > 0 {
		return "failed, on " + phrase.Count(c.Gate.Failures, "change")
	}
	return words.Gate(results.Verdict{Passed: c.Gate.Passed, Unchecked: c.Unchecked})
}

// headline is "peak 2.00 GiB → 3.00 GiB (+50.0%); 2 layers changed".
func (c *Comparison) headline() string {
	old, now := words.PeakOf(c.Old.PeakBytes, c.Old.PeakIs), words.PeakOf(c.New.PeakBytes, c.New.PeakIs)
	text := "The peak stays at " + now
	if old != now {
		text = fmt.Sprintf("The peak moves by less than %s, from %s to %s", units.Bytes(c.MinChangeBytes), old, now)
	}
	if len(c.Changes) > 0 {
		parts := each.Map(c.Changes, func(change Change) string { return change.Text })
		text = "The run changes: " + strings.Join(parts, ", ")
	}
	text += "; " + phrase.Either(len(c.Layers) == 0, "no layer", phrase.Count(len(c.Layers), "layer")) + " changed"
	if len(c.Unchecked) > 0 {
		text += words.NotAllChecked
	}
	return text
}

func (r *Run) describe() string {
	return fmt.Sprintf("%s: %s; %v (%s)", r.Subject, r.Run, r.Target, r.Evidence)
}

func (l *Layer) title() string {
	text := l.name
	if l.Module != "" && l.Class != "" {
		text = l.Class + " " + l.Module
	}
	if l.Where != "" && l.Where != l.name {
		text += " (" + l.Where + ")"
	}
	switch {
	case l.Old == nil:
		text += ": added"
	case l.New == nil:
		text += ": removed"
	}
	return text
}

func (l *Layer) details() []string {
	var lines []string
	if only := cmp.Or(l.Old, l.New); (l.Old == nil || l.New == nil) && only.Case != nil {
		lines = append(lines, only.Case.Layer())
	}
	for _, change := range l.Changes {
		lines = append(lines, change.Text+phrase.Either(change.FailsGate, " [fails the gate]", ""))
	}
	if l.Cause != "" {
		lines = append(lines, "Cause: "+string(l.Cause))
	}
	return lines
}
