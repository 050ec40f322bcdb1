package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/selftest"
)

func selftestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "selftest",
		Short: "Check convcliff on this machine's GPU",
		Long: `Run and verify each pass, type and layout on the GPU, compare planned with live
plans, and compare predicted peaks with PyTorch's. It takes under five minutes, and
writes one file to send with a report. Without a GPU it checks what it can, and
says what it did not; with --device, a missing GPU is an error.

The exit code is 1 if a check failed. A prediction that differs is no failure.`,
		Example: `  convcliff selftest
  convcliff selftest --device cuda:1 --python ~/venvs/train/bin/python -o a100.json`,
		Args: cobra.NoArgs,
	}
	file := cmd.Flags().StringP("output", "o", "convcliff-selftest.json", "write the report to `FILE`")
	force := cmd.Flags().Bool("force", false, "replace FILE if it exists; the default one always is")
	keys := addKeyFlags(cmd, []string{"device", "cudnn"})
	cmd.Flags().Lookup("device").Usage = "the `GPU` to check, such as cuda:1 (default: cuda:0 if there is one)"
	options := addEngineFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd)
		defer stop()
		target, err := keys.oneTarget(engine.Spec{})
		if err == nil {
			err = checkEngineFlags(cmd, options)
		}
		if err == nil {
			err = output.Check(*file, *force || !cmd.Flags().Changed("output"))
		}
		if err != nil {
			return err
		}
		report, err := selftest.Run(ctx, *options, target, cmd.OutOrStdout())
		if err != nil {
			return nameFlag(err)
		}
		text, err := json.Marshal(report)
		if err == nil {
			err = writeFile(cmd, *file, append(text, '\n'))
		}
		if err == nil && report.Target == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "\nNothing was run on a GPU.")
		}
		if err == nil && report.Failed() {
			return exitStatus(1)
		}
		return err
	}
	return cmd
}
