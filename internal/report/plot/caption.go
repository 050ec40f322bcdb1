package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// finish ends a figure with its caption: what was left out, the targets, the evidence and the first warnings.
// A narrow figure has only the first of those, since the page that it is on has the rest.
func (v *view) finish(f *chart.Figure, omitted ...string) *canvas.Canvas {
	const mostWarnings = 3
	omitted = append(omitted, v.leftOut()...)
	omitted = append(omitted, each.Map(v.records[0].Gaps, phrase.Sentence)...)
	lines := []string{strings.Join(omitted, " ")}
	if f.IsNarrow() {
		return f.Finish(lines...)
	}
	lines = append(lines, v.targets(), v.evidence())
	warnings := text.WarningsBeside(new(doc.Document), v.whole)
	for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
		lines = append(lines, "Warning: "+warning+".")
	}
	if len(warnings) > mostWarnings {
		lines = append(lines, "The records have more warnings; convcliff show lists them.")
	}
	return f.Finish(lines...)
}

func (v *view) leftOut() []string {
	if len(v.all) == len(v.records) {
		return nil
	}
	return []string{fmt.Sprintf("Left out as no convolution: %s.", phrase.Count(len(v.all)-len(v.records), "record"))}
}

// versions lists some, rising, and gives only the ends of a long list.
func versions(list []string) string {
	const most = 8
	slices.SortFunc(list, version.Compare)
	if len(list) > most {
		return fmt.Sprintf("%s to %s (%d releases)", list[0], list[len(list)-1], len(list))
	}
	return strings.Join(list, ", ")
}

func (v *view) targets() string {
	var devices, torches, allocators phrase.Tally
	cudnns := map[string][]string{}
	for class := range v.whole.Classes() {
		t := class.Target
		devices.Add(t.Device + " (" + units.Bytes(t.CapacityBytes) + ")")
		torches.Add(t.Torch)
		allocators.Add(t.Allocator)
		cudnns[t.Torch] = each.WithNew(cudnns[t.Torch], t.CuDNN)
	}
	slices.SortFunc(torches.Texts, version.Compare)
	var software []string
	for _, torch := range torches.Texts {
		software = append(software, name("torch", torch)+" with "+name("cudnn", versions(cudnns[torch])))
	}
	line := "Target: " + phrase.List(devices.Texts, 6) + "; " + phrase.List(software, 8)
	if len(allocators.Texts) > 0 {
		line += "; allocator " + phrase.List(allocators.Texts, 3)
	}
	return line + "."
}

func (v *view) evidence() string {
	var kinds, planners, cards, makers phrase.Tally
	for row := range v.records {
		r := &v.records[row]
		kinds.Add(string(r.Evidence))
		makers.Add(r.Env.Convcliff)
		if r.Evidence == results.Planned || r.Evidence == results.Rehearsed {
			planners.Add(string(r.Env.CuDNNLoaded))
		} else {
			cards.Add(r.Env.GPU)
		}
	}
	card := cmp.Or(phrase.List(cards.Texts, 3), "a GPU")
	cudnn := strings.TrimSpace("cuDNN " + versions(planners.Texts))
	parts := each.Map(kinds.Texts, func(kind string) string {
		return fmt.Sprintf("%s %s (%s)",
			phrase.Number(kinds.Of(kind)), kind, words.Meaning(results.Evidence(kind), card, cudnn))
	})
	return "Evidence: " + strings.Join(parts, "; ") + ". " +
		strings.TrimSpace("Made by convcliff "+phrase.List(makers.Texts, 3)) + "."
}
