package plot

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/results"
)

// chooseKind picks the chart that suits the records, and what of the request is given.
func (v *view) chooseKind(r request) string {
	x := r.x
	if x == nil {
		x = v.longestAxis(r.by...)
	}
	switch {
	case x != nil && x.Numbers != nil:
		if y := v.longestAxis(x); y != nil && r.by == nil && min(len(x.Values), v.run(y)) > chart.MaxSeries {
			return "heatmap"
		}
		return "line"
	case x != nil && isVersion(x) && len(x.Values) > 2, x == nil && v.versionAxis(r.by...) != nil:
		return "history"
	case x == nil && r.metrics == nil && len(v.records) <= mostPlanCases && v.any(hasPlans):
		return "plans"
	case r.by == nil && slices.ContainsFunc(v.upgrades(), func(d *diff) bool { return x == nil || x == d.side }):
		return "history"
	}
	return "bars"
}

func hasPlans(r *results.Record) bool { return len(r.Plans) > 0 }

// longestAxis returns the numeric axis along which records line up best, or nil if they make no lines of three.
func (v *view) longestAxis(except ...*results.Column) (longest *results.Column) {
	most := 2
	for _, d := range without(v.axes, except...) {
		if d.Numbers == nil || len(d.Values) <= most {
			continue
		}
		if n := v.run(d); n > most {
			longest, most = d, n
		}
	}
	return longest
}

// run returns how many records lie on the line along d that a typical record is on.
func (v *view) run(d *results.Column) int {
	squares := 0
	for _, line := range results.Group(v.rows, without(v.axes, d)) {
		squares += len(line) * len(line)
	}
	return squares / len(v.rows)
}

// versionAxis returns whichever of torch and cudnn has more values, if that is three or more.
func (v *view) versionAxis(except ...*results.Column) (found *results.Column) {
	for _, d := range without(v.axes, except...) {
		if isVersion(d) && len(d.Values) > 2 && (found == nil || len(d.Values) > len(found.Values)) {
			found = d
		}
	}
	return found
}

// upgrades returns the comparison along each axis of versions whose values share a case.
func (v *view) upgrades() (list []*diff) {
	for _, d := range v.axes {
		if isVersion(d) && v.diffAlong(d) != nil {
			list = append(list, v.diffAlong(d))
		}
	}
	return list
}

// anyAxis returns the best that there is for a chart that must have an axis, or nil if nothing varies.
func (v *view) anyAxis(except ...*results.Column) *results.Column {
	if d := cmp.Or(v.longestAxis(except...), v.versionAxis(except...)); d != nil {
		return d
	}
	if left := without(v.axes, except...); len(left) > 0 {
		return slices.MaxFunc(left, func(a, b *results.Column) int { return len(a.Values) - len(b.Values) })
	}
	return nil
}

// chooseSeries picks the dimensions that make the series of a panel: all of
// them if they fit, else the one that is most worth seeing side by side.
func (v *view) chooseSeries(dims []*results.Column) []*results.Column {
	if len(results.Group(v.rows, dims)) <= chart.MaxSeries {
		return dims
	}
	worth := func(d *results.Column) int {
		if len(d.Values) > chart.MaxSeries {
			return -1
		}
		return 10*(1+slices.Index([]string{"layout", "dtype", "device", "cudnn", "torch"}, d.Key)) + len(d.Values)
	}
	if d := slices.MaxFunc(dims, func(a, b *results.Column) int { return worth(a) - worth(b) }); worth(d) > 0 {
		return []*results.Column{d}
	}
	return nil
}
