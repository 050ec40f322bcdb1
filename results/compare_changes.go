package results

import (
	"cmp"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

// Smaller differences than these are no news.
const (
	floorBytes     = units.MiB
	floorMS        = 0.005
	floorTimeRatio = 1.05
)

// The metrics that are compared. Each is a key of a record.
const (
	MetricStatus      = "status"
	MetricBackend     = "backend"
	MetricTensorCores = "tensor_cores"
	MetricTime        = "time"
	MetricPeak        = "peak_bytes"
	MetricWorkspace   = "workspace_bytes"
)

// A Change is one metric of one pair that differs.
type Change struct {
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
	OldTarget Target    `json:"old_target"`
	NewTarget Target    `json:"new_target"`

	Pair `json:"-"`
}

// growth returns how much a figure grew, as a share of the old one, which is
// infinite from 0. It is infinite too for a change of status, back end or tensor cores.
func (c *Change) growth() float64 {
	if c.Ratio == nil {
		return math.Inf(1)
	}
	return *c.Ratio - 1
}

// weight orders changes of one direction: status, back end and tensor cores, then the figure that moves most.
func (c *Change) weight() float64 {
	if rank := slices.Index([]string{MetricTensorCores, MetricBackend, MetricStatus}, c.Metric); rank >= 0 {
		return 1000 * float64(rank+1)
	}
	if c.Metric == MetricWorkspace { // Against the peak, or a workspace that was 0 would always lead.
		moved := math.Abs(float64(c.New.(int64) - c.Old.(int64)))
		return math.Log2(1 + moved/float64(max(min(figure(c.Before.PeakBytes), figure(c.After.PeakBytes)), floorBytes)))
	}
	return min(math.Abs(math.Log2(1+c.growth())), 100)
}

// A direction is how a change is judged.
type direction int

const (
	worse direction = iota
	better
	unclear
)

func worseIf(bad bool) direction {
	if bad {
		return worse
	}
	return better
}

// judge weighs a change by whether each side is the good one. From one bad side to another is unclear.
func judge(before, after bool) direction {
	if before == after {
		return unclear
	}
	return worseIf(before)
}

func (c *Comparison) findChanges() {
	type ranked struct {
		changes []Change
		weight  float64
	}
	var groups [3][]ranked
	var counts [3]int
	for _, pair := range c.Pairs {
		for way, changes := range pair.changes() {
			if len(changes) == 0 {
				continue
			}
			group := ranked{changes: changes}
			for i := range changes {
				group.weight += changes[i].weight()
			}
			groups[way], counts[way] = append(groups[way], group), counts[way]+len(changes)
		}
	}
	for way, list := range [...]*[]Change{worse: &c.Regressions, better: &c.Improvements, unclear: &c.Unclear} {
		slices.SortStableFunc(groups[way], func(a, b ranked) int { return cmp.Compare(b.weight, a.weight) })
		*list = make([]Change, 0, counts[way])
		for _, group := range groups[way] {
			*list = append(*list, group.changes...)
		}
	}
}

// changes lists a pair's differences by direction.
func (p Pair) changes() (found [3][]Change) {
	a, b := p.Before, p.After
	why := ""
	add := func(way direction, metric string, old, now any, ratio float64) *Change {
		if p.methodsDiffer() {
			way, why = unclear, methodsDifferText
		} else if why == "" {
			why = p.cause()
		}
		change := Change{Case: b.Case, Metric: metric, Old: old, New: now, Cause: why, OldTarget: a.Target, NewTarget: b.Target, Pair: p}
		if !math.IsNaN(ratio) && !math.IsInf(ratio, 0) {
			change.Ratio = &ratio
		}
		found[way] = append(found[way], change)
		return &found[way][len(found[way])-1]
	}
	none := math.NaN()
	if a.Status != b.Status {
		add(judge(a.Status == OK, b.Status == OK), MetricStatus, string(a.Status), string(b.Status), none)
	}
	if a.Backend != b.Backend && a.Backend != "" && b.Backend != "" {
		add(judge(a.Backend == BackendCuDNN, b.Backend == BackendCuDNN), MetricBackend, string(a.Backend), string(b.Backend), none)
	}
	if differ(a.TensorCores, b.TensorCores) {
		add(worseIf(*a.TensorCores), MetricTensorCores, *a.TensorCores, *b.TensorCores, none)
	} else if len(a.Steps) == len(b.Steps) {
		for i, old := range a.Steps {
			if now := b.Steps[i]; old.Pass == now.Pass && differ(old.TensorCores, now.TensorCores) {
				add(worseIf(*old.TensorCores), MetricTensorCores, *old.TensorCores, *now.TensorCores, none).Step = old.Pass
			}
		}
	}
	if a.timed() && b.timed() {
		if x, y := a.Time.MedianMS, b.Time.MedianMS; math.Abs(y-x) >= floorMS && max(x, y) >= min(x, y)*floorTimeRatio {
			way := unclear
			if timesDiffer(a.Time, b.Time) {
				way = worseIf(y > x)
			}
			add(way, MetricTime, x, y, y/x)
		}
	}
	if x, y := figure(a.PeakBytes), figure(b.PeakBytes); moved(x, y) {
		way := worseIf(y > x)
		if way == worse && a.PeakIs == PeakAtLeast || way == better && b.PeakIs == PeakAtLeast {
			way = unclear // The smaller is only a lower bound.
		}
		add(way, MetricPeak, x, y, float64(y)/float64(x))
	}
	if x, y := figure(a.WorkspaceBytes), figure(b.WorkspaceBytes); moved(x, y) {
		add(worseIf(y > x), MetricWorkspace, x, y, float64(y)/float64(x))
	}
	return found
}

func differ(a, b *bool) bool { return a != nil && b != nil && *a != *b }

func moved(x, y int64) bool { return x >= 0 && y >= 0 && max(x, y)-min(x, y) >= floorBytes }

func (r *Record) timed() bool { return r.Time != nil && r.Time.MedianMS > 0 }
