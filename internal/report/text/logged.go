package text

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// logColumns head what logCells gives.
var logColumns = []string{"log's plan", "in the log"}

// logCells spells what a program's log says of a record's case: its plan beside ours, and "ran 12".
func logCells(r *results.Record) []string {
	l := r.Logged
	if l == nil {
		return []string{"-", "-"}
	}
	plan := string(l.Algorithm)
	switch {
	case plan == "" && l.SeveralPlans:
		plan = "several"
	case plan == "":
		plan = "-"
	case isComparable(r) && l.Algorithm == r.Algorithm:
		plan = "same"
	}
	if l.Algorithm != "" && l.SeveralPlans {
		plan += " (last of several)"
	}
	if l.WorkspaceBytes != nil {
		plan += ", given " + units.Bytes(*l.WorkspaceBytes)
	}
	stage := fmt.Sprint(l.Stage, " ", l.Count)
	switch {
	case l.Failure != "":
		stage += ", failed"
	case l.Traced != nil:
		stage += ", " + words.Milliseconds(l.Traced.MedianMS)
	}
	return []string{plan, stage}
}

// logFailures says of the first few records that their log shows them fail.
func logFailures(records []results.Record) (lines []string) {
	const most = 5
	for i := range records {
		if l := records[i].Logged; l != nil && l.Failure != "" && len(lines) < most {
			lines = append(lines, fmt.Sprintf("Failed: in row %d the log shows that %s.", i+1, words.LoggedFailure(l)))
		}
	}
	return lines
}

// isComparable is false where the log is known to be from another cuDNN, whose engines have other numbers.
func isComparable(r *results.Record) bool {
	return r.Logged.CuDNN == "" || r.Logged.CuDNN == r.Env.CuDNNLoaded
}

// logFootnotes says, with the rows that each holds for, what a case cannot express of its logged convolution,
// and why a plan may not be the log's.
func logFootnotes(records []results.Record) (lines []string) {
	const mostNotes, mostRows = 20, 8
	var notes phrase.Tally
	rows := map[string][]string{}
	for i := range records {
		for _, note := range logNotes(&records[i]) {
			notes.Add(note)
			rows[note] = append(rows[note], strconv.Itoa(i+1))
		}
	}
	for _, note := range notes.Texts[:min(len(notes.Texts), mostNotes)] {
		where := phrase.Either(notes.Of(note) == 1, ", row ", ", rows ") + phrase.List(rows[note], mostRows)
		if notes.Of(note) == len(records) {
			where = ""
		}
		lines = append(lines, fmt.Sprintf("In the log%s: %s", where, note))
	}
	if len(notes.Texts) > mostNotes {
		lines = append(lines, fmt.Sprintf("In the log: %d more; each record has its own under logged",
			len(notes.Texts)-mostNotes))
	}
	return lines
}

func logNotes(r *results.Record) (notes []string) {
	l := r.Logged
	if l == nil {
		return nil
	}
	notes = append(notes, l.Differences...)
	if l.Algorithm == "" || r.Backend != results.BackendCuDNN {
		return notes
	}
	switch {
	case !isComparable(r):
		notes = append(notes, fmt.Sprintf("the plan is by cuDNN %s and ours by %s, so their numbers do not compare",
			l.CuDNN, cmp.Or(r.Env.CuDNNLoaded, "none")))
	case l.Algorithm == r.Algorithm:
	case l.CuDNN == "" || l.Device == "":
		notes = append(notes, "the plan may be for another card or cuDNN than ours; --device and --cudnn name them")
	case string(l.Device) != r.Target.Device:
		notes = append(notes, fmt.Sprintf("the plan is for another card, %s", l.Device))
	}
	return notes
}
