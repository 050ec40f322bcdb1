package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/view"
	"github.com/convcliff/convcliff/plots"
	"github.com/convcliff/convcliff/results"
	"github.com/convcliff/convcliff/sweeps"
)

const (
	longestTable = 200 // rows; a longer sweep gets a summary
	mostCliffs   = 20
	// mostKept is the largest sweep whose records are held, to find its cliffs at the end.
	mostKept = 50_000
)

// A sweepReport shows a sweep's progress, and then its table, cliffs and chart.
type sweepReport struct {
	cmd     *cobra.Command
	cases   int
	chart   string
	run     sweeps.Options
	bar     *progressbar.ProgressBar // nil off a terminal
	tally   view.Tally
	resumed int
	kept    []results.Record
}

func newSweepReport(cmd *cobra.Command, cases int, chart string, run sweeps.Options) *sweepReport {
	r := &sweepReport{cmd: cmd, cases: cases, chart: chart, run: run}
	if r.keeps() {
		r.kept = make([]results.Record, 0, min(cases, mostKept))
	}
	if f, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(f.Fd())) && cases > 1 {
		r.bar = progressbar.NewOptions(cases,
			progressbar.OptionSetWriter(f), progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("cases"),
			progressbar.OptionSetWidth(24), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetRenderBlankState(true))
	}
	return r
}

func (r *sweepReport) keeps() bool { return r.cases <= mostKept || r.chart != "" || r.run.Refine }

func (r *sweepReport) add(record *results.Record, resumed bool) {
	r.tally.Add(record)
	if resumed {
		r.resumed++
	}
	if r.keeps() {
		r.kept = append(r.kept, *record)
		if last := &r.kept[len(r.kept)-1]; r.cases > longestTable && r.chart == "" {
			// Cliffs need no more than this. The copies can be a cliff's cause.
			last.Plans, last.Allocations = nil, nil
			for _, a := range record.Allocations {
				if a.Kind == "copy" {
					last.Allocations = append(last.Allocations, a)
				}
			}
		}
	}
	if r.bar != nil && r.tally.Count <= r.cases {
		_ = r.bar.Add(1) // A bar that cannot be drawn is no reason to stop.
	}
}

func (r *sweepReport) endProgress() {
	if r.bar != nil {
		_ = r.bar.Clear()
	}
}

func (r *sweepReport) finish() error {
	// With the records on standard output, the rest goes beside the warnings.
	out := bufio.NewWriter(r.cmd.OutOrStdout())
	if r.run.Writer != nil {
		out = bufio.NewWriter(r.cmd.ErrOrStderr())
	}
	slices.SortStableFunc(r.kept, func(a, b results.Record) int { return a.Sweep.Index - b.Sweep.Index })
	var chartErr error
	if r.chart != "" { // It comes first, since a closed pipe ends the program at its first output.
		chartErr = plots.Save(r.chart, r.kept, plots.Options{})
	}
	if n := r.tally.Count; n > longestTable {
		r.tally.Write(out)
	} else if n > 0 {
		if err := view.Terminal.Records(out, r.kept); err != nil {
			return err
		}
	}
	switch {
	case r.run.Shards > 1:
		fmt.Fprintln(out, "\nFor the cliffs, give all the shards to `convcliff show --cliffs`.")
	case !r.keeps():
		fmt.Fprintf(out, "\nFor the cliffs of so long a sweep, run `convcliff show --cliffs %s`.\n", cmp.Or(r.run.File, "FILE"))
	case len(r.kept) > 1:
		fmt.Fprintln(out)
		view.Terminal.Cliffs(out, results.Cliffs(r.kept), results.Unchecked(r.kept), mostCliffs)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	for _, warning := range r.tally.Warnings() {
		warn(r.cmd, warning)
	}
	log := r.cmd.ErrOrStderr()
	switch {
	case r.resumed > 0:
		fmt.Fprintf(log, "Added %d records to the %d in %s.\n", r.tally.Count-r.resumed, r.resumed, r.run.File)
	case r.run.File != "":
		fmt.Fprintf(log, "Wrote %d records to %s.\n", r.tally.Count, r.run.File)
	case r.run.Writer == nil:
		fmt.Fprintln(log, "No records were kept; -o FILE keeps them.")
	}
	if r.chart == "" {
		return nil
	}
	if chartErr != nil {
		return fmt.Errorf("--chart: %w", chartErr)
	}
	fmt.Fprintf(log, "Drew %s.\n", r.chart)
	return nil
}

// checkChart refuses before the sweep a chart that could not be written after it.
func (f *sweepFlags) checkChart() error {
	if f.chart == "" {
		return nil
	}
	if err := plots.CheckPath(f.chart); err != nil {
		return input.Errorf("--chart: %w", err)
	}
	if err := output.Check(f.chart, f.run.Overwrite || f.run.Resume); err != nil {
		return fmt.Errorf("--chart: %w", err)
	}
	return nil
}
