// Package plot draws records, comparisons, timelines and models. Package plots is its public face.
//
// Records become a view, which finds their axes and cliffs. A kind of chart is chosen for it, and laid out with
// package chart on a canvas. That is saved as SVG or PNG, or goes into a page with the findings and the tables.
package plot

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// Options are plots.Options, which documents them.
type Options struct {
	Kind, X, Y   string
	By           []string
	Scale, Title string
}

var kinds = []string{"line", "bars", "heatmap", "history", "plans"}

// Save draws the records to path, in the format that its extension names: .svg
// or .png for a chart, .html for a report. It replaces an existing file, and
// leaves that as it was if it fails. Invalid records are left out.
func Save(path string, records []results.Record, o Options) error {
	if err := CheckPath(path); err != nil {
		return err
	}
	v, err := newView(records)
	if err != nil {
		return err
	}
	r, err := v.request(o)
	if err != nil {
		return err
	}
	return save(path, r, v.draw, v.report)
}

// A request is Options, checked against the records.
type request struct {
	kind    string
	x       *results.Column
	by      []*results.Column
	metrics []*metric // nil if none was named
	scale   string
	title   string
	only    []int // the rows of a chart of bars; nil for all
	narrow  bool  // it is for a phone
}

func (r request) width() float64 {
	if r.narrow {
		return chart.Narrow
	}
	return chart.Wide
}

func (v *view) request(o Options) (r request, err error) {
	r = request{kind: usererr.Fold(o.Kind), scale: usererr.Fold(o.Scale), title: o.Title}
	if r.kind != "" && !slices.Contains(kinds, r.kind) {
		return r, usererr.Unknown("kind of chart", o.Kind, kinds)
	}
	if r.scale != "" && r.scale != "linear" && r.scale != "log" {
		return r, usererr.Unknown("scale", o.Scale, []string{"linear", "log"})
	}
	if o.X != "" {
		if r.x, err = v.dimension(o.X); err != nil {
			return r, err
		}
	}
	by := o.By
	if o.Y != "" && results.IsKey(usererr.Fold(o.Y), results.CaseKey, results.TargetKey) {
		if r.kind != "" && r.kind != "heatmap" {
			return r, usererr.Errorf("y is the key %s, which makes a heat map, and the kind is %s", o.Y, r.kind)
		}
		r.kind, by = "heatmap", append([]string{o.Y}, by...)
	} else if r.metrics, err = v.parseMetrics(o.Y); err != nil {
		return r, err
	}
	for _, key := range by {
		d, err := v.dimension(key)
		if err != nil {
			return r, err
		}
		if r.x != nil && r.x.Key == d.Key {
			return r, usererr.Errorf("%s is along the bottom, so it cannot also tell series or rows apart", d.Key)
		}
		r.by = append(without(r.by, d), d)
	}
	return r, nil
}

// logScale reports whether to use a log scale, given whether the values call for one.
func (r request) logScale(wide bool) bool { return r.scale == "log" || r.scale == "" && wide }

func (v *view) draw(r request) (*canvas.Canvas, error) {
	if r.kind == "" {
		r.kind = v.chooseKind(r)
	}
	switch r.kind {
	case "line":
		return v.lineChart(r)
	case "heatmap":
		return v.heatChart(r)
	case "history":
		return v.historyChart(r)
	case "plans":
		return v.plansChart(r)
	}
	return v.barChart(r), nil
}

// A drawer draws one chart, at the width that the request asks for.
type drawer func(request) (*canvas.Canvas, error)

// drawForPage draws a chart at both of a page's widths.
func drawForPage(r request, draw drawer) (c page.Chart, err error) {
	c.Wide, err = draw(r)
	if err != nil {
		return c, err
	}
	r.narrow = true
	c.Narrow, err = draw(r)
	return c, err
}

// save writes a page, or else one chart as PNG or SVG, to a path that has been checked.
func save(path string, r request, draw drawer, report func(request) (page.Page, error)) error {
	if extension(path) == ".html" {
		p, err := report(r)
		if err != nil {
			return err
		}
		return output.Write(path, p.Write)
	}
	c, err := draw(r)
	if err != nil {
		return err
	} else if extension(path) == ".png" {
		return output.Write(path, c.WritePNG)
	}
	return output.Write(path, c.WriteSVG)
}

// saveChart is [save] for a chart that can always be drawn, and whose page has no other.
func saveChart(path string, r request, chart func(request) *canvas.Canvas, p page.Page) error {
	draw := drawer(func(r request) (*canvas.Canvas, error) { return chart(r), nil })
	return save(path, r, draw, func(r request) (page.Page, error) {
		both, err := drawForPage(r, draw)
		p.Title, p.Charts = cmp.Or(p.Title, both.Wide.Title), []page.Chart{both}
		return p, err
	})
}
