package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/model/compare"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

func hasModelReport(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return input.KindOf(path) == input.ModelReport })
}

// compareModels is compare on two files from `model --json`.
func (f *compareFlags) compareModels(cmd *cobra.Command, paths []string) error {
	if flag := firstGiven(cmd, "by", "where", "chart"); flag != "" {
		return usererr.Errorf("--%s is for files of records; a model's reports are compared as OLD NEW", flag)
	}
	if f.format == text.CSV {
		return usererr.Errorf("--format csv is for files of records; a model's reports give table, markdown or json")
	}
	before, oldErr := report.Read(paths[0])
	after, newErr := report.Read(paths[1])
	if err := cmp.Or(oldErr, newErr); err != nil {
		return err
	}
	var gate *results.Gate
	if f.gated {
		gate = &f.gate
	}
	c := compare.Compare(before, after, gate, int64(f.minChange))
	if err := printAnswer(cmd, compare.Listing{Comparison: c, Top: f.top}); err != nil || !f.gated {
		return err
	}
	return finishGate(cmd, f.gate, phrase.Either(c.Gate.Failures > 0, c.GateText(), ""), c.Unchecked)
}
