package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/warning"
)

// sideName spells one key's value so that it can stand alone.
func sideName(key, value string) string {
	product := map[string]string{"torch": "PyTorch", "cudnn": "cuDNN"}[key]
	switch {
	case product != "" && value == "none":
		return "no " + product
	case product != "":
		return product + " " + value
	case key == "device" || key == "dtype" || key == "layout":
		return value
	}
	return key + "=" + cmp.Or(value, "none")
}

// differingKeys lists the target keys on which some pair differs, but for those that come with another.
func differingKeys(pairs []Pair) (keys []string) {
	for _, key := range targetKeys {
		leader := map[string]string{"cudnn": "torch", "memory": "device"}[key]
		if slices.ContainsFunc(pairs, func(p Pair) bool {
			return p.Before.Target != p.After.Target && p.Before.Get(key) != p.After.Get(key) && p.Before.Get(leader) == p.After.Get(leader)
		}) {
			keys = append(keys, key)
		}
	}
	return keys
}

// nameSides names two sides by the target keys on which they differ.
func nameSides(pairs []Pair) []string {
	keys := differingKeys(pairs)
	if len(keys) == 0 {
		return []string{"old", "new"}
	}
	records := [2][]*Record{}
	for _, p := range pairs {
		records[0], records[1] = append(records[0], p.Before), append(records[1], p.After)
	}
	names := make([]string, 2)
	for side := range names {
		var parts []string
		for _, key := range keys {
			parts = append(parts, sideName(key, few(distinct(records[side], key))))
		}
		names[side] = strings.Join(parts, ", ")
	}
	return names
}

// A counter counts texts, and keeps the order in which they first came.
type counter struct {
	texts  []string
	counts map[string]int
}

func (c *counter) add(text string) {
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	if c.counts[text]++; c.counts[text] == 1 {
		c.texts = append(c.texts, text)
	}
}

// lines gives the first few texts, each with its count.
func (c *counter) lines(noun string) []string {
	const most = 8
	lines := []string{}
	for _, text := range c.texts[:min(len(c.texts), most)] {
		plural := "s"
		if c.counts[text] == 1 {
			plural = ""
		}
		lines = append(lines, fmt.Sprintf("%s (%d %s%s)", input.Printable(text), c.counts[text], noun, plural))
	}
	if len(c.texts) > most {
		lines = append(lines, fmt.Sprintf("and %d more of this sort", len(c.texts)-most))
	}
	return lines
}

// linesOutOf is lines, with no count where all cases have the text.
func (c *counter) linesOutOf(all int) []string {
	lines := c.lines("case")
	for i, text := range c.texts[:min(len(c.texts), 8)] {
		if c.counts[text] == all {
			lines[i] = input.Printable(text)
		}
	}
	return lines
}

// findUnchecked fills in the gaps, and what else may hide a change.
func (c *Comparison) findUnchecked(sides [][]*Record) {
	c.Gaps = []string{}
	for _, side := range sides {
		for _, r := range side {
			for _, gap := range r.Gaps {
				if !slices.Contains(c.Gaps, gap) {
					c.Gaps = append(c.Gaps, gap)
				}
			}
		}
	}
	verdict, _ := c.Check(Gate{Over: math.MaxFloat64, On: nil}) // The gate is valid.
	c.Unchecked = verdict.Unchecked
}

const methodsDifferText = "one side was planned by convcliff 0.1, which could not see the engines that use cuBLASLt; plan it again"

// methodsDiffer reports whether a pair may differ only because one of its records was planned
// before convcliff saw the engines that use cuBLASLt. Those serve 1D, 2D and pointwise layers, and
// a few others, which the newer record then shows.
func (p Pair) methodsDiffer() bool {
	older, newer := p.Before, p.After
	if older.Env.Planning > newer.Env.Planning {
		older, newer = newer, older
	}
	switch {
	case older.Evidence != Planned || newer.Evidence != Planned || older.Env.Planning == newer.Env.Planning:
		return false
	case slices.Contains(newer.WarningCodes, warning.CuBLASLtScratch):
		return true
	case older.Env.CuDNNLoaded == newer.Env.CuDNNLoaded && older.Target == newer.Target && older.Case.Equal(newer.Case):
		return false // The newer record shows that none of those engines is taken.
	}
	return older.Case.Dims < 3 || older.Case.Kernel.All(1)
}

// describe fills in the targets, the evidence and the warnings.
func (c *Comparison) describe() {
	var mismatches, own counter
	targets, seen := map[Target]bool{}, map[*Record]bool{}
	for _, p := range c.Pairs {
		for _, r := range [...]*Record{p.Before, p.After} {
			if !targets[r.Target] {
				targets[r.Target], c.Targets = true, append(c.Targets, r.Target)
			}
			if !slices.Contains(c.Evidence, r.Evidence) {
				c.Evidence = append(c.Evidence, r.Evidence)
			}
			if len(r.Warnings) > 0 && !seen[r] {
				seen[r] = true
				for _, warning := range r.Warnings {
					own.add(warning)
				}
			}
		}
		if p.Before.footing() != p.After.footing() {
			mismatches.add(fmt.Sprintf("the evidence differs: %s figures are compared with %s ones", p.Before.Evidence, p.After.Evidence))
		}
		if a, b := p.Before.Env.Convcliff, p.After.Env.Convcliff; a != b {
			mismatches.add(fmt.Sprintf("convcliff %s made the old records and %s the new, which can itself change figures", a, b))
		}
		if p.Before.timed() && p.After.timed() && (p.Before.disturbed() || p.After.disturbed()) {
			mismatches.add("the GPU was throttled or shared while a time was taken")
		}
		if a, b := p.Before.Env.Driver, p.After.Env.Driver; a != b && a != "" && b != "" {
			mismatches.add(fmt.Sprintf("the driver differs too: %s, then %s", a, b))
		}
	}
	c.Warnings = append(mismatches.lines("case"), own.lines("record")...)
	keys := differingKeys(c.Pairs)
	if c.By != "" && !slices.Contains(keys, c.By) {
		keys = append(keys, c.By)
	}
	if len(keys) > 1 {
		c.Warnings = slices.Insert(c.Warnings, 0, "the sides differ in "+strings.Join(keys, " and ")+", so a change may come from any of them")
	}
}

func (r *Record) disturbed() bool {
	return len(r.Throttling) > 0 || r.OtherProcesses != nil && *r.OtherProcesses > 0
}

// footing is a record's evidence, with that of PyTorch's own kernels counted
// as the cuDNN records' beside it: a change of back end is no change of method.
func (r *Record) footing() Evidence {
	switch {
	case r.Evidence == Replayed:
		return Measured
	case r.Evidence == Derived && r.PeakIs != PeakAtLeast:
		return Planned
	}
	return r.Evidence
}
