// Package sweep is the answer of the sweep command.
//
// Package sweeps runs the cases, and hands each record to [Report.Add], which shows the progress and keeps a table.
// [Report.Document] then has package text lay out that table and its cliffs.
package sweep

import (
	"context"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/results"
	"github.com/convcliff/convcliff/sweeps"
)

// A Report gathers a sweep's records as they come. Of a long sweep it keeps only a table's row
// for each, and plans again the few that it shows.
type Report struct {
	// Count is how many records there were, and Resumed how many of those the file already had.
	Count, Resumed int

	cases    int
	traced   int // how many records have a trace's figures
	isShard  bool
	keepsAll bool
	table    *results.Table
	whole    map[int64]*results.Record // by index in the sweep
	bar      *progressbar.ProgressBar  // nil off a terminal
}

// NewReport starts the report of a run. With keepAll, Records is quick at any length.
// Progress is shown on log if that is a terminal.
func NewReport(ctx context.Context, s *sweeps.Sweep, run sweeps.Options, keepAll bool, log io.Writer) *Report {
	r := &Report{cases: s.Cases(run), isShard: run.Shards > 1, whole: map[int64]*results.Record{}}
	r.keepsAll = keepAll || run.Refine || r.cases <= text.LongestTable
	r.table = results.NewTable(func(index int64) (*results.Record, error) {
		if record := r.whole[index]; record != nil {
			return record, nil
		}
		record, err := s.RunCase(ctx, int(index))
		return &record, err
	})
	if f, ok := log.(*os.File); ok && term.IsTerminal(int(f.Fd())) && r.cases > 1 {
		r.bar = progressbar.NewOptions(r.cases,
			progressbar.OptionSetWriter(f), progressbar.OptionShowCount(), progressbar.OptionShowIts(),
			progressbar.OptionSetItsString("cases"), progressbar.OptionSetWidth(24),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetRenderBlankState(true))
	}
	return r
}

// Add takes the next record, as [sweeps.Options.Each] gives it.
func (r *Report) Add(record *results.Record, resumed bool) {
	r.Count++
	if resumed {
		r.Resumed++
	}
	if record.IsFromTrace() {
		r.traced++
	}
	index := int64(record.Sweep.Index)
	if r.table.Len() < results.MaxRecords {
		r.table.Add(record, index)
	}
	if r.keepsAll || !isRepeatable(record) {
		r.whole[index] = new(*record)
	}
	if r.bar != nil && r.Count <= r.cases {
		_ = r.bar.Add(1) // A bar that cannot be drawn is no reason to stop.
	}
}

// isRepeatable reports whether running a record's case again is quick, and gives the same record.
func isRepeatable(r *results.Record) bool {
	return r.Target.Runner == "" && r.Evidence != results.Measured &&
		r.Status != results.Crashed && r.Status != results.Timeout
}

// End takes the progress bar away, once all records have been added.
func (r *Report) End() {
	if r.bar != nil {
		_ = r.bar.Clear()
	}
	r.table.SortByHandle()
}

// Records returns every record, in case order.
func (r *Report) Records() ([]results.Record, error) { return r.table.Records() }

// Document returns the table of records and the cliffs, and the records' warnings that it does not give itself.
// Unless whole is set, a long table is folded or summed up, and only the worst cliffs are listed.
func (r *Report) Document(whole bool) (d *doc.Document, warnings []string, err error) {
	d = new(doc.Document)
	if r.Count > r.table.Len() {
		d.Line("This sums up only the first %d of %d cases.", r.table.Len(), r.Count)
	}
	if r.Count > text.LongestTable && !whole {
		r.addTraced(d)
	}
	if err := text.Table(d, r.table, whole); err != nil {
		return nil, nil, err
	}
	d.Gap()
	switch {
	case r.traced > 0 && r.traced == r.Count: // A program's layers are no axis, and a trace has no peaks.
	case r.isShard:
		d.Line("For the cliffs, give all the shards to `convcliff show --cliffs`.")
	case r.Count > r.table.Len():
		d.Line("For the cliffs of so long a sweep, choose a part with `convcliff show --cliffs --where KEY=VALUE`.")
	case r.Count > 1 && whole:
		err = text.Cliffs(d, r.table, math.MaxInt)
	case r.Count > 1:
		err = text.Cliffs(d, r.table, text.MostCliffs)
	}
	return d, text.WarningsBeside(d, r.table), err
}

// addTraced adds the slowest passes of a trace that has too many to list.
func (r *Report) addTraced(d *doc.Document) {
	const mostRows = 12
	if r.traced == 0 {
		return
	}
	var records []results.Record
	for _, index := range slices.Sorted(maps.Keys(r.whole)) { // Measured records are always kept.
		records = append(records, *r.whole[index])
	}
	text.Traced(d, text.TracedRows(records), mostRows)
	d.Gap()
}
