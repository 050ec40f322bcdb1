package results

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
)

// A Gate decides whether a comparison may pass in CI.
type Gate struct {
	// Over is the growth of a figure that is allowed: 0.1 for 10%. Any loss of
	// tensor cores, of cuDNN or of the status ok fails, whatever Over is.
	Over float64
	// On lists the metrics to check, with or without "_bytes". Empty means all.
	On []string
	// AllowUnknown lets the gate pass although something could not be checked.
	AllowUnknown bool
}

// A Verdict is a gate's answer. No list in it is nil.
type Verdict struct {
	// Passed is true if nothing failed, and all was checked or the gate allows otherwise.
	Passed   bool     `json:"passed"`
	Failures []Change `json:"failures"`
	// FailedCases counts the pairs that fail, even where Failures is cut short.
	FailedCases int `json:"failed_cases"`
	// Unchecked says what the gate could not check, and for how many cases.
	Unchecked warning.Set `json:"unchecked"`
}

// allMetrics are the outcomes that are compared, and then the figures.
var allMetrics = func() []string {
	metrics := []string{MetricStatus, MetricBackend, MetricTensorCores}
	for _, f := range figures {
		if f.floor > 0 {
			metrics = append(metrics, f.Key)
		}
	}
	return metrics
}()

// Validate returns an error if Over is negative, or On names what is no metric.
func (g Gate) Validate() error {
	_, err := g.metrics()
	return err
}

func (g Gate) metrics() ([]string, error) {
	if !(g.Over >= 0) {
		return nil, usererr.Errorf("the growth that is allowed must be 0 or more")
	}
	if len(g.On) == 0 {
		return allMetrics, nil
	}
	var metrics []string
	named := each.Keep(allMetrics, func(metric string) bool { return metric != MetricPeakHigh })
	short := each.Map(named, func(metric string) string { return strings.TrimSuffix(metric, "_bytes") })
	for _, word := range g.On {
		i := slices.Index(short, strings.TrimSuffix(usererr.Fold(word), "_bytes"))
		if i < 0 {
			return nil, usererr.Unknown("metric", word, short)
		}
		if metrics = append(metrics, named[i]); named[i] == MetricPeak { // A real run may reach either.
			metrics = append(metrics, MetricPeakHigh)
		}
	}
	return metrics, nil
}

// Check applies a gate to the comparison's Pairs. The error is that of [Gate.Validate].
func (c *Comparison) Check(g Gate) (Verdict, error) {
	before, after := NewTable(nil), NewTable(nil)
	m := &Matching{
		MinChange: c.MinChangeBytes,
		sides:     []side{{table: before}, {table: after}},
		onlyOld:   make([]place, len(c.OnlyOld)), onlyNew: make([]place, len(c.OnlyNew)),
	}
	before.gaps = c.Gaps
	for i, p := range c.Pairs {
		before.Add(p.Before, 0)
		after.Add(p.After, 0)
		m.pairs = append(m.pairs, match{0, int32(i), int32(i)})
	}
	return m.Check(g, c)
}

// Check applies a gate to all of the matching. Its Failures are those among a comparison's Regressions.
// The error is that of [Gate.Validate].
func (m *Matching) Check(g Gate, c *Comparison) (Verdict, error) {
	metrics, err := g.metrics()
	if err != nil {
		return Verdict{}, err
	}
	failed, notes := m.checkPairs(g, metrics)
	return Verdict{
		Passed: g.Passes(failed > 0, notes.Doubts()), Failures: append([]Change{}, each.Keep(c.Regressions, g.FailsOn)...),
		FailedCases: failed, Unchecked: notes.Doubts(),
	}, nil
}

// Passes is the one rule of every gate: nothing failed, and nothing is in doubt unless that is allowed.
func (g Gate) Passes(hasFailed bool, doubts []string) bool {
	return !hasFailed && (g.AllowUnknown || len(doubts) == 0)
}

// FailsOn reports whether a change for the worse fails a valid gate.
func (g Gate) FailsOn(regression Change) bool {
	metrics, _ := g.metrics()
	return slices.Contains(metrics, regression.Metric) && (regression.Ratio == nil || g.isPast(*regression.Ratio-1))
}

// isPast has a margin, which keeps growth of exactly 10% from passing 0.1 by a rounding error.
func (g Gate) isPast(growth float64) bool { return growth > g.Over+1e-12 }

// checkPairs counts the pairs that fail a gate on some metrics, and lists as doubts all that it could not check.
func (m *Matching) checkPairs(g Gate, metrics []string) (failed int, notes warning.List) {
	var doubts phrase.Tally
	doubts.AddMany("missing from the new records", len(m.onlyOld))
	doubts.AddMany("missing from the old records", len(m.onlyNew))
	var deltas []delta
	for _, p := range m.pairs {
		a, b := m.rowsOf(p)
		deltas = appendDeltas(deltas[:0], &a, &b, m.MinChange)
		fails := false
		for _, d := range deltas {
			past := slices.Contains(metrics, d.metric) && g.isPast(d.growth())
			fails = fails || past && d.way == worse
			if past && d.way == unclear && d.figure == timeFigure {
				doubts.Add("a time grew past the limit, but its samples are too few or too noisy to be sure")
			}
		}
		if fails {
			failed++
		}
	}
	compared := false
	for p, count := range m.classPairs() {
		compared = compared || p.before.Status != Invalid
		for _, reason := range p.doubts(metrics, len(g.On) > 0) {
			doubts.AddMany(phrase.Printable(reason), count)
		}
	}
	for _, text := range append(doubts.Lines("case", -1), m.gaps()...) {
		notes.AddDoubt("%s", text)
	}
	if !compared {
		notes.AddDoubt("no matched case is a valid convolution")
	}
	return failed, notes
}

// doubts lists what keeps some pairs from being checked. named says whether the user chose the metrics.
func (p classPair) doubts(metrics []string, named bool) []string {
	reasons := append(p.before.doubts(metrics), p.after.doubts(metrics)...)
	if p.methodsDiffer() {
		reasons = append(reasons, methodsDifferText)
	}
	bothRan := p.before.Status == OK && p.after.Status == OK
	timeIsMissing := p.timed[0] != p.timed[1] || !p.timed[0] && named
	if bothRan && timeIsMissing && slices.Contains(metrics, MetricTime) {
		reasons = append(reasons, "a time was not measured")
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}
