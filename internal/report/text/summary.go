package text

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// WarningsBeside returns the distinct warnings of a table's records, each with how many have it. It leaves out
// those that a document gives already, as its doubts.
func WarningsBeside(d *doc.Document, t *results.Table) (lines []string) {
	said := d.Short(0).Text(0) // What the shortest form says, every form does.
	const most = 20            // Some warnings hold a case's own numbers.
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

// LongestTable is the most rows that a table of records has unless all are asked for.
const LongestTable = 200

// Table adds a table's records, as [Records] does. Unless all is set, it sums up a table that is too long.
func Table(d *doc.Document, t *results.Table, all bool) error {
	if all || t.Len() <= LongestTable {
		records, err := t.Records()
		if len(records) > 0 {
			Records(d, records)
		}
		return err
	}
	var backends, evidence phrase.Tally
	withoutTensorCores := 0
	for class, count := range t.Classes() {
		backends.AddMany(string(class.Backend), count)
		evidence.AddMany(string(class.Evidence), count)
		if class.LacksTensorCores() {
			withoutTensorCores += count
		}
	}
	d.List(targetLines(t)...)
	d.Line("Cases:  %d (%s)", t.Len(), statuses(t))
	d.Line("Back ends: %s; %d plans without tensor cores", counts(&backends), withoutTensorCores)
	d.Line("Evidence: %s", counts(&evidence))
	r, err := t.Record(t.Highest(1)[0])
	if err != nil {
		return err
	} else if r.PeakBytes != nil {
		d.Line("Highest peak: %s of %s, for %v", words.Peak(r), units.Bytes(r.Target.CapacityBytes), r.Case)
	}
	d.Line("--all prints every row%s.", phrase.Either(r.Logged != nil, ", with the log's plan beside ours", ""))
	return nil
}

// statuses is "3 ok, 1 oom".
func statuses(t *results.Table) string {
	var tally phrase.Tally
	for class, count := range t.Classes() {
		tally.AddMany(string(class.Status), count)
	}
	return counts(&tally)
}

// counts spells each text of a tally after its count.
func counts(t *phrase.Tally) string {
	return strings.Join(each.Map(t.Texts, func(word string) string { return fmt.Sprint(t.Of(word), " ", word) }), ", ")
}
