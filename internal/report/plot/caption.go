package plot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// caption says what was left out, the targets, the evidence and the commonest warnings.
func (v *view) caption(omitted ...string) []string {
	const mostWarnings = 3
	if v.invalid > 0 {
		omitted = append(omitted, fmt.Sprintf("Left out as no convolution: %s.", phrase.Count(v.invalid, "record")))
	}
	for _, gap := range v.records[0].Gaps {
		omitted = append(omitted, phrase.Sentence(gap))
	}
	lines := []string{strings.Join(omitted, " "), v.targets(), v.evidence()}
	warnings := v.warnings()
	for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
		lines = append(lines, "Warning: "+warning)
	}
	if len(warnings) > mostWarnings {
		lines = append(lines, "The records have "+phrase.Count(len(warnings)-mostWarnings, "more warning")+".")
	}
	return lines
}

// warnings lists the records' own, the commonest first.
func (v *view) warnings() []string {
	var t phrase.Tally
	for row := range v.records {
		for _, warning := range v.records[row].Warnings {
			t.Add(warning)
		}
	}
	slices.SortStableFunc(t.Texts, func(a, b string) int { return t.Of(b) - t.Of(a) })
	lines := make([]string, len(t.Texts))
	for i, warning := range t.Texts {
		lines[i] = strings.TrimSuffix(warning, ".") + "."
		if n := t.Of(warning); n < len(v.records) {
			lines[i] = fmt.Sprintf("%s (%s).", strings.TrimSuffix(warning, "."), phrase.Count(n, "record"))
		}
	}
	return lines
}

func (v *view) targets() string {
	var devices, torches, pairs phrase.Tally
	seen, cudnns := map[results.Target]bool{}, map[string][]string{}
	for row := range v.records {
		if t := v.records[row].Target; !seen[t] {
			seen[t] = true
			devices.Add(t.Device + " (" + units.Bytes(t.CapacityBytes) + ")")
			torches.Add(t.Torch)
			pairs.Add(t.Torch + " " + t.CuDNN)
			if pairs.Of(t.Torch+" "+t.CuDNN) == 1 {
				cudnns[t.Torch] = append(cudnns[t.Torch], t.CuDNN)
			}
		}
	}
	slices.SortFunc(torches.Texts, version.Compare)
	var software []string
	for _, torch := range torches.Texts {
		slices.SortFunc(cudnns[torch], version.Compare)
		software = append(software, name("torch", torch)+" with "+name("cudnn", phrase.List(cudnns[torch], 10)))
	}
	return "Target: " + phrase.List(devices.Texts, 6) + "; " + phrase.List(software, 8) + "."
}

func (v *view) evidence() string {
	var kinds, planners, cards, makers phrase.Tally
	for row := range v.records {
		r := &v.records[row]
		kinds.Add(string(r.Evidence))
		makers.Add(r.Env.Convcliff)
		if r.Evidence == results.Planned {
			planners.Add(string(r.Env.CuDNNLoaded))
		} else if r.Env.GPU != "" {
			cards.Add(r.Env.GPU)
		}
	}
	slices.SortFunc(planners.Texts, version.Compare)
	card := "a GPU"
	if len(cards.Texts) > 0 {
		card = phrase.List(cards.Texts, 3)
	}
	cudnn := strings.TrimSpace("cuDNN " + phrase.List(planners.Texts, 8))
	var parts []string
	for _, kind := range kinds.Texts {
		parts = append(parts, fmt.Sprintf("%s %s (%s)",
			phrase.Number(kinds.Of(kind)), kind, words.Meaning(results.Evidence(kind), card, cudnn)))
	}
	return "Evidence: " + strings.Join(parts, "; ") + ". " +
		strings.TrimSpace("Made by convcliff "+phrase.List(makers.Texts, 3)) + "."
}
