package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/results"
)

func init() { commands = append(commands, explainCommand) }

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
	var oom string
	var where []string
	var asJSON bool
	cmd.Flags().StringVar(&oom, "oom", "", "an out-of-memory `MESSAGE` to match: the text, a log file, or - for standard input")
	cmd.Flags().StringArrayVar(&where, "where", nil, whereUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON value")
	flags := addLayerFlags(cmd)
	options := addBenchFlags(cmd)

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
		b, err := benchFor(ctx, cmd, options, &q)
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
		for _, warning := range e.Warnings { // They come last, so that the cause is the first line.
			warn(cmd, warning)
		}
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
	case source != "" && f.holdsRecords(cmd, source):
		records, err := f.records(cmd, source, where)
		if err != nil {
			return q, err
		}
		return f.oneRecord(records)
	case len(where) > 0:
		return q, input.Errorf("--where chooses among the records of a results file, and none is given")
	case source == "" && !slices.ContainsFunc([]string{"in_channels", "out_channels", "kernel"}, f.keys.given):
		if q.Case, err = f.choose(log); errors.Is(err, paste.ErrNoLayer) {
			err = input.Errorf("name the layer: paste it, as in 'Conv3d(64, 32, 3)' --input 1x64x370x370x250, or give --in-channels, --out-channels, --size and --kernel")
		}
	default:
		q.Case, err = f.pasted(cmd, args)
	}
	if err == nil {
		q.Case, err = f.keys.oneCase(q.Case)
	}
	if err == nil {
		q.Target, err = f.keys.oneTarget(bench.Target{})
	}
	return q, err
}

// holdsRecords reports whether a file, or standard input, is a results file and not pasted text.
func (f *layerFlags) holdsRecords(cmd *cobra.Command, source string) bool {
	head := ""
	if source == "-" {
		head, _ = f.read(cmd, source) // An error comes again when the text is used.
	} else if file, err := os.Open(input.ExpandHome(source)); err == nil {
		defer file.Close()
		start := make([]byte, 4096)
		n, _ := input.Text(file).Read(start)
		head = string(start[:n])
	}
	return strings.HasSuffix(source, ".jsonl") || strings.Contains(head[:min(len(head), 4096)], `"in_channels"`) && strings.Contains(head, `"case"`)
}

// records reads a results file, or standard input.
func (f *layerFlags) records(cmd *cobra.Command, source string, where []string) ([]results.Record, error) {
	if source != "-" {
		return loadRecords(cmd, []string{source}, where)
	}
	// Standard input has been read to see what it holds, and the loader takes only files.
	file, err := os.CreateTemp("", "convcliff-stdin-*.jsonl")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(*f.stdin)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return loadRecords(cmd, []string{file.Name()}, where)
}

// oneRecord returns the question about the only record. Flags that change its case or target have it planned afresh.
func (f *layerFlags) oneRecord(records []results.Record) (q explain.Question, err error) {
	if len(records) > 1 {
		var example []string
		for _, axis := range results.Axes(records) {
			example = append(example, "--where "+axis.Key+"="+input.Printable(axis.Value(&records[len(records)-1])))
		}
		return q, input.Errorf("there are %d records; choose one, as with %s", len(records), strings.Join(example, " "))
	}
	if q, err = explain.OfRecord(&records[0]); err != nil {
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

// benchFor returns a bench for questions that try many releases: --install fetches only
// what their own targets need. The caller closes it.
func benchFor(ctx context.Context, cmd *cobra.Command, options *bench.Options, questions ...*explain.Question) (*bench.Bench, error) {
	b, err := newBench(cmd, options)
	if err != nil {
		return nil, err
	}
	for _, q := range questions {
		if !options.Install && q.Record == nil {
			continue
		}
		warning, err := q.Settle(ctx, b)
		if err != nil {
			b.Close()
			return nil, nameFlag(err)
		} else if warning != "" {
			warn(cmd, warning)
		}
	}
	if !options.Install {
		return b, nil
	}
	b.Close()
	options.Install = false
	return newBench(cmd, options)
}
