package plot

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// headline is "in_channels 62 → 63 (PyTorch 1.13.1): peak 11.99 GiB → 114.43 GiB (9.5×), out of memory".
func (n *note) headline() string {
	m := n.marks[0]
	place := fmt.Sprintf("%s %s → %s", m.Axis, valueName(m.Axis, string(m.From)), valueName(m.Axis, string(m.To)))
	if m.where != "" {
		place += " (" + m.where + ")"
	}
	if m.Before.Name != m.After.Name { // Otherwise the place or the subtitle has the name.
		place += ", from " + cmp.Or(m.Before.Name.Short(), "an unnamed layer") +
			" to " + cmp.Or(m.After.Name.Short(), "an unnamed layer")
	}
	return place + ": " + words.Effects(m.Before, m.After, m.Kinds)
}

// amount spells a ratio as compare does: "9.5×", "-49.4%".
func amount(ratio float64) string { return words.Amount(&results.Change{Ratio: &ratio}) }

// text is the cause, and where else the same happens.
func (n *note) text() string {
	first := n.marks[0]
	const most = 4
	var places []string
	for _, m := range n.marks[1:min(len(n.marks), most+1)] {
		place := fmt.Sprintf("at %s→%s", m.From, m.To)
		if m.From == first.From && m.To == first.To {
			place = "for " + m.where
		} else if m.where != first.where {
			place += " (" + m.where + ")"
		}
		places = append(places, place)
	}
	if len(places) == 0 {
		return phrase.Sentence(first.Cause)
	}
	text := phrase.Sentence(first.Cause) + " Likewise " + strings.Join(places, "; ")
	if more := len(n.marks) - 1 - most; more > 0 {
		text += "; and " + phrase.Number(more) + " more"
	}
	return text + "."
}

// finding states the worst cliff as a title.
func (n *note) finding() string {
	m := n.marks[0]
	what := "The back end changes"
	switch grew := m.Ratio != nil && *m.Ratio > 1; {
	case m.is(results.KindMemory) && grew:
		what = "Peak memory jumps " + amount(*m.Ratio)
	case m.is(results.KindStatus) && m.After.Status == results.OOM:
		what = "Memory runs out"
	case m.is(results.KindStatus) && m.After.Status != results.OK:
		what = "The layer stops running"
	case m.is(results.KindTime) && m.After.Time.MedianMS > m.Before.Time.MedianMS:
		what = "Time jumps " + amount(m.After.Time.MedianMS/m.Before.Time.MedianMS)
	case m.is(results.KindTensorCores) && !*m.After.TensorCores:
		what = "Tensor cores are lost"
	case m.is(results.KindMemory):
		what = "Peak memory changes by " + amount(*m.Ratio)
	case m.is(results.KindTime):
		what = "Time changes by " + amount(m.After.Time.MedianMS/m.Before.Time.MedianMS)
	case m.is(results.KindStatus):
		what = "The layer starts to run"
	case m.is(results.KindTensorCores):
		what = "Tensor cores come into use"
	}
	text := what + " " + m.span()
	if m.where != "" && len(m.where) < 44 {
		text += " (" + m.where + ")"
	}
	return text
}

// span says between which values a cliff lies: "from 62 to 63 input channels".
func (m *mark) span() string {
	from, to := valueName(m.Axis, string(m.From)), valueName(m.Axis, string(m.To))
	noun := map[string]string{"in_channels": "input channels", "out_channels": "output channels", "groups": "groups"}
	dim, isDimension := dimensionOf(m.Axis, m.After.Case.Dims)
	switch {
	case noun[m.Axis] != "":
		return fmt.Sprintf("from %s to %s %s", from, to, noun[m.Axis])
	case isDimension:
		return fmt.Sprintf("from %s %s to %s", [...]string{"depth", "height", "width"}[dim], from, to)
	case results.Product(m.Axis) != "":
		return fmt.Sprintf("from %s to %s", name(m.Axis, from), name(m.Axis, to))
	}
	return fmt.Sprintf("from %s %s to %s", m.Axis, from, to)
}

// title is the user's, or the main finding, or else plain.
func (v *view) title(r request, notes []*note, plain string) string {
	switch {
	case r.title != "":
		return r.title
	case len(notes) > 0 && (r.metrics == nil || r.metric() == peak):
		return notes[0].finding()
	case !v.any(func(r *results.Record) bool { return r.Status != results.OOM }):
		if len(v.records) == 1 {
			return plain + ": it does not fit"
		}
		return plain + ": nothing fits"
	}
	return plain
}

// writeNotes adds the notes to a figure, and returns what the caption must say of the other cliffs.
func writeNotes(f *chart.Figure, notes []*note, unexplained int) (omitted []string) {
	for _, n := range notes {
		f.Note(n.number, n.color, n.headline(), n.text())
	}
	if unexplained > 0 {
		omitted = []string{fmt.Sprintf("No room to explain %s: convcliff show --cliffs lists all.",
			phrase.Count(unexplained, "more cliff"))}
	}
	return omitted
}
