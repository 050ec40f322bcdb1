package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// An answer is what a command found. Its JSON is for programs, and its document for people.
type answer interface{ Document() *doc.Document }

// printAnswer writes an answer to standard output, in the form that the command's --json or --format asks for.
// A document is cut to a screen, unless --all is given. The warnings that it does not give itself follow it on
// standard error, so that its verdict is the first line. JSON holds them all.
func printAnswer(cmd *cobra.Command, a answer, warnings ...string) error {
	// A flag that the command lacks gives its zero value.
	textFile, _ := cmd.Flags().GetString("text-file")
	out := cmd.OutOrStdout()
	if isForPeople(cmd) {
		d, unsaid := forScreen(cmd, a, warnings)
		defer warn(cmd, unsaid...)
		return d.Write(out, text.Styles[formatOf(cmd)])
	}
	if textFile != "" {
		if err := output.Check(textFile, false); err != nil {
			return err
		}
		d, unsaid := forScreen(cmd, a, warnings)
		d.Gap()
		d.Append(warningLines(unsaid))
		if err := output.WriteBytes(textFile, []byte(d.Text(doc.Width(out)))); err != nil {
			return err
		}
	}
	return encodeJSON(out, a)
}

// formatOf returns the format that a command's --json and --format ask for, if it has them.
func formatOf(cmd *cobra.Command) string {
	asJSON, _ := cmd.Flags().GetBool("json")
	format, _ := cmd.Flags().GetString("format")
	return phrase.Either(asJSON, text.JSON, cmp.Or(usererr.Fold(format), "table"))
}

// isForPeople reports whether a command is asked for a document.
func isForPeople(cmd *cobra.Command) bool {
	_, isPage := text.Styles[formatOf(cmd)]
	return isPage
}

// isOnAScreen reports whether a command prints its document for a terminal, and not into a pipe or a file.
func isOnAScreen(cmd *cobra.Command) bool {
	return isForPeople(cmd) && doc.Width(cmd.OutOrStdout()) > 0
}

// addAllFlag adds the flag that asks for what a short answer leaves out.
func addAllFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("all", false, "print every table and row, and not only what fits a screen")
}

// gateLines is the room that an answer leaves for the last word of a gate.
const gateLines = 1

// forScreen returns an answer's document at the length asked for, and the warnings that it does not give itself.
func forScreen(cmd *cobra.Command, a answer, warnings []string) (d *doc.Document, unsaid []string) {
	var records []*results.Record
	if planned, ok := a.(interface{ Records() []*results.Record }); ok {
		records = planned.Records()
	}
	d = a.Document()
	said := d.Short(0).Text(0) // What the shortest form says, every form does.
	unsaid = slices.DeleteFunc(slices.Clone(warnings), func(w string) bool { return words.Says(said, w, records...) })
	// A command that lacks --all has no shorter forms. --top says how long a comparison is, and a page has room.
	all, _ := cmd.Flags().GetBool("all")
	if !all && !cmd.Flags().Changed("top") && text.Styles[formatOf(cmd)] == doc.Terminal {
		d = d.Short(doc.ScreenLines - warningLines(unsaid).Height() - gateLines)
	}
	return d, unsaid
}

// encodeJSON writes a value with nothing private in it, since JSON is saved and passed on.
func encodeJSON(w io.Writer, value any) error {
	var text bytes.Buffer
	if err := encodeWhole(&text, value); err != nil {
		return err
	}
	_, err := w.Write(private.JSON(text.Bytes()))
	return err
}

// encodeWhole writes a value with its paths, for a program on this machine.
func encodeWhole(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// warn writes warnings to standard error.
func warn(cmd *cobra.Command, texts ...string) {
	_ = warningLines(texts).Write(cmd.ErrOrStderr(), doc.Terminal) // There is nowhere else to report that.
}

func warningLines(texts []string) *doc.Document {
	d := new(doc.Document)
	for _, text := range texts {
		d.Line("warning: %s", text)
	}
	return d
}

// finishGate returns the error that ends a command with a gate's verdict: nil if it passed, exit 3 for a failure, and
// else exit 1 for its doubts. failure completes "the gate …", as "failed, on 2 cases" does, and is "" for none.
func finishGate(cmd *cobra.Command, gate results.Gate, failure string, doubts []string) error {
	switch {
	case gate.Passes(failure != "", doubts):
		return nil
	case failure != "":
		printError(cmd.ErrOrStderr(), "the gate "+phrase.Printable(failure))
		return exitStatus(3)
	case isOnAScreen(cmd): // The answer above has given the doubts.
		return errors.New("the gate could not check everything; --allow-unknown accepts that")
	}
	return errors.New("the gate could not check everything: " + strings.Join(doubts, "; ") +
		"; --allow-unknown accepts that")
}

// answerShapeless prints what a trace with no shapes does show, if that is why a file gave no case.
// It returns any other error as it is. wantsCases is true if the user asked for more than a report.
func answerShapeless(cmd *cobra.Command, err error, wantsCases bool) error {
	answer := explain.ShapelessOf(err)
	switch {
	case answer == nil:
		return err
	case !wantsCases:
		return printAnswer(cmd, answer, answer.Warnings...)
	}
	// Standard output may be waiting for records.
	return errors.Join(answer.Document().Write(cmd.ErrOrStderr(), doc.Terminal), fmt.Errorf("no records: %w", err))
}
