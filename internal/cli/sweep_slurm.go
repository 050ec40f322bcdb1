package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/internal/host/slurm"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/sweeps"
)

// sbatchFlags go to sbatch under the same names.
var sbatchFlags = []string{"partition", "gpus", "gres", "time", "account", "qos", "cpus-per-task"}

type slurmFlags struct {
	tasks int
	extra []string
}

func addSlurmFlags(cmd *cobra.Command) *slurmFlags {
	var f slurmFlags
	cmd.Flags().IntVar(&f.tasks, "slurm", 0, "submit the sweep as a Slurm job array of `N` shards")
	for _, name := range sbatchFlags {
		cmd.Flags().String(name, "", "with --slurm: the `VALUE` of sbatch --"+name)
	}
	cmd.Flags().StringArrayVar(&f.extra, "sbatch", nil,
		"with --slurm: any other `OPTION` of sbatch, as in --sbatch=--mem=8G (repeatable)")
	return &f
}

// refuseAlone refuses Slurm's options in a sweep that would run here.
func (*slurmFlags) refuseAlone(cmd *cobra.Command) error {
	if name := firstGiven(cmd, append([]string{"sbatch"}, sbatchFlags...)...); name != "" {
		return usererr.Errorf("--%s is for sbatch, and needs --slurm N", name)
	}
	return nil
}

func (f *sweepFlags) submit(ctx context.Context, cmd *cobra.Command, args []string, spec *sweeps.Spec) error {
	if name := firstGiven(cmd, "shard", "refine", "chart"); name != "" {
		return usererr.Errorf("--%s does not go with --slurm, which gives each task one shard", name)
	}
	total, warnings, err := spec.Check()
	switch {
	case err != nil:
		return err
	case f.run.File == "":
		return usererr.Errorf("--slurm needs -o FILE, from which the shards' files are named")
	case f.slurm.tasks < 1 || f.slurm.tasks > total:
		return usererr.Errorf("--slurm: must be from 1 to the number of cases, %d, not %d", total, f.slurm.tasks)
	}
	warn(cmd, warnings...)
	array, err := f.array(cmd, args)
	if err != nil {
		return err
	}
	script, err := array.Script()
	if err != nil || f.dryRun {
		fmt.Fprint(cmd.OutOrStdout(), script)
		return err
	}
	inputs, shard := inputsOf(cmd, args), f.run
	for i := range array.Shards {
		shard.File = array.File(i)
		if err := cmp.Or(inputs.Protect(shard.File), shard.CheckFile()); err != nil {
			return err
		}
	}
	id, err := array.Submit(ctx, f.run.Overwrite)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), id)
	fmt.Fprintf(cmd.ErrOrStderr(), "Submitted %d cases as job %s, in %d shards. To read them:\n  convcliff show %s\n",
		total, id, array.Shards, array.Pattern())
	return nil
}

// array parts the flags that were given into sbatch's and the tasks'.
func (f *sweepFlags) array(cmd *cobra.Command, args []string) (slurm.Array, error) {
	self, errSelf := os.Executable()
	dir, errDir := os.Getwd()
	a := slurm.Array{Shards: f.slurm.tasks, Command: append([]string{self, "sweep"}, args...),
		Dir: dir, Output: f.run.File}
	a.Environment = slurm.TargetEnvironment(os.Environ())
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		for _, value := range valuesOf(flag) {
			switch word := "--" + flag.Name + "=" + value; {
			case slices.Contains(sbatchFlags, flag.Name):
				a.Options = append(a.Options, word)
			case flag.Name == "sbatch":
				a.Options = append(a.Options, value)
			case !slices.Contains([]string{"slurm", "output", "force", "resume", "dry-run"}, flag.Name):
				a.Command = append(a.Command, word)
			}
		}
	})
	return a, errors.Join(errSelf, errDir)
}
