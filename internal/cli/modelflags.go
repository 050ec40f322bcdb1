package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/sandbox"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// modelKeys are the keys of a case that also apply to a whole model.
var modelKeys = []string{"batch", "dtype", "layout", "padding_mode", "benchmark"}

// modelFlags say how a whole model is run. The caller adds --input, and the flags of modelKeys.
type modelFlags struct {
	inputs, checkpoint, enable   []string
	train                        bool
	optimizer, amp, loss, target string
	steps, gpus                  int
	timeLimit                    time.Duration
	sandbox                      sandbox.Options
}

func addModelFlags(cmd *cobra.Command) *modelFlags {
	var m modelFlags
	flags := cmd.Flags()
	flags.BoolVar(&m.train, "train", false, "run a loss, backward and an optimizer, in place of inference")
	flags.StringVar(&m.optimizer, "optimizer", "",
		"the `OPTIMIZER`: "+strings.Join(trace.Optimizers, ", ")+" (default adam)")
	flags.StringVar(&m.loss, "loss", "",
		"the loss of (output, target), as `FILE:FUNCTION` (default: MSE over all outputs)")
	flags.StringVar(&m.target, "target", "", "the target's `SHAPE`, as --input (default: the output's)")
	flags.StringVar(&m.amp, "amp", "", "autocast to this `TYPE`: fp16 or bf16")
	flags.StringSliceVar(&m.checkpoint, "checkpoint", nil,
		"checkpoint the modules with these dotted `NAMES`, in which * stands for one part")
	flags.StringSliceVar(&m.enable, "enable", nil, "turn on these `SWITCHES`: "+strings.Join(trace.Switches, ", "))
	flags.IntVar(&m.steps, "steps", 0,
		"trace `N` steps (default: 2 with --train); a script that trains runs N before it skips any (default 5)")
	flags.IntVar(&m.gpus, "gpus", 0, "let a script see `N` GPUs, and report on the first (default: 1, or torchrun's)")
	flags.DurationVar(&m.timeLimit, "time-limit", trace.DefaultSeconds*time.Second,
		"stop a script's trace this `TIME` after its first work on the GPU")
	flags.BoolVar(&m.sandbox.AllowNetwork, "allow-network", false,
		"let the code send data, placeholders included (default: it can only download)")
	flags.BoolVar(&m.sandbox.AllowWrites, "allow-writes", false,
		"let the code's compiled libraries and child programs change real files")
	complete(cmd, "optimizer", trace.Optimizers...)
	complete(cmd, "enable", trace.Switches...)
	complete(cmd, "amp", "fp16", "bf16")
	return &m
}

// forModel returns the subject and the request for a model's name, such as net.py:Net.
func (m *modelFlags) forModel(cmd *cobra.Command, keys intake.Keys,
	name string) (s trace.Subject, r trace.Request, err error) {
	if s.Model, err = trace.ParseName(name); err != nil {
		return s, r, err
	}
	if len(m.inputs) == 0 {
		return s, r, usererr.Errorf("--input is required: the shape of the model's input, such as 2x1x128x128")
	}
	if flag := firstGiven(cmd, "optimizer", "loss", "target", "checkpoint"); flag != "" && !m.train {
		return s, r, usererr.Errorf("--%s needs --train", flag)
	}
	if flag := firstGiven(cmd, "gpus", "time-limit"); flag != "" {
		return s, r, usererr.Errorf("--%s is for a script", flag)
	}
	if r.Inputs, err = each.Try(m.inputs, trace.ParseTensor); err != nil {
		return s, r, usererr.Errorf("--input: %w", err)
	}
	if m.target != "" {
		r.Target = new(trace.Tensor)
		if *r.Target, err = trace.ParseTensor(m.target); err != nil {
			return s, r, usererr.Errorf("--target: %w", err)
		}
	}
	if m.loss != "" {
		if s.Loss, err = trace.ParseName(m.loss); err != nil {
			return s, r, usererr.Errorf("--loss: %w", err)
		}
	}
	r.Train, r.Optimizer = m.train, usererr.Fold(m.optimizer)
	if r.Optimizer != "" && !slices.Contains(trace.Optimizers, r.Optimizer) {
		return s, r, usererr.Unknown("optimizer", m.optimizer, trace.Optimizers)
	}
	s.Sandbox = m.sandbox
	err = m.apply(cmd, keys, &r)
	return s, r, err
}

// forScript returns the subject and the request for a script's command line.
func (m *modelFlags) forScript(cmd *cobra.Command, keys intake.Keys,
	words []string) (s trace.Subject, r trace.Request, err error) {
	if flag := firstGiven(cmd, "input", "train", "optimizer", "loss", "target", "dtype"); flag != "" {
		return s, r, usererr.Errorf("--%s is for a model such as net.py:Net; a script decides that itself", flag)
	}
	if s, err = trace.ParseScript(words); err == nil {
		err = m.apply(cmd, keys, &r)
	}
	s.Sandbox = m.sandbox
	s.GPUs, r.Seconds = cmp.Or(m.gpus, s.GPUs), m.timeLimit.Seconds()
	return s, r, err
}

func firstGiven(cmd *cobra.Command, flags ...string) string {
	return each.First(flags, cmd.Flags().Changed)
}

// apply sets what holds for models and scripts alike.
func (m *modelFlags) apply(cmd *cobra.Command, keys intake.Keys, r *trace.Request) error {
	c := conv.Default()
	if err := keys.Apply(modelKeys, c.Set); err != nil {
		return err
	}
	switch {
	case m.steps < 1 && cmd.Flags().Changed("steps"):
		return usererr.Errorf("--steps: must be at least 1, not %d", m.steps)
	case cmd.Flags().Changed("gpus") && (m.gpus < 1 || m.gpus > 999):
		return usererr.Errorf("--gpus: must be from 1 to 999, not %d", m.gpus)
	case m.timeLimit <= 0:
		return usererr.Errorf("--time-limit: must be above 0, as in 5m")
	case c.Batch < 1:
		return usererr.Errorf("--batch: must be at least 1, not %d", c.Batch)
	case c.PaddingMode != conv.Zeros:
		return usererr.Errorf("--padding-mode: a model's can only be changed to zeros")
	}
	r.Steps = m.steps
	r.Changes = trace.Changes{
		ChannelsLast: c.Layout == conv.ChannelsLast, Benchmark: c.Benchmark,
		ZeroPadding: keys.Has("padding_mode"), Checkpoint: m.checkpoint,
	}
	for _, name := range m.enable {
		name = usererr.Fold(name)
		if !slices.Contains(trace.Switches, name) {
			return usererr.Errorf("--enable: %w", usererr.Unknown("switch", name, trace.Switches))
		}
		r.Changes.Enable = append(r.Changes.Enable, name)
	}
	if keys.Has("dtype") {
		r.DType = c.DType
	}
	if keys.Has("batch") {
		r.SetBatch(c.Batch)
	}
	if cmd.Flags().Changed("amp") {
		if c.Set("dtype", m.amp) != nil || c.DType.Bytes() != 2 {
			return usererr.Errorf("--amp: must be fp16 or bf16, not %q", phrase.Clip(m.amp))
		}
		r.Changes.AMP = c.DType
	}
	return nil
}
