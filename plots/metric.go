package plots

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/plots/internal/chart"
	"github.com/convcliff/convcliff/results"
)

// A metric is a figure of a record that can be drawn.
type metric struct {
	name, title string
	unit        chart.Unit
	bytes       func(*results.Record) *int64 // nil for time and speed
	absent      string                       // why no record may have it
}

const (
	noWorkspace = "cuDNN planned none of these cases (see `convcliff cudnn install`)"
	notMeasured = "only a sweep on a GPU (--device cuda:0) measures it"
)

var (
	peak      = &metric{"peak", "Peak memory", chart.Bytes, func(r *results.Record) *int64 { return r.PeakBytes }, "none of these cases can run"}
	workspace = &metric{"workspace", "Workspace", chart.Bytes, func(r *results.Record) *int64 { return r.WorkspaceBytes }, noWorkspace}
	duration  = &metric{"time", "Median time", chart.Millis, nil, notMeasured}
	speed     = &metric{"tflops", "Speed, in TFLOP/s", chart.Rate, nil, notMeasured}
	metrics   = []*metric{
		peak, workspace, duration, speed,
		{"reserved", "Reserved memory", chart.Bytes, func(r *results.Record) *int64 { return r.ReservedBytes }, "only PyTorch's allocator reserves memory"},
		{"device_peak", "Peak memory on the device", chart.Bytes, func(r *results.Record) *int64 { return r.DevicePeakBytes }, notMeasured},
	}
)

// of returns a record's figure, and whether it is known.
func (m *metric) of(r *results.Record) (float64, bool) {
	switch {
	case m == duration:
		return median(r.Time)
	case m == speed && r.TFLOPS != nil && *r.TFLOPS > 0 && *r.TFLOPS < 1e15:
		return *r.TFLOPS, true
	case m == speed:
		return 0, false
	}
	if n := m.bytes(r); n != nil && *n >= 0 {
		return float64(*n), true
	}
	return 0, false
}

func median(t *results.Time) (float64, bool) {
	if t == nil || !(t.MedianMS > 0 && t.MedianMS < 1e15) {
		return 0, false
	}
	return t.MedianMS, true
}

// lowerBound reports whether the record's figure leaves out a workspace that is unknown.
func (m *metric) lowerBound(r *results.Record) bool {
	return r.PeakIs == results.PeakAtLeast && m.againstCapacity()
}

// spell gives a record's figure as tables do.
func (m *metric) spell(r *results.Record) string {
	value, known := m.of(r)
	switch {
	case !known:
		return "unknown"
	case m.bytes == nil:
		return m.unit.Spell(value)
	case m.lowerBound(r):
		return "≥ " + units.Bytes(*m.bytes(r))
	}
	return units.Bytes(*m.bytes(r))
}

// againstCapacity reports whether the card's capacity belongs on the metric's scale.
func (m *metric) againstCapacity() bool { return m.unit == chart.Bytes && m != workspace }

func (v *view) span(m *metric, rows []int) (s chart.Span) {
	for _, row := range rows {
		if value, known := m.of(&v.records[row]); known {
			s.Add(value)
		}
	}
	return s
}

// figure returns a function that gives a row's figure, or -1 if it is unknown.
func (v *view) figure(m *metric) func(row int) float64 {
	return func(row int) float64 {
		if value, known := m.of(&v.records[row]); known {
			return value
		}
		return -1
	}
}

func (v *view) has(m *metric) bool {
	return v.any(func(r *results.Record) bool { _, known := m.of(r); return known })
}

// parseMetrics reads a list of figures, by their short names or their keys in a record.
func (v *view) parseMetrics(list string) ([]*metric, error) {
	var found []*metric
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name := strings.TrimSuffix(strings.TrimPrefix(input.Fold(word), "time."), "_bytes")
		if name == "median_ms" || name == "time_ms" {
			name = "time"
		}
		i := slices.IndexFunc(metrics, func(m *metric) bool { return m.name == name })
		if i < 0 {
			var names []string
			for _, m := range metrics {
				names = append(names, m.name)
			}
			return nil, input.Unknown("figure", word, names)
		}
		if !v.has(metrics[i]) {
			return nil, input.Errorf("no record has a figure for %s: %s", name, metrics[i].absent)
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
