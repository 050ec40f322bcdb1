package text

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/results"
)

// number spells a size, or nothing for one that is unknown.
func number(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

// firstColumns follow the keys in the CSV of records. Scripts rely on their order, so any other figure comes after
// them.
var firstColumns = []string{
	"workspace_bytes", "peak_bytes", "peak_is", "reserved_bytes", "capacity_bytes", "device_peak_bytes", "median_ms",
	"cudnn_loaded", "reason", "warnings", "allocator", "logged_algorithm", "logged_count", "logged_stage",
}

func recordColumns() []string {
	columns := slices.DeleteFunc(results.Keys(results.CaseKey, results.TargetKey, results.OutcomeKey),
		func(key string) bool { return key == "memory" || key == "allocator" })
	columns = append(columns, firstColumns...)
	for _, f := range results.Figures() {
		if f.Column != "" && !slices.Contains(columns, f.Column) {
			columns = append(columns, f.Column)
		}
	}
	return append(columns, results.Keys(results.LabelKey)...)
}

// loggedCells spells the columns that only a case from a log has.
var loggedCells = map[string]func(*results.Logged) string{
	"logged_algorithm": func(l *results.Logged) string { return string(l.Algorithm) },
	"logged_count":     func(l *results.Logged) string { return number(&l.Count) },
	"logged_stage":     func(l *results.Logged) string { return l.Stage },
}

// cellOf returns the function that spells one column of a record.
func cellOf(column string) func(*results.Record) string {
	if f := results.FigureNamed(column); f != nil {
		return f.Exact
	}
	if spell := loggedCells[column]; spell != nil {
		return func(r *results.Record) string {
			if r.Logged == nil {
				return ""
			}
			return spell(r.Logged)
		}
	}
	return func(r *results.Record) string {
		switch column {
		case "peak_is":
			return string(r.PeakIs)
		case "capacity_bytes":
			return number(&r.Target.CapacityBytes)
		case "cudnn_loaded":
			return string(r.Env.CuDNNLoaded)
		case "reason":
			return r.Reason
		case "warnings":
			return strings.Join(r.Warnings, " | ")
		}
		return r.Get(column)
	}
}

// recordsCSV writes a row for each record, with sizes in bytes. What is unknown is empty.
func recordsCSV(w io.Writer, t *results.Table) error {
	columns := recordColumns()
	spellers := each.Map(columns, cellOf)
	out, cells := doc.NewCSV(w, columns...), make([]string, len(columns))
	for row := range t.Len() {
		r, err := t.Record(row)
		if err != nil {
			return err
		}
		for i, spell := range spellers {
			cells[i] = spell(r)
		}
		out.Add(cells...)
	}
	return out.Flush()
}

// cliffsCSV writes a row for each cliff.
func cliffsCSV(w io.Writer, cliffs results.CliffList) error {
	out := doc.NewCSV(w, "axis", "from", "to", "at", "kinds", "ratio", "peak_bytes_before", "peak_bytes_after", "cause",
		"name")
	for i := range cliffs.Len() {
		c, err := cliffs.At(i)
		if err != nil {
			return err
		}
		ratio := ""
		if c.Ratio != nil {
			ratio = strconv.FormatFloat(*c.Ratio, 'f', 4, 64)
		}
		out.Add(c.Axis, string(c.From), string(c.To), c.Place(), kinds(c, " "), ratio,
			number(c.Before.PeakBytes), number(c.After.PeakBytes), c.Cause, string(c.Name))
	}
	return out.Flush()
}
