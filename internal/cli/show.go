package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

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
			format = usererr.Fold(format)
			if !slices.Contains(showFormats, format) {
				return usererr.Errorf("--format: %w", usererr.Unknown("format", format, showFormats))
			} else if asJSON && cmd.Flags().Changed("format") {
				return usererr.Errorf("give --json or --format, not both")
			}
			if asJSON {
				format = text.JSON
			}
			_, isPage := text.Styles[format]
			table, err := openTable(cmd, results.Reading{Where: where, Whole: isPage && !cliffs}, paths...)
			if err != nil {
				return err
			}
			defer table.Close()
			show := text.ShowRecords
			if cliffs {
				show = text.ShowCliffs
			}
			if cliffs && !isPage { // A list has no line for its verdict.
				for _, doubt := range table.Unchecked() {
					warn(cmd, "cannot tell whether these are all the cliffs: "+doubt)
				}
			}
			if err = show(cmd.OutOrStdout(), table, format); err == nil && isPage {
				var said doc.Document
				if cliffs { // Their verdict gives the doubts.
					said.List(table.Unchecked()...)
				}
				warn(cmd, text.WarningsBeside(&said, table)...)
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
