package comparetext

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/cmdline"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/table"
	"github.com/convcliff/convcliff/results"
)

// A Report is a comparison, with the verdict of its gate if it has one. As JSON it is `compare --json`.
type Report struct {
	*results.Comparison
	Gate *results.Verdict `json:"gate"`
}

// Text writes for a terminal. Each list is cut to top entries, unless top is 0.
func (r Report) Text(w io.Writer, top int) error { return r.write(w, top, false) }

// Markdown writes for a pull request or a CI summary, with the warnings.
func (r Report) Markdown(w io.Writer, top int) error { return r.write(w, top, true) }

// A document is written in one of two styles. Its writer keeps the first error.
type document struct {
	*bufio.Writer
	Report
	markdown bool
	top      int
	// keys are the target's that tell pairs apart.
	keys []string
}

// line writes text, which may come from a file, after a prefix for the style.
func (d *document) line(plain, markdown, text string) {
	if d.markdown {
		fmt.Fprintln(d, markdown+table.EscapeMarkdown(text))
	} else {
		fmt.Fprintln(d, plain+input.Printable(text))
	}
}

func (d *document) heading(text string) {
	if d.line("\n", "\n### ", text); d.markdown {
		fmt.Fprintln(d)
	}
}

// shown returns how many of n entries are listed.
func (d *document) shown(n int) int {
	if d.top > 0 {
		return min(n, d.top)
	}
	return n
}

func (d *document) rest(n int) {
	if n > d.shown(n) {
		d.line("  ", "\n", fmt.Sprintf("and %d more; --top 0 lists all", n-d.shown(n)))
	}
}

func (d *document) list(title string, n int, item func(int) string) {
	if n == 0 {
		return
	}
	d.heading(title)
	for i := range d.shown(n) {
		d.line("  ", "- ", item(i))
	}
	d.rest(n)
}

func (r Report) write(w io.Writer, top int, markdown bool) error {
	d := &document{Writer: bufio.NewWriter(w), Report: r, markdown: markdown, top: top}
	for _, key := range []string{"device", "torch", "cudnn", "memory", "runner", "api", "workspace_limit"} {
		follows := key == "memory" && slices.Contains(d.keys, "device")
		first := r.Pairs[0].Before.Get(key)
		varies := slices.ContainsFunc(r.Pairs, func(p results.Pair) bool { return p.Before.Get(key) != first })
		if varies && !follows && !slices.ContainsFunc(r.Pairs, func(p results.Pair) bool { return p.Before.Get(key) != p.After.Get(key) }) {
			d.keys = append(d.keys, key)
		}
	}
	d.line("", "## ", Headline(r.Comparison))
	d.line("", "\n", r.basis())
	d.changes("Regressions", r.Regressions)
	d.changes("Improvements", r.Improvements)
	d.changes("Unclear", r.Unclear)
	d.list("Cliffs", len(r.Cliffs), func(i int) string { return Cliff(r.Comparison, r.Cliffs[i]) })
	for side, unmatched := range [...][]results.Unmatched{r.OnlyOld, r.OnlyNew} {
		d.list("Only in the "+[...]string{"old", "new"}[side], len(unmatched), func(i int) string {
			return unmatched[i].Case.String() + "; " + unmatched[i].Target.String()
		})
	}
	if len(r.Regressions) > 0 {
		worst := r.Regressions[0].After
		d.heading("To look into the worst")
		// In Markdown an indented line is code, in which nothing is markup.
		fmt.Fprintln(d, map[bool]string{false: "  ", true: "    "}[markdown]+cmdline.Command("explain", worst.Case, worst.Target))
	}
	if markdown {
		d.list("Warnings", len(r.Warnings), func(i int) string { return r.Warnings[i] })
	}
	unchecked := r.Unchecked
	if r.Gate != nil {
		unchecked = r.Gate.Unchecked
	}
	d.list("Not checked", len(unchecked), func(i int) string { return unchecked[i] })
	if r.Gate != nil {
		d.line("\n", "\n### ", "Gate: "+Verdict(*r.Gate))
	}
	return d.Flush()
}

// Verdict says in a few words what a gate decided.
func Verdict(v results.Verdict) string {
	switch {
	case len(v.Failures) > 0:
		return "failed, on " + plural(len(ByPair(v.Failures)), "case")
	case !v.Passed:
		return "not passed, since not all could be checked (--allow-unknown accepts that)"
	case len(v.Unchecked) > 0:
		return "passed, as far as it could check"
	}
	return "passed"
}

// basis names the targets and the evidence.
func (r Report) basis() string {
	var devices, torches, cudnns, evidence []string
	add := func(list *[]string, value string) {
		if len(*list) < 12 && !slices.Contains(*list, value) {
			*list = append(*list, value)
		}
	}
	for _, t := range r.Targets {
		add(&devices, t.Device)
		add(&torches, t.Torch)
		add(&cudnns, t.CuDNN)
	}
	for _, e := range r.Evidence {
		add(&evidence, string(e))
	}
	join := func(list []string) string { return strings.Join(list, ", ") }
	return fmt.Sprintf("Target: %s; PyTorch %s; cuDNN %s. Evidence: %s.", join(devices), join(torches), join(cudnns), join(evidence))
}

// place names a pair: its case, and what else tells it from the others.
func (d *document) place(c *results.Change) string {
	text := c.Case.String()
	for _, key := range d.keys {
		text += ", " + key + "=" + c.After.Get(key)
	}
	if len(d.Sides) > 2 {
		text += ": " + d.Sides[c.Side] + " → " + d.Sides[c.Side+1]
	}
	return text
}

func (d *document) changes(title string, changes []results.Change) {
	groups := ByPair(changes)
	if len(groups) == 0 {
		return
	}
	d.heading(title)
	t := table.Table{Columns: []table.Column{{Name: "Case"}, {Name: "Metric"}, {Name: "Old", Right: true}, {Name: "New", Right: true}, {Name: "Change", Right: true}, {Name: "Cause"}}}
	for n, group := range groups[:d.shown(len(groups))] {
		// `repro --regression` takes the number.
		place, cause := fmt.Sprintf("%d. %s", n+1, d.place(&group[0])), group[0].Cause
		if !d.markdown {
			d.line("  ", "", place)
		}
		for i := range group {
			old, now := values(&group[i])
			if d.markdown {
				t.Add(place, metric(&group[i]), old, now, size(&group[i]), cause)
				place, cause = "", ""
			} else {
				d.line("     ", "", strings.TrimSpace(fmt.Sprintf("%-12s %12s → %-12s %s", metric(&group[i]), old, now, size(&group[i]))))
			}
		}
		if !d.markdown {
			d.line("     ", "", fmt.Sprintf("%-12s %s", "cause", cause))
		}
	}
	if d.markdown {
		_ = t.Markdown(d) // Flush reports the error.
	}
	d.rest(len(groups))
}

// CSV writes a row for each change and each unmatched case, with figures in bytes and milliseconds.
func (r Report) CSV(w io.Writer) error {
	var t table.Table
	for _, name := range []string{"verdict", "case", "old_target", "new_target", "metric", "step", "old", "new", "ratio", "cause"} {
		t.Columns = append(t.Columns, table.Column{Name: name})
	}
	for way, changes := range [...][]results.Change{r.Regressions, r.Improvements, r.Unclear} {
		for _, c := range changes {
			ratio := ""
			if c.Ratio != nil {
				ratio = strconv.FormatFloat(*c.Ratio, 'f', -1, 64)
			}
			t.Add([...]string{"regression", "improvement", "unclear"}[way], c.Case.String(), c.OldTarget.String(), c.NewTarget.String(),
				c.Metric, string(c.Step), fmt.Sprint(c.Old), fmt.Sprint(c.New), ratio, c.Cause)
		}
	}
	for _, u := range r.OnlyOld {
		t.Add("only_old", u.Case.String(), u.Target.String(), "", "", "", "", "", "", "")
	}
	for _, u := range r.OnlyNew {
		t.Add("only_new", u.Case.String(), "", u.Target.String(), "", "", "", "", "", "")
	}
	for _, why := range r.Unchecked {
		t.Add("unchecked", "", "", "", "", "", "", "", "", why)
	}
	return t.CSV(w)
}
