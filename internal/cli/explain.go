package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [LAYER or FILE]",
		Short: "Say where one case's memory goes, why, and what to change",
		Long: `Say where one case's memory goes, whose rule chose its path, and what to change.

Give the case as flags, as code or a printed layer with --input, as the
ConvolutionParams block of a cuDNN error, as a record in a results file, or as a
cuDNN log, cudnn-frontend's JSON, XLA's text or a profiler's trace.

With --oom and no layer, say what the error alone shows, and what to run next.`,
		Example: `  convcliff explain --oom train.log
  convcliff explain 'Conv3d(64, 32, kernel_size=(3, 3, 3), padding=(1, 1, 1))' --input 1x64x370x370x250 --dtype fp16 --oom train.log
  convcliff explain cliff.jsonl --where in_channels=63 --where torch=1.13`,
		Args: cobra.MaximumNArgs(1),
	}
	var f explainFlags
	cmd.Flags().StringVar(&f.oom, "oom", "",
		"an error's `MESSAGE`, to read or to match: the text, a log file, or - for standard input")
	cmd.Flags().StringVar(&f.held, "held", "",
		"the `SIZE` that the rest of the model holds, beside this layer's own input, weight and output")
	cmd.Flags().StringArrayVar(&f.where, "where", nil, whereUsage)
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print one JSON value")
	f.layerFlags = addLayerFlags(cmd)
	f.options = addEngineFlags(cmd)
	cmd.RunE = f.run
	return cmd
}

type explainFlags struct {
	*layerFlags
	oom, held string
	where     []string
	asJSON    bool
	options   *engine.Options
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	var failure pastedError
	var err error
	if cmd.Flags().Changed("oom") {
		if failure, err = readError(cmd, &f.texts, f.oom); err != nil {
			return err
		}
	}
	in, err := f.inquire(cmd, args, f.where, failure)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("held") {
		if in.Held, err = units.ParseBytes(f.held); err != nil {
			return usererr.Errorf("--held: %w", err)
		}
	}
	given := in.Target
	logName := cmp.Or(f.oom, f.layer, strings.Join(args, ""))
	if in.noCase != nil && len(in.candidates) == 0 {
		return f.triage(cmd, in, given, logName)
	}

	b, err := newEngine(cmd, f.options)
	if err != nil {
		return err
	}
	defer b.Close()
	ofTarget, err := explain.Settle(ctx, b, &in.Question)
	if err != nil {
		return nameFlag(err)
	}
	if err := in.search(ctx, b); err != nil {
		return nameFlag(err)
	}
	if in.noCase != nil {
		return f.triage(cmd, in, given, logName)
	}
	e, err := explain.Explain(ctx, b, in.Question)
	if err != nil {
		return nameFlag(err)
	}
	e.Warnings = slices.Insert(e.Warnings, 0, slices.Concat(in.notes, ofTarget)...)
	return f.print(cmd, e, e.Warnings)
}

// triage answers from the error alone, where there is one and the user has not tried to name a layer.
func (f *explainFlags) triage(cmd *cobra.Command, in inquiry, given engine.Spec, logName string) error {
	namesLayer := len(f.inputs) > 0 || in.hasOwnLayerText
	if in.Log == nil || namesLayer && len(in.candidates) == 0 {
		warn(cmd, in.notes...)
		return in.noCase
	}
	if !paste.IsFile(logName) {
		logName = "LOG"
	}
	t, err := explain.TriageOf(in.Log, given, logName)
	if err != nil {
		return nameFlag(err)
	}
	t.Warnings = append(t.Warnings, in.notes...)
	if !errors.Is(in.noCase, errNoLayerNamed) {
		t.Warnings = append(t.Warnings, "no layer is explained: "+strings.ReplaceAll(in.noCase.Error(), "\n ", ""))
	}
	for _, name := range slices.Concat(conv.Keys(), []string{"held", "workspace_limit", "allocator"}) {
		if flag := cmd.Flags().Lookup(name); flag.Changed && len(in.candidates) == 0 {
			t.Warnings = append(t.Warnings, cmdline.Flag(name)+" is ignored, since there is no layer")
		}
	}
	return f.print(cmd, t, t.Warnings)
}

func (f *explainFlags) print(cmd *cobra.Command, answer interface{ WriteText(io.Writer) error }, notes []string) error {
	if f.asJSON {
		return printJSON(cmd, answer)
	}
	if err := answer.WriteText(cmd.OutOrStdout()); err != nil {
		return err
	}
	warn(cmd, notes...) // They come last, so that the cause is the first line.
	return nil
}

// oneRecord returns the question about the only record. Flags that change its case or target have it planned afresh.
func (f *layerFlags) oneRecord(table *results.Table) (q explain.Question, err error) {
	if q, err = explain.OfOnlyRecord(table); err != nil {
		return q, err
	}
	if q.Case, err = f.withInput(q.Case); err == nil {
		q.Case, err = f.keys.oneCase(q.Case)
	}
	if err == nil {
		q.Target, err = f.keys.oneTarget(q.Target)
	}
	if !q.IsOfRecord() {
		q.Record = nil
	}
	return q, err
}

// engineFor returns an engine that has settled the questions' targets, and installs no more. The caller closes it.
func engineFor(ctx context.Context, cmd *cobra.Command, options *engine.Options,
	questions ...*explain.Question) (*engine.Engine, error) {
	e, err := newEngine(cmd, options)
	if err != nil {
		return nil, err
	}
	warnings, err := explain.Settle(ctx, e, questions...)
	warn(cmd, warnings...)
	if err != nil {
		e.Close()
		return nil, nameFlag(err)
	}
	return e, nil
}
