package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

type compareFlags struct {
	by, format, chart, failOver string
	where                       []string
	json, gated                 bool
	top                         int
	all                         *bool
	minChange                   sizeOfChange
	gate                        results.Gate
}

const minChangeUsage = "pass over changes of memory under a `SIZE`, such as 64MiB (default 1MiB)"

// A sizeOfChange is the value of --min-change, as [results.Matching] takes it: 0 unless it is given.
type sizeOfChange int64

func (s *sizeOfChange) Set(text string) error {
	bytes, err := units.ParseBytes(text)
	*s = sizeOfChange(max(bytes, 1)) // No change is smaller than a byte.
	return err
}

func (s *sizeOfChange) String() string { return phrase.Either(*s == 0, "", units.Exact(int64(*s))) }
func (s *sizeOfChange) Type() string   { return "size" }

func compareCommand() *cobra.Command {
	var f compareFlags
	cmd := &cobra.Command{
		Use:   "compare {OLD NEW | FILE... --by KEY}",
		Short: "List the regressions and improvements between two sets of records",
		Long: `Match the cases of two results files, and list what got worse and what got
better: status, back end, tensor cores, time, peak and workspace. With --by,
split the records by one key and compare each value with the next. By cudnn or
torch, each regression also gets its first bad release and its first mended one.
Given two reports from 'model --json', it names the layers that changed.

The most harmful come first: cases that no longer run, then those that leave cuDNN
or tensor cores, then those that take the largest share of the card.

With --fail-over it is a gate for CI. It exits 3 on growth past the limit, and on
any loss of tensor cores, of cuDNN or of the status ok. It exits 1 if it could not
check everything: a substitute cuDNN, an unknown workspace or release, a missing case.
A model's gate looks at a layer's workspace only with --fail-on workspace.`,
		Example: `  convcliff compare old.jsonl new.jsonl --chart change.png
  convcliff compare versions.jsonl --by cudnn --format markdown
  convcliff compare baseline.jsonl new.jsonl --fail-over 10% --fail-on peak,status --min-change 64MiB`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.check(cmd, paths); err != nil {
				return err
			}
			if hasModelReport(paths) {
				return f.compareModels(cmd, paths)
			}
			tables := tablesOf(cmd, results.Reading{Where: f.where, Whole: f.chart != ""})
			defer tables.Close()
			m, err := tables.Match(f.by, paths)
			if err != nil {
				return err
			}
			m.MinChange = int64(f.minChange)
			return f.report(cmd, m)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.by, "by", "", "compare the values of one `KEY`, such as cudnn, torch or device")
	flags.StringArrayVar(&f.where, "where", nil, whereUsage)
	flags.StringVar(&f.format, "format", "table", "the `FORMAT`: table, markdown, csv or json")
	flags.BoolVar(&f.json, "json", false, "print one JSON value, as --format json does")
	flags.IntVar(&f.top, "top", 20, "list at most `N` cases under each heading, even if that fills more than a screen; 0 lists all")
	f.all = addAllFlag(cmd)
	flags.Var(&f.minChange, "min-change", minChangeUsage)
	flags.StringVar(&f.chart, "chart", "", "also draw the comparison to an `IMAGE` (.svg, .png) or a report (.html)")
	flags.StringVar(&f.failOver, "fail-over", "", "exit 3 if a figure grows by more than a `PERCENT`, such as 10%")
	flags.StringSliceVar(&f.gate.On, "fail-on", nil,
		"gate on these `METRIC`s only: status, backend, tensor_cores, time, peak, workspace")
	flags.BoolVar(&f.gate.AllowUnknown, "allow-unknown", false,
		"let the gate pass although something could not be checked")
	return cmd
}

// check finds what is wrong with the flags before any file is read.
func (f *compareFlags) check(cmd *cobra.Command, paths []string) error {
	given := cmd.Flags().Changed
	formats := []string{"table", "markdown", "csv", "json"}
	f.format, f.gated = usererr.Fold(f.format), given("fail-over") || given("fail-on")
	switch {
	case f.by == "" && len(paths) != 2:
		return usererr.Errorf("compare takes two files, OLD and NEW, or any number with --by cudnn, torch or device")
	case !slices.Contains(formats, f.format):
		return usererr.Unknown("--format", f.format, formats)
	case f.json && given("format") && f.format != "json":
		return usererr.Errorf("--json and --format %s ask for different things", f.format)
	case f.top < 0:
		return usererr.Errorf("--top must be 0 or more")
	case f.gate.AllowUnknown && !f.gated:
		return usererr.Errorf("--allow-unknown is for a gate; add one with --fail-over")
	}
	if *f.all {
		f.top = 0
	}
	if given("fail-over") {
		// A bare 0.1 could mean 10% or 0.1%.
		number, percent := strings.CutSuffix(strings.TrimSpace(f.failOver), "%")
		over, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || !(over >= 0) || math.IsInf(over, 0) || !percent && over != 0 {
			return usererr.Errorf("--fail-over %q: write a percentage of 0 or more with its sign, such as 10%%",
				phrase.Clip(f.failOver))
		}
		f.gate.Over = over / 100
	}
	if err := f.gate.Validate(); err != nil {
		return fmt.Errorf("--fail-on: %w", err)
	}
	if f.chart != "" {
		return plot.CheckPath(f.chart)
	}
	return nil
}

func (f *compareFlags) report(cmd *cobra.Command, m *results.Matching) error {
	most := math.MaxInt
	if isForPeople(cmd) && f.top > 0 {
		most = f.top
	}
	c, err := m.Comparison(most)
	if err != nil {
		return err
	}
	report := text.Comparison{Comparison: c}
	if f.gated {
		verdict, err := m.Check(f.gate, c)
		if err != nil {
			return err
		}
		report.Gate = &verdict
	}
	chartErr := f.draw(m, report.Gate) // It comes first, since a closed pipe ends the program at its first output.
	if !isForPeople(cmd) {
		warn(cmd, c.Warnings...)
	}
	switch f.format {
	case text.CSV:
		err = report.CSV(cmd.OutOrStdout())
	case "markdown": // A page lists its warnings itself.
		err = printAnswer(cmd, report)
	default:
		err = printAnswer(cmd, report, report.OtherWarnings()...)
	}
	if err = cmp.Or(err, chartErr); err != nil || !f.gated {
		return err
	}
	failure := phrase.Either(report.Gate.FailedCases > 0, words.Gate(*report.Gate), "")
	return finishGate(cmd, f.gate, failure, report.Gate.Unchecked)
}

func (f *compareFlags) draw(m *results.Matching, gate *results.Verdict) error {
	if f.chart == "" {
		return nil
	}
	whole, err := m.Whole()
	if err != nil {
		return err
	}
	return plot.SaveGated(f.chart, whole, gate, plot.Options{})
}
