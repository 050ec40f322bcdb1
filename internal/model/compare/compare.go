// Package compare compares two saved reports of `convcliff model`, and names the layers that changed.
//
// Layers are paired by their names. Package results then says what is worse, and what fails a gate,
// for the whole run and for each pair of convolutions.
package compare

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/model/report"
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
	// Layers are those that changed: the ones that got worse first, and then by how many bytes moved.
	Layers    []Layer     `json:"layers"`
	Unchecked warning.Set `json:"unchecked"`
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

// Compare compares two reports. The gate is nil, or valid.
func Compare(before, after *report.Report, gate *results.Gate) *Comparison {
	c := &Comparison{Old: runOf(before), New: runOf(after)}
	c.Changes, _ = changesOf(c.Old.record(), c.New.record(), gate)
	c.Layers = changedLayers(before, after, gate)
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
	c.Gate = &Verdict{Failures: failuresIn(c.Changes)}
	for _, l := range c.Layers {
		c.Gate.Failures += failuresIn(l.Changes)
	}
	c.Gate.Passed = c.Gate.Failures == 0 && (gate.AllowUnknown || len(c.Unchecked) == 0)
	return c
}

func isTime(metric string) bool { return usererr.Fold(metric) == results.MetricTime }

func failuresIn(changes []Change) (count int) {
	for _, change := range changes {
		if change.FailsGate {
			count++
		}
	}
	return count
}

// changesOf compares two records, and gives the cause of their differences.
func changesOf(before, after *results.Record, gate *results.Gate) (changes []Change, cause string) {
	changes = []Change{}
	add := func(direction string, found []results.Change) {
		for _, change := range found {
			changes = append(changes, Change{
				Metric: change.Metric, Direction: direction, Old: change.Old, New: change.New,
				Text:      words.Summary([]results.Change{change}),
				FailsGate: direction == worse && gate != nil && gate.FailsOn(change),
			})
			cause = cmp.Or(cause, change.Cause)
		}
	}
	regressions, improvements, others := results.Changes(before, after)
	add(worse, regressions)
	add(better, improvements)
	add(unclear, others)
	return changes, cause
}

// sizeChange returns the change of one of a layer's own sizes, or none if it moved by under 1 MiB.
// The gate leaves these to the peak.
func sizeChange(metric, name string, old, now int64) []Change {
	if distance(old, now) < units.MiB {
		return nil
	}
	direction := worse
	if now < old {
		direction = better
	}
	text := name + " " + units.Bytes(old) + " → " + units.Bytes(now)
	return []Change{{Metric: metric, Direction: direction, Old: old, New: now, Text: text}}
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
