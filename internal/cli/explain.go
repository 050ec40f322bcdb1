package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/commands/explain"
	"github.com/convcliff/convcliff/internal/commands/paste"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [LAYER or FILE]",
		Short: "Say where one case's memory goes, why, and what to change",
		Long: `Say where one case's memory goes, whose rule chose its path, and what to change.

Give the case as flags, as a layer that PyTorch printed with --input, as the
ConvolutionParams block of a cuDNN error, or as a record in a results file.`,
		Example: `  convcliff explain 'Conv3d(64, 32, kernel_size=(3, 3, 3), padding=(1, 1, 1))' --input 1x64x370x370x250 --dtype fp16 --oom train.log
  convcliff explain cliff.jsonl --where in_channels=63 --where torch=1.13`,
		Args: cobra.MaximumNArgs(1),
	}
	var oom, held string
	var where []string
	var asJSON bool
	cmd.Flags().StringVar(&oom, "oom", "",
		"an out-of-memory `MESSAGE` to match: the text, a log file, or - for standard input")
	cmd.Flags().StringVar(&held, "held", "",
		"the `SIZE` that the rest of the model holds, beside this layer's own input, weight and output")
	cmd.Flags().StringArrayVar(&where, "where", nil, whereUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON value")
	flags := addLayerFlags(cmd)
	options := addEngineFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := interruptible(cmd)
		defer stop()
		var log string
		var messages []paste.OOM
		if cmd.Flags().Changed("oom") {
			var err error
			if log, err = flags.read(cmd, oom); err == nil {
				messages, err = paste.OOMs(log)
			}
			if err != nil {
				return fmt.Errorf("--oom: %w", err)
			}
		}
		q, err := flags.question(cmd, args, where, log)
		if err != nil {
			return err
		}
		q.Messages = messages
		if cmd.Flags().Changed("held") {
			if q.Held, err = units.ParseBytes(held); err != nil {
				return input.Errorf("--held: %w", err)
			}
		}
		b, err := engineFor(ctx, cmd, options, &q)
		if err != nil {
			return err
		}
		defer b.Close()
		e, err := explain.Explain(ctx, b, q)
		if err != nil {
			return nameFlag(err)
		}
		if asJSON {
			return printJSON(cmd, e)
		}
		if err := e.WriteText(cmd.OutOrStdout()); err != nil {
			return err
		}
		warn(cmd, e.Warnings...) // They come last, so that the cause is the first line.
		return nil
	}
	return cmd
}

// question returns the case and target that the flags and the argument name. With
// neither a layer nor its keys, the layer is looked for in log.
func (f *layerFlags) question(cmd *cobra.Command, args, where []string, log string) (q explain.Question, err error) {
	source, err := f.source(args)
	if err != nil {
		return q, err
	}
	switch {
	case source != "" && f.texts.HoldsRecords(source, cmd.InOrStdin()):
		table, err := openTable(cmd, results.Reading{Where: where, Stdin: f.texts.Again()}, source)
		if err != nil {
			return q, err
		}
		defer table.Close()
		return f.oneRecord(table)
	case len(where) > 0:
		return q, input.Errorf("--where chooses among the records of a results file, and none is given")
	case source == "" && !slices.ContainsFunc([]string{"in_channels", "out_channels", "kernel"}, f.keys.given):
		if q.Case, err = f.choose(log); errors.Is(err, paste.ErrNoLayer) {
			err = input.Errorf("name the layer: paste it, as in 'Conv3d(64, 32, 3)' --input 1x64x370x370x250, " +
				"or give --in-channels, --out-channels, --size and --kernel")
		}
	default:
		q.Case, err = f.pasted(cmd, args)
	}
	if err == nil {
		q.Case, err = f.keys.oneCase(q.Case)
	}
	if err == nil {
		q.Target, err = f.keys.oneTarget(engine.Spec{})
	}
	return q, err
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
