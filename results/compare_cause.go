package results

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/units"
)

// cause says why a pair differs.
func (p Pair) cause() (code, text string) {
	a, b := p.Before, p.After
	sameSteps := slices.EqualFunc(a.Steps, b.Steps, func(x, y Step) bool {
		return x.Algorithm == y.Algorithm && !differ(x.TensorCores, y.TensorCores) &&
			sizeOrMinusOne(x.WorkspaceBytes) == sizeOrMinusOne(y.WorkspaceBytes)
	})
	switch same := sameSteps && a.Backend == b.Backend && a.Algorithm == b.Algorithm &&
		sizeOrMinusOne(a.WorkspaceBytes) == sizeOrMinusOne(b.WorkspaceBytes); {
	case same && a.Status != b.Status:
		return cause(a, b, []Kind{KindStatus})
	case same && !moved(sizeOrMinusOne(a.PeakBytes), sizeOrMinusOne(b.PeakBytes)):
		return causeSameAlgorithm, strings.TrimSuffix("the algorithm is the same, "+string(b.Algorithm), ", ")
	case same:
		return causeSameAlgorithm, "the algorithm is the same, and " + otherBuffers(a, b)
	}
	if text := stepChanges(a, b); text != "" {
		return causePlan, text
	}
	return cause(a, b, []Kind{KindMemory})
}

// otherBuffers names the buffer that differs most at the peak.
func otherBuffers(a, b *Record) string {
	sizes := map[string][2]int64{}
	for side, r := range [...]*Record{a, b} {
		for _, buffer := range r.Allocations {
			if pair := sizes[buffer.Name]; !buffer.NotAtPeak {
				pair[side] += max(sizeOrMinusOne(buffer.Bytes), 0)
				sizes[buffer.Name] = pair
			}
		}
	}
	text, most := "no listed buffer differs by much", int64(floorBytes-1)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if pair := sizes[name]; max(pair[0]-pair[1], pair[1]-pair[0]) > most {
			most = max(pair[0]-pair[1], pair[1]-pair[0])
			text = fmt.Sprintf("at the peak the %s goes from %s to %s", name, units.Bytes(pair[0]), units.Bytes(pair[1]))
		}
	}
	return text
}

// stepChanges names each pass of a training step whose cuDNN plan changes to any effect, since
// one may gain tensor cores while another takes more memory. It is "" for other records.
func stepChanges(a, b *Record) string {
	if a.Backend != BackendCuDNN || b.Backend != BackendCuDNN || len(a.Steps) != len(b.Steps) {
		return ""
	}
	var parts []string
	for i, x := range a.Steps {
		if y := b.Steps[i]; differ(x.TensorCores, y.TensorCores) ||
			moved(sizeOrMinusOne(x.WorkspaceBytes), sizeOrMinusOne(y.WorkspaceBytes)) {
			parts = append(parts, fmt.Sprintf("%s goes from %s to %s", y.Pass, x.summary(a.Backend), y.summary(b.Backend)))
		}
	}
	if len(parts) > 0 && b.Rule != nil && a.RuleID() != b.RuleID() {
		parts = append(parts, strings.TrimSuffix(b.Rule.Text, "."))
	}
	return strings.Join(parts, "; ")
}

// moved reports whether two sizes are known, and differ by enough to be news.
func moved(x, y int64) bool { return x >= 0 && y >= 0 && max(x, y)-min(x, y) >= floorBytes }
