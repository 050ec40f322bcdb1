package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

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

func (c *Comparison) findChanges() {
	type ranked struct {
		changes []Change
		weight  float64
	}
	var groups [3][]ranked
	for _, pair := range c.Pairs {
		for way, changes := range pair.changes() {
			if len(changes) == 0 {
				continue
			}
			group := ranked{changes: changes}
			for i := range changes {
				group.weight += changes[i].weight()
			}
			groups[way] = append(groups[way], group)
		}
	}
	for way, list := range [...]*[]Change{worse: &c.Regressions, better: &c.Improvements, unclear: &c.Unclear} {
		slices.SortStableFunc(groups[way], func(a, b ranked) int { return cmp.Compare(b.weight, a.weight) })
		*list = []Change{}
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
		if why == "" {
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
		way := unclear // From one failure to another.
		if a.Status == OK || b.Status == OK {
			way = worseIf(a.Status == OK)
		}
		add(way, MetricStatus, string(a.Status), string(b.Status), none)
	}
	if a.Backend != b.Backend && a.Backend != "" && b.Backend != "" {
		add(worseIf(a.Backend == BackendCuDNN), MetricBackend, string(a.Backend), string(b.Backend), none)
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

// cause says why a pair differs.
func (p Pair) cause() string {
	a, b := p.Before, p.After
	sameSteps := slices.EqualFunc(a.Steps, b.Steps, func(x, y Step) bool {
		return x.Algorithm == y.Algorithm && figure(x.WorkspaceBytes) == figure(y.WorkspaceBytes)
	})
	switch same := sameSteps && a.Algorithm == b.Algorithm && figure(a.WorkspaceBytes) == figure(b.WorkspaceBytes); {
	case same && a.Status != b.Status:
		return cause(a, b, []Kind{KindStatus})
	case same && !moved(figure(a.PeakBytes), figure(b.PeakBytes)):
		return strings.TrimSuffix("the algorithm is the same, "+string(b.Algorithm), ", ")
	}
	return cmp.Or(stepChanges(a, b), cause(a, b, []Kind{KindMemory}))
}

// stepChanges names each pass of a training step whose cuDNN plan changes to any effect, since
// one may gain tensor cores while another takes more memory. It is "" for other records.
func stepChanges(a, b *Record) string {
	if a.Backend != BackendCuDNN || b.Backend != BackendCuDNN || len(a.Steps) != len(b.Steps) {
		return ""
	}
	var parts []string
	for i, x := range a.Steps {
		if y := b.Steps[i]; differ(x.TensorCores, y.TensorCores) || moved(figure(x.WorkspaceBytes), figure(y.WorkspaceBytes)) {
			parts = append(parts, fmt.Sprintf("%s goes from %s to %s", y.Pass, x.summary(a.Backend), y.summary(b.Backend)))
		}
	}
	if len(parts) > 0 && b.Rule != nil && a.Get("rule") != b.Get("rule") {
		parts = append(parts, strings.TrimSuffix(b.Rule.Text, "."))
	}
	return strings.Join(parts, "; ")
}
