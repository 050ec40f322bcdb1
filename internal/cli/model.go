package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
)

func modelCommand() *cobra.Command {
	var allLayers, remedies bool
	var snapshot string
	cmd := &cobra.Command{
		Use:   "model FILE:MODEL --input SHAPE [flags]\n  convcliff model [flags] -- SCRIPT [ARGS...]",
		Short: "Find where a PyTorch model or script runs out of memory",
		Long: `Trace a PyTorch model or training script in your Python, on tensors that have no
memory, and replay the trace with cuDNN's own workspaces for the target GPU.

MODEL is a class, a function or an expression, in a file or a module. A script runs
unchanged: its output goes to standard error, the files that it writes are dropped,
and what it tries to send is held back. It can download.

With --runner torch, your own CUDA build of PyTorch runs it. For a described GPU that is
a rehearsal, in which no kernel runs; on --device cuda:0 it is a measurement.`,
		Example: `  convcliff model net.py:Net --input 128x1x256x256 --train --device rtx-3090
  convcliff model 'torchvision.models.video:r3d_18()' --input 8x3x16x112x112 --train --amp fp16 --chart memory.png
  convcliff model --steps 5 -- train.py --config small.yaml
  convcliff model --oom train.log -- train.py
  convcliff model --runner torch --device a100-40gb --snapshot memory.pickle -- train.py`,
		DisableFlagsInUseLine: true,
	}
	run := addModelFlags(cmd)
	cmd.Flags().StringArrayVar(&run.inputs, "input", nil,
		"a model's input, a `SHAPE` such as 2x1x128x128 or 8x512:int64; repeat it for each")
	keys := addKeyFlags(cmd, modelKeys, engine.SpecKeys())
	options := addEngineFlags(cmd)
	files := addModelOutputs(cmd)
	checks := addModelChecks(cmd)
	flags := cmd.Flags()
	flags.Lookup("batch").Usage = "`N` samples in the batch, in place of the inputs' or the DataLoaders' own"
	flags.Lookup("dtype").Usage = "convert the whole model and its inputs to this `TYPE`: fp16, bf16, fp32 or fp64"
	flags.Lookup("layout").Usage = "convert the model and its inputs to this `LAYOUT`: channels_last"
	flags.Lookup("padding_mode").Usage = "give every convolution this padding `MODE`: zeros"
	flags.Lookup("python").Usage = "the `PYTHON` that runs the model (default: the active one)"
	flags.Lookup("force").Usage = "replace the file of --export-cases or --snapshot if it exists"
	flags.Lookup("runner").Usage = "torch as the `RUNNER` runs it in your own CUDA PyTorch, in place of the tracer"
	flags.StringVar(&snapshot, "snapshot", "", "with --runner torch, write a .pickle `FILE` for PyTorch's memory viewer")
	flags.BoolVar(&remedies, "remedies", false, "trace again with each remedy (default: when it does not fit)")
	flags.BoolVar(&allLayers, "all-layers", false, "list the layers that hold little too")
	all := addAllFlag(cmd)
	flags.Bool("json", false, "print one JSON value")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		subject, request, err := modelArguments(cmd, run, keys, args)
		if err != nil {
			return err
		}
		target, err := keys.Target(engine.Spec{})
		if err = cmp.Or(err, files.check(), checkSnapshot(snapshot, target, files.force)); err != nil {
			return err
		}
		if err := checks.check(cmd, target); err != nil {
			return err
		}
		options.Python = cmp.Or(options.Python, subject.Python)
		e := engine.New(*options)
		defer e.Close()
		ctx, stop := interruptible(cmd)
		defer stop()
		given := &intake.Given{Keys: keys, Error: ifGiven(cmd, "oom"), Stdin: cmd.InOrStdin()}
		asked, err := intake.ResolveTarget(ctx, e, given)
		if err != nil {
			return err
		}
		runner, err := model.Open(ctx, e, asked.Target, subject, snapshot)
		if err != nil {
			return err
		}
		defer runner.Close()
		var withRemedies *bool
		if flags.Changed("remedies") {
			withRemedies = &remedies
		}
		matched, err := advice.Examine(ctx, runner, request, asked, withRemedies)
		if err != nil {
			return err
		}
		result := matched.Source
		if result.RehearsalWouldHelp() {
			result.Rehearse = rehearsalCommand(cmd, args)
		}
		filesErr := files.write(matched) // They come first, since a closed pipe ends the program at its first output.
		if asJSON, _ := flags.GetBool("json"); asJSON {
			warn(cmd, result.Warnings...)
		}
		matched.AllLayers = allLayers || *all
		if err = cmp.Or(printAnswer(cmd, matched, result.Warnings...), filesErr); err != nil {
			return err
		}
		return checks.gate(cmd, result)
	}
	return cmd
}

func checkSnapshot(path string, target engine.Spec, force bool) error {
	switch {
	case path == "":
		return nil
	case target.Runner == "":
		return usererr.Errorf("--snapshot is PyTorch's own record of its allocator, and so needs --runner torch")
	case !slices.Contains([]string{".pickle", ".pkl"}, strings.ToLower(filepath.Ext(path))):
		return usererr.Errorf("--snapshot: %s must end in .pickle", phrase.Printable(path))
	}
	return output.Check(path, force)
}

// rehearsalCommand spells the running command with the torch runner, and without the flags that direct its output.
func rehearsalCommand(cmd *cobra.Command, args []string) string {
	words := []string{"convcliff", "model", "--runner", "torch"}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		isForPrograms := cmd.Root().PersistentFlags().Lookup(flag.Name) != nil
		if isForPrograms || slices.Contains(append([]string{"force", "json", "oom"}, outputFlags...), flag.Name) {
			return
		}
		for _, value := range valuesOf(flag) {
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	if cmd.ArgsLenAtDash() == 0 {
		words = append(words, "--")
	}
	return cmdline.Join(append(words, args...)...)
}

// modelArguments tells a model's name from a script's command line.
func modelArguments(cmd *cobra.Command, run *modelFlags, keys intake.Keys,
	args []string) (trace.Subject, trace.Request, error) {
	dash := cmd.ArgsLenAtDash()
	switch {
	case dash == 0, dash < 0 && len(args) > 0 && strings.HasSuffix(args[0], ".py") && len(run.inputs) == 0:
		return run.forScript(cmd, keys, args)
	case len(args) == 1:
		return run.forModel(cmd, keys, args[0])
	}
	return trace.Subject{}, trace.Request{}, usererr.Errorf("name one model, as in net.py:Net, or one script after --")
}
