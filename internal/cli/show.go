package cli

import (
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

var showFormats = []string{"table", "jsonl", "csv", "markdown"}

// allOnATerminal is the help of --all for a command whose whole job is a list.
const allOnATerminal = "print every row on a terminal too, as a pipe gets them"

func showCommand() *cobra.Command {
	var format string
	var where []string
	var cliffs, asJSON, all bool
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
			format = usererr.Fold(format)
			if !slices.Contains(showFormats, format) {
				return usererr.Errorf("--format: %w", usererr.Unknown("format", format, showFormats))
			} else if asJSON && cmd.Flags().Changed("format") {
				return usererr.Errorf("give --json or --format, not both")
			}
			format = formatOf(cmd)
			style, isPage := text.Styles[format]
			// A pipe or a page gets every row, since printing the records is this command's job.
			all = all || style != doc.Terminal || doc.Width(cmd.OutOrStdout()) == 0
			tables := tablesOf(cmd, results.Reading{Where: where, Whole: isPage && all && !cliffs})
			defer tables.Close()
			table, err := tables.Open(paths...)
			if err != nil {
				return err
			}
			switch {
			case isPage:
				return showPage(cmd, table, style, cliffs, all)
			case !cliffs:
				return text.ShowRecords(cmd.OutOrStdout(), table, format)
			}
			for _, doubt := range table.Unchecked() { // A list has no line for its verdict.
				warn(cmd, "these may not be all the cliffs, since "+doubt)
			}
			return text.ShowCliffs(cmd.OutOrStdout(), table, format)
		},
	}
	cmd.Flags().StringVar(&format, "format", "table", "the `FORMAT`: table, jsonl, csv or markdown")
	cmd.Flags().BoolVar(&cliffs, "cliffs", false, "list the cliffs in place of the records")
	cmd.Flags().BoolVar(&all, "all", false, allOnATerminal)
	cmd.Flags().StringArrayVar(&where, "where", nil, whereUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON list")
	complete(cmd, "format", showFormats...)
	return cmd
}

// showPage prints a table's records or its cliffs for people, and then the warnings that those do not give.
func showPage(cmd *cobra.Command, table *results.Table, style doc.Style, cliffs, all bool) (err error) {
	d := new(doc.Document)
	switch {
	case !cliffs:
		err = text.Table(d, table, all)
	case all:
		err = text.Cliffs(d, table, math.MaxInt)
	default:
		err = text.Cliffs(d, table, text.MostCliffs)
	}
	if err != nil {
		return err
	}
	var said doc.Document
	if cliffs { // Their verdict gives the doubts.
		said.List(table.Unchecked()...)
	}
	warnings := text.WarningsBeside(&said, table)
	if !all {
		d = d.Short(doc.ScreenLines - warningLines(warnings).Height())
	}
	defer warn(cmd, warnings...)
	return d.Write(cmd.OutOrStdout(), style)
}
