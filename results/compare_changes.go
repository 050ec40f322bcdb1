package results

import (
	"cmp"
	"math"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
)

// The metrics that are compared. Each is a key of a record.
const (
	MetricStatus      = "status"
	MetricBackend     = "backend"
	MetricTensorCores = "tensor_cores"
	MetricTime        = "time"
	MetricPeak        = "peak_bytes"
	MetricPeakHigh    = "peak_high_bytes"
	MetricWorkspace   = "workspace_bytes"
)

// A Change is one metric of one pair that differs.
type Change struct {
	Name   Label     `json:"name,omitempty"`
	Case   conv.Case `json:"case"`
	Metric string    `json:"metric"`
	// Old and New are an int64 for bytes, a float64 for the median time in
	// milliseconds, a bool for tensor cores, and a string for the others.
	Old any `json:"old"`
	New any `json:"new"`
	// Ratio is New over Old. It is nil if they are no numbers, or Old is 0.
	Ratio *float64 `json:"ratio"`
	// Step is set where one pass of a training step changes, and the record's own key does not.
	Step      conv.Pass `json:"step,omitempty"`
	Cause     string    `json:"cause"`
	CauseCode string    `json:"cause_code"` // as in a [Cliff]
	// Passes are those behind the pair's changes in this direction, each with its plan on both sides.
	Passes    []PassChange `json:"passes"`
	OldTarget Target       `json:"old_target"`
	NewTarget Target       `json:"new_target"`

	// History is one of the comparison's Histories, or nil if the change has none.
	History *History `json:"-"`

	Pair `json:"-"`
}

// A delta is a change as rows show it.
type delta struct {
	way    direction
	metric string
	// figure is the place in figures of the one that moves from old to now, or -1 for a change of another metric.
	figure   int
	old, now float64
	step     int // of a training step that alone changes, or -1
}

// growth returns how much a figure grew, as a share of the old one, which is
// infinite from 0. It is infinite too for a change of status, back end or tensor cores.
func (d delta) growth() float64 {
	if d.figure < 0 {
		return math.Inf(1)
	}
	return d.now/d.old - 1
}

// A direction says whether a change is for the worse.
type direction int

const (
	worse direction = iota
	better
	unclear
)

// directionOf takes whether the old side and the new are good. From one bad side to another is unclear.
func directionOf(before, after bool) direction {
	switch {
	case before == after:
		return unclear
	case before:
		return worse
	}
	return better
}

// smallestNews returns the least by which a figure must move to be a change. minChange is as a [Matching]'s.
func (f *Figure) smallestNews(minChange int64) float64 {
	if f.Unit == Bytes {
		return cmp.Or(float64(max(minChange, 0)), f.floor)
	}
	return f.floor
}

// appendDeltas appends the differences between a pair's rows.
func appendDeltas(list []delta, a, b *row, minChange int64) []delta {
	start, x, y := len(list), a.class, b.class
	add := func(way direction, metric string, step int) {
		list = append(list, delta{way: way, metric: metric, figure: -1, step: step})
	}
	if x.Status != y.Status {
		add(directionOf(x.Status == OK, y.Status == OK), MetricStatus, -1)
	}
	if x.Backend != y.Backend && x.Backend != "" && y.Backend != "" {
		add(directionOf(x.Backend == BackendCuDNN, y.Backend == BackendCuDNN), MetricBackend, -1)
	}
	if differ(x.TensorCores, y.TensorCores) {
		add(directionOf(*x.TensorCores, *y.TensorCores), MetricTensorCores, -1)
	} else if len(x.Steps) == len(y.Steps) {
		for i := range x.Steps {
			if old, now := &x.Steps[i], &y.Steps[i]; old.Pass == now.Pass && differ(old.TensorCores, now.TensorCores) {
				add(directionOf(*old.TensorCores, *now.TensorCores), MetricTensorCores, i)
			}
		}
	}
	for i := range figures {
		f, old, now := &figures[i], a.figures[i], b.figures[i]
		isNews := f.floor > 0 && math.Abs(now-old) >= f.smallestNews(minChange) &&
			max(old, now) >= min(old, now)*f.floorRatio
		if !isNews {
			continue
		}
		way, smaller := worse, x
		if now < old {
			way, smaller = better, y
		}
		if f.IsLowerBound(smaller) || i == timeFigure && !timesDiffer(a.time, b.time) {
			way = unclear
		}
		list = append(list, delta{way, f.Key, i, old, now, -1})
	}
	if len(list) > start && classesOf(a, b).methodsDiffer() {
		for i := start; i < len(list); i++ {
			list[i].way = unclear
		}
	}
	return list
}

// deltasOf returns the differences between two rows that go in one direction.
func deltasOf(a, b *row, way direction, minChange int64) []delta {
	return each.Keep(appendDeltas(nil, a, b, minChange), func(d delta) bool { return d.way == way })
}

func metricsOf(deltas []delta) []string {
	return each.Map(deltas, func(d delta) string { return d.metric })
}

// changesOf puts into words the changes of the first few pairs in one direction.
func (m *Matching) changesOf(ranked []rankedPair, way direction, most int) ([]Change, error) {
	changes := []Change{}
	for _, r := range ranked[:min(len(ranked), most)] {
		pair, err := m.fetch(m.pairs[r.pair])
		if err != nil {
			return nil, err
		}
		changes = append(changes, pair.changes(way, m.MinChange)...)
	}
	return changes, nil
}

// Changes lists the pair's differences, whether or not its records are of one case. minChange is as a [Matching]'s.
func (p Pair) Changes(minChange int64) (regressions, improvements, others []Change) {
	return p.changes(worse, minChange), p.changes(better, minChange), p.changes(unclear, minChange)
}

// changes lists a pair's differences in one direction.
func (p Pair) changes(way direction, minChange int64) (changes []Change) {
	a, b := rowOf(p.Before), rowOf(p.After)
	deltas := deltasOf(&a, &b, way, minChange)
	metrics := metricsOf(deltas)
	if len(deltas) == 0 {
		return nil
	}
	shared := Change{Case: p.After.Case, OldTarget: p.Before.Target, NewTarget: p.After.Target, Pair: p}
	shared.Name = cmp.Or(p.After.Name, p.Before.Name)
	shared.Passes = ChangedPasses(p.Before, p.After, metrics...)
	shared.CauseCode, shared.Cause = cause(p.Before, p.After, metrics, shared.Passes)
	if classesOf(&a, &b).methodsDiffer() {
		shared.CauseCode, shared.Cause = causePlanning, methodsDifferText
	}
	for _, d := range deltas {
		c := shared
		c.Metric, c.Old, c.New = d.metric, d.valueIn(p.Before), d.valueIn(p.After)
		if d.step >= 0 {
			c.Step = p.Before.Steps[d.step].Pass
		}
		if d.figure >= 0 && d.old > 0 {
			c.Ratio = new(d.now / d.old)
		}
		changes = append(changes, c)
	}
	return changes
}

// valueIn returns the value of a delta's metric in a record, as a Change holds it.
func (d delta) valueIn(r *Record) any {
	switch {
	case d.figure >= 0 && figures[d.figure].Unit == Bytes:
		return figures[d.figure].Size(r)
	case d.figure >= 0:
		value, _ := figures[d.figure].Of(r)
		return value
	case d.step >= 0:
		return *r.Steps[d.step].TensorCores
	case d.metric == MetricTensorCores:
		return *r.TensorCores
	}
	return r.Get(d.metric)
}

func differ(a, b *bool) bool { return a != nil && b != nil && *a != *b }
