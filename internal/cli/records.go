package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/results"
)

// whereUsage is the help of every --where flag, which is a string array.
const whereUsage = "keep records that meet a `CONDITION`: dtype=fp16,bf16, batch=1..4, status!=ok, 'peak>10GiB' (repeatable)"

// openTable reads and merges results files, and prints their warnings. The table has at least one row, and the
// caller closes it.
func openTable(cmd *cobra.Command, how results.Reading, paths ...string) (*results.Table, error) {
	if how.Stdin == nil {
		how.Stdin = cmd.InOrStdin()
	}
	table, warnings, err := results.Open(how, paths...)
	warn(cmd, warnings...)
	return table, err
}

// loadRecords is openTable for a command that needs every whole record.
func loadRecords(cmd *cobra.Command, how results.Reading, paths ...string) ([]results.Record, error) {
	how.Whole = true
	table, err := openTable(cmd, how, paths...)
	if err != nil {
		return nil, err
	}
	records, err := table.Records()
	return records, errors.Join(err, table.Close())
}
