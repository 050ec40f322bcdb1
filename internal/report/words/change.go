package words

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/results"
)

// Effects says how one record differs from another, in a few words for each of a cliff's kinds:
// "peak 1.40 GiB → 8.23 GiB (5.9×), leaves cuDNN". Figures are spelled by [Summary].
func Effects(a, b *results.Record, kinds []results.Kind) string {
	figure := func(metric string) string {
		f := results.FigureNamed(metric)
		old, _ := f.Of(a)
		now, _ := f.Of(b)
		change := results.Change{Metric: metric, Pair: results.Pair{Before: a, After: b}}
		if old > 0 {
			change.Ratio = new(now / old)
		}
		return Summary([]results.Change{change})
	}
	parts := make([]string, len(kinds))
	for i, kind := range kinds {
		switch kind {
		case results.KindMemory:
			parts[i] = figure(results.MetricPeak)
		case results.KindTime:
			parts[i] = figure(results.MetricTime)
		case results.KindBackend:
			parts[i] = phrase.Either(b.Backend == results.BackendCuDNN, "moves to cuDNN", "leaves cuDNN")
		case results.KindTensorCores:
			parts[i] = phrase.Either(*b.TensorCores, "gains tensor cores", "loses tensor cores")
		default:
			parts[i] = phrase.Either(b.Status == results.OK, "no longer "+Status(a.Status), Status(b.Status))
		}
	}
	return strings.Join(parts, ", ")
}

// Change is [Effects] for every way in which two records differ, however little.
// Where the back end and the tensor cores stay, it names the engines too.
func Change(a, b *results.Record) string {
	var kinds []results.Kind
	if a.Status != b.Status {
		kinds = append(kinds, results.KindStatus)
	}
	if a.PeakBytes != nil && b.PeakBytes != nil && Peak(a) != Peak(b) {
		kinds = append(kinds, results.KindMemory)
	}
	if a.Time != nil && b.Time != nil {
		kinds = append(kinds, results.KindTime)
	}
	switch {
	case a.Backend != b.Backend && a.Backend != "" && b.Backend != "":
		kinds = append(kinds, results.KindBackend)
	case a.TensorCores != nil && b.TensorCores != nil && *a.TensorCores != *b.TensorCores:
		kinds = append(kinds, results.KindTensorCores)
	case a.Algorithm != "" && b.Algorithm != "" && a.Engine() != b.Engine():
		return strings.TrimPrefix(Effects(a, b, kinds)+", "+a.Engine()+" → "+b.Engine(), ", ")
	case kinds == nil && a.WorkspaceBytes != nil && b.WorkspaceBytes != nil:
		return fmt.Sprintf("workspace %d → %d bytes", *a.WorkspaceBytes, *b.WorkspaceBytes)
	}
	return Effects(a, b, kinds)
}
