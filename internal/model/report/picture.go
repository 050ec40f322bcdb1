package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Picture returns the report as it is drawn.
func (r *Report) Picture() *plot.Model {
	t := &r.Timeline
	p := &plot.Model{
		Title:    strings.TrimSuffix(cmp.Or(r.failure(), "Memory peaks at "+r.Peak()), "."),
		Subtitle: r.Subject + ": " + r.Run,
		Spans:    t.Spans, Limit: r.UsableBytes,
		LimitText: r.Target.Device + " has " + units.Bytes(r.UsableBytes) + " usable",
	}
	const drawn = len(Kinds) - 1 // all but Rounding
	p.Kinds = each.Map(Kinds[:drawn], Kind.String)
	for i := range t.Points {
		p.Points = append(p.Points, t.Points[i][:drawn])
	}
	p.Owners = t.Owners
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
	how := "Traced with no GPU"
	switch r.Evidence {
	case results.Rehearsed:
		how = "Rehearsed in real PyTorch, with no kernel run"
	case results.Measured:
		how = "Run on the GPU"
	}
	p.Caption = []string{r.Basis() + ". " + how + "; the scale along the bottom counts allocations, not time."}
	for _, text := range r.Warnings {
		p.Caption = append(p.Caption, "Warning: "+text+".")
	}
	for _, line := range r.UnseenLines() {
		p.Caption = append(p.Caption, "Not seen: "+line+".")
	}
	p.Findings, p.Layers = r.documentWith(new(doc.Document)), r.rows()
	return p
}

// largest spells the kinds that hold a hundredth or more, the most first, and no more than count.
func (b *Breakdown) largest(count int) string {
	kinds := slices.DeleteFunc(slices.Clone(Kinds[:]),
		func(k Kind) bool { return b.Of(k) == 0 || b.Of(k) < b.Total()/100 })
	slices.SortStableFunc(kinds, func(x, y Kind) int { return int(b.Of(y) - b.Of(x)) })
	kinds = kinds[:min(len(kinds), count)]
	parts := each.Map(kinds, func(k Kind) string { return fmt.Sprintf("%s of %v", units.Bytes(b.Of(k)), k) })
	return strings.Join(parts, ", ")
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
