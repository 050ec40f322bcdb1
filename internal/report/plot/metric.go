package plot

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A metric is a figure as charts draw it.
type metric struct {
	*results.Figure
	unit chart.Unit
}

var (
	peak, workspace, duration = newMetric("peak"), newMetric("workspace"), newMetric("time")
	peakHigh                  = newMetric("peak_high")
	// metrics has every figure, the usual ones first.
	metrics = func() []*metric {
		list := []*metric{peak, workspace, duration, peakHigh}
		for _, f := range results.Figures() {
			if !slices.ContainsFunc(list, func(m *metric) bool { return m.Figure == f }) {
				list = append(list, newMetric(f.Name))
			}
		}
		return list
	}()
)

func newMetric(name string) *metric {
	f := results.FigureNamed(name)
	return &metric{f, map[results.Unit]chart.Unit{results.Bytes: chart.Bytes,
		results.Milliseconds: chart.Millis, results.TFLOPS: chart.Rate}[f.Unit]}
}

// spell gives a record's figure as tables do, but a time or a speed as briefly as an axis does.
func (m *metric) spell(r *results.Record) string {
	if value, known := m.Of(r); known && m.Unit != results.Bytes {
		return m.unit.Spell(value)
	}
	return words.Figure(m.Figure, r)
}

func (v *view) span(m *metric, rows []int) (s chart.Span) {
	for _, row := range rows {
		if value, known := m.Of(&v.records[row]); known {
			s.Add(value)
		}
	}
	return s
}

// figure returns a function that gives a row's figure, or -1 if it is unknown.
func (v *view) figure(m *metric) func(row int) float64 {
	return func(row int) float64 {
		if value, known := m.Of(&v.records[row]); known {
			return value
		}
		return -1
	}
}

func (v *view) has(m *metric) bool {
	return v.any(func(r *results.Record) bool { _, known := m.Of(r); return known })
}

// parseMetrics reads a list of figures, by their short names or their keys in a record.
func (v *view) parseMetrics(list string) ([]*metric, error) {
	var found []*metric
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name := usererr.Fold(word)
		if slices.Contains([]string{"time_ms", "time.median_ms"}, name) {
			name = duration.Name
		}
		i := slices.IndexFunc(metrics, func(m *metric) bool { return m.Figure == results.FigureNamed(name) })
		if i < 0 {
			return nil, usererr.Unknown("figure", word, each.Map(metrics, func(m *metric) string { return m.Name }))
		}
		if !v.has(metrics[i]) {
			return nil, usererr.Errorf("no record has a figure for %s: %s", metrics[i].Name, metrics[i].Absent)
		}
		if !slices.Contains(found, metrics[i]) {
			found = append(found, metrics[i])
		}
	}
	return found, nil
}

// metric returns the figure of a chart that shows only one.
func (r request) metric() *metric {
	if len(r.metrics) > 0 {
		return r.metrics[0]
	}
	return peak
}
