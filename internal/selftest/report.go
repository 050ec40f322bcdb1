package selftest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/results"
)

// An Outcome is how a check ended.
type Outcome string

// The outcomes. Only Failed is a fault on this machine. Differs tells of a prediction that was off,
// and Incomplete of a check that found nothing wrong but did not get to its end.
const (
	Passed     Outcome = "passed"
	Incomplete Outcome = "incomplete"
	Differs    Outcome = "differs"
	Failed     Outcome = "failed"
	NotChecked Outcome = "not checked"
)

// bySeverity orders the outcomes of a check that ran. The worst that any case gives is the check's.
var bySeverity = []Outcome{Passed, Incomplete, Differs, Failed}

// A Check is one part of the self-test.
type Check struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary"`
	Cases   int     `json:"cases"`
	Agreed  int     `json:"agreed"`
	Seconds float64 `json:"seconds"`
	// Unfinished is set if time ran out or the run was interrupted. A resumed run goes on with such a check.
	Unfinished bool `json:"unfinished,omitempty"`
	// Findings has a line for each case that did not agree.
	Findings []string `json:"findings,omitempty"`
	// Figures are the measurements that no record holds. Each name ends in its unit.
	Figures map[string]float64 `json:"figures,omitempty"`
	// Records are all that the check measured and planned, whether they agree or not.
	Records  []results.Record `json:"records,omitempty"`
	Rankings []Ranking        `json:"rankings,omitempty"`
	Timeline []Sample         `json:"timeline,omitempty"`
}

// A Sample is one line of a timeline file.
type Sample struct {
	Format int `json:"format"`
	timeline.Sample
}

// A Ranking holds cuDNN's plans for a case of one pass: as planned without the card, and as given with it.
type Ranking struct {
	Case conv.Case `json:"case"`
	// Whole is false if only the first plan was asked for.
	Whole   bool  `json:"whole"`
	Planned Plans `json:"planned"`
	Live    Plans `json:"live"`
}

// Plans are one answer of cuDNN's, best first.
type Plans struct {
	List []Plan `json:"list"`
	// Failure says how cuDNN crashed or hung, if it did.
	Failure string `json:"failure,omitempty"`
}

// A Plan is an entry of a ranking.
type Plan struct {
	Algorithm      string `json:"algorithm"`
	WorkspaceBytes int64  `json:"workspace_bytes"`
}

// FirstDifference returns the rank, from 0, at which two answers part, or -1 if they agree. Two failures agree.
func (p Plans) FirstDifference(other Plans) int {
	if (p.Failure == "") != (other.Failure == "") {
		return 0
	}
	for rank := range max(len(p.List), len(other.List)) {
		if rank >= min(len(p.List), len(other.List)) || p.List[rank] != other.List[rank] {
			return rank
		}
	}
	return -1
}

// at spells the plan of a rank, or what came in its place.
func (p Plans) at(rank int) string {
	switch {
	case p.Failure != "":
		return "a failure (" + p.Failure + ")"
	case rank >= len(p.List):
		return "no plan"
	}
	return fmt.Sprintf("%s with %d bytes", p.List[rank].Algorithm, p.List[rank].WorkspaceBytes)
}

// A Report is the whole self-test, as its file holds it. Package results knows the file by its first two keys.
type Report struct {
	Format    int    `json:"format"`
	Convcliff string `json:"convcliff"`
	Platform  string `json:"platform"`
	// Target, Env and Device, which is cuDNN's kind of description of the card, are null without a GPU.
	Target *results.Target `json:"target"`
	Env    *results.Env    `json:"env"`
	Device results.Text    `json:"device"`
	// Torch is torch.__version__ of the machine's Python.
	Torch results.Text `json:"torch"`
	Full  bool         `json:"full"`
	// Seconds counts the runs that were resumed too.
	Seconds float64 `json:"seconds"`
	// Checks has every check from the start. Those that the run has not reached are unfinished.
	Checks []Check `json:"checks"`
}

const format = 1

// Failed reports whether any check did.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Outcome == Failed })
}

// Unfinished counts the checks that a resumed run would go on with.
func (r *Report) Unfinished() int {
	return len(each.Keep(r.Checks, func(c Check) bool { return c.Unfinished }))
}

// machine spells all that must stay the same for two runs to make one report.
func (r *Report) machine() string {
	text := fmt.Sprintf("convcliff %s, PyTorch %s, ", r.Convcliff, cmp.Or(r.Torch, "none"))
	if r.Env == nil {
		return text + "no GPU"
	}
	return text + fmt.Sprintf("%s, driver %s, cuDNN %s", r.Env.GPU, r.Env.Driver, r.Env.CuDNNLoaded)
}

// Document returns the verdict, which follows the checks' own lines.
func (r *Report) Document() *doc.Document {
	var counts []string
	for _, outcome := range []Outcome{Failed, Differs, Incomplete, Passed, NotChecked} {
		if n := len(each.Keep(r.Checks, func(c Check) bool { return c.Outcome == outcome })); n > 0 {
			counts = append(counts, fmt.Sprintf("%s %d", outcome, n))
		}
	}
	var d doc.Document
	d.Line("Of %d checks: %s.", len(r.Checks), strings.Join(counts, ", "))
	if r.Target == nil {
		d.Line("Nothing was run on a GPU.")
	}
	if n := r.Unfinished(); n > 0 {
		d.Line("The same command with --resume goes on with the %s.", phrase.Count(n, "unfinished check"))
	}
	return &d
}

// Document returns the check's outcome and its first findings.
func (c *Check) Document() *doc.Document {
	const shown = 3
	var d doc.Document
	d.Line("%-12s %s: %s", c.Outcome, c.Name, c.Summary)
	lines := slices.Clone(c.Findings[:min(shown, len(c.Findings))])
	if more := len(c.Findings) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, in the file", more))
	}
	for _, line := range lines {
		d.Line("%15s%s", "", line)
	}
	return &d
}
