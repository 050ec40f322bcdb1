package cli

import (
	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/watch"
)

func watchCommand() *cobra.Command {
	var o watch.Options
	cmd := &cobra.Command{
		Use:   "watch [flags] -- PROGRAM [ARGUMENT...]",
		Short: "Record a running program's GPU memory over time",
		Long: `Run a program, and record each GPU's used memory while it runs. Signals and the
exit status pass through. At the end, standard error gets the peak, and whether
the floor is rising, as it does under a leak.`,
		Example: `  convcliff watch -o run.jsonl -- python train.py
  convcliff plot run.jsonl -o run.png`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Command, o.Stdin, o.Stdout, o.Stderr = args, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			status, err := watch.Run(o)
			if status == 0 {
				return err
			} else if err != nil {
				warn(cmd, err.Error())
			}
			return exitStatus(status)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&o.Output, "output", "o", "", "write the timeline to `FILE`: CSV if it ends in .csv, else JSON Lines")
	flags.BoolVar(&o.Overwrite, "force", false, "overwrite the file if it exists")
	flags.StringVar(&o.Label, "label", "", "the run's `NAME` in charts (default: the program and its script)")
	flags.DurationVar(&o.Interval, "interval", timeline.DefaultInterval, "the time between readings")
	flags.StringSliceVar(&o.GPUs, "gpu", nil,
		"the `GPUS` to watch: nvidia-smi's indices, UUIDs or all (default: those of CUDA_VISIBLE_DEVICES)")
	return cmd
}
