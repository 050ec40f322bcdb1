package results

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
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
	// Unchecked says what the gate could not check, and for how many cases.
	Unchecked []string `json:"unchecked"`
}

var allMetrics = []string{MetricStatus, MetricBackend, MetricTensorCores, MetricTime, MetricPeak, MetricWorkspace}

// Validate returns an error if Over is negative, or On names what is no metric.
func (g Gate) Validate() error {
	_, err := g.metrics()
	return err
}

func (g Gate) metrics() ([]string, error) {
	if !(g.Over >= 0) {
		return nil, input.Errorf("the growth that is allowed must be 0 or more")
	}
	if len(g.On) == 0 {
		return allMetrics, nil
	}
	var metrics, short []string
	for _, metric := range allMetrics {
		short = append(short, strings.TrimSuffix(metric, "_bytes"))
	}
	for _, word := range g.On {
		i := slices.Index(short, strings.TrimSuffix(input.Fold(word), "_bytes"))
		if i < 0 {
			return nil, input.Unknown("metric", word, short)
		}
		metrics = append(metrics, allMetrics[i])
	}
	return metrics, nil
}

// Check applies a gate. The error is that of [Gate.Validate].
func (c *Comparison) Check(g Gate) (Verdict, error) {
	metrics, err := g.metrics()
	if err != nil {
		return Verdict{}, err
	}
	// The margin keeps growth of exactly 10% from passing 0.1 by a rounding error.
	past := func(change *Change) bool {
		return slices.Contains(metrics, change.Metric) && change.growth() > g.Over+1e-12
	}
	v := Verdict{Failures: []Change{}}
	for i := range c.Regressions {
		if past(&c.Regressions[i]) {
			v.Failures = append(v.Failures, c.Regressions[i])
		}
	}
	var doubts counter
	for range c.OnlyOld {
		doubts.add("missing from the new records")
	}
	for range c.OnlyNew {
		doubts.add("missing from the old records")
	}
	for i := range c.Unclear {
		if change := &c.Unclear[i]; change.Metric == MetricTime && past(change) {
			doubts.add("a time grew past the limit, but its samples are too few or too noisy to be sure")
		}
	}
	compared := false
	for _, p := range c.Pairs {
		compared = compared || p.Before.Status != Invalid
		reasons := append(p.Before.doubts(metrics), p.After.doubts(metrics)...)
		if p.methodsDiffer() {
			reasons = append(reasons, methodsDifferText)
		}
		if bothRan := p.Before.Status == OK && p.After.Status == OK; bothRan && slices.Contains(metrics, MetricTime) {
			if a, b := p.Before.timed(), p.After.timed(); a != b || !a && len(g.On) > 0 {
				reasons = append(reasons, "a time was not measured")
			}
		}
		slices.Sort(reasons)
		for _, reason := range slices.Compact(reasons) {
			doubts.add(reason)
		}
	}
	v.Unchecked = append(doubts.lines("case"), c.Gaps...)
	if !compared {
		v.Unchecked = append(v.Unchecked, "no matched case is a valid convolution")
	}
	v.Passed = len(v.Failures) == 0 && (g.AllowUnknown || len(v.Unchecked) == 0)
	return v, nil
}
