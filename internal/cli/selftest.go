package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/selftest"
)

type selftestFlags struct {
	file    selftest.File
	full    bool
	keys    intake.Keys
	options *engine.Options
}

func selftestCommand() *cobra.Command {
	var f selftestFlags
	cmd := &cobra.Command{
		Use:   "selftest",
		Short: "Check convcliff on this machine's GPU",
		Long: `Run and verify each pass, type and layout on the GPU, compare planned with live
plans, and compare predicted peaks with PyTorch's. It takes under five minutes, and
writes one file to send with a report. Without a GPU it checks what it can, and
says what it did not; with --device, a missing GPU is an error.

With --full it takes under nine minutes, and gathers all the evidence that the card
can give: whole rankings, the U-Net layer at its cliffs, times, the guard and a model.

The file is written after each check. show, plot and compare read its records.
The exit code is 1 if a check failed. A prediction that differs is no failure.`,
		Example: `  convcliff selftest
  convcliff selftest --full --device cuda:1 --python ~/venvs/train/bin/python -o a100.json
  convcliff selftest --full --resume`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.file.Path, "output", "o", selftest.QuickFile,
		"write the report to `FILE`; with --full the default is "+selftest.FullFile)
	flags.BoolVar(&f.file.Force, "force", false, "replace FILE if it exists; convcliff-selftest.json always is")
	flags.BoolVar(&f.full, "full", false, "gather all the evidence that the card can give, in under nine minutes")
	flags.BoolVar(&f.file.Resume, "resume", false, "go on with the checks that FILE has not finished")
	f.keys = addKeyFlags(cmd, []string{"device", "cudnn"})
	flags.Lookup("device").Usage = "the `GPU` to check, such as cuda:1 (default: cuda:0 if there is one)"
	f.options = addEngineFlags(cmd)
	return cmd
}

func (f *selftestFlags) run(cmd *cobra.Command, _ []string) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	target, err := f.keys.Target(engine.Spec{})
	if err != nil {
		return err
	}
	switch {
	case cmd.Flags().Changed("output"):
	case f.full:
		f.file.Path = selftest.FullFile
	case !f.file.Resume:
		f.file.Force = true
	}
	out := cmd.OutOrStdout()
	report, err := f.file.Run(ctx, selftest.Options{Engine: *f.options, Target: target, Full: f.full},
		func(check *selftest.Check) error { return check.Document().Write(out, doc.Terminal) })
	if report == nil {
		return err
	}
	fmt.Fprintln(out)
	err = cmp.Or(err, report.Document().Write(out, doc.Terminal))
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s.\n", f.file.Path)
	if err == nil && report.Failed() {
		return exitStatus(1)
	}
	return err
}
