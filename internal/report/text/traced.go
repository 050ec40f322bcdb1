package text

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A TracedRow is one pass as a profiler's trace measured it.
type TracedRow struct {
	*results.Traced
	Pass conv.Pass
	// Layer is "" and Plan is nil where the trace has no shapes.
	Layer string
	Plan  *results.Forecast
}

// TracedRows returns a row for each record whose figures are a trace's. Two gradients with one time have one row.
func TracedRows(records []results.Record) (rows []TracedRow) {
	hasBoth := map[string]bool{}
	for i := range records {
		r := &records[i]
		if !r.IsFromTrace() {
			continue
		}
		c := r.Case
		c.Pass = conv.Forward
		if r.Traced().BothGradients {
			if hasBoth[c.String()] {
				continue
			}
			hasBoth[c.String()] = true
		}

		c.Padding, c.Bias = nil, true // They would only make a wide table wider.
		layer := string(c.DType) + " " + c.Layer() + " on " + c.InputShape().String()
		if c.Layout == conv.ChannelsLast {
			layer += ", channels_last"
		}
		rows = append(rows, TracedRow{r.Traced(), r.Case.Pass, layer, r.Logged.Planned})
	}
	return rows
}

// Traced adds what a trace measured, slowest first and beside the plan. It lists at most so many rows.
func Traced(d *doc.Document, rows []TracedRow, most int) {
	const mostNamed, onAScreen = 8, 20
	slices.SortStableFunc(rows, func(a, b TracedRow) int { return cmp.Compare(b.MedianMS, a.MedianMS) })
	t := doc.NewTable(">row", ">time", ">calls", "pass", "layer", "ran on", "tensor cores", ">workspace", "planned here")
	var total float64
	var calls int
	var notes phrase.Tally
	noted, notedMS := map[string][]string{}, map[string]float64{}
	for i, row := range rows {
		total, calls = total+row.TotalMS, calls+row.Calls
		for _, note := range row.notes() {
			notes.Add(note)
			noted[note], notedMS[note] = append(noted[note], strconv.Itoa(i+1)), notedMS[note]+row.TotalMS
		}
		if i < most {
			t.Add(append([]string{strconv.Itoa(i + 1)}, row.cells()...)...)
		}
	}
	d.Line("Measured: the trace's convolutions took %s on the GPU, in %s.",
		words.Milliseconds(total), phrase.Count(calls, "call"))
	for _, note := range notes.Texts {
		d.Line("%s: %s %s, with %.0f%% of that time.", note, phrase.Either(notes.Of(note) == 1, "row", "rows"),
			phrase.List(noted[note], mostNamed), 100*notedMS[note]/total)
	}
	first := func(count int) *doc.Document {
		return doc.Build(func(d *doc.Document) {
			part := *t
			part.Rows = t.Rows[:min(count, len(t.Rows))]
			d.Section("Slowest first, by the median of one call", part.WithoutEmptyColumns())
			if len(rows) > len(part.Rows) {
				d.Line("--all lists %s too.", phrase.Count(len(rows)-len(part.Rows), "faster row"))
			}
		})
	}
	d.Part(first(most), first(onAScreen))
}

func (row TracedRow) notes() (notes []string) {
	if row.Backend == results.BackendNative {
		notes = append(notes, "On PyTorch's own kernel, not cuDNN")
	} else if row.LacksTensorCores() {
		notes = append(notes, "Without tensor cores")
	}
	if row.Plan != nil && row.Plan.Differs(row.Traced) != "" {
		notes = append(notes, "The plan differs from the trace in its "+row.Plan.Differs(row.Traced))
	}
	return notes
}

func (row TracedRow) cells() []string {
	pass, ranOn := string(row.Pass), string(row.Algorithm)
	if row.BothGradients && row.Plan != nil {
		pass = "dgrad+wgrad"
	}
	if row.Backend == results.BackendNative {
		ranOn = "PyTorch's own " + ranOn
	}
	workspace, plan := units.BytesOr(row.WorkspaceBytes, ""), ""
	if row.Plan != nil {
		plan = words.Forecast(row.Plan)
	}
	cores := words.UsesTensorCores(&results.Record{Backend: row.Backend, TensorCores: row.TensorCores})
	return []string{words.Milliseconds(row.MedianMS), strconv.Itoa(row.Calls), pass, row.Layer, ranOn, cores,
		workspace, plan}
}
