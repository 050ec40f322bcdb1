package cli

// This file has what programs that run the command need, such as the Python package.

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

func addProgramFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.Bool("json-errors", false, "print an error as JSON on standard output, in place of text")
	// With this, the Python package gets both forms of a report from one run.
	flags.String("text-file", "", "with --json, also write the report as text to a new `FILE`")
	flags.Lookup("text-file").Hidden = true
}

// An errorFormat says how an error is printed: as JSON on standard output, as text on standard error, or both.
type errorFormat struct{ json, text bool }

// errorFormatOf reads the command line by itself, since the error may be that it cannot be parsed.
func errorFormatOf(args []string) errorFormat {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetNormalizeFunc(withDashes)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	asJSON, onlyJSON := flags.Bool("json", false, ""), flags.Bool("json-errors", false, "")
	_ = flags.Parse(args) // The command's own parser reports what is wrong.
	return errorFormat{json: *asJSON || *onlyJSON, text: !*onlyJSON}
}

// A failure is an error, as it is reported.
type failure struct {
	Kind     string `json:"kind"` // usage, bad_input, interrupted or failed
	Message  string `json:"message"`
	ExitCode int    `json:"exit_code"`
}

// describeFailure takes an error, and whether the command line was good enough for a command to start.
func describeFailure(err error, started bool) failure {
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	message := strings.Join(each.Map(lines, phrase.Printable), "\n") // An error may quote someone else's file.
	switch {
	case errors.Is(err, context.Canceled):
		return failure{"interrupted", "interrupted", 1}
	case !started:
		return failure{"usage", message, 2}
	case usererr.IsBad(err):
		return failure{"bad_input", message, 2}
	}
	return failure{"failed", message, 1}
}

// A watchedWriter notes whether anything was written.
type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = w.written || len(p) > 0
	return w.Writer.Write(p)
}
