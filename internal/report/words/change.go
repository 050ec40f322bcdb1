package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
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
			parts[i] = phrase.Either(*b.TensorCores, "gains tensor cores", "loses tensor cores") + inPasses(a, b)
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
	passes := results.ChangedPasses(a, b)
	if slices.Contains(kinds, results.KindMemory) {
		passes = results.ChangedPasses(a, b, results.MetricPeak)
	}
	switch {
	case a.Backend != b.Backend && a.Backend != "" && b.Backend != "":
		kinds = append(kinds, results.KindBackend)
	case a.TensorCores != nil && b.TensorCores != nil && *a.TensorCores != *b.TensorCores:
		kinds = append(kinds, results.KindTensorCores)
	case Engines(a, passes) != "":
		return strings.TrimPrefix(Effects(a, b, kinds)+", "+Engines(a, passes), ", ")
	case kinds == nil && a.WorkspaceBytes != nil && b.WorkspaceBytes != nil:
		return fmt.Sprintf("workspace %d → %d bytes", *a.WorkspaceBytes, *b.WorkspaceBytes)
	}
	return Effects(a, b, kinds)
}

// Engines names those of some passes that change their engine: "wgrad eng9 → eng10", or "" if none does.
// r is either side's record. Outside a training step, the pass goes without saying.
func Engines(r *results.Record, passes []results.PassChange) string {
	var parts []string
	for _, p := range passes {
		old, now := results.EngineOf(p.Old.Algorithm), results.EngineOf(p.New.Algorithm)
		if old != now && old != "" && now != "" {
			pass := phrase.Either(len(r.Steps) > 0 && p.Pass != "", string(p.Pass)+" ", "")
			parts = append(parts, pass+old+" → "+now)
		}
	}
	return strings.Join(parts, ", ")
}

// inPasses is " in dgrad and wgrad" for those of a training step that gain or lose tensor cores, unless all do.
func inPasses(a, b *results.Record) string {
	var names []string
	for _, p := range results.ChangedPasses(a, b, results.MetricTensorCores) {
		if old, now := p.Old.TensorCores, p.New.TensorCores; p.Pass != "" && old != nil && now != nil &&
			*old == *a.TensorCores && *now == *b.TensorCores {
			names = append(names, string(p.Pass))
		}
	}
	if len(names) == 0 || len(names) >= len(a.Steps) {
		return ""
	}
	return " in " + strings.Join(names, " and ")
}

// PassName spells a pass in full: "weight gradient" for wgrad.
func PassName(pass conv.Pass) string {
	names := map[conv.Pass]string{conv.Forward: "forward pass", conv.DataGrad: "data gradient",
		conv.WeightGrad: "weight gradient", conv.Train: "training step"}
	return cmp.Or(names[pass], "plan")
}
