package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/selftest"
	"github.com/convcliff/convcliff/internal/usererr"
)

// fullSelftestFile is the default with --full, so that a quick self-test never replaces a full one.
const fullSelftestFile = "convcliff-selftest-full.json"

type selftestFlags struct {
	file                string
	force, full, resume bool
	keys                keyFlags
	options             *engine.Options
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
	flags.StringVarP(&f.file, "output", "o", "convcliff-selftest.json",
		"write the report to `FILE`; with --full the default is "+fullSelftestFile)
	flags.BoolVar(&f.force, "force", false, "replace FILE if it exists; convcliff-selftest.json always is")
	flags.BoolVar(&f.full, "full", false, "gather all the evidence that the card can give, in under nine minutes")
	flags.BoolVar(&f.resume, "resume", false, "go on with the checks that FILE has not finished")
	f.keys = addKeyFlags(cmd, []string{"device", "cudnn"})
	flags.Lookup("device").Usage = "the `GPU` to check, such as cuda:1 (default: cuda:0 if there is one)"
	f.options = addEngineFlags(cmd)
	return cmd
}

func (f *selftestFlags) run(cmd *cobra.Command, _ []string) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	target, err := f.keys.oneTarget(engine.Spec{})
	if err = cmp.Or(err, checkEngineFlags(cmd, f.options)); err != nil {
		return err
	}
	earlier, err := f.openFile(cmd)
	if err != nil {
		return err
	}
	info, err := os.Stat(f.file)
	isStream := err == nil && !info.Mode().IsRegular() // It gets the report once, at the end.
	out := cmd.OutOrStdout()
	report, err := selftest.Run(ctx, selftest.Options{
		Engine: *f.options, Target: target, Full: f.full, Earlier: earlier,
		Ended: func(report *selftest.Report, check *selftest.Check) (err error) {
			if !isStream {
				err = f.save(report) // It comes first, since a closed pipe ends the program at its first output.
			}
			return cmp.Or(err, check.Document().Write(out, doc.Terminal))
		},
	})
	if report == nil || err != nil && ctx.Err() == nil {
		return nameFlag(err)
	}
	if isStream {
		if err := f.save(report); err != nil {
			return err
		}
	}
	fmt.Fprintln(out)
	err = cmp.Or(err, report.Document().Write(out, doc.Terminal))
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s.\n", f.file)
	if err == nil && report.Failed() {
		return exitStatus(1)
	}
	return err
}

// openFile settles the file's name, checks that it may be written, and returns the report to go on from, if any.
func (f *selftestFlags) openFile(cmd *cobra.Command) (*selftest.Report, error) {
	isDefault := !cmd.Flags().Changed("output")
	if isDefault && f.full {
		f.file = fullSelftestFile
	}
	info, err := os.Stat(f.file)
	isThere := err == nil && info.Mode().IsRegular()
	switch {
	case f.force && f.resume:
		return nil, usererr.Errorf("--force starts afresh and --resume goes on; give one of them")
	case isThere && !f.force && !f.resume && (f.full || !isDefault):
		return nil, usererr.Errorf("%s exists; --resume goes on with it, and --force replaces it", f.file)
	}
	if err := output.Check(f.file, true); err != nil || !f.resume || !isThere {
		return nil, err
	}
	return selftest.Load(f.file)
}

func (f *selftestFlags) save(report *selftest.Report) error {
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return output.WriteBytes(f.file, append(private.JSON(text), '\n'))
}
