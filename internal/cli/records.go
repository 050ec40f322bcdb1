package cli

import (
	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/results"
)

// whereUsage is the help of every --where flag, which is a string array.
const whereUsage = "keep records that meet a `CONDITION`: dtype=fp16,bf16, batch=1..4, status!=ok, 'peak>10GiB' (repeatable)"

// tablesOf returns what opens a command's results files, and prints their warnings. The caller closes it.
func tablesOf(cmd *cobra.Command, how results.Reading) *intake.Tables {
	how.Stdin = cmd.InOrStdin()
	return &intake.Tables{Reading: how, Warn: func(texts ...string) { warn(cmd, texts...) }}
}

// loadRecords reads and merges results files, for a command that needs every whole record.
func loadRecords(cmd *cobra.Command, how results.Reading, paths ...string) ([]results.Record, error) {
	how.Whole = true
	tables := tablesOf(cmd, how)
	defer tables.Close()
	table, err := tables.Open(paths...)
	if err != nil {
		return nil, err
	}
	return table.Records()
}
