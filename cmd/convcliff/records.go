package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/results"
)

// whereUsage is the help of every --where flag, which is a string array.
const whereUsage = "keep records with `KEY=VALUE`, or KEY!=VALUE; the value may be a list or a range (repeatable)"

// loadRecords reads and merges results files, prints their warnings, and keeps
// the records that meet every condition. It returns at least one, or an error.
func loadRecords(cmd *cobra.Command, paths, where []string) ([]results.Record, error) {
	if _, err := results.Where(nil, where...); err != nil { // A slip is reported before a long read.
		return nil, input.Errorf("--where %w", err)
	}
	records, warnings, err := results.Load(paths...)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		warn(cmd, warning)
	}
	for i, condition := range where {
		kept, err := results.Where(records, condition)
		if err != nil {
			return nil, err
		}
		if len(kept) == 0 {
			return nil, input.Errorf("no record in %s has %s%s",
				strings.Join(paths, ", "), strings.Join(where[:i+1], " and "), valuesPresent(records, condition))
		}
		records = kept
	}
	return records, nil
}

// valuesPresent tells which values the key of a condition does have.
func valuesPresent(records []results.Record, condition string) string {
	const most = 12
	key, _, _ := strings.Cut(condition, "=")
	key = input.Fold(strings.TrimSuffix(key, "!"))
	var values []string
	seen := map[string]bool{"": true}
	for i := 0; i < len(records) && len(values) <= most; i++ {
		if value := records[i].Get(key); !seen[value] {
			seen[value], values = true, append(values, input.Printable(input.Clip(value)))
		}
	}
	if len(values) == 0 {
		return ""
	}
	if len(values) > most {
		values[most] = "and more"
	}
	return "; " + key + " is " + strings.Join(values, ", ")
}
