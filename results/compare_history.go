package results

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
)

// A History says in which release a regression began, and in which it ended. No list in it is nil.
type History struct {
	// Regression is the number that compare gives the case, from 1.
	Regression int       `json:"regression"`
	Case       conv.Case `json:"case"`
	Target     Target    `json:"target"` // of the first bad record

	// Bad is where the case gets worse, and Mended where it first comes back: nil if no later record does.
	Bad    ReleaseStep  `json:"bad"`
	Mended *ReleaseStep `json:"mended"`
	// Newest is the newest release that has a record of the case, and UntriedNewer lists the known ones after it.
	Newest       string   `json:"newest"`
	UntriedNewer []string `json:"untried_newer"`

	rows []int32 // of the case under each release, oldest first
}

// A ReleaseStep is a change of one case between two releases that both have a record of it.
type ReleaseStep struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Pinned is true if To is shown to be the release that made the change: nothing is untried or in doubt.
	Pinned bool `json:"pinned"`
	// Untried lists the known releases between the two, any of which may have made it.
	Untried []string `json:"untried"`
	// Doubts says why the records may not be their releases' own, or why Untried may lack a release.
	Doubts []string `json:"doubts"`
}

// remainingShare is how much of a figure's growth may remain in a release that counts as mended.
const remainingShare = 0.1

// IsMendedIn reports whether another record of the pair's case is free of what got worse from Before to After.
// It must run as well as Before does, and give back nine tenths of each figure's growth. What is unknown is not mended.
func (p Pair) IsMendedIn(other *Record) bool {
	good, bad, later := rowOf(p.Before), rowOf(p.After), rowOf(other)
	return isMended(&good, &bad, &later, 0)
}

func isMended(good, bad, later *row, minChange int64) bool {
	was, now := good.class, later.class
	fails := now.Status != OK && now.Status != was.Status
	leavesCuDNN := was.Backend == BackendCuDNN && now.Backend != BackendCuDNN
	if fails || leavesCuDNN || classesOf(good, later).methodsDiffer() {
		return false
	}
	remains := func(d delta) bool { return !d.isUndoneIn(good, bad, later, minChange) }
	return !slices.ContainsFunc(deltasOf(good, bad, worse, minChange), remains)
}

// isUndoneIn is for a row that runs, and on cuDNN if the good one did.
func (d delta) isUndoneIn(good, bad, later *row, minChange int64) bool {
	r := later.class
	switch {
	case d.figure >= 0:
		f := &figures[d.figure]
		remaining, growth := later.figures[d.figure]-d.old, d.now-d.old
		// Of a training step's workspaces, only that of the pass that grew counts.
		if i := slices.Index(bad.passes[:], d.now); d.figure == workspaceFigure && i >= 0 &&
			len(r.Steps) == len(bad.class.Steps) && len(r.Steps) == len(good.class.Steps) {
			remaining, growth = later.passes[i]-good.passes[i], d.now-good.passes[i]
		}
		known := later.has(d.figure) && !f.IsLowerBound(r)
		return known && (remaining < f.smallestNews(minChange) || remaining <= remainingShare*growth)
	case d.step >= 0:
		return d.step < len(r.Steps) && r.Steps[d.step].TensorCores != nil && *r.Steps[d.step].TensorCores
	case d.metric == MetricTensorCores:
		return r.HasTensorCores()
	}
	return true
}

// addHistories follows each listed regression through the releases, in a comparison by cudnn or torch.
func (m *Matching) addHistories(c *Comparison, ranked []rankedPair) {
	c.Histories = []*History{}
	if knownReleases(m.by) == nil || len(c.Regressions) == 0 {
		return
	}
	lineOf := m.lines()
	for i, changes := range ByPair(c.Regressions) {
		p := m.pairs[ranked[i].pair]
		if !isRelease(m.releaseOf(p.before)) {
			continue
		}
		h := m.history(p, lineOf(p.after))
		h.Regression, h.Case, h.Target = i+1, changes[0].Case, changes[0].NewTarget
		c.Histories = append(c.Histories, h)
		for j := range changes {
			changes[j].History = h
		}
	}
}

// lines returns a function that gives the rows which differ from one only in their release, oldest first.
func (m *Matching) lines() func(row int32) []int32 {
	t, shared := m.sides[0].table, m.pairingKeys()
	sizes := each.Map(shared, func(name string) int { return len(t.keys[keyPlaces[name]].distinct) })
	ids := combine(t.Len(), sizes, func(key, row int) int32 { return t.keys[keyPlaces[shared[key]]].of(int32(row)) })
	lines := map[uint64][]int32{}
	for _, s := range m.sides {
		for _, row := range s.rows {
			if isRelease(m.releaseOf(row)) {
				lines[ids[row]] = append(lines[ids[row]], row)
			}
		}
	}
	return func(row int32) []int32 { return lines[ids[row]] }
}

func (m *Matching) releaseOf(row int32) string {
	spelled := &m.sides[0].table.keys[keyPlaces[m.by]]
	return spelled.distinct[spelled.of(row)]
}

func (m *Matching) history(p match, line []int32) *History {
	good, bad := m.rowsOf(p)
	metrics := metricsOf(deltasOf(&good, &bad, worse, m.MinChange))
	h := &History{Bad: m.releaseStep(p.before, p.after, metrics), Newest: m.releaseOf(line[len(line)-1]), rows: line}
	h.UntriedNewer = ReleasesBetween(m.by, h.Newest, "")
	for i := slices.Index(line, p.after) + 1; i < len(line); i++ {
		later := m.sides[0].table.row(line[i])
		if isMended(&good, &bad, &later, m.MinChange) {
			h.Mended = new(m.releaseStep(line[i-1], line[i], metrics))
			break
		}
	}
	return h
}

// releaseStep describes the change of some metrics between two rows. It is in doubt only if every metric is.
func (m *Matching) releaseStep(older, newer int32, metrics []string) ReleaseStep {
	s := ReleaseStep{From: m.releaseOf(older), To: m.releaseOf(newer), Doubts: []string{}}
	s.Untried = ReleasesBetween(m.by, s.From, s.To)
	a, b := m.sides[0].table.row(older), m.sides[0].table.row(newer)
	classes := classesOf(&a, &b)
	isCertain := func(metric string) bool { return len(classes.doubts([]string{metric}, false)) == 0 }
	if !slices.ContainsFunc(metrics, isCertain) {
		s.Doubts = append(s.Doubts, classes.doubts(metrics, false)...)
	}
	if doubt := unknownReleases(m.by, s.From, s.To); doubt != "" {
		s.Doubts = append(s.Doubts, doubt)
	}
	s.Pinned = len(s.Untried) == 0 && len(s.Doubts) == 0
	return s
}

// RecordsOf returns the record of a history's case under each release that has one, oldest first.
// The history must be from a comparison of this matching.
func (m *Matching) RecordsOf(h *History) ([]Record, error) {
	return m.sides[0].table.recordsAt(h.rows)
}
