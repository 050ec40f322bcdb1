package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// modelChecks are what `model` holds its run to: a pasted error, and a gate.
type modelChecks struct {
	oom, failOn  string
	allowUnknown bool

	log *paste.Log // nil without --oom
	// warnings and doubts are about what the log says of the target.
	warnings, doubts []string
}

func addModelChecks(cmd *cobra.Command) *modelChecks {
	var c modelChecks
	flags := cmd.Flags()
	flags.StringVar(&c.oom, "oom", "",
		"find the allocation that an error's `MESSAGE` asks for: the text, a log file, or - for standard input")
	flags.StringVar(&c.failOn, "fail-on", "",
		"with oom as the `REASON`, exit 3 if the run does not fit or is refused, and 1 if that cannot be told")
	flags.BoolVar(&c.allowUnknown, "allow-unknown", false, "let --fail-on pass although something could not be checked")
	complete(cmd, "fail-on", "oom")
	return &c
}

// read checks the flags, and reads the error.
func (c *modelChecks) read(cmd *cobra.Command, target engine.Spec) error {
	given := cmd.Flags().Changed
	switch {
	case given("fail-on") && usererr.Fold(c.failOn) != "oom":
		return usererr.Unknown("--fail-on", c.failOn, []string{"oom"})
	case c.allowUnknown && !given("fail-on"):
		return usererr.Errorf("--allow-unknown is for a gate; add one with --fail-on oom")
	case !given("oom"):
		return nil
	case target.Runner != "":
		return usererr.Errorf("--oom searches a trace under each release of PyTorch; leave out --runner")
	}
	failure, err := readError(cmd, new(paste.Source), c.oom)
	if err != nil {
		return err
	}
	if len(failure.log.OOMs) == 0 {
		return usererr.Errorf("--oom: the error names no request for memory; `convcliff explain --oom` says what it means")
	}
	c.log = failure.log
	return nil
}

// complete takes what the flags leave open of the target from the error's text.
func (c *modelChecks) complete(ctx context.Context, e *engine.Engine, given engine.Spec) (engine.Spec, error) {
	if c.log == nil {
		return given, nil
	}
	stated := explain.StatedIn(c.log)
	target, warnings, err := stated.Complete(ctx, e, given)
	c.warnings, c.doubts = warnings, stated.Doubts(given, target)
	return target, err
}

// match looks for the error's request in a run.
func (c *modelChecks) match(ctx context.Context, run *model.Run) (*advice.Matched, error) {
	if c.log == nil {
		return &advice.Matched{Report: run.Report, Run: run}, nil
	}
	matched, err := advice.FindMatch(ctx, run, c.log)
	if err != nil {
		return nil, err
	}
	matched.Warnings = append(matched.Warnings, c.warnings...)
	matched.Unchecked = append(matched.Unchecked, c.doubts...)
	return matched, nil
}

// gate returns the error with which --fail-on ends the command, or nil.
func (c *modelChecks) gate(cmd *cobra.Command, report *model.Run) error {
	if c.failOn == "" {
		return nil
	}
	if report.Fits != nil && !*report.Fits {
		fmt.Fprintln(cmd.ErrOrStderr(), "convcliff: the gate failed:", phrase.Printable(report.Verdict()[0]))
		return exitStatus(3)
	}
	if reasons := report.WhyNotCertain(); len(reasons) > 0 && !c.allowUnknown {
		return gateCannotTell(reasons)
	}
	return nil
}
