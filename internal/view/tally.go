package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

var statuses = []results.Status{results.OK, results.OOM, results.Unsupported, results.Crashed, results.Timeout, results.Invalid}

// A Tally sums up any number of records in little memory. The zero value is empty.
type Tally struct {
	Count int

	targets                             TargetList
	status, backend, evidence, warnings counter
	withoutTensorCores                  int
	highest                             results.Record
}

// A counter counts words, and keeps the order in which they first came.
type counter struct {
	words  []string
	counts []int
}

// mostWords bounds a counter, since some warnings hold a case's own numbers.
const mostWords = 20

func (c *counter) add(word string) {
	if i := slices.Index(c.words, word); i >= 0 {
		c.counts[i]++
	} else if word != "" && len(c.words) < mostWords {
		c.words, c.counts = append(c.words, word), append(c.counts, 1)
	}
}

func (c *counter) String() string {
	parts := make([]string, len(c.words))
	for i, word := range c.words {
		parts[i] = fmt.Sprint(c.counts[i], " ", word)
	}
	return strings.Join(parts, ", ")
}

// Add counts a record.
func (t *Tally) Add(r *results.Record) {
	t.Count++
	t.targets.Add(r)
	t.status.add(string(r.Status))
	t.backend.add(string(r.Backend))
	t.evidence.add(string(r.Evidence))
	for _, warning := range r.Warnings {
		t.warnings.add(warning)
	}
	if r.TensorCores != nil && !*r.TensorCores {
		t.withoutTensorCores++
	}
	if r.PeakBytes != nil && (t.highest.PeakBytes == nil || *r.PeakBytes > *t.highest.PeakBytes) {
		t.highest = *r
	}
}

// Warnings returns the records' distinct warnings, each with how many have it.
func (t *Tally) Warnings() []string {
	lines := make([]string, len(t.warnings.words))
	for i, warning := range t.warnings.words {
		lines[i] = fmt.Sprintf("%s (%d of %d cases)", warning, t.warnings.counts[i], t.Count)
	}
	return lines
}

// Write writes the summary that stands in for a long table.
func (t *Tally) Write(w io.Writer) {
	lines := append(t.targets.lines(),
		fmt.Sprintf("Cases:  %d (%s)", t.Count, &t.status),
		fmt.Sprintf("Back ends: %s; %d plans without tensor cores", &t.backend, t.withoutTensorCores),
		fmt.Sprintf("Evidence: %s", &t.evidence))
	if r := &t.highest; r.PeakBytes != nil {
		lines = append(lines, fmt.Sprintf("Highest peak: %s of %s, for %v", Peak(r), units.Bytes(r.Target.CapacityBytes), r.Case))
	}
	Terminal.lines(w, lines)
}
