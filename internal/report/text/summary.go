package text

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Warnings returns the distinct warnings of a table's records, each with how many have it.
func Warnings(t *results.Table) []string { return WarningsBeside(new(doc.Document), t) }

// WarningsBeside is [Warnings] less those that a document gives already, as its doubts.
func WarningsBeside(d *doc.Document, t *results.Table) (lines []string) {
	said := d.Text(0)
	const most = 20 // Some warnings hold a case's own numbers.
	var warnings phrase.Tally
	for class, count := range t.Classes() {
		for _, warning := range class.Warnings {
			if !words.Says(said, warning, class) {
				warnings.AddMany(warning, count)
			}
		}
	}
	for _, warning := range warnings.Texts[:min(len(warnings.Texts), most)] {
		lines = append(lines, fmt.Sprintf("%s (%d of %d cases)", warning, warnings.Of(warning), t.Len()))
	}
	return lines
}

// Summary adds a few lines in place of a long table. highest is the record with the highest peak, or nil.
func Summary(d *doc.Document, t *results.Table, highest *results.Record) {
	var statuses, backends, evidence phrase.Tally
	withoutTensorCores := 0
	for class, count := range t.Classes() {
		statuses.AddMany(string(class.Status), count)
		backends.AddMany(string(class.Backend), count)
		evidence.AddMany(string(class.Evidence), count)
		if class.LacksTensorCores() {
			withoutTensorCores += count
		}
	}
	d.List(targetLines(t)...)
	d.Line("Cases:  %d (%s)", t.Len(), counts(&statuses))
	d.Line("Back ends: %s; %d plans without tensor cores", counts(&backends), withoutTensorCores)
	d.Line("Evidence: %s", counts(&evidence))
	if highest != nil {
		d.Line("Highest peak: %s of %s, for %v", words.Peak(highest), units.Bytes(highest.Target.CapacityBytes), highest.Case)
	}
	if highest != nil && highest.Logged != nil {
		d.Line("With -o FILE, `convcliff show FILE` gives each case with its count, and the log's plan beside ours.")
	}
}

// counts is "3 ok, 1 oom".
func counts(t *phrase.Tally) string {
	parts := make([]string, len(t.Texts))
	for i, word := range t.Texts {
		parts[i] = fmt.Sprint(t.Of(word), " ", word)
	}
	return strings.Join(parts, ", ")
}
