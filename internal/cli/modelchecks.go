package cli

import (
	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// modelChecks are what `model` holds its run to: a pasted error, and a gate.
type modelChecks struct {
	failOn       string
	allowUnknown bool
}

func addModelChecks(cmd *cobra.Command) *modelChecks {
	var c modelChecks
	flags := cmd.Flags()
	flags.String("oom", "",
		"find the allocation that an error's `MESSAGE` asks for: the text, a log file, or - for standard input")
	flags.StringVar(&c.failOn, "fail-on", "",
		"with oom as the `REASON`, exit 3 if the run does not fit or is refused, and 1 if that cannot be told")
	flags.BoolVar(&c.allowUnknown, "allow-unknown", false, "let --fail-on pass although something could not be checked")
	complete(cmd, "fail-on", "oom")
	return &c
}

// check refuses flags that do not go together.
func (c *modelChecks) check(cmd *cobra.Command, target engine.Spec) error {
	given := cmd.Flags().Changed
	switch {
	case given("fail-on") && usererr.Fold(c.failOn) != "oom":
		return usererr.Unknown("--fail-on", c.failOn, []string{"oom"})
	case c.allowUnknown && !given("fail-on"):
		return usererr.Errorf("--allow-unknown is for a gate; add one with --fail-on oom")
	case given("oom") && target.Runner != "":
		return usererr.Errorf("--oom searches a trace under each release of PyTorch; leave out --runner")
	}
	return nil
}

// gate returns the error with which --fail-on ends the command, or nil.
func (c *modelChecks) gate(cmd *cobra.Command, report *model.Run) error {
	if c.failOn == "" {
		return nil
	}
	failure := ""
	if report.Fails() {
		failure = phrase.Either(isOnAScreen(cmd), "failed", "failed: "+report.Verdict()[0]) // A screen shows it above.
	}
	return finishGate(cmd, results.Gate{AllowUnknown: c.allowUnknown}, failure, report.WhyNotCertain())
}
