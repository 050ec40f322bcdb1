package plot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/results"
)

// report leads with any regressions between versions. Of its charts, the one that was asked for comes first,
// and then the others that the records can fill.
func (v *view) report(r request) (page.Page, error) {
	r.kind = cmp.Or(r.kind, v.chooseKind(r))
	title := r.title
	r.title = ""
	main, err := drawForPage(r, v.draw)
	if err != nil {
		return page.Page{}, err
	}
	upgrades := v.upgrades()
	p := v.page(main, upgrades...)
	p.Title = cmp.Or(title, main.Wide.Title)
	if i := slices.IndexFunc(upgrades, func(d *diff) bool { return len(d.Regressions) > 0 }); i >= 0 {
		p.Title = cmp.Or(title, upgrades[i].headline())
	}
	marks := v.allMarks()
	if len(marks) > 0 {
		p.Tables = slices.Insert(p.Tables, 0, v.cliffTable(marks))
	}
	notes, _ := annotate(marks, mostFindings)
	for _, extra := range v.extraCharts(r, notes) {
		drawings, err := drawForPage(extra, v.draw)
		if err != nil {
			return page.Page{}, err
		}
		p.Charts = append(p.Charts, drawings)
	}
	p.Findings, err = v.findings()
	return p, err
}

func (v *view) extraCharts(r request, notes []*note) (extras []request) {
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
	return extras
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

// page returns a page with one chart, the tables of some comparisons, and that of the records.
func (v *view) page(main page.Chart, diffs ...*diff) page.Page {
	p := page.Page{Subtitle: v.subject(), Charts: []page.Chart{main}, Footer: []string{v.targets(), v.evidence()}}
	for _, d := range diffs {
		for _, list := range []struct {
			way       way
			id, title string
			place     *[]*page.Table
		}{
			{worse, "regressions", "Regressions", &p.Leading},
			{better, "improvements", "Improvements", &p.Tables},
			{unclear, "unclear", "Unclear", &p.Tables},
		} {
			entries := d.entriesOf(list.way)
			if len(entries) == 0 {
				continue
			}
			t := d.changeTable(entries)
			t.ID, t.Title = list.id, list.title
			if len(diffs) > 1 {
				t.ID, t.Title = t.ID+"-"+d.By, t.Title+" by "+d.axisTitle(d.side)
			}
			*list.place = append(*list.place, t)
		}
	}
	p.Tables = append(p.Tables, v.recordTable(diffs))
	return p
}

// report is a comparison's page.
func (d *diff) report(r request, gate *results.Verdict) (page.Page, error) {
	drawings, err := drawForPage(r, d.draw)
	p := d.page(drawings, d)
	if p.Title = r.title; !strings.HasSuffix(p.Title, d.headline()) {
		p.Findings.Line("%s.", d.headline())
	}
	d.listing(gate).AddFindings(&p.Findings)
	return p, err
}
