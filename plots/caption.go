package plots

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A tally counts strings, and keeps the order in which they first came.
type tally struct {
	items  []string
	counts map[string]int
}

func (t *tally) add(item string) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	if t.counts[item]++; t.counts[item] == 1 && item != "" {
		t.items = append(t.items, item)
	}
}

// caption says what was left out, the targets, the evidence and the commonest warnings.
func (v *view) caption(omitted ...string) []string {
	const mostWarnings = 3
	if v.invalid > 0 {
		omitted = append(omitted, fmt.Sprintf("Left out as no convolution: %s.", count(v.invalid, "record")))
	}
	for _, gap := range v.records[0].Gaps {
		omitted = append(omitted, sentence(gap))
	}
	lines := []string{strings.Join(omitted, " "), v.targets(), v.evidence()}
	warnings := v.warnings()
	for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
		lines = append(lines, "Warning: "+warning)
	}
	if len(warnings) > mostWarnings {
		lines = append(lines, "The records have "+count(len(warnings)-mostWarnings, "more warning")+".")
	}
	return lines
}

// warnings lists the records' own, the commonest first.
func (v *view) warnings() []string {
	var t tally
	for row := range v.records {
		for _, warning := range v.records[row].Warnings {
			t.add(warning)
		}
	}
	slices.SortStableFunc(t.items, func(a, b string) int { return t.counts[b] - t.counts[a] })
	lines := make([]string, len(t.items))
	for i, warning := range t.items {
		lines[i] = strings.TrimSuffix(warning, ".") + "."
		if n := t.counts[warning]; n < len(v.records) {
			lines[i] = fmt.Sprintf("%s (%s).", strings.TrimSuffix(warning, "."), count(n, "record"))
		}
	}
	return lines
}

func (v *view) targets() string {
	var devices, torches, pairs tally
	seen, cudnns := map[results.Target]bool{}, map[string][]string{}
	for row := range v.records {
		if t := v.records[row].Target; !seen[t] {
			seen[t] = true
			devices.add(t.Device + " (" + units.Bytes(t.CapacityBytes) + ")")
			torches.add(t.Torch)
			if pairs.add(t.Torch + " " + t.CuDNN); pairs.counts[t.Torch+" "+t.CuDNN] == 1 {
				cudnns[t.Torch] = append(cudnns[t.Torch], t.CuDNN)
			}
		}
	}
	slices.SortFunc(torches.items, units.CompareVersions)
	var software []string
	for _, torch := range torches.items {
		slices.SortFunc(cudnns[torch], units.CompareVersions)
		software = append(software, name("torch", torch)+" with "+name("cudnn", list(cudnns[torch], 10)))
	}
	return "Target: " + list(devices.items, 6) + "; " + list(software, 8) + "."
}

func (v *view) evidence() string {
	var kinds, planners, cards, makers tally
	for row := range v.records {
		r := &v.records[row]
		kinds.add(string(r.Evidence))
		makers.add(r.Env.Convcliff)
		if r.Evidence == results.Planned {
			planners.add(string(r.Env.CuDNNLoaded))
		} else if r.Env.GPU != "" {
			cards.add(r.Env.GPU)
		}
	}
	slices.SortFunc(planners.items, units.CompareVersions)
	card := "a GPU"
	if len(cards.items) > 0 {
		card = list(cards.items, 3)
	}
	meanings := map[results.Evidence]string{
		results.Measured: "run on " + card,
		results.Replayed: "PyTorch's allocations attempted on " + card,
		results.Planned:  strings.TrimSpace("plans from real cuDNN "+list(planners.items, 8)) + " for the described GPU, not run",
		results.Derived:  "arithmetic alone",
	}
	var parts []string
	for _, kind := range kinds.items {
		parts = append(parts, fmt.Sprintf("%s %s (%s)", count(kinds.counts[kind], ""), kind, meanings[results.Evidence(kind)]))
	}
	return "Evidence: " + strings.Join(parts, "; ") + ". " + strings.TrimSpace("Made by convcliff "+list(makers.items, 3)) + "."
}
