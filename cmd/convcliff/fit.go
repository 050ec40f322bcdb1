package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/fit"
	"github.com/convcliff/convcliff/internal/input"
)

func init() { commands = append(commands, fitCommand) }

// A fitRequest is what fit's own flags come to.
type fitRequest struct {
	*layerFlags // .keys and .inputs, as given
	args        []string
	bench       *bench.Bench
	target      bench.Target // its Memory is the capacity less the headroom
	headroom    int64
	key         string     // one of fit.Keys
	multiple    conv.Shape // empty if not given

	keepTensorCores, json bool
}

// A fitSubject answers fit for something other than one layer, and reports whether it was asked to.
type fitSubject func(ctx context.Context, r fitRequest) (asked bool, err error)

// fitSubjects holds the makers of subjects, each of which adds its flags to the command.
var fitSubjects []func(*cobra.Command) fitSubject

func fitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit --vary KEY [LAYER]",
		Short: "Find the largest batch, channel count or size that fits",
		Long: `Find the largest value of one key that runs, and the largest that gets cuDNN's
preferred plan. Memory can fall again past a cliff, so fit gives the last value
before the first failure, and any that it finds to fit beyond it.`,
		Example: `  convcliff fit --vary in_channels --out-channels 32 --size 370x370x250 --kernel 3 --padding 1 --dtype fp16 --torch 1.13
  convcliff fit --vary size --multiple-of 32x32x16 --headroom 10% 'Conv3d(32, 32, 3, padding=1)' --input 2x32x128x160x112 --pass train`,
		Args: cobra.MaximumNArgs(1),
	}
	var r fitRequest
	var vary, multiple, headroom string
	cmd.Flags().StringVar(&vary, "vary", "", "the `KEY` to grow: batch, in_channels, out_channels, size (in proportion), or size.0 to size.2")
	cmd.Flags().StringVar(&multiple, "multiple-of", "", "try only multiples of `N`, or for size of a shape such as 32x32x16")
	cmd.Flags().StringVar(&headroom, "headroom", "", "the `MEMORY` to leave free, such as 10% or 2GiB")
	cmd.Flags().BoolVar(&r.keepTensorCores, "keep-tensor-cores", false, "count a plan without tensor cores as a failure")
	cmd.Flags().BoolVar(&r.json, "json", false, "print one JSON value")
	complete(cmd, "vary", fit.Keys()...)
	var subjects []fitSubject
	for _, add := range fitSubjects {
		subjects = append(subjects, add(cmd))
	}
	r.layerFlags = addLayerFlags(cmd)
	options := addBenchFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, stop := interruptible(cmd)
		defer stop()
		if r.args = args; vary == "" {
			return input.Errorf("--vary is required; choose from %s", strings.Join(fit.Keys(), ", "))
		}
		if r.key, err = fit.ParseKey(vary); err != nil {
			return input.Errorf("--vary: %w", err)
		}
		if cmd.Flags().Changed("multiple-of") {
			if r.multiple, err = conv.ParseShape(multiple); err != nil {
				return input.Errorf("--multiple-of: %w", err)
			}
		}
		if r.bench, err = newBench(cmd, options); err != nil {
			return err
		}
		defer r.bench.Close()
		if err := r.settleTarget(ctx, headroom); err != nil {
			return err
		}
		for _, subject := range subjects {
			if asked, err := subject(ctx, r); asked || err != nil {
				return err
			}
		}
		return fitLayer(ctx, cmd, r)
	}
	return cmd
}

func (r *fitRequest) settleTarget(ctx context.Context, headroom string) (err error) {
	if r.target, err = r.keys.oneTarget(bench.Target{}); err != nil {
		return err
	}
	setup, err := r.bench.Resolve(ctx, r.target)
	if err != nil {
		return nameFlag(err)
	}
	r.headroom, err = fit.Headroom(headroom, setup.Target.CapacityBytes)
	r.target.Memory = setup.Target.CapacityBytes - r.headroom
	return err
}

func fitLayer(ctx context.Context, cmd *cobra.Command, r fitRequest) error {
	base, err := r.pasted(cmd, r.args)
	if err != nil {
		return err
	}
	// What is varied need not be given: any value that is valid stands for it.
	if !r.keys.given(r.key) && slices.Contains([]string{"", "0"}, base.Get(r.key)) && !strings.Contains(r.key, ".") {
		scratch := base
		if err := r.keys.apply(conv.Keys(), scratch.Set); err != nil {
			return err
		}
		value := max(scratch.Groups, 1)
		if r.key == "size" {
			value = 4096
		}
		if err := base.Set(r.key, strconv.FormatInt(value, 10)); err != nil {
			return err
		}
	}
	c, err := r.keys.oneCase(base)
	if err != nil {
		return err
	}
	answer, err := fit.Layer(ctx, r.bench, fit.Question{Case: c, Target: r.target, Key: r.key, Multiple: r.multiple, KeepTensorCores: r.keepTensorCores})
	if err != nil {
		return nameFlag(err)
	}
	if r.json {
		return printJSON(cmd, answer)
	}
	for _, warning := range answer.Warnings {
		warn(cmd, warning)
	}
	return answer.WriteText(cmd.OutOrStdout(), r.headroom)
}
