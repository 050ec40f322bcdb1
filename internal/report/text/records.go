// Package text lays out records, cliffs and comparisons. For people it adds them to a [doc.Document], which its
// caller writes in any style. For programs it streams them as CSV or JSON, a record at a time.
package text

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Records adds what the records share, a row for each, and why any of them failed.
func Records(d *doc.Document, records []results.Record) {
	if rows := TracedRows(records); rows != nil {
		Traced(d, rows, len(rows))
		d.Gap()
		planned := slices.DeleteFunc(slices.Clone(records), func(r results.Record) bool { return r.IsFromTrace() })
		if len(planned) == 0 {
			d.List(targetLines(results.TableOf(records))...)
			return
		}
		records = planned
	}
	keys := varied(results.TableOf(records))
	records = withRefinedInPlace(records, keys)
	fromLog := slices.ContainsFunc(records, func(r results.Record) bool { return r.Logged != nil })
	timed := slices.ContainsFunc(records, func(r results.Record) bool { return r.Time != nil })
	var names, keyNames []string
	if slices.ContainsFunc(records, func(r results.Record) bool { return r.Name != "" }) {
		names, keyNames = []string{"name"}, []string{"name"}
	}
	for _, key := range keys {
		_, err := strconv.ParseInt(key.Value(&records[0]), 10, 64)
		names, keyNames = append(names, phrase.Either(err == nil, ">", "")+key.Key), append(keyNames, key.Key)
	}
	names = append(names, "backend", "algorithm")
	if fromLog {
		names = append(names, logColumns...)
	}
	names = append(names, "tensor cores", ">workspace", ">peak")
	if timed {
		names = append(names, ">time")
	}
	t := doc.NewTable(append(names, "status", "evidence")...)
	t.Shorten = []string{"name"}
	for i := range records {
		t.Add(row(&records[i], keyNames, fromLog, timed)...)
	}
	d.List(logFailures(records)...)
	d.List(heading(records, keyNames)...)
	d.Gap()
	addRows(d, t, records, keyNames)
	d.List(logFootnotes(records)...)
	if len(records) == 1 {
		writePlans(d, &records[0])
	}
}

// varied returns the keys that get a column: the target's axes, and then every key of the case that varies.
func varied(t *results.Table) (keys []*results.Column) {
	keys = each.Keep(t.Axes(), func(axis *results.Column) bool { return results.IsKey(axis.Key, results.TargetKey) })
	for _, key := range conv.Keys() {
		if c, _ := t.Column(key); len(c.Values) > 1 { // Each is a key.
			keys = append(keys, c)
		}
	}
	return keys
}

// withRefinedInPlace orders the rows of a refined sweep by their keys, since a file has the refined cases last.
func withRefinedInPlace(records []results.Record, keys []*results.Column) []results.Record {
	if !slices.ContainsFunc(records,
		func(r results.Record) bool { return r.Sweep != nil && r.Sweep.Index >= r.Sweep.Total }) {
		return records
	}
	rows := make([]int, len(records))
	for row := range rows {
		rows[row] = row
	}
	return each.Map(slices.Concat(results.Group(rows, keys)...), func(row int) results.Record { return records[row] })
}

func row(r *results.Record, keys []string, fromLog, timed bool) []string {
	cells := each.Map(keys, func(key string) string { return keyCell(r, key) })
	algorithm, cores := cmp.Or(string(r.Algorithm), "-"), "-"
	if r.TensorCores != nil {
		someDo := slices.ContainsFunc(r.Steps, func(s results.Step) bool { return s.TensorCores != nil && *s.TensorCores })
		cores = phrase.Either(someDo && r.LacksTensorCores(), "partly", words.UsesTensorCores(r))
	}
	workspace, peak := "-", "-"
	if r.PeakBytes != nil {
		workspace, peak = "unknown", words.Peak(r)
	}
	workspace = units.BytesOr(r.WorkspaceBytes, workspace)
	cells = append(cells, cmp.Or(string(r.Backend), "-"), algorithm)
	if fromLog {
		cells = append(cells, logCells(r)...)
	}
	cells = append(cells, cores, workspace, peak)
	if timed {
		cells = append(cells, milliseconds(r.Time))
	}
	return append(cells, string(r.Status), string(r.Evidence))
}

func keyCell(r *results.Record, key string) string {
	switch key {
	case "memory":
		return units.Bytes(r.Target.CapacityBytes)
	case "name":
		return cmp.Or(r.Name.Short(), "-")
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
	targets := targetLines(results.TableOf(records))
	if len(shared) == 0 {
		return targets
	}
	return append([]string{"Case:   " + strings.Join(shared, " ")}, targets...)
}

// targetLines names the first few of a table's targets.
func targetLines(table *results.Table) (lines []string) {
	const most = 6
	var targets []results.Target
	for class := range table.Classes() {
		targets = append(targets, class.Target)
	}
	targets = each.Distinct(targets, func(t results.Target) results.Target { return t })
	for i, t := range targets {
		if i == most-1 && len(targets) > most {
			return append(lines, fmt.Sprintf("Target: and %d more", len(targets)-i))
		}
		text := fmt.Sprintf("Target: %s, %s", t, units.Bytes(t.CapacityBytes))
		for _, option := range [][2]string{{"runner", string(t.Runner)}, {"api", t.API},
			{"workspace_limit", string(t.WorkspaceLimit)}, {"allocator", t.Allocator}} {
			if option[1] != "" {
				text += ", " + option[0] + "=" + option[1]
			}
		}
		lines = append(lines, text)
	}
	return lines
}

var failures = []results.Status{results.OOM, results.Unsupported, results.Crashed, results.Timeout, results.Invalid}

// footnotes gives the reason for the first few cases of each status but ok.
func footnotes(records []results.Record, keys []string) []string {
	const most = 3
	var notes []string
	for _, status := range failures {
		count := 0
		for i := range records {
			if r := &records[i]; r.Status == status {
				count++
				if count <= most {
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
	if len(keys) > 3 && r.Name != "" {
		return fmt.Sprintf(" in row %d (%s)", row+1, r.Name.Short())
	} else if len(keys) > 3 {
		return fmt.Sprint(" in row ", row+1)
	}
	pairs := each.Map(keys, func(key string) string { return key + "=" + keyCell(r, key) })
	if len(pairs) == 0 {
		return ""
	}
	return " at " + strings.Join(pairs, ", ")
}

// writePlans lists one record's candidates, or else its steps.
func writePlans(d *doc.Document, r *results.Record) {
	plans := r.Plans
	for _, step := range r.Steps {
		if r.Plans == nil && step.WorkspaceBytes != nil {
			plans = append(plans, results.Plan{
				Pass: step.Pass, Algorithm: string(step.Algorithm), Notes: step.Notes,
				WorkspaceBytes: *step.WorkspaceBytes, Time: step.Time, Chosen: true,
			})
		}
	}
	if len(plans) == 0 {
		return
	}
	t := doc.NewTable("pass", "plan", ">workspace", ">time", "chosen", "notes")
	for _, p := range plans {
		notes := slices.DeleteFunc(append(slices.Clone(p.Notes), p.Reason), func(note string) bool { return note == "" })
		t.Add(string(p.Pass), p.Algorithm, units.Bytes(p.WorkspaceBytes), milliseconds(p.Time),
			phrase.Either(p.Chosen, "yes", ""), strings.Join(notes, ", "))
	}
	d.Gap()
	d.Table(t)
}
