// Package view lays records and cliffs out as text: for a terminal, as Markdown and as CSV.
package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/table"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A Style is a way to write text that people read.
type Style struct {
	table  func(*table.Table, io.Writer) error
	escape func(string) string
	bullet string
}

// The styles.
var (
	Terminal = Style{(*table.Table).Text, input.Printable, ""}
	Markdown = Style{(*table.Table).Markdown, table.EscapeMarkdown, "- "}
)

func (s Style) lines(w io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(w, s.bullet+s.escape(line))
	}
}

// Records writes what the records share, a row for each, and why any of them failed.
func (s Style) Records(w io.Writer, records []results.Record) error {
	keys := varied(records)
	records = withRefinedInPlace(records, keys)
	timed := slices.ContainsFunc(records, func(r results.Record) bool { return r.Time != nil })
	t := &table.Table{}
	for _, key := range keys {
		t.Columns = append(t.Columns, table.Column{Name: key, Right: isNumber(results.Axis{Key: key}.Value(&records[0]))})
	}
	t.Columns = append(t.Columns, table.Column{Name: "backend"}, table.Column{Name: "algorithm"}, table.Column{Name: "tensor cores"},
		table.Column{Name: "workspace", Right: true}, table.Column{Name: "peak", Right: true})
	if timed {
		t.Columns = append(t.Columns, table.Column{Name: "time", Right: true})
	}
	t.Columns = append(t.Columns, table.Column{Name: "status"}, table.Column{Name: "evidence"})
	for i := range records {
		t.Add(row(&records[i], keys, timed)...)
	}
	s.lines(w, heading(records, keys))
	fmt.Fprintln(w)
	if err := s.table(t, w); err != nil {
		return err
	}
	if notes := footnotes(records, keys); len(notes) > 0 {
		fmt.Fprintln(w)
		s.lines(w, notes)
	}
	if len(records) == 1 {
		return s.plans(w, &records[0])
	}
	return nil
}

func isNumber(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}

// varied returns the keys that get a column: the axes, slowest first as a sweep
// runs them, and the case's keys that only follow an axis.
func varied(records []results.Record) []string {
	var targets, cases []string
	axes := results.Axes(records)
	for _, key := range conv.Keys() {
		before := len(cases)
		for _, axis := range axes {
			if base, _, _ := strings.Cut(axis.Key, "."); base == key {
				cases = append(cases, key)
				break
			}
		}
		if len(cases) == before && differs(records, key) {
			cases = append(cases, key)
		}
	}
	for _, axis := range axes {
		if records[0].Case.Get(axis.Key) == "" && !strings.Contains(axis.Key, ".") {
			targets = append(targets, axis.Key)
		}
	}
	return append(targets, cases...)
}

func differs(records []results.Record, key string) bool {
	axis := results.Axis{Key: key}
	first := axis.Value(&records[0])
	for i := range records {
		if axis.Value(&records[i]) != first {
			return true
		}
	}
	return false
}

func row(r *results.Record, keys []string, timed bool) []string {
	var cells []string
	for _, key := range keys {
		cells = append(cells, keyCell(r, key))
	}
	algorithm, cores := cmp.Or(string(r.Algorithm), "-"), "-"
	if r.TensorCores != nil {
		cores = map[bool]string{true: "yes", false: "no"}[*r.TensorCores]
	}
	workspace, peak := "-", "-"
	if r.PeakBytes != nil {
		workspace, peak = "unknown", Peak(r)
	}
	if r.WorkspaceBytes != nil {
		workspace = units.Bytes(*r.WorkspaceBytes)
	}
	cells = append(cells, cmp.Or(string(r.Backend), "-"), algorithm, cores, workspace, peak)
	if timed {
		cells = append(cells, milliseconds(r.Time))
	}
	return append(cells, string(r.Status), string(r.Evidence))
}

func keyCell(r *results.Record, key string) string {
	switch key {
	case "memory":
		return units.Bytes(r.Target.CapacityBytes)
	case "size":
		return r.Get(key)
	}
	return cmp.Or(results.Axis{Key: key}.Value(r), "-")
}

func milliseconds(t *results.Time) string {
	if t == nil {
		return "-"
	}
	return strconv.FormatFloat(t.MedianMS, 'f', 3, 64) + " ms"
}

// Peak spells a record's peak, with "at least" before a lower bound. The peak must be known.
func Peak(r *results.Record) string {
	if r.PeakIs == results.PeakAtLeast {
		return "at least " + units.Bytes(*r.PeakBytes)
	}
	return units.Bytes(*r.PeakBytes)
}

// heading says what all the records have in common.
func heading(records []results.Record, keys []string) []string {
	var shared []string
	for _, pair := range records[0].Case.Settings() {
		if !slices.Contains(keys, pair[0]) {
			shared = append(shared, pair[0]+"="+pair[1])
		}
	}
	for _, key := range []string{"dtype", "pass"} { // These are worth saying even at their defaults.
		if pair := key + "=" + records[0].Get(key); !slices.Contains(keys, key) && !slices.Contains(shared, pair) {
			shared = append(shared, pair)
		}
	}
	var targets TargetList
	for i := range records {
		targets.Add(&records[i])
	}
	if len(shared) == 0 {
		return targets.lines()
	}
	return append([]string{"Case:   " + strings.Join(shared, " ")}, targets.lines()...)
}

// A TargetList collects the distinct targets of some records. The zero value is empty.
type TargetList struct {
	order []results.Target
	seen  map[results.Target]bool
}

// Add notes a record's target.
func (l *TargetList) Add(r *results.Record) {
	if n := len(l.order); n > 0 && l.order[n-1] == r.Target || l.seen[r.Target] {
		return
	}
	if l.seen == nil {
		l.seen = map[results.Target]bool{}
	}
	l.seen[r.Target], l.order = true, append(l.order, r.Target)
}

func (l *TargetList) lines() []string {
	const most = 6
	var lines []string
	for i, t := range l.order {
		if i == most-1 && len(l.order) > most {
			return append(lines, fmt.Sprintf("Target: and %d more", len(l.order)-i))
		}
		text := fmt.Sprintf("Target: %s, %s", t, units.Bytes(t.CapacityBytes))
		for _, option := range [][2]string{{"runner", string(t.Runner)}, {"api", t.API}, {"workspace_limit", string(t.WorkspaceLimit)}} {
			if option[1] != "" {
				text += ", " + option[0] + "=" + option[1]
			}
		}
		lines = append(lines, text)
	}
	return lines
}

// footnotes gives the reason for the first few cases of each status but ok.
func footnotes(records []results.Record, keys []string) []string {
	const most = 3
	var notes []string
	for _, status := range statuses[1:] {
		count := 0
		for i := range records {
			if r := &records[i]; r.Status == status {
				if count++; count <= most {
					notes = append(notes, fmt.Sprintf("%s%s: %s", status, place(r, i, keys), r.Reason))
				}
			}
		}
		if count > most {
			notes = append(notes, fmt.Sprintf("%s: %d more", status, count-most))
		}
	}
	return notes
}

// place finds a record in the table: by its keys where they are few, or else by its row.
func place(r *results.Record, row int, keys []string) string {
	if len(keys) > 3 {
		return fmt.Sprint(" in row ", row+1)
	}
	var pairs []string
	for _, key := range keys {
		pairs = append(pairs, key+"="+keyCell(r, key))
	}
	if len(pairs) == 0 {
		return ""
	}
	return " at " + strings.Join(pairs, ", ")
}

// plans lists one record's candidates, or else its steps.
func (s Style) plans(w io.Writer, r *results.Record) error {
	plans := r.Plans
	for _, step := range r.Steps {
		if r.Plans == nil && step.WorkspaceBytes != nil {
			plans = append(plans, results.Plan{
				Pass: step.Pass, Algorithm: string(step.Algorithm), Notes: step.Notes, WorkspaceBytes: *step.WorkspaceBytes, Time: step.Time, Chosen: true,
			})
		}
	}
	if len(plans) == 0 {
		return nil
	}
	t := &table.Table{Columns: []table.Column{
		{Name: "pass"}, {Name: "plan"}, {Name: "workspace", Right: true}, {Name: "time", Right: true}, {Name: "chosen"}, {Name: "notes"},
	}}
	for _, p := range plans {
		notes := slices.DeleteFunc(append(slices.Clone(p.Notes), p.Reason), func(note string) bool { return note == "" })
		t.Add(string(p.Pass), p.Algorithm, units.Bytes(p.WorkspaceBytes), milliseconds(p.Time), map[bool]string{true: "yes"}[p.Chosen], strings.Join(notes, ", "))
	}
	fmt.Fprintln(w)
	return s.table(t, w)
}
