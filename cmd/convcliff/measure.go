package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/sweeps"
)

// measureFlags holds sweep's flags for measuring on a GPU.
type measureFlags struct {
	options        *bench.Options
	addsToTimeline bool
}

func addMeasureFlags(cmd *cobra.Command, o *bench.Options) *measureFlags {
	cmd.Flags().BoolVar(&o.Verify, "verify", false, "check measured results against a CPU reference")
	cmd.Flags().DurationVar(&o.MaxTime, "max-time", 5*time.Second, "how long to sample a plan whose time stays noisy")
	cmd.Flags().StringVar(&o.Timeline, "timeline", "", "write each measured case's GPU memory over time to `FILE`: JSON Lines, or .csv")
	cmd.Flags().DurationVar(&o.TimelineInterval, "interval", timeline.DefaultInterval, "the time between the timeline's readings")
	return &measureFlags{options: o}
}

// adapt fits a spec, with the key flags already set, and the bench's options to
// this machine's GPUs. It is not called on a machine that only submits to Slurm.
func (f *measureFlags) adapt(cmd *cobra.Command, spec *sweeps.Spec, o *bench.Options) error {
	o.Measure = true
	switch {
	case o.MaxTime <= 0:
		return input.Errorf("--max-time: must be above 0, not %v", o.MaxTime)
	case o.TimelineInterval <= 0:
		return input.Errorf("--interval: must be above 0, not %v", o.TimelineInterval)
	case cmd.Flags().Changed("interval") && o.Timeline == "":
		return input.Errorf("--interval needs --timeline FILE")
	}
	chosen, err := f.chooseDevices(cmd, spec)
	if err != nil {
		return err
	}
	if (o.Verify || o.Timeline != "") && !slices.ContainsFunc(chosen, targets.IsCUDA) {
		return input.Errorf("--verify and --timeline need a GPU to measure on, such as --device cuda:0")
	}
	if slices.ContainsFunc(spec.Values("runner"), is("torch")) || slices.ContainsFunc(chosen, is(targets.CPU)) {
		for key, what := range map[string]string{"torch": "PyTorch", "cudnn": "PyTorch's own cuDNN"} {
			if values := spec.Values(key); len(values) > 0 && !cmd.Flags().Changed(key) {
				note(cmd, "the installed %s runs the cases, in place of the spec's %s: %s", what, key, strings.Join(values, ", "))
				_ = spec.Set(key, "installed") // Both keys take it.
			}
		}
	}
	return f.checkTimeline(cmd)
}

func is(word string) func(string) bool {
	return func(text string) bool { return strings.EqualFold(text, word) }
}

func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "note:", input.Printable(fmt.Sprintf(format, args...)))
}

// chooseDevices defaults to the first GPU, and makes one device of the cards of each model.
func (f *measureFlags) chooseDevices(cmd *cobra.Command, spec *sweeps.Spec) ([]string, error) {
	resolver, asked := targets.NewResolver(targets.None, false, cmd.ErrOrStderr()), spec.Values("device")
	needsOne := f.options.Verify || f.options.Timeline != "" || len(spec.Values("runner")) > 0 || slices.ContainsFunc(spec.Values("api"), is("legacy"))
	names := asked
	if !cmd.Flags().Changed("device") && !slices.ContainsFunc(asked, targets.IsCUDA) && !slices.ContainsFunc(asked, is(targets.CPU)) &&
		(needsOne || len(asked) == 0 && resolver.HasGPU(cmd.Context())) {
		names = []string{targets.FirstGPU}
	}
	if len(names) == 0 {
		return nil, spec.Set("device", devices.Default) // The bench need not look for a GPU again.
	}
	cards := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !targets.IsCUDA(name) })
	if len(cards) == 0 {
		return names, nil
	}
	pools, err := resolver.Pools(cmd.Context(), cards...)
	if err != nil {
		return nil, fmt.Errorf("--device %s: %w", strings.Join(cards, ","), err)
	}
	if !slices.Equal(names, asked) {
		note(cmd, "measuring on cuda:0; to plan instead, add --device %s", pools[0].Profile.Name)
	}
	names = slices.DeleteFunc(slices.Clone(names), targets.IsCUDA)
	for _, pool := range pools {
		names = append(names, pool.String())
	}
	if slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(asked))) {
		return names, nil // A spec may give each case its own.
	}
	return names, spec.Set("device", names...)
}

// checkTimeline refuses before the sweep a timeline that could not be written, or would join another's.
func (f *measureFlags) checkTimeline(cmd *cobra.Command) error {
	path := f.options.Timeline
	if path == "" {
		return nil
	}
	flag := func(name string) string { return cmd.Flags().Lookup(name).Value.String() }
	f.addsToTimeline = flag("resume") == "true" || flag("shard") != ""
	if err := output.Check(path, f.addsToTimeline || flag("force") == "true"); err != nil {
		return fmt.Errorf("--timeline: %w", err)
	}
	return nil
}

// setTimelineAside moves away the timeline that --force replaces.
func (f *measureFlags) setTimelineAside() (*output.Backup, error) {
	if f.addsToTimeline {
		return nil, nil
	}
	return output.SetAside(f.options.Timeline)
}
