package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/sweep"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/sweeps"
)

type sweepFlags struct {
	keys                intake.Keys
	options             *engine.Options
	measure             *measureFlags
	slurm               *slurmFlags
	run                 sweeps.Options
	chart, plans, shard string
	dryRun              bool
	all                 *bool
}

func sweepCommand() *cobra.Command {
	var f sweepFlags
	cmd := &cobra.Command{
		Use:   "sweep [PRESET | SPEC.yaml | CASES.csv | LOG] [-o FILE]",
		Short: "Run every case of a sweep, and find its cliffs",
		Long: `Run every case, write the records, and print the table and the cliffs.

Any key takes several values: 32,40,48 or 32..72 or 32..72:4 or 16..512:pow2,
the flag repeated, or a range inside a shape, 350..370x370x250. The sweep is
their product. Flags beat what a preset or a file says.

A LOG is cuDNN's API log, cudnn-frontend's JSON, XLA's convolution lines or a
trace from PyTorch's profiler. Its distinct convolutions are the cases, each
shown with its count and the plan that the log names. A trace from a GPU gives
measured records, with the times of their kernels.

Presets:
  ` + strings.Join(sweeps.Presets(), "\n  "),
		Example: `  convcliff sweep channel-cliff --install -o cliff.jsonl --chart cliff.png
  convcliff sweep --in-channels 32..128:16 --out-channels 32 --size 370x370x250 \
      --kernel 3 --padding 1 --dtype fp16 --torch 2.6 --refine -o unet.jsonl
  convcliff sweep cudnn.log -o program.jsonl
  convcliff sweep layers.csv --cudnn 9.17,9.20 --slurm 8 --partition cpu -o layers.jsonl`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.FixedCompletions(sweeps.Presets(), cobra.ShellCompDirectiveDefault),
		RunE:              f.sweep,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.run.File, "output", "o", "", "write the records to `FILE`, or with - to standard output")
	flags.StringVar(&f.chart, "chart", "", "also draw the records to `IMAGE`: .svg, .png or .html")
	flags.BoolVar(&f.run.Overwrite, "force", false, "replace files that exist")
	flags.BoolVar(&f.run.Resume, "resume", false, "run only the cases that FILE lacks")
	flags.BoolVar(&f.run.Refine, "refine", false, "bisect each cliff to the last good and first bad value")
	flags.StringVar(&f.plans, "plans", "chosen", "`WHICH` plans to record: chosen, or all")
	flags.StringVar(&f.shard, "shard", "", "run part `I/N` of the cases, with I from 0")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check and count the cases, and run none; with --slurm, print the script")
	f.all = addAllFlag(cmd)
	complete(cmd, "plans", "chosen", "all")
	f.keys = addKeyFlags(cmd, conv.Keys(), engine.SpecKeys())
	f.options = addEngineFlags(cmd)
	f.measure = addMeasureFlags(cmd, f.options)
	f.slurm = addSlurmFlags(cmd)
	return cmd
}

func (f *sweepFlags) sweep(cmd *cobra.Command, args []string) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	if err := f.readOptions(cmd); err != nil {
		return err
	}
	spec, err := input.Await(ctx, func() (*sweeps.Spec, error) { return f.spec(args) })
	if err != nil {
		return answerShapeless(cmd, err, slices.ContainsFunc([]string{"output", "chart", "slurm"}, cmd.Flags().Changed))
	}
	inputs := inputsOf(cmd, args)
	inputs.Add(spec.Values("device")...)
	if err := inputs.Protect(outputsOf(cmd)...); err != nil {
		return err
	}
	if cmd.Flags().Changed("slurm") {
		return f.submit(ctx, cmd, args, spec)
	} else if err := f.slurm.refuseAlone(cmd); err != nil {
		return err
	}
	if err := errors.Join(f.run.CheckFile(), f.checkChart()); err != nil {
		return err
	}
	if err := f.measure.adapt(cmd, spec, f.options); err != nil {
		return err
	}
	e := engine.New(*f.options)
	defer e.Close()
	prepared, err := sweeps.Prepare(ctx, e, spec)
	if err != nil {
		return err
	}
	warn(cmd, prepared.Warnings...)
	if f.dryRun {
		fmt.Fprintf(cmd.OutOrStdout(), "%d cases\n", prepared.Cases(f.run))
		return nil
	}
	return f.runAndReport(ctx, cmd, prepared)
}

func (f *sweepFlags) runAndReport(ctx context.Context, cmd *cobra.Command, prepared *sweeps.Sweep) error {
	if err := f.measure.timeline.Start(); err != nil {
		return err
	}
	report := sweep.NewReport(ctx, prepared, f.run, f.chart != "" || *f.all, cmd.ErrOrStderr())
	f.run.Each = report.Add
	err := prepared.Run(ctx, f.run)
	err = errors.Join(err, f.measure.timeline.End(err == nil))
	report.End()
	if err == nil {
		return f.print(cmd, report)
	}
	if progress := prepared.Progress(f.run); progress != "" && !usererr.IsBad(err) {
		fmt.Fprintln(cmd.ErrOrStderr(), progress)
	}
	return err
}

// print names the files first, so that the answer ends with the cliffs and what is in doubt about them.
func (f *sweepFlags) print(cmd *cobra.Command, report *sweep.Report) error {
	out, log := cmd.OutOrStdout(), cmd.ErrOrStderr()
	if f.run.Writer != nil { // With the records on standard output, the rest goes beside the warnings.
		out = log
	}
	chartErr := f.draw(report) // It comes first, since a closed pipe ends the program at its first output.
	d, warnings, err := report.Document(*f.all)
	if err != nil {
		return err
	}
	var files doc.Document
	switch {
	case report.Resumed > 0:
		added := phrase.Count(report.Count-report.Resumed, "record")
		files.Line("Added %s to the %s in %s.", added, phrase.Number(report.Resumed), f.run.File)
	case f.run.File != "":
		files.Line("Wrote %s to %s.", phrase.Count(report.Count, "record"), f.run.File)
	case f.run.Writer == nil:
		files.Line("No records were kept; -o FILE keeps them.")
	}
	if chartErr != nil {
		chartErr = fmt.Errorf("--chart: %w", chartErr)
	} else if f.chart != "" {
		files.Line("Drew %s.", f.chart)
	}
	if !*f.all {
		d = d.Short(doc.ScreenLines - files.Height() - warningLines(warnings).Height())
	}
	if err := cmp.Or(files.Write(log, doc.Terminal), d.Write(out, doc.Terminal)); err != nil {
		return err
	}
	warn(cmd, warnings...)
	return chartErr
}

func (f *sweepFlags) draw(report *sweep.Report) error {
	if f.chart == "" {
		return nil
	}
	records, err := report.Records()
	if err != nil {
		return err
	}
	return plot.Save(f.chart, records, plot.Options{})
}

// checkChart refuses before the sweep a chart that could not be written after it.
func (f *sweepFlags) checkChart() error {
	if f.chart == "" {
		return nil
	}
	if err := cmp.Or(plot.CheckPath(f.chart), output.Check(f.chart, f.run.Overwrite || f.run.Resume)); err != nil {
		return fmt.Errorf("--chart: %w", err)
	}
	return nil
}

// readOptions checks the flags that are not keys.
func (f *sweepFlags) readOptions(cmd *cobra.Command) error {
	if f.plans != "chosen" && f.plans != "all" {
		return usererr.Errorf("--plans: %w", usererr.Unknown("value", f.plans, []string{"chosen", "all"}))
	}
	f.options.AllPlans = f.plans == "all"
	if cmd.Flags().Changed("shard") {
		index, count, _ := strings.Cut(f.shard, "/")
		var errIndex, errCount error
		f.run.Shard, errIndex = strconv.Atoi(index)
		f.run.Shards, errCount = strconv.Atoi(count)
		if errIndex != nil || errCount != nil || f.run.Shard < 0 || f.run.Shard >= f.run.Shards {
			return usererr.Errorf("--shard: write I/N with I from 0 to N-1, such as 0/4, not %q", f.shard)
		}
	}
	switch {
	case f.run.Resume && f.run.Overwrite:
		return usererr.Errorf("--resume keeps the file and --force replaces it; give one of them")
	case f.run.Resume && (f.run.File == "" || f.run.File == "-"):
		return usererr.Errorf("--resume needs -o FILE, the file to finish")
	case f.run.File == "-":
		f.run.File, f.run.Writer = "", cmd.OutOrStdout()
	}
	f.run.Warn = func(text string) { warn(cmd, text) }
	return nil
}

// spec returns the preset or file that was named, if any, with the key flags over it.
func (f *sweepFlags) spec(args []string) (spec *sweeps.Spec, err error) {
	switch {
	case slices.Contains(args, "true") || slices.Contains(args, "false"):
		return nil, usererr.Errorf("a switch takes its value after an equals sign, as in --bias=false")
	case len(args) > 1:
		return nil, usererr.Errorf("a sweep takes one preset or file, not %q; a flag's values are joined by commas, "+
			"with no spaces", args)
	case len(args) == 0:
		spec = &sweeps.Spec{}
	case slices.Contains(sweeps.Presets(), args[0]):
		spec, err = sweeps.Preset(args[0])
	default:
		_, missing := os.Stat(args[0])
		if missing != nil && !strings.ContainsAny(args[0], "./") {
			return sweeps.Preset(args[0]) // Its error suggests the nearest.
		}
		spec, err = sweeps.Load(args[0])
	}
	for _, key := range slices.Concat(conv.Keys(), engine.SpecKeys()) {
		if err == nil && f.keys.Has(key) {
			err = spec.Set(key, f.keys[key]...)
		}
	}
	return spec, err
}
