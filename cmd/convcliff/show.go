package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/view"
	"github.com/convcliff/convcliff/results"
)

func init() { commands = append(commands, showCommand) }

var showFormats = []string{"table", "jsonl", "csv", "markdown"}

func showCommand() *cobra.Command {
	var format string
	var where []string
	var cliffs, asJSON bool
	cmd := &cobra.Command{
		Use:   "show FILE...",
		Short: "Print records, or their cliffs",
		Long: `Read results files, merge them and print them. Shards come back in case order,
repeated cases are dropped, and missing shards are named. "-" is standard input.`,
		Example: `  convcliff show cliff.jsonl --where torch=1.13 --where in_channels=60..64
  convcliff show cliff.jsonl --cliffs
  convcliff show big.shard-*.jsonl --format jsonl > big.jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if format = input.Fold(format); !slices.Contains(showFormats, format) {
				return input.Errorf("--format: %w", input.Unknown("format", format, showFormats))
			} else if asJSON && cmd.Flags().Changed("format") {
				return input.Errorf("give --json or --format, not both")
			}
			records, err := loadRecords(cmd, paths, where)
			if err != nil {
				return err
			}
			if cliffs && (asJSON || format == "csv" || format == "jsonl") { // A list has no line for its verdict.
				for _, doubt := range results.Unchecked(records) {
					warn(cmd, "cannot tell whether these are all the cliffs: "+doubt)
				}
			}
			if asJSON && cliffs {
				return printJSON(cmd, append([]results.Cliff{}, results.Cliffs(records)...))
			} else if asJSON {
				return printJSON(cmd, records)
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			if cliffs {
				err = showCliffs(out, format, results.Cliffs(records), results.Unchecked(records))
			} else {
				err = showRecords(out, format, records)
			}
			if err = errors.Join(err, out.Flush()); err == nil && (format == "table" || format == "markdown") {
				warnOfRecords(cmd, records)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&format, "format", "table", "the `FORMAT`: table, jsonl, csv or markdown")
	cmd.Flags().BoolVar(&cliffs, "cliffs", false, "list the cliffs in place of the records")
	cmd.Flags().StringArrayVar(&where, "where", nil, whereUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON list")
	complete(cmd, "format", showFormats...)
	return cmd
}

var styles = map[string]view.Style{"table": view.Terminal, "markdown": view.Markdown}

func showRecords(w io.Writer, format string, records []results.Record) error {
	switch format {
	case "csv":
		return view.RecordsCSV(w, records)
	case "jsonl":
		writer := results.NewWriter(w)
		for _, r := range records {
			if err := writer.Write(r); err != nil {
				return err
			}
		}
		return writer.Flush()
	}
	return styles[format].Records(w, records)
}

func showCliffs(w io.Writer, format string, cliffs []results.Cliff, unchecked []string) error {
	switch format {
	case "csv":
		return view.CliffsCSV(w, cliffs)
	case "jsonl":
		encoder := json.NewEncoder(w)
		for _, c := range cliffs {
			if err := encoder.Encode(c); err != nil {
				return err
			}
		}
		return nil
	}
	styles[format].Cliffs(w, cliffs, unchecked, math.MaxInt)
	return nil
}

func warnOfRecords(cmd *cobra.Command, records []results.Record) {
	var tally view.Tally
	for i := range records {
		tally.Add(&records[i])
	}
	for _, warning := range tally.Warnings() {
		warn(cmd, warning)
	}
}
