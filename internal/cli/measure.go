package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/machine"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/sweeps"
)

// measureFlags holds sweep's flags for measuring on a GPU.
type measureFlags struct {
	options *engine.Options
	// timeline keeps the file of --timeline that --force replaces, until the sweep is whole.
	timeline output.Replacement
}

func addMeasureFlags(cmd *cobra.Command, o *engine.Options) *measureFlags {
	cmd.Flags().BoolVar(&o.Verify, "verify", false, "check measured results against a CPU reference")
	cmd.Flags().DurationVar(&o.MaxTime, "max-time", 5*time.Second, "how long to sample a plan whose time stays noisy")
	cmd.Flags().StringVar(&o.Timeline, "timeline", "",
		"write each measured case's GPU memory over time to `FILE`: JSON Lines, or .csv")
	cmd.Flags().DurationVar(&o.TimelineInterval, "interval", timeline.DefaultInterval,
		"the time between the timeline's readings")
	return &measureFlags{options: o}
}

// adapt fits a spec, with the key flags already set, and the bench's options to
// this machine's GPUs. It is not called on a machine that only submits to Slurm.
func (f *measureFlags) adapt(cmd *cobra.Command, spec *sweeps.Spec, o *engine.Options) error {
	o.Measure = true
	switch {
	case o.MaxTime <= 0:
		return usererr.Errorf("--max-time: must be above 0, not %v", o.MaxTime)
	case o.TimelineInterval <= 0:
		return usererr.Errorf("--interval: must be above 0, not %v", o.TimelineInterval)
	case cmd.Flags().Changed("interval") && o.Timeline == "":
		return usererr.Errorf("--interval needs --timeline FILE")
	}
	here := machine.Machine{
		NeedsGPU: o.Verify || o.Timeline != "", Insisted: cmd.Flags().Changed, Python: o.Python, Log: cmd.ErrOrStderr(),
	}
	if name := cmd.Flags().Arg(0); slices.Contains(sweeps.Presets(), name) {
		here.Preset = name
	}
	if err := here.Adapt(cmd.Context(), spec); err != nil {
		return err
	}
	return f.checkTimeline(cmd)
}

// checkTimeline refuses before the sweep a timeline that could not be written, or would join another's.
// It points the engine at the file to write.
func (f *measureFlags) checkTimeline(cmd *cobra.Command) error {
	path := f.options.Timeline
	if path == "" {
		return nil
	}
	flag := func(name string) string { return cmd.Flags().Lookup(name).Value.String() }
	addsToIt := flag("resume") == "true" || flag("shard") != ""
	if err := output.Check(path, addsToIt || flag("force") == "true"); err != nil {
		return fmt.Errorf("--timeline: %w", err)
	}
	switch {
	case flag("shard") != "": // No shard knows when all are done, so they share the file itself.
		return nil
	case addsToIt:
		f.timeline = output.Continue(path)
	default:
		f.timeline = output.Replace(path)
	}
	f.options.Timeline = f.timeline.Path
	return nil
}
