package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Picture returns the report as it is drawn.
func (r *Report) Picture() *plot.Model {
	t := &r.Timeline
	p := &plot.Model{
		Title: "Memory peaks at " + r.Peak(), Subtitle: r.Subject + ": " + r.Run,
		Spans: t.Spans, Limit: r.UsableBytes, LimitText: r.Target.Device + " has " + units.Bytes(r.UsableBytes) + " usable",
	}
	const drawn = len(Kinds) - 1 // all but Rounding
	for _, kind := range Kinds[:drawn] {
		p.Kinds = append(p.Kinds, kind.String())
	}
	for i := range t.Points {
		p.Points = append(p.Points, t.Points[i][:drawn])
	}
	p.Owners = t.Owners
	if refused := r.Unsupported(); len(refused) > 0 {
		p.Title = "Cannot run: " + refused[0].Name() + " would be refused"
	} else if r.Refused != nil {
		p.Title = "Cannot run: " + r.Refused.Operator + " would be refused"
	} else if r.OOM != nil {
		p.Title = fmt.Sprintf("Out of memory: the run needs %s, and there is %s", r.Peak(), units.Bytes(r.UsableBytes))
	}
	if r.OOM != nil {
		p.Marks = append(p.Marks, plot.ModelMark{Point: t.Failure, Alarm: true, Headline: "It fails in " + r.OOM.String(),
			Text: fmt.Sprintf("It asks for %s with %s already allocated. What follows is drawn as if the request were granted.",
				units.Bytes(r.OOM.RequestedBytes), units.Bytes(r.OOM.AllocatedBytes))})
	}
	if r.PeakAt != nil {
		p.Marks = append(p.Marks,
			plot.ModelMark{Point: t.Peak, Headline: "The peak is in " + r.PeakAt.String(),
				Text: r.AtPeak.largest(len(Kinds)) + "."})
	}
	p.Caption = []string{r.Basis() + ". Traced with no GPU; the scale along the bottom counts allocations, not time."}
	for _, warning := range r.Warnings {
		p.Caption = append(p.Caption, "Warning: "+warning+".")
	}
	for _, line := range r.unseenSection().Lines {
		p.Caption = append(p.Caption, "Not seen: "+line+".")
	}
	p.Findings, p.Layers = r.findings(), r.rows()
	return p
}

// largest spells the kinds that hold a hundredth or more, the most first, and no more than count.
func (b *Breakdown) largest(count int) string {
	kinds := slices.DeleteFunc(slices.Clone(Kinds[:]),
		func(k Kind) bool { return b.Of(k) == 0 || b.Of(k) < b.Total()/100 })
	slices.SortStableFunc(kinds, func(x, y Kind) int { return int(b.Of(y) - b.Of(x)) })
	kinds = kinds[:min(len(kinds), count)]
	parts := make([]string, len(kinds))
	for i, kind := range kinds {
		parts[i] = fmt.Sprintf("%s of %v", units.Bytes(b.Of(kind)), kind)
	}
	return strings.Join(parts, ", ")
}

func (r *Report) findings() []plot.ModelFinding {
	verdict := r.Verdict()
	list := []plot.ModelFinding{{Lead: verdict[0], Text: strings.Join(verdict[1:], " ")}}
	add := func(lead, text, code string) {
		if text != "" {
			list = append(list, plot.ModelFinding{Lead: lead, Text: text, Code: code})
		}
	}
	add("Not checked:", phrase.Sentence(strings.Join(r.Unchecked, "; ")), "")
	if !r.IsFragmented() { // The verdict says that.
		add("Cause:", string(r.Cause), "")
	}
	for _, cure := range r.Cures {
		add(phrase.Either(cure.Cures == nil, "Unknown whether this fits:", "A cure:"), cure.sentence(r.Unchecked), cure.Code)
	}
	for _, line := range r.failedRemedySection().Lines {
		add("No cure:", line, "")
	}
	if r.HeldForBackward.Total() > 0 {
		add("Held for backward:", r.HeldForBackward.largest(len(Kinds))+".", "")
	}
	for _, g := range r.Growth[:min(len(r.Growth), 5)] {
		text := fmt.Sprintf("%s adds %s each step, by %s.", g.Where, units.Bytes(g.BytesPerStep), g.Operator)
		add("Memory grows:", text, "")
	}
	add("", strings.Join(r.growthSection().Lines, " "), "")
	for _, f := range r.flaggedLayers() {
		add(f.lead(), f.Cliff.Text, f.Explain)
	}
	return list
}

func (r *Report) rows() []plot.ModelLayer {
	rows := make([]plot.ModelLayer, len(r.Layers))
	for i, l := range r.Layers {
		row := plot.ModelLayer{Name: l.Name(), What: cmp.Or(l.What(), l.withoutResult()), Where: l.Where,
			Output: l.OutputBytes, Held: l.HeldBytes, AtPeak: l.AtPeakBytes}
		if l.Convolution != nil {
			row.Input, row.Algorithm, row.Explain, row.Record = l.input(), l.engines(), l.Explain, &l.Record
			if l.Cliff != nil {
				row.Cliff = l.Cliff.Side
			}
			if l.Unsupported != "" {
				row.Failure = words.Status(results.Unsupported)
			}
		}
		rows[i] = row
	}
	if row := r.refusedRow(); row >= 0 {
		rows[row].Failure = words.Status(results.Unsupported)
	}
	if t := &r.Timeline; r.OOM != nil && t.Owners[t.Failure] >= 0 {
		rows[t.Owners[t.Failure]].Failure = words.Status(results.OOM)
	}
	return rows
}

// refusedRow returns the layer whose operator PyTorch refuses, or -1 if there is none, or it could be one of several.
func (r *Report) refusedRow() int {
	matches := func(l *Layer) bool {
		return r.Refused != nil && l.Where == r.Refused.Where && slices.Contains(l.Operators, r.Refused.Operator)
	}
	row := slices.IndexFunc(r.Layers, matches)
	if slices.ContainsFunc(r.Layers[row+1:], matches) {
		return -1
	}
	return row
}

// withoutResult describes a layer that allocates no result in forward, such as an activation in place.
func (l *Layer) withoutResult() string {
	return strings.TrimSpace(l.Class + " (no new output in forward)")
}
