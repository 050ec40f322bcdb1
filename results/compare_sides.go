package results

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
)

// A classPair is the classes of some pairs' old and new rows.
type classPair struct {
	before, after *Record
	// timed says which of the two have a time.
	timed [2]bool
	// sameCase is false where the pairs' cases differ, as in a comparison by dtype.
	sameCase bool
}

func classesOf(a, b *row) classPair {
	timed := [2]bool{a.has(timeFigure), b.has(timeFigure)}
	return classPair{a.class, b.class, timed, a.tensorBytes == b.tensorBytes && a.flops == b.flops}
}

// classPairs yields each distinct pair of classes, in order of first appearance, with how many pairs have it.
func (m *Matching) classPairs() iter.Seq2[classPair, int] {
	return counted(len(m.pairs), func(i int) classPair {
		a, b := m.rowsOf(m.pairs[i])
		return classesOf(&a, &b)
	})
}

// differingKeys lists the target keys on which some pair differs, but for those that come with another.
func (m *Matching) differingKeys() []string {
	differs := map[string]bool{}
	for p := range m.classPairs() {
		for _, name := range targetKeys {
			k, _ := findKey(name)
			if p.before.Get(name) != p.after.Get(name) && p.before.Get(k.leader) == p.after.Get(k.leader) {
				differs[name] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(targetKeys), func(name string) bool { return !differs[name] })
}

// nameSides names two sides by the target keys on which they differ.
func (m *Matching) nameSides() []string {
	var parts [2][]string
	for _, key := range m.differingKeys() {
		var values [2]phrase.Tally
		for p := range m.classPairs() {
			values[0].Add(cmp.Or(p.before.Get(key), "unset"))
			values[1].Add(cmp.Or(p.after.Get(key), "unset"))
		}
		for i := range parts {
			parts[i] = append(parts[i], NameValue(key, few(values[i].Texts)))
		}
	}
	return []string{cmp.Or(strings.Join(parts[0], ", "), "old"), cmp.Or(strings.Join(parts[1], ", "), "new")}
}

// describe fills in the targets, the evidence and the warnings.
func (m *Matching) describe(c *Comparison) {
	var mismatches phrase.Tally
	targets := map[Target]bool{}
	firstValues, varies, partnersDiffer := map[string]string{}, map[string]bool{}, map[string]bool{}
	for p, count := range m.classPairs() {
		for _, r := range [...]*Record{p.before, p.after} {
			if !targets[r.Target] {
				targets[r.Target], c.Targets = true, append(c.Targets, r.Target)
			}
			c.Evidence = each.WithNew(c.Evidence, r.Evidence)
		}
		for _, text := range p.mismatches() {
			mismatches.AddMany(phrase.Printable(text), count)
		}
		for _, key := range targetKeys {
			value := p.before.Get(key)
			if _, seen := firstValues[key]; !seen {
				firstValues[key] = value
			}
			varies[key] = varies[key] || value != firstValues[key]
			partnersDiffer[key] = partnersDiffer[key] || value != p.after.Get(key)
		}
	}
	c.PairedOn = []string{}
	for _, key := range targetKeys {
		comesWithDevice := key == "memory" && slices.Contains(c.PairedOn, "device")
		if varies[key] && !partnersDiffer[key] && !comesWithDevice {
			c.PairedOn = append(c.PairedOn, key)
		}
	}
	differing := m.differingKeys()
	if c.By != "" && !slices.Contains(differing, c.By) {
		differing = append(differing, c.By)
	}
	if len(differing) > 1 {
		c.ofSides = []string{"the sides differ in " + strings.Join(differing, " and ") +
			", so a change may come from any of them"}
	}
	c.ofSides = append(c.ofSides, mismatches.Lines("case", -1)...)
	m.tallyWarnings(c)
	c.Warnings.Add(c.WarningsBeside(nil)...)
}

// WarningsBeside returns the comparison's warnings, less those that are among some doubts.
func (c *Comparison) WarningsBeside(doubts []string) []string {
	var unsaid phrase.Tally
	for _, text := range c.ofRecords.Texts {
		if !slices.ContainsFunc(doubts, func(doubt string) bool { return strings.HasPrefix(doubt, c.asDoubts[text]) }) {
			unsaid.AddMany(text, c.ofRecords.Of(text))
		}
	}
	return slices.Concat(c.ofSides, unsaid.Lines("record", -1))
}

// tallyWarnings counts the warnings of the matched records, each record once.
func (m *Matching) tallyWarnings(c *Comparison) {
	c.asDoubts = map[string]string{}
	counted := map[*Table][]bool{}
	for _, s := range m.sides {
		counted[s.table] = make([]bool, s.table.Len())
	}
	for _, p := range m.pairs {
		for _, at := range [...]place{{p.side, p.before}, {p.side + 1, p.after}} {
			t := m.sides[at.side].table
			if class := t.classOf(int(at.row)); len(class.Warnings) > 0 && !counted[t][at.row] {
				counted[t][at.row] = true
				for _, text := range class.Warnings {
					shown := phrase.Printable(text)
					if c.ofRecords.Add(shown); c.ofRecords.Of(shown) == 1 {
						c.asDoubts[shown] = phrase.Printable(class.AsDoubt(text))
					}
				}
			}
		}
	}
}

// mismatches lists what differs between the sides besides what is compared.
func (p classPair) mismatches() (texts []string) {
	a, b := p.before, p.after
	if a.comparableEvidence() != b.comparableEvidence() {
		texts = append(texts, fmt.Sprintf("the evidence differs: %s figures are compared with %s ones",
			a.Evidence, b.Evidence))
	}
	if a.Env.Convcliff != b.Env.Convcliff {
		texts = append(texts, fmt.Sprintf("convcliff %s made the old records and %s the new, which can itself change figures",
			a.Env.Convcliff, b.Env.Convcliff))
	}
	if p.timed[0] && p.timed[1] && (a.disturbed() || b.disturbed()) {
		texts = append(texts, "the GPU was throttled or shared while a time was taken")
	}
	if a.Env.Driver != b.Env.Driver && a.Env.Driver != "" && b.Env.Driver != "" {
		texts = append(texts, fmt.Sprintf("the driver differs too: %s, then %s", a.Env.Driver, b.Env.Driver))
	}
	return texts
}

func (r *Record) disturbed() bool {
	return len(r.Throttling) > 0 || r.OtherProcesses != nil && *r.OtherProcesses > 0
}

// comparableEvidence is a record's evidence, with that of PyTorch's own kernels counted
// as the cuDNN records' beside it: a change of back end is no change of method.
func (r *Record) comparableEvidence() Evidence {
	switch {
	case r.Evidence == Replayed:
		return Measured
	case r.Evidence == Derived && r.PeakIs != PeakAtLeast:
		return Planned
	}
	return r.Evidence
}
