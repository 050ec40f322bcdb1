package plot

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// mostFindings is how many cliffs a report puts into sentences.
const mostFindings = 6

func (v *view) countOf(test func(*results.Record) bool) int {
	return len(each.Keep(v.rows, func(row int) bool { return test(&v.records[row]) }))
}

// share is "3 of 40 cases fit", with the verb that agrees. It never says "all" of files that lack something.
func (v *view) share(n int, singular, plural string) string {
	verb := phrase.Either(n == 1, singular, plural)
	switch {
	case len(v.records[0].Gaps) > 0:
		return fmt.Sprintf("%s of the %s that could be read %s", phrase.Number(n), phrase.Count(len(v.records), "case"), verb)
	case len(v.records) == 1:
		return "The case " + verb
	case n == len(v.records):
		return fmt.Sprintf("All %s %s", phrase.Count(n, "case"), verb)
	}
	return fmt.Sprintf("%s of %s %s", phrase.Number(n), phrase.Count(len(v.records), "case"), verb)
}

// addOverview says how many cases fit, and where the peak is largest.
func (v *view) addOverview(d *doc.Document) {
	full := v.countOf(func(r *results.Record) bool { return r.Status == results.OOM })
	sure := v.countOf(func(r *results.Record) bool { return r.Status == results.OK && !peak.IsLowerBound(r) })
	switch {
	case full > 0:
		d.Line("%s.", v.share(full, "runs out of memory", "run out of memory"))
	case sure > 0:
		d.Line("%s", words.Qualify(v.share(sure, "fits", "fit"), v.whole.Unchecked()))
	default:
		d.Line("No case is known to fit.")
	}
	row := best(v.rows, 1, v.figure(peak))[0]
	if v.has(peak) && len(v.axes) > 0 {
		d.Line("The largest peak is %s, for %s.", words.Peak(&v.records[row]), v.label(row, v.axes))
	} else if v.has(peak) {
		d.Line("The peak is %s.", words.Peak(&v.records[row]))
	}
}

// tallies counts the cases that are slow, fail or are not fully known.
func (v *view) tallies() (lines []string) {
	for _, t := range []struct {
		singular, plural, text string
		test                   func(*results.Record) bool
	}{
		{"does not reach cuDNN", "do not reach cuDNN", "PyTorch's own kernels run in its place.", isNative},
		{"gets a plan without tensor cores", "get a plan without tensor cores", "", (*results.Record).LacksTensorCores},
		{"has an unknown workspace", "have an unknown workspace",
			"Such a peak is a lower bound, and a cliff in the workspace cannot be seen.", peak.IsLowerBound},
		{"is unsupported", "are unsupported", "", func(r *results.Record) bool { return r.Status == results.Unsupported }},
		{"crashed or timed out", "crashed or timed out", "",
			func(r *results.Record) bool { return r.Status == results.Crashed || r.Status == results.Timeout }},
	} {
		if n := v.countOf(t.test); n > 0 {
			lines = append(lines, v.share(n, t.singular, t.plural)+". "+t.text)
		}
	}
	return append(lines, v.leftOut()...)
}

// listing returns the comparison as package text lays it out, with its lists cut to a page's length.
func (d *diff) listing(gate *results.Verdict) text.Comparison {
	c := *d.Comparison
	c.Cliffs = c.Cliffs[:min(len(c.Cliffs), mostFindings)]
	c.OnlyOld, c.OnlyNew = c.OnlyOld[:min(len(c.OnlyOld), mostFindings)], c.OnlyNew[:min(len(c.OnlyNew), mostFindings)]
	return text.Comparison{Comparison: &c, Gate: gate}
}

// findings returns a sweep's: what `sweep` prints under its table, and what `compare` does along each axis of versions.
func (v *view) findings() (d doc.Document, err error) {
	v.addOverview(&d)
	d.List(v.tallies()...)
	err = text.Cliffs(&d, v.whole, mostFindings)
	d.Section("Warnings", nil, text.WarningsBeside(&d, v.whole)...)
	for _, upgrade := range v.upgrades() {
		c, said := upgrade.listing(nil), v.whole.Unchecked()
		c.Warnings = nil
		c.Unchecked = each.Keep(c.Unchecked, func(doubt string) bool { return !slices.Contains(said, doubt) })
		d.Title(2, upgrade.headline())
		c.AddFindings(&d)
	}
	return d, err
}
