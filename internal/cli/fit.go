package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/fit"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A fitRequest is what fit's own flags come to.
type fitRequest struct {
	*layerFlags // .keys and .inputs, as given
	args        []string
	engine      *engine.Engine
	target      engine.Spec // its Memory is the capacity less the headroom
	headroom    int64
	key         string     // one of search.Keys
	multiple    conv.Shape // empty if not given

	keepTensorCores bool
}

func fitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit --vary KEY [LAYER]\n  convcliff fit --vary N=FIRST..LAST -- SCRIPT [ARGS...]",
		Short: "Find the largest batch, channel count or size that fits",
		Long: `Find the largest value of one key that runs, and the largest that gets cuDNN's
preferred plan. Memory can fall again past a cliff, so fit gives the last value
before the first failure, and any that it finds to fit beyond it.

For a script, name one of its arguments and a range, and write {N} in its place.`,
		Example: `  convcliff fit --vary in_channels --out-channels 32 --size 370x370x250 --kernel 3 --padding 1 --dtype fp16 --torch 1.13
  convcliff fit --vary size --multiple-of 32x32x16 --headroom 10% 'Conv3d(32, 32, 3, padding=1)' --input 2x32x128x160x112 --pass train
  convcliff fit --model net.py:Net --input 2x1x128x160x112 --train --amp fp16 --vary size --multiple-of 32x32x16
  convcliff fit --vary N=1..64 --device rtx-4090 -- train.py --batch {N}`,
		Args: func(cmd *cobra.Command, args []string) error {
			if namesScript(cmd, args) {
				return nil
			}
			return cobra.MaximumNArgs(1)(cmd, args)
		},
	}
	var r fitRequest
	var vary, multiple, headroom, modelName string
	cmd.Flags().StringVar(&vary, "vary", "",
		"the `KEY` to grow: batch, in_channels, out_channels, size (in proportion), or size.0 to size.2; "+
			"for a script, N=1..64")
	cmd.Flags().StringVar(&multiple, "multiple-of", "",
		"try only multiples of `N`, or for size of a shape such as 32x32x16")
	cmd.Flags().StringVar(&headroom, "headroom", "", "the `MEMORY` to leave free, such as 10% or 2GiB")
	cmd.Flags().BoolVar(&r.keepTensorCores, "keep-tensor-cores", false, "count a plan without tensor cores as a failure")
	cmd.Flags().Bool("json", false, "print one JSON value")
	complete(cmd, "vary", search.Keys()...)
	cmd.Flags().StringVar(&modelName, "model", "", "fit a whole model, `FILE:MODEL`, as 'convcliff model' runs it")
	run := addModelFlags(cmd)
	r.layerFlags = addLayerFlags(cmd)
	options := addEngineFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, stop := interruptible(cmd)
		defer stop()
		r.args = args
		if vary == "" {
			return usererr.Errorf("--vary is required; choose from %s", strings.Join(search.Keys(), ", "))
		}
		var argument advice.Argument
		if namesScript(cmd, args) {
			argument, err = advice.ParseArgument(vary)
		} else {
			r.key, err = search.ParseKey(vary)
		}
		if err != nil {
			return usererr.Errorf("--vary: %w", err)
		}
		if cmd.Flags().Changed("multiple-of") {
			if r.multiple, err = conv.ParseShape(multiple); err != nil {
				return usererr.Errorf("--multiple-of: %w", err)
			}
		}
		if namesScript(cmd, args) {
			return fitScript(ctx, cmd, r, run, argument, options, headroom)
		}
		if r.engine, err = newEngine(cmd, options); err != nil {
			return err
		}
		defer r.engine.Close()
		if cmd.Flags().Changed("model") {
			if err := r.openFlagged(ctx, headroom); err != nil {
				return err
			}
			return fitModel(ctx, cmd, r, run, modelName)
		}
		flag := firstGiven(cmd, "train", "optimizer", "loss", "target", "amp", "checkpoint", "enable",
			"steps", "gpus", "time-limit", "allow-network", "allow-writes")
		if flag != "" {
			return usererr.Errorf("--%s needs --model, or a script after --", flag)
		}
		return fitLayer(ctx, cmd, r, headroom)
	}
	return cmd
}

// openTarget takes the headroom off the target's memory.
func (r *fitRequest) openTarget(ctx context.Context, target engine.Spec, headroom string) error {
	r.target = target
	opened, err := r.engine.Open(ctx, r.target)
	if err != nil {
		return nameFlag(err)
	}
	r.headroom, err = fit.Headroom(headroom, opened.CapacityBytes)
	r.target.Memory = opened.CapacityBytes - r.headroom
	return err
}

// openFlagged is openTarget for the target that flags alone give.
func (r *fitRequest) openFlagged(ctx context.Context, headroom string) error {
	target, err := r.keys.oneTarget(engine.Spec{})
	if err != nil {
		return err
	}
	return r.openTarget(ctx, target, headroom)
}

func fitLayer(ctx context.Context, cmd *cobra.Command, r fitRequest, headroom string) error {
	given, err := r.given(cmd, r.args)
	if err != nil {
		return err
	}
	given.Varied = r.key
	request, err := intake.Resolve(ctx, r.engine, given)
	if err != nil {
		return nameFlag(err)
	}
	if err := r.openTarget(ctx, request.Target, headroom); err != nil {
		return err
	}
	request.Target = r.target
	answer, err := fit.Layer(ctx, r.engine,
		fit.Question{Request: request.WithoutError(), Key: r.key, Multiple: r.multiple, KeepTensorCores: r.keepTensorCores})
	if err != nil {
		return nameFlag(err)
	}
	answer.HeadroomBytes = r.headroom
	return printAnswer(cmd, answer, answer.Warnings...)
}

func fitModel(ctx context.Context, cmd *cobra.Command, r fitRequest, run *modelFlags, name string) error {
	if err := refuseLayerFlags(cmd, "--model"); err != nil {
		return err
	}
	if len(r.args) > 0 {
		return usererr.Errorf("give a layer or --model, not both")
	}
	run.inputs = r.inputs
	subject, request, err := run.forModel(cmd, r.keys, name)
	if err == nil {
		err = advice.CheckFitKey(r.key, request)
	}
	if err != nil {
		return err
	}
	tracer, err := model.Open(ctx, r.engine, r.target, subject, "")
	if err != nil {
		return nameFlag(err)
	}
	defer tracer.Close()
	answer, err := advice.FitModel(ctx, tracer, request, r.key, r.multiple)
	if err != nil {
		return err
	}
	return r.printModel(cmd, answer)
}

// namesScript reports whether the arguments are a script's command line. A pasted layer may follow -- too.
func namesScript(cmd *cobra.Command, args []string) bool {
	vary, _ := cmd.Flags().GetString("vary") // The command has it.
	return strings.Contains(vary, "=") || cmd.ArgsLenAtDash() == 0 && len(args) > 1
}

func fitScript(ctx context.Context, cmd *cobra.Command, r fitRequest, run *modelFlags, argument advice.Argument,
	options *engine.Options, headroom string) error {
	if cmd.Flags().Changed("model") {
		return usererr.Errorf("--vary %s=... is for a script; with --model, vary batch or size", argument.Name)
	}
	if err := refuseLayerFlags(cmd, "a script"); err != nil {
		return err
	}
	script, request, err := run.forScript(cmd, r.keys, r.args)
	if err != nil {
		return err
	}
	options.Python = cmp.Or(options.Python, script.Python)
	if r.engine, err = newEngine(cmd, options); err != nil {
		return err
	}
	defer r.engine.Close()
	if err := r.openFlagged(ctx, headroom); err != nil {
		return err
	}
	open := func(s trace.Subject) (model.Runner, error) { return model.Open(ctx, r.engine, r.target, s, "") }
	begins := func(s trace.Subject) { fmt.Fprintln(cmd.ErrOrStderr(), "tracing", phrase.Printable(s.String())) }
	answer, err := advice.FitScript(ctx, open, begins, script, request, argument, r.multiple)
	if err != nil {
		return nameFlag(err)
	}
	return r.printModel(cmd, answer)
}

func refuseLayerFlags(cmd *cobra.Command, subject string) error {
	forLayers := slices.DeleteFunc(conv.Keys(), func(key string) bool { return slices.Contains(modelKeys, key) })
	if flag := firstGiven(cmd, append(forLayers, "layer", "keep-tensor-cores")...); flag != "" {
		return usererr.Errorf("--%s is for one layer, not for %s", cmd.Flags().Lookup(flag).Name, subject)
	}
	return nil
}

func (r *fitRequest) printModel(cmd *cobra.Command, answer *advice.Fit) error {
	answer.HeadroomBytes = r.headroom
	return printAnswer(cmd, answer, answer.Warnings...)
}
