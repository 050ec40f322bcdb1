package plot

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// headline is "in_channels 62 → 63 (PyTorch 1.13.1): peak 11.99 GiB → 114.43 GiB (9.5×), out of memory".
func (n *note) headline() string {
	m := n.marks[0]
	place := strings.TrimPrefix(fmt.Sprintf("%s %s → %s", m.Axis, m.From, m.To), sideKey+" ")
	if m.where != "" {
		place += " (" + m.where + ")"
	}
	return place + ": " + strings.Join(effects(m.Before, m.After, m.Kinds), ", ")
}

// effects says what changes from a to b, in a few words for each kind.
func effects(a, b *results.Record, kinds []results.Kind) (parts []string) {
	figures := func(m *metric) string {
		x, _ := m.Of(a)
		y, _ := m.Of(b)
		return fmt.Sprintf("%s %s → %s (%s)", m.Name, m.spell(a), m.spell(b), times(y/x))
	}
	for _, kind := range kinds {
		switch {
		case kind == results.KindMemory:
			parts = append(parts, figures(peak))
		case kind == results.KindTime:
			parts = append(parts, figures(duration))
		case kind == results.KindBackend && b.Backend == results.BackendCuDNN:
			parts = append(parts, "moves to cuDNN")
		case kind == results.KindBackend && a.Backend == results.BackendCuDNN:
			parts = append(parts, "leaves cuDNN")
		case kind == results.KindBackend:
			parts = append(parts, "changes back end")
		case kind == results.KindTensorCores && *b.TensorCores:
			parts = append(parts, "gains tensor cores")
		case kind == results.KindTensorCores:
			parts = append(parts, "loses tensor cores")
		case b.Status == results.OK:
			parts = append(parts, "no longer "+words.Status(a.Status))
		default:
			parts = append(parts, words.Status(b.Status))
		}
	}
	return parts
}

// times spells a ratio: "9.5×", "0.51×".
func times(ratio float64) string {
	switch {
	case ratio >= 19.95:
		return fmt.Sprintf("%.0f×", ratio)
	case ratio >= 2:
		return fmt.Sprintf("%.1f×", ratio)
	case ratio < 0.01:
		return chart.Ratio.Spell(ratio)
	}
	return fmt.Sprintf("%.2f×", ratio)
}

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
		what = "Peak memory jumps " + times(*m.Ratio)
	case m.is(results.KindStatus) && m.After.Status == results.OOM:
		what = "Memory runs out"
	case m.is(results.KindStatus) && m.After.Status != results.OK:
		what = "The layer stops running"
	case m.is(results.KindTime) && m.After.Time.MedianMS > m.Before.Time.MedianMS:
		what = "Time jumps " + times(m.After.Time.MedianMS/m.Before.Time.MedianMS)
	case m.is(results.KindTensorCores) && !*m.After.TensorCores:
		what = "Tensor cores are lost"
	case m.is(results.KindMemory):
		what = "Peak memory falls " + times(1 / *m.Ratio)
	case m.is(results.KindTime):
		what = "Time falls " + times(m.Before.Time.MedianMS/m.After.Time.MedianMS)
	case m.is(results.KindStatus):
		what = "The layer starts to run"
	case m.is(results.KindTensorCores):
		what = "Tensor cores come into use"
	}
	text := fmt.Sprintf("%s from %s to %s", what, strings.Replace(name(m.Axis, string(m.From)), m.Axis+"=",
		m.Axis+" ", 1), strings.TrimPrefix(name(m.Axis, string(m.To)), m.Axis+"="))
	if noun := map[string]string{"in_channels": "input channels", "out_channels": "output channels",
		"groups": "groups"}[m.Axis]; noun != "" {
		text = fmt.Sprintf("%s from %s to %s %s", what, m.From, m.To, noun)
	}
	if dim, err := strconv.Atoi(strings.TrimPrefix(m.Axis, "size.")); err == nil && dim < m.After.Case.Dims {
		text = fmt.Sprintf("%s from %s %s to %s",
			what, [...]string{"depth", "height", "width"}[conv.MaxDims-m.After.Case.Dims+dim], m.From, m.To)
	}
	if m.where != "" && len(m.where) < 44 {
		text += " (" + m.where + ")"
	}
	return text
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
