// Package compare compares two saved reports of `convcliff model`, and names the layers that changed.
//
// Layers are paired by their names. Package results then says what is worse, and what fails a gate,
// for the whole run and for each pair of convolutions.
package compare

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Comparison is what changed from one report to another. It is the JSON of `compare` on two reports.
type Comparison struct {
	Old Run `json:"old"`
	New Run `json:"new"`
	// Changes are those of the whole run: its status and its peak.
	Changes []Change `json:"changes"`
	// Layers are those that changed: the ones that got worse first, in order of harm.
	Layers    []Layer     `json:"layers"`
	Unchecked warning.Set `json:"unchecked"`
	// MinChangeBytes is the least change of memory that counts.
	MinChangeBytes int64 `json:"min_change_bytes"`
	// Gate is nil unless one was asked for.
	Gate *Verdict `json:"gate"`
}

// A Verdict is a gate's answer.
type Verdict struct {
	Passed bool `json:"passed"`
	// Failures counts the changes that fail it.
	Failures int `json:"failures"`
}

// A Change is one metric that differs.
type Change struct {
	// Metric is one that records are compared on, or for a layer also "case", "output_bytes" or "held_bytes".
	Metric string `json:"metric"`
	// Direction is "worse", "better" or "unclear".
	Direction string `json:"direction"`
	Old       any    `json:"old"`
	New       any    `json:"new"`
	Text      string `json:"text"`
	FailsGate bool   `json:"fails_gate"`
}

// The directions.
const (
	worse   = "worse"
	better  = "better"
	unclear = "unclear"
)

// feltByModel is what a gate checks unless it names its metrics. A workspace counts only as far as it moves the peak.
var feltByModel = []string{results.MetricStatus, results.MetricPeak, results.MetricBackend, results.MetricTensorCores}

// A standard says which differences are listed, and which of those fail.
type standard struct {
	gate      *results.Gate // or nil
	minChange int64
}

// Compare compares two reports. The gate is nil, or valid. minChange is as a [results.Matching]'s.
func Compare(before, after *report.Report, gate *results.Gate, minChange int64) *Comparison {
	if gate != nil && len(gate.On) == 0 {
		gate = new(*gate)
		gate.On = feltByModel
	}
	s := standard{gate, cmp.Or(minChange, units.MiB)}
	c := &Comparison{Old: runOf(before), New: runOf(after), MinChangeBytes: s.minChange}
	c.Changes, _, _ = s.changesOf(c.Old.record(), c.New.record())
	c.Layers = s.changedLayers(before, after)
	for _, doubt := range c.Old.doubts() {
		c.Unchecked.Add("the old report: " + doubt)
	}
	for _, doubt := range c.New.doubts() {
		c.Unchecked.Add("the new report: " + doubt)
	}
	if gate == nil {
		return c
	}
	if slices.ContainsFunc(gate.On, isTime) {
		c.Unchecked.Add("a model's report has no time")
	}
	inLayers := each.Sum(c.Layers, func(l Layer) int { return failuresIn(l.Changes) })
	c.Gate = &Verdict{Failures: failuresIn(c.Changes) + inLayers}
	c.Gate.Passed = gate.Passes(c.Gate.Failures > 0, c.Unchecked)
	return c
}

func isTime(metric string) bool { return usererr.Fold(metric) == results.MetricTime }

func failuresIn(changes []Change) int {
	return len(each.Keep(changes, func(c Change) bool { return c.FailsGate }))
}

// changesOf compares two records, and gives the cause of their first difference, with the passes behind it.
func (s standard) changesOf(before, after *results.Record) (changes []Change, cause string,
	passes []results.PassChange) {
	changes, passes = []Change{}, []results.PassChange{}
	add := func(direction string, found []results.Change) {
		for _, change := range found {
			changes = append(changes, Change{
				Metric: change.Metric, Direction: direction, Old: change.Old, New: change.New,
				Text:      words.Summary([]results.Change{change}),
				FailsGate: direction == worse && s.gate != nil && s.gate.FailsOn(change),
			})
			if cause == "" {
				cause, passes = change.Cause, change.Passes
			}
		}
	}
	regressions, improvements, others := results.Pair{Before: before, After: after}.Changes(s.minChange)
	add(worse, regressions)
	add(better, improvements)
	add(unclear, others)
	return changes, cause, passes
}

// sizeChange returns the change of one of a layer's own sizes, or none if it moved too little.
// The gate leaves these to the peak.
func (s standard) sizeChange(metric, name string, old, now int64) []Change {
	if units.Distance(old, now) < s.minChange {
		return nil
	}
	direction := phrase.Either(now < old, better, worse)
	text := name + " " + units.Bytes(old) + " → " + units.Bytes(now)
	return []Change{{Metric: metric, Direction: direction, Old: old, New: now, Text: text}}
}
