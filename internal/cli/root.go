// Package cli is the command line: flags, and printing. Each command's logic is in a package of its own.
//
// A command checks its flags, gives their values to that package, and gets an answer back. print.go writes the answer
// as JSON or as its document, and root.go turns an error into a message and an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// newRoot returns the program's commands.
func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "convcliff",
		Short: "Find the memory and speed cliffs of convolutions",
		Long: `convcliff shows which algorithm a convolution gets, how much workspace it asks
for and how high memory peaks, and finds the cliffs. It needs no GPU to plan.`,
		Example:       "  convcliff sweep channel-cliff --install -o cliff.jsonl --chart cliff.png",
		Version:       version.Number,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(suggestFlag)
	addProgramFlags(root)
	root.SetGlobalNormalizationFunc(withDashes)
	root.AddCommand(
		sweepCommand(), showCommand(), plotCommand(), compareCommand(),
		explainCommand(), fitCommand(), modelCommand(), reproCommand(),
		watchCommand(), selftestCommand(), devicesCommand(), cudnnCommand(),
	)
	return root
}

func withDashes(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
}

// exitStatus is an error that has been reported already, and only sets the exit code.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Run is the whole program. It returns the exit code: 0 done, 1 failed, 2 bad
// usage or input, or what a command asks for with exitStatus.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root, started := newRoot(), false
	release := func() {}
	defer func() { release() }()
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		started = true
		if cmd.Name() != "watch" { // It passes signals on to its program.
			release = tidyBeforeSignalsKill()
		}
		if cmd.ArgsLenAtDash() == 0 && (cmd.Name() == "model" || cmd.Name() == "fit") {
			private.Command(cmdline.Join(args...))
		}
		return prepareFiles(cmd, args)
	}
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	errorsAs := errorFormatOf(args)
	watched := &watchedWriter{Writer: stdout}
	if errorsAs.json {
		root.SetOut(watched)
	}
	root.SetErr(stderr)
	fitHelp(root, doc.Width(stdout))

	cmd, err := root.ExecuteContextC(ctx)
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	}
	failed := describeFailure(nameFlag(err), started)
	if errorsAs.json && !watched.written { // Standard output has one JSON value at most.
		inJSON := failed
		if errorsAs.text { // The whole message follows as text, and this one takes the place of a report that is saved.
			inJSON.Message = private.Message(failed.Message)
		}
		_ = encodeWhole(stdout, map[string]failure{"error": inJSON}) // The exit code still tells.
		if !errorsAs.text {
			return failed.ExitCode
		}
	}
	printError(stderr, failed.Message)
	if !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return failed.ExitCode
}

func printError(stderr io.Writer, message string) {
	fmt.Fprintln(stderr, doc.Wrap("convcliff: "+message, "  ", doc.Width(stderr)))
}

func suggestFlag(cmd *cobra.Command, err error) error {
	if name, unknown := strings.CutPrefix(err.Error(), "unknown flag: --"); unknown {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				names = append(names, f.Name)
			}
		})
		if near := usererr.Nearest(name, names); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return err
}
