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
	options     *engine.Options
	model       string
	headroom    string
	key         string          // one of search.Keys, or "" for a script
	argument    advice.Argument // a script's
	multiple    conv.Shape      // empty if not given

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
	var vary, multiple string
	cmd.Flags().StringVar(&vary, "vary", "",
		"the `KEY` to grow: batch, in_channels, out_channels, size (in proportion), or size.0 to size.2; "+
			"for a script, N=1..64")
	cmd.Flags().StringVar(&multiple, "multiple-of", "",
		"try only multiples of `N`, or for size of a shape such as 32x32x16")
	cmd.Flags().StringVar(&r.headroom, "headroom", "", "the `MEMORY` to leave free, such as 10% or 2GiB")
	cmd.Flags().BoolVar(&r.keepTensorCores, "keep-tensor-cores", false, "count a plan without tensor cores as a failure")
	cmd.Flags().Bool("json", false, "print one JSON value")
	complete(cmd, "vary", search.Keys()...)
	cmd.Flags().StringVar(&r.model, "model", "", "fit a whole model, `FILE:MODEL`, as 'convcliff model' runs it")
	run := addModelFlags(cmd)
	r.layerFlags = addLayerFlags(cmd)
	r.options = addEngineFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, stop := interruptible(cmd)
		defer stop()
		r.args = args
		if vary == "" {
			return usererr.Errorf("--vary is required; choose from %s", strings.Join(search.Keys(), ", "))
		}
		if namesScript(cmd, args) {
			r.argument, err = advice.ParseArgument(vary)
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
		if namesScript(cmd, args) || cmd.Flags().Changed("model") {
			return fitProgram(ctx, cmd, r, run)
		}
		flag := firstGiven(cmd, "train", "optimizer", "loss", "target", "amp", "checkpoint", "enable",
			"steps", "gpus", "time-limit", "allow-network", "allow-writes")
		if flag != "" {
			return usererr.Errorf("--%s needs --model, or a script after --", flag)
		}
		return fitLayer(ctx, cmd, r)
	}
	return cmd
}

func fitLayer(ctx context.Context, cmd *cobra.Command, r fitRequest) error {
	e := engine.New(*r.options)
	defer e.Close()
	given, err := r.given(cmd, r.args)
	if err != nil {
		return err
	}
	given.Varied = r.key
	request, err := intake.Resolve(ctx, e, given)
	if err != nil {
		return err
	}
	headroom, err := fit.LeaveFree(ctx, e, &request.Target, r.headroom)
	if err != nil {
		return err
	}
	answer, err := fit.Layer(ctx, e,
		fit.Question{Request: request.WithoutError(), Key: r.key, Multiple: r.multiple, KeepTensorCores: r.keepTensorCores})
	if err != nil {
		return err
	}
	answer.HeadroomBytes = headroom
	return printAnswer(cmd, answer, answer.Warnings...)
}

// namesScript reports whether the arguments are a script's command line. A pasted layer may follow -- too.
func namesScript(cmd *cobra.Command, args []string) bool {
	vary, _ := cmd.Flags().GetString("vary") // The command has it.
	return strings.Contains(vary, "=") || cmd.ArgsLenAtDash() == 0 && len(args) > 1
}

// program returns the model or the script that the flags name.
func (r *fitRequest) program(cmd *cobra.Command, run *modelFlags) (s trace.Subject, q trace.Request, err error) {
	isScript := r.key == ""
	forLayers := slices.DeleteFunc(conv.Keys(), func(key string) bool { return slices.Contains(modelKeys, key) })
	switch flag := firstGiven(cmd, append(forLayers, "layer", "keep-tensor-cores")...); {
	case isScript && cmd.Flags().Changed("model"):
		return s, q, usererr.Errorf("--vary %s=... is for a script; with --model, vary batch or size", r.argument.Name)
	case flag != "":
		return s, q, usererr.Errorf("--%s is for one layer, not for %s",
			cmd.Flags().Lookup(flag).Name, phrase.Either(isScript, "a script", "--model"))
	case isScript:
		return run.forScript(cmd, r.keys, r.args)
	case len(r.args) > 0:
		return s, q, usererr.Errorf("give a layer or --model, not both")
	}
	run.inputs = r.inputs
	if s, q, err = run.forModel(cmd, r.keys, r.model); err == nil {
		err = advice.CheckFitKey(r.key, q)
	}
	return s, q, err
}

func fitProgram(ctx context.Context, cmd *cobra.Command, r fitRequest, run *modelFlags) error {
	subject, request, err := r.program(cmd, run)
	if err != nil {
		return err
	}
	target, err := r.keys.Target(engine.Spec{})
	if err != nil {
		return err
	}
	r.options.Python = cmp.Or(r.options.Python, subject.Python)
	e := engine.New(*r.options)
	defer e.Close()
	headroom, err := fit.LeaveFree(ctx, e, &target, r.headroom)
	if err != nil {
		return err
	}
	open := func(s trace.Subject) (model.Runner, error) { return model.Open(ctx, e, target, s, "") }
	var answer *advice.Fit
	var runner model.Runner
	if subject.Model == nil {
		begins := func(s trace.Subject) { fmt.Fprintln(cmd.ErrOrStderr(), "tracing", phrase.Printable(s.String())) }
		answer, err = advice.FitScript(ctx, open, begins, subject, request, r.argument, r.multiple)
	} else if runner, err = open(subject); err == nil {
		defer runner.Close()
		answer, err = advice.FitModel(ctx, runner, request, r.key, r.multiple)
	}
	if err != nil {
		return err
	}
	answer.HeadroomBytes = headroom
	return printAnswer(cmd, answer, answer.Warnings...)
}
