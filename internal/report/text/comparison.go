package text

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// A Comparison has the verdict of its gate, if it has one. As JSON it is `compare --json`.
type Comparison struct {
	*results.Comparison
	Gate *results.Verdict `json:"gate"`
}

// Document returns the comparison, whose lists may have been cut short.
func (r Comparison) Document() *doc.Document {
	d := new(doc.Document)
	d.Title(2, words.ComparisonHeadline(r.Comparison))
	d.Line("%s", r.basis())
	r.writeChanges(d, "Regressions", r.Regressions, r.Counts.Worse, 10, 8, 6, 5, 4, 3, 2, 1)
	r.writeChanges(d, "Improvements", r.Improvements, r.Counts.Better, 10, 3, 2, 1)
	r.writeChanges(d, "Unclear", r.Unclear, r.Counts.Unclear, 10, 3, 2, 1)
	r.AddFindings(d)
	return d
}

// OtherWarnings returns the warnings that the document does not give as what was not checked.
func (r Comparison) OtherWarnings() []string {
	if r.Gate != nil {
		return r.WarningsBeside(r.Gate.Unchecked)
	}
	return r.WarningsBeside(r.Unchecked)
}

// AddFindings adds all that follows the lists of changes. A page has those as tables to sort, and then this too.
func (r Comparison) AddFindings(d *doc.Document) {
	writeList(d, "Cliffs", r.Cliffs, r.Counts.Cliffs,
		func(c results.CliffChange) string { return words.CliffChange(r.Comparison, c) })
	unmatched := func(u results.Unmatched) string { return u.Name.Before(u.Case.String()) + "; " + u.Target.String() }
	writeList(d, "Only in the old", r.OnlyOld, r.Counts.OnlyOld, unmatched)
	writeList(d, "Only in the new", r.OnlyNew, r.Counts.OnlyNew, unmatched)
	if len(r.Regressions) > 0 {
		d.Heading(3, "To look into the worst")
		d.Command(cmdline.Explain(r.Regressions[0].After))
	}
	var warnings doc.Document
	if len(r.Warnings) > 0 { // A sweep's page has given them, and takes them out.
		warnings.Section("Warnings", nil, r.OtherWarnings()...)
	}
	d.OnPage(&warnings) // A terminal gets them on standard error.
	if r.Gate == nil {
		d.Section("Not checked", nil, r.Unchecked...)
	} else {
		d.Section("Not checked", nil, r.Gate.Unchecked...)
		d.Title(3, "Gate: "+words.Gate(*r.Gate))
	}
}

func writeList[T any](d *doc.Document, title string, shown []T, all int, spell func(T) string) {
	lines := each.Map(shown, spell)
	d.PartBy(func(d *doc.Document, most int) {
		d.Section(title, nil, lines[:min(len(lines), most)]...)
		writeRest(d, all-min(len(lines), most))
	}, len(lines), 10, 5, 3, 2, 1)
}

func writeRest(d *doc.Document, left int) {
	if left > 0 {
		d.Line("and %d more; --all lists them", left)
	}
}

// basis names the targets and the evidence.
func (r Comparison) basis() string {
	var devices, torches, cudnns, evidence phrase.Tally
	for _, t := range r.Targets {
		devices.Add(t.Device)
		torches.Add(t.Torch)
		cudnns.Add(t.CuDNN)
	}
	for _, e := range r.Evidence {
		evidence.Add(string(e))
	}
	list := func(t phrase.Tally) string { return phrase.List(t.Texts, 12) }
	return fmt.Sprintf("Target: %s; PyTorch %s; cuDNN %s. Evidence: %s.",
		list(devices), list(torches), list(cudnns), list(evidence))
}

// writeChanges numbers the pairs, as `repro --regression` takes them. Each short form has at most one of
// the sizes, and does not repeat what a pair has in common with the one before.
func (r Comparison) writeChanges(d *doc.Document, title string, changes []results.Change, all int, sizes ...int) {
	groups := results.ByPair(changes)
	if len(groups) == 0 {
		return
	}
	d.Heading(3, title)
	d.PartBy(func(d *doc.Document, most int) {
		isWhole, shown := most == math.MaxInt, groups[:min(len(groups), most)]
		var list, table doc.Document
		var before []string
		for n, group := range shown {
			history := r.history(group[0].History)
			isRepeated := !isWhole && history != nil && slices.Equal(history, before)
			if before = history; isRepeated {
				history = []string{"The same releases are affected as above."}
			}
			if worse, _, _ := group[0].Changes(math.MaxInt64); title == "Improvements" && worse != nil {
				history = []string{"But it also gets worse: " + words.Summary(worse)}
			}
			list.Numbered(n+1, words.PairPlace(r.Comparison, &group[0]), append(details(group), history...)...)
		}
		table.Table(r.changeTable(shown))
		d.OnTerminal(&list)
		d.OnPage(&table)
		writeRest(d, all-len(shown))
	}, append([]int{math.MaxInt}, sizes...)...)
}

// details returns the lines on one pair's changes and their cause, for a terminal.
func details(group []results.Change) (lines []string) {
	for i := range group {
		old, now := words.OldAndNew(&group[i])
		line := fmt.Sprintf("%-12s %12s → %-12s %s", words.Metric(&group[i]), old, now, words.Amount(&group[i]))
		lines = append(lines, strings.TrimSpace(line))
	}
	return append(lines, "Cause: "+group[0].Cause)
}

// history returns the lines on the releases in which a regression began and ended, or nil if it has no history.
func (r Comparison) history(h *results.History) []string {
	if h == nil {
		return nil
	}
	mended := phrase.Either(h.Mended == nil, "", "first mended: ") + words.FirstMended(r.By, h)
	return []string{"First bad: " + words.FirstBad(r.By, h), phrase.Capital(mended)}
}

// changeTable has a row for each change. What is said of a whole pair stands in its first row.
func (r Comparison) changeTable(groups [][]results.Change) *doc.Table {
	columns := []string{"Case", "Metric", ">Old", ">New", ">Change", "Cause"}
	if slices.ContainsFunc(groups, func(group []results.Change) bool { return group[0].History != nil }) {
		columns = append(columns, "First bad", "First mended")
	}
	t := doc.NewTable(columns...)
	for n, group := range groups {
		for i := range group {
			change := &group[i]
			var place, cause, firstBad, firstMended string
			if i == 0 {
				place, cause = fmt.Sprintf("%d. %s", n+1, words.PairPlace(r.Comparison, change)), change.Cause
			}
			if i == 0 && change.History != nil {
				firstBad, firstMended = words.FirstBad(r.By, change.History), words.FirstMended(r.By, change.History)
			}
			old, now := words.OldAndNew(change)
			cells := []string{place, words.Metric(change), old, now, words.Amount(change), cause, firstBad, firstMended}
			t.Add(cells[:len(columns)]...)
		}
	}
	return t
}

// CSV writes a row for each change and each unmatched case, with figures in bytes and milliseconds.
func (r Comparison) CSV(w io.Writer) error {
	t := doc.NewCSV(w, "verdict", "case", "old_target", "new_target", "metric", "step", "old", "new", "ratio", "cause",
		"name")
	for way, changes := range [...][]results.Change{r.Regressions, r.Improvements, r.Unclear} {
		for _, c := range changes {
			ratio := ""
			if c.Ratio != nil {
				ratio = strconv.FormatFloat(*c.Ratio, 'f', -1, 64)
			}
			t.Add([...]string{"regression", "improvement", "unclear"}[way], c.Case.String(),
				c.OldTarget.String(), c.NewTarget.String(),
				c.Metric, string(c.Step), fmt.Sprint(c.Old), fmt.Sprint(c.New), ratio, c.Cause, string(c.Name))
		}
	}
	for _, u := range r.OnlyOld {
		t.Add("only_old", u.Case.String(), u.Target.String(), "", "", "", "", "", "", "", string(u.Name))
	}
	for _, u := range r.OnlyNew {
		t.Add("only_new", u.Case.String(), "", u.Target.String(), "", "", "", "", "", "", string(u.Name))
	}
	for _, why := range r.Unchecked {
		t.Add("unchecked", "", "", "", "", "", "", "", "", why, "")
	}
	return t.Flush()
}
