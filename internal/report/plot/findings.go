package plot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// mostFindings is how many cliffs a report puts into sentences.
const mostFindings = 6

func (v *view) countOf(test func(*results.Record) bool) (n int) {
	for row := range v.records {
		if test(&v.records[row]) {
			n++
		}
	}
	return n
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

// overview says how many cases fit, where the peak is largest, and what was not checked.
func (v *view) overview() []page.Finding {
	full := v.countOf(func(r *results.Record) bool { return r.Status == results.OOM })
	sure := v.countOf(func(r *results.Record) bool { return r.Status == results.OK && !peak.IsLowerBound(r) })
	unchecked := v.whole.Unchecked()
	var f page.Finding
	switch {
	case full > 0:
		f.Lead = v.share(full, "runs out of memory", "run out of memory") + "."
	case sure > 0:
		f.Lead = words.Qualify(v.share(sure, "fits", "fit"), unchecked) + "."
		unchecked = nil
	default:
		f.Lead = "No case is known to fit."
	}
	if v.has(peak) {
		row := best(v.rows, 1, v.figure(peak))[0]
		f.Text = "The peak is " + words.Peak(&v.records[row]) + "."
		if len(v.axes) > 0 {
			f.Text = fmt.Sprintf("The largest peak is %s, for %s.", words.Peak(&v.records[row]), v.label(row, v.axes))
		}
	}
	if len(unchecked) == 0 {
		return []page.Finding{f}
	}
	return []page.Finding{f, {Lead: "Not checked:", Text: phrase.Sentence(strings.Join(unchecked, "; "))}}
}

func warningFindings(warnings []string) (findings []page.Finding) {
	for _, warning := range warnings {
		findings = append(findings, page.Finding{Lead: "Warning:", Text: warning + "."})
	}
	return findings
}

func cliffFindings(notes []*note, unexplained int) (findings []page.Finding) {
	for _, n := range notes {
		findings = append(findings, page.Finding{Lead: "Cliff at " + n.headline() + ".", Text: n.text()})
	}
	if unexplained > 0 {
		text := "The table of cliffs has " + phrase.Number(unexplained) + " more."
		findings = append(findings, page.Finding{Text: text})
	}
	return findings
}

// tallies counts the cases that are slow, fail or are not fully known.
func (v *view) tallies() (findings []page.Finding) {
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
			findings = append(findings, page.Finding{Lead: v.share(n, t.singular, t.plural) + ".", Text: t.text})
		}
	}
	for _, text := range v.leftOut() {
		findings = append(findings, page.Finding{Text: text})
	}
	return findings
}

// findings gives what of a comparison is in none of its tables, but for its warnings.
// The headline is left out if the page has it as its title, and so is a doubt that the page has already named.
func (d *diff) findings(title string, named []string) (findings []page.Finding) {
	if !strings.HasSuffix(title, d.headline()) {
		findings = append(findings, page.Finding{Lead: d.headline() + "."})
	}
	doubts := slices.DeleteFunc(slices.Clone(d.Unchecked), func(why string) bool { return slices.Contains(named, why) })
	if len(doubts) > 0 {
		reasons := phrase.Sentence(strings.Join(doubts, "; "))
		findings = append(findings, page.Finding{Lead: "Not checked in the comparison:", Text: reasons})
	}
	for _, text := range d.unmatched() {
		findings = append(findings, page.Finding{Text: text})
	}
	for _, cliff := range d.Cliffs[:min(len(d.Cliffs), mostFindings)] {
		findings = append(findings, page.Finding{Text: "A cliff " + words.CliffChange(d.Comparison, cliff) + "."})
	}
	if more := len(d.Cliffs) - mostFindings; more > 0 {
		findings = append(findings, page.Finding{Text: fmt.Sprintf("There is no room here for %s; "+
			"convcliff compare --top 0 lists all.", phrase.Count(more, "more changed cliff"))})
	}
	return findings
}
