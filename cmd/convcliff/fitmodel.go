package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/model"
)

func init() { fitSubjects = append(fitSubjects, modelSubject) }

func modelSubject(cmd *cobra.Command) fitSubject {
	var name string
	cmd.Flags().StringVar(&name, "model", "", "fit a whole model, `FILE:MODEL`, as 'convcliff model' runs it")
	cmd.Example += "\n  convcliff fit --model net.py:Net --input 2x1x128x160x112 --train --amp fp16 --vary size --multiple-of 32x32x16"
	run := addModelFlags(cmd)
	return func(ctx context.Context, r fitRequest) (bool, error) {
		if !cmd.Flags().Changed("model") {
			if flag := firstGiven(cmd, "train", "optimizer", "loss", "target", "amp", "checkpoint", "steps"); flag != "" {
				return false, input.Errorf("--%s needs --model", flag)
			}
			return false, nil
		}
		return true, fitModel(ctx, cmd, r, run, name)
	}
}

func fitModel(ctx context.Context, cmd *cobra.Command, r fitRequest, run *modelFlags, name string) error {
	forLayers := slices.DeleteFunc(conv.Keys(), func(key string) bool { return slices.Contains(modelKeys, key) })
	if flag := firstGiven(cmd, append(forLayers, "layer", "keep-tensor-cores")...); flag != "" {
		return input.Errorf("--%s is for one layer, not for --model", cmd.Flags().Lookup(flag).Name)
	}
	if len(r.args) > 0 {
		return input.Errorf("give a layer or --model, not both")
	}
	run.inputs = r.inputs
	subject, request, err := run.forModel(cmd, r.keys, name)
	if err == nil {
		err = model.CheckFitKey(r.key, request)
	}
	if err != nil {
		return err
	}
	tracer, err := model.Open(ctx, r.bench, r.target, subject)
	if err != nil {
		return nameFlag(err)
	}
	defer tracer.Close()
	answer, err := tracer.Fit(ctx, request, r.key, r.multiple)
	if err != nil {
		return err
	}
	for _, warning := range answer.Warnings {
		warn(cmd, warning)
	}
	if r.json {
		return printJSON(cmd, answer)
	}
	return answer.WriteText(cmd.OutOrStdout(), r.headroom)
}
