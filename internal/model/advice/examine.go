// Package advice asks more of a model's run than its peak.
//
// Each function starts from a [model.Run], and plans or runs it again with something changed: its layers' neighbours
// for [FindCliffs], each known change for [FindRemedies], other releases for [FindMatch], and other sizes for
// [FitModel] and [FitScript]. What they find goes into the run's report, or into an answer that holds reports.
// [Examine] does the first three, for `convcliff model`.
package advice

import (
	"context"
	"fmt"

	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// Examine runs a request, finds in it what a pasted error asks for, and flags its cliffs. It tries the remedies if
// withRemedies says so, or if that is nil and the run does not fit.
func Examine(ctx context.Context, runner model.Runner, request trace.Request, asked intake.Request,
	withRemedies *bool) (*Matched, error) {
	first, err := runner.Run(ctx, request)
	if err == nil {
		err = first.CheckUsesGPU()
	}
	if err != nil {
		return nil, err
	}
	matched, err := FindMatch(ctx, first, asked)
	if err != nil {
		return nil, err
	}
	run := matched.Source
	if withRemedies == nil {
		withRemedies = new(run.Fails())
	}
	if err := FindCliffs(ctx, run); err != nil || !*withRemedies {
		return matched, err
	}
	fmt.Fprintln(run.Planned.Engine().Options().Log, "tracing the remedies; --remedies=false skips them")
	return matched, FindRemedies(ctx, run)
}
