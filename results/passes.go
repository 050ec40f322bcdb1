package results

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
)

// A PassChange is one pass of a case, before and after.
//
// A training step is three problems, and a record's own algorithm and workspace are those of whichever has the
// largest workspace. Two records may thus speak of two passes, so set them side by side with [ChangedPasses].
type PassChange struct {
	// Pass is the one on both sides, or "" where the sides differ in their pass.
	Pass conv.Pass `json:"pass"`
	Old  Step      `json:"old"`
	New  Step      `json:"new"`
}

// Passes returns the steps of a training step, or else the record's own pass as the only one.
func (r *Record) Passes() []Step {
	if len(r.Steps) > 0 {
		return r.Steps
	}
	return []Step{r.ownStep()}
}

// PassOf returns one of the record's [Record.Passes], or its own algorithm and workspace if it has no such pass.
func (r *Record) PassOf(pass conv.Pass) Step {
	if i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Pass == pass }); i >= 0 {
		return r.Steps[i]
	}
	return r.ownStep()
}

func (r *Record) ownStep() Step {
	return Step{Pass: r.Case.Pass, Algorithm: r.Algorithm, Notes: r.Notes, TensorCores: r.TensorCores,
		WorkspaceBytes: r.WorkspaceBytes, Time: r.Time, TensorCoreCandidate: r.TensorCoreCandidate}
}

// ChangedPasses returns the passes that account for how some metrics differ between two records, in the order of
// those metrics, and never nil. With no metrics it takes all, the most harmful first.
//
// Behind a peak is the pass whose workspace is alive at the higher of the two peaks, if it is the larger there.
// If both records are of one case, the other passes follow that gain or lose tensor cores, or whose workspace
// moves as those figures do. No pass is behind a peak that a copy or the tensors moved.
func ChangedPasses(a, b *Record, metrics ...string) []PassChange {
	if len(metrics) == 0 {
		metrics = []string{MetricStatus, MetricBackend, MetricTensorCores, MetricPeak, MetricWorkspace, MetricTime}
	}
	all, found := pairPasses(a, b), []PassChange{}
	var way int64 // in which the first workspace that moves a figure goes
	for _, metric := range metrics {
		passes := behind(metric, all, a, b)
		if way == 0 && len(passes) > 0 && (metric == MetricPeak || metric == MetricWorkspace) {
			way = int64(cmp.Compare(passes[0].growth(), 0))
		}
		found = append(found, passes...)
	}
	if len(found) > 0 && len(all) > 1 && a.Backend == b.Backend && a.Case.Equal(b.Case) {
		found = append(found, each.Keep(all, func(p PassChange) bool { return p.flips() || way*p.growth() >= floorBytes })...)
	}
	return append([]PassChange{}, each.Distinct(found, func(p PassChange) conv.Pass { return p.Pass })...)
}

// pairPasses sets each pass of one record beside the same of another. Records of different passes are paired whole.
func pairPasses(a, b *Record) []PassChange {
	old, now := a.Passes(), b.Passes()
	if !slices.EqualFunc(old, now, func(x, y Step) bool { return x.Pass == y.Pass }) {
		return []PassChange{{Old: a.ownStep(), New: b.ownStep()}}
	}
	all := make([]PassChange, len(old))
	for i := range old {
		all[i] = PassChange{old[i].Pass, old[i], now[i]}
	}
	return all
}

// behind returns those of all the passes that account for one metric's change.
func behind(metric string, all []PassChange, a, b *Record) []PassChange {
	switch {
	case metric == MetricTensorCores:
		flips := each.Keep(all, PassChange.flips)
		lost := each.Keep(flips, func(p PassChange) bool { return *p.Old.TensorCores })
		return append(lost, flips...)
	case metric == MetricBackend && a.Backend != b.Backend:
		if found := behindPeak(all, a, b); len(found) > 0 {
			return found
		}
		return largest(all, func(p PassChange) float64 { return 1 + float64(max(p.growth(), -p.growth())) })
	case metric == MetricPeak, metric == MetricStatus && a.Status != b.Status:
		return behindPeak(all, a, b)
	case metric == MetricWorkspace:
		return behindWorkspace(all, a, b)
	case metric == MetricTime && a.Time != nil && b.Time != nil:
		way := float64(cmp.Compare(b.Time.MedianMS, a.Time.MedianMS))
		return largest(all, func(p PassChange) float64 {
			if p.Old.Time == nil || p.New.Time == nil {
				return 0
			}
			return way * (p.New.Time.MedianMS - p.Old.Time.MedianMS)
		})
	}
	return nil
}

func behindPeak(all []PassChange, a, b *Record) []PassChange {
	if a.PeakBytes == nil || b.PeakBytes == nil {
		return nil
	}
	way, high := higher(*a.PeakBytes, *b.PeakBytes, a, b)
	found := largest(all, func(p PassChange) float64 {
		if len(all) > 1 && !high.holdsAtPeak(p.side(way).WorkspaceBytes) {
			return 0
		}
		return float64(way * p.growth())
	})
	if _, sizes := grownCopy(a, b); len(found) > 0 && way*(sizes[1]-sizes[0]) > way*found[0].growth() {
		return nil
	}
	return found
}

// behindWorkspace returns the pass that has the larger of two records' largest workspaces.
func behindWorkspace(all []PassChange, a, b *Record) []PassChange {
	if a.WorkspaceBytes == nil || b.WorkspaceBytes == nil {
		return nil
	}
	way, high := higher(*a.WorkspaceBytes, *b.WorkspaceBytes, a, b)
	return largest(all, func(p PassChange) float64 {
		if sizeOrMinusOne(p.side(way).WorkspaceBytes) != *high.WorkspaceBytes {
			return 0
		}
		return float64(way * p.growth())
	})
}

// higher returns the record with the higher figure. way is 1 if the figure rises, -1 if it falls, and 0 if it stays.
func higher(old, now int64, a, b *Record) (way int64, high *Record) {
	if now < old {
		return -1, a
	}
	return int64(cmp.Compare(now, old)), b
}

// holdsAtPeak reports whether a workspace of some size is alive at the peak. A record that lists no buffers may.
func (r *Record) holdsAtPeak(workspace *int64) bool {
	return len(r.Allocations) == 0 || slices.ContainsFunc(r.Allocations, func(buffer Allocation) bool {
		isWorkspace := buffer.Kind == "workspace" || buffer.Kind == ""
		return isWorkspace && !buffer.NotAtPeak && sizeOrMinusOne(buffer.Bytes) == sizeOrMinusOne(workspace)
	})
}

// grownCopy names the copy at the higher of two peaks that is largest against the other side's, or returns "".
func grownCopy(a, b *Record) (name string, sizes [2]int64) {
	way, high := higher(sizeOrMinusOne(a.PeakBytes), sizeOrMinusOne(b.PeakBytes), a, b)
	for _, buffer := range high.Allocations {
		if buffer.Kind != "copy" || buffer.NotAtPeak {
			continue
		}
		pair := [2]int64{a.largestBuffer(buffer.Name), b.largestBuffer(buffer.Name)}
		if way*(pair[1]-pair[0]) > way*(sizes[1]-sizes[0]) {
			name, sizes = buffer.Name, pair
		}
	}
	return name, sizes
}

func (r *Record) largestBuffer(name string) int64 {
	named := each.Keep(r.Allocations, func(buffer Allocation) bool { return buffer.Name == name })
	return each.Most(named, func(buffer Allocation) int64 { return sizeOrMinusOne(buffer.Bytes) })
}

// largest returns the one pass with the highest score, or none if no score is above 0.
func largest(all []PassChange, score func(PassChange) float64) []PassChange {
	best := slices.MaxFunc(all, func(x, y PassChange) int { return cmp.Compare(score(x), score(y)) })
	if score(best) <= 0 {
		return nil
	}
	return []PassChange{best}
}

// side returns the old step for a way of -1, and else the new one.
func (p PassChange) side(way int64) Step {
	if way < 0 {
		return p.Old
	}
	return p.New
}

// flips reports whether the pass gains or loses tensor cores.
func (p PassChange) flips() bool { return differ(p.Old.TensorCores, p.New.TensorCores) }

// growth returns how many bytes the workspace gains. One that is unknown counts as none.
func (p PassChange) growth() int64 {
	return max(sizeOrMinusOne(p.New.WorkspaceBytes), 0) - max(sizeOrMinusOne(p.Old.WorkspaceBytes), 0)
}

func (p PassChange) differs() bool {
	return p.Old.Algorithm != p.New.Algorithm || p.flips() || p.growth() != 0
}
