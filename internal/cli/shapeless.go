package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
)

// A shapelessAnswer is all that a trace with no shapes shows.
type shapelessAnswer struct {
	Traced []logs.Shapeless `json:"traced"`
}

func (a shapelessAnswer) Document() *doc.Document {
	rows := make([]text.TracedRow, len(a.Traced))
	for i := range a.Traced {
		rows[i] = text.TracedRow{Traced: &a.Traced[i].Traced, Pass: a.Traced[i].Pass}
	}
	d := new(doc.Document)
	text.Traced(d, rows, len(rows))
	d.Gap()
	d.Line("The trace does not describe its layers, so calls are grouped by their kernel, and nothing is planned. " +
		"To record shapes and workspaces, profile like this in PyTorch 2.1 or later:")
	d.Code("python", "torch.profiler.profile(record_shapes=True, profile_memory=True)")
	return d
}

// answerShapeless prints what a trace with no shapes does show, if that is why a file gave no case.
// It returns any other error as it is. wantsCases is true if the user asked for more than a report.
func answerShapeless(cmd *cobra.Command, err error, wantsCases bool) error {
	trace, isShapeless := errors.AsType[*logs.NoShapesError](err)
	if !isShapeless {
		return err
	}
	answer := shapelessAnswer{trace.Shapeless}
	if !wantsCases {
		return printAnswer(cmd, answer, trace.Warnings...)
	}
	// Standard output may be waiting for records.
	return errors.Join(answer.Document().Write(cmd.ErrOrStderr(), doc.Terminal), fmt.Errorf("no records: %w", err))
}
