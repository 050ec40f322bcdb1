package plot

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// mostFindings is how many cliffs, or changes, a report puts into sentences.
const mostFindings = 6

func (v *view) countOf(test func(*results.Record) bool) (n int) {
	for row := range v.records {
		if test(&v.records[row]) {
			n++
		}
	}
	return n
}

// share is "3 of 40 cases", with the verb that agrees.
func (v *view) share(n int, singular, plural string) string {
	switch {
	case len(v.records) == 1:
		return "The case " + singular + "."
	case n == len(v.records):
		return fmt.Sprintf("All %s %s.", phrase.Count(n, "case"), plural)
	case n == 1:
		plural = singular
	}
	return fmt.Sprintf("%s of %s %s.", phrase.Number(n), phrase.Count(len(v.records), "case"), plural)
}

// overview says how many cases fit, and where the peak is largest.
func (v *view) overview() []page.Finding {
	full := v.countOf(func(r *results.Record) bool { return r.Status == results.OOM })
	sure := v.countOf(func(r *results.Record) bool { return r.Status == results.OK && !peak.IsLowerBound(r) })
	unchecked := results.TableOf(v.records).Unchecked()
	var f page.Finding
	switch {
	case full > 0:
		f.Lead = v.share(full, "runs out of memory", "run out of memory")
	case sure > 0 && len(unchecked) > 0:
		f.Lead = strings.TrimSuffix(v.share(sure, "fits", "fit"), ".") +
			" as planned, but cannot tell for certain: " + strings.Join(unchecked, "; ") + "."
	case sure > 0:
		f.Lead = v.share(sure, "fits", "fit")
	default:
		f.Lead = "No case is known to fit."
	}
	if v.has(peak) {
		row := best(v.rows, 1, v.figure(peak))[0]
		f.Text = "The peak is " + peak.spell(&v.records[row]) + "."
		if len(v.axes) > 0 {
			f.Text = fmt.Sprintf("The largest peak is %s, for %s.", peak.spell(&v.records[row]), v.label(row, v.axes))
		}
	}
	if len(unchecked) > 0 && (full > 0 || sure == 0) {
		return []page.Finding{f, {Lead: "Not checked:", Text: phrase.Sentence(strings.Join(unchecked, "; "))}}
	}
	return []page.Finding{f}
}

func cliffFindings(notes []*note, unexplained int) (findings []page.Finding) {
	for _, n := range notes {
		findings = append(findings, page.Finding{Lead: "Cliff at " + n.headline() + ".", Text: n.text()})
	}
	if unexplained > 0 {
		findings = append(findings, page.Finding{Text: fmt.Sprintf("There is no room here for %s; "+
			"convcliff show --cliffs lists all.", phrase.Count(unexplained, "more cliff"))})
	}
	return findings
}

// versionFindings says what each upgrade among the records does.
func (v *view) versionFindings() (findings []page.Finding) {
	for _, d := range v.axes {
		if !isVersion(d) {
			continue
		}
		c, err := results.CompareBy(v.records, d.Key)
		if err != nil {
			continue // The versions share no case, so there is nothing to say.
		}
		f := page.Finding{Lead: phrase.Sentence(words.ComparisonHeadline(c))}
		if worse := results.ByPair(c.Regressions); len(worse) > 0 {
			worst := worse[0][0]
			f.Text = fmt.Sprintf("The worst is %s, on %s: %s.", worst.Case, worst.NewTarget, words.Summary(worse[0]))
		}
		findings = append(findings, f)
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
			findings = append(findings, page.Finding{Lead: v.share(n, t.singular, t.plural), Text: t.text})
		}
	}
	if v.invalid > 0 {
		findings = append(findings,
			page.Finding{Text: fmt.Sprintf("Left out as no convolution: %s.", phrase.Count(v.invalid, "record"))})
	}
	return findings
}

// findings puts a comparison into sentences.
func (d *diff) findings() []page.Finding {
	findings := []page.Finding{{Lead: phrase.Sentence(words.ComparisonHeadline(d.Comparison)),
		Text: strings.Join(d.unmatched(), " ")}}
	groups, worse := d.highlights(mostFindings)
	for i, group := range groups {
		findings = append(findings,
			page.Finding{Lead: verdict(i < worse) + d.describe(group) + ".", Text: phrase.Sentence(group[0].Cause)})
	}
	for _, cliff := range d.Cliffs[:min(len(d.Cliffs), mostFindings)] {
		findings = append(findings, page.Finding{Text: "A cliff " + words.CliffChange(d.Comparison, cliff) + "."})
	}
	if len(d.Unchecked) > 0 {
		findings = append(findings,
			page.Finding{Lead: "Not checked:", Text: phrase.Sentence(strings.Join(d.Unchecked, "; "))})
	}
	for _, warning := range d.Warnings {
		findings = append(findings, page.Finding{Text: "Warning: " + warning + "."})
	}
	return findings
}
