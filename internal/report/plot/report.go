package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// report leads with the chart that was asked for, and adds the others that the records can fill.
func (v *view) report(r request) (page.Page, error) {
	r.kind = cmp.Or(r.kind, v.chooseKind(r))
	title := r.title
	r.title = ""
	main, err := v.draw(r)
	if err != nil {
		return page.Page{}, err
	}
	notes, unexplained := annotate(v.allMarks(), mostFindings)
	p := v.page(cmp.Or(title, main.Title),
		slices.Concat(v.overview(), cliffFindings(notes, unexplained), v.versionFindings(), v.tallies()), main)

	var extras []request
	if r.kind != "bars" && r.metrics == nil && r.kind != "plans" && v.has(workspace) && !v.drewWorkspace {
		extras = append(extras, request{kind: r.kind, x: r.x, by: r.by, scale: r.scale, metrics: []*metric{workspace}})
	}
	if r.kind != "history" && v.versionAxis() != nil {
		extras = append(extras, request{kind: "history"})
	}
	if r.kind != "bars" && v.has(peak) {
		extras = append(extras, request{kind: "bars", title: whereMemoryGoes, only: v.notable(notes)})
	}
	if r.kind != "plans" && v.any(hasPlans) {
		extras = append(extras, request{kind: "plans"})
	}
	for _, extra := range extras {
		drawing, err := v.draw(extra)
		if err != nil {
			return page.Page{}, err
		}
		p.Charts = append(p.Charts, drawing)
	}
	return p, nil
}

// notable returns the rows on both sides of each noted cliff, and those with the largest peaks.
func (v *view) notable(notes []*note) []int {
	rows := slices.Clone(best(v.rows, max(12-4*len(notes), 1), v.figure(peak)))
	for _, n := range notes {
		rows = append(rows, n.marks[0].before, n.marks[0].after)
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func (v *view) page(title string, findings []page.Finding, charts ...*canvas.Canvas) page.Page {
	footer := []string{v.targets(), v.evidence()}
	warnings := v.warnings()
	for _, warning := range warnings[:min(len(warnings), 20)] {
		footer = append(footer, "Warning: "+warning)
	}
	for i, f := range findings {
		findings[i] = page.Finding{Lead: input.Printable(f.Lead), Text: input.Printable(f.Text)}
	}
	return page.Page{Title: input.Printable(title), Subtitle: input.Printable(v.subject()), Findings: findings,
		Charts: charts, Table: v.recordTable(), Footer: footer}
}

// recordTable has a row for each record, with a column for each key that varies.
func (v *view) recordTable() page.Table {
	t := page.Table{Title: "Records", Rows: make([][]any, len(v.records))}
	var cells []func(row int, r *results.Record) any
	add := func(name string, kind page.Kind, detail bool, cell func(row int, r *results.Record) any) {
		t.Columns, cells = append(t.Columns, page.Column{Name: name, Kind: kind, Detail: detail}), append(cells, cell)
	}
	text := func(name string, detail bool, cell func(r *results.Record) string) {
		add(name, page.Text, detail, func(_ int, r *results.Record) any { return input.Printable(cell(r)) })
	}
	text("case", len(v.axes) > 0, func(r *results.Record) string { return r.Case.String() })
	text("target", true, func(r *results.Record) string { return r.Target.String() })
	layers := isLayerList(v.axes)
	if layers {
		text("layer", false, func(r *results.Record) string { return v.layerName(&r.Case) })
	}
	for _, d := range v.axes {
		switch {
		case layers && shapesLayer(d):
		case d.Numbers != nil:
			add(d.Key, page.Number, false, func(row int, _ *results.Record) any { return position(d, row) })
		default:
			add(d.Key, page.Text, false, func(row int, _ *results.Record) any { return input.Printable(d.Of(row)) })
		}
	}
	text("status", false, func(r *results.Record) string { return string(r.Status) })
	for _, m := range metrics {
		if kind := map[chart.Unit]page.Kind{chart.Bytes: page.Bytes, chart.Millis: page.Millis,
			chart.Rate: page.Number}[m.unit]; m == peak || m == workspace || v.has(m) {
			add(m.Name, kind, m != peak && m != workspace && m != duration, func(_ int, r *results.Record) any {
				if value, known := m.Of(r); known {
					return value
				}
				return nil
			})
		}
		if m == peak && v.any(peak.IsLowerBound) {
			text("peak_is", false, func(r *results.Record) string { return string(r.PeakIs) })
		}
	}
	text("backend", false, func(r *results.Record) string { return string(r.Backend) })
	text("engine", false, func(r *results.Record) string { return r.Engine() })
	text("tensor_cores", false, func(r *results.Record) string { return r.Get("tensor_cores") })
	text("evidence", false, func(r *results.Record) string { return string(r.Evidence) })
	text("plan", true, planText)
	text("at the peak", true, allocationText)
	text("why", true, func(r *results.Record) string {
		if r.Rule == nil {
			return phrase.Sentence(r.Reason)
		}
		return strings.TrimSpace(phrase.Sentence(r.Rule.Text) + " " + phrase.Sentence(r.Reason))
	})
	text("warnings", true, func(r *results.Record) string { return strings.Join(r.Warnings, "; ") })
	add("The command that explains it", page.Command, true,
		func(_ int, r *results.Record) any { return cmdline.Command("explain", r.Case, r.Target) })
	for row := range v.records {
		t.Rows[row] = make([]any, len(cells))
		for i, cell := range cells {
			t.Rows[row][i] = cell(row, &v.records[row])
		}
	}
	return t
}

func planText(r *results.Record) string {
	if r.Backend == results.BackendNative {
		return ""
	}
	if len(r.Steps) < 2 {
		return string(r.Algorithm)
	}
	steps := make([]string, len(r.Steps))
	for i, step := range r.Steps {
		steps[i] = fmt.Sprint(step.Pass, " ", cmp.Or(step.Algorithm, "unknown"))
	}
	return strings.Join(steps, ", ")
}

func allocationText(r *results.Record) string {
	var buffers []string
	for _, a := range r.Allocations {
		if a.Bytes == nil {
			buffers = append(buffers, a.Name+" unknown")
		} else if !a.NotAtPeak {
			buffers = append(buffers, a.Name+" "+units.Bytes(*a.Bytes))
		}
	}
	return phrase.List(buffers, 12)
}

// report is a comparison's page. Its table tells how each record differs from the one before it.
func (d *diff) report(title string, drawing *canvas.Canvas) page.Page {
	p := d.page(title, d.findings(), drawing)
	verdicts, details := make([][]string, len(d.records)), make([][]string, len(d.records))
	for way, changes := range [...][]results.Change{d.Regressions, d.Improvements, d.Unclear} {
		word := [...]string{"worse", "better", "unclear"}[way]
		for _, group := range results.ByPair(changes) {
			if rows, drawn := d.pairs[group[0].Pair]; drawn {
				verdicts[rows[1]] = append(verdicts[rows[1]], word)
				details[rows[1]] = append(details[rows[1]], words.Summary(group))
			}
		}
	}
	at := slices.IndexFunc(p.Table.Columns, func(c page.Column) bool { return c.Name == "status" })
	p.Table.Columns = slices.Insert(p.Table.Columns, at, page.Column{Name: "change", Kind: page.Text},
		page.Column{Name: "what changes", Kind: page.Text, Detail: true})
	for row := range p.Table.Rows {
		p.Table.Rows[row] = slices.Insert(p.Table.Rows[row], at, any(strings.Join(verdicts[row], " and ")),
			any(strings.Join(details[row], ", ")))
	}
	return p
}
