package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [LAYER or FILE]",
		Short: "Say where one case's memory goes, why, and what to change",
		Long: `Say where one case's memory goes, whose rule chose its path, and what to change.

Give the case as flags, as code or a printed layer with --input, as the
ConvolutionParams block of a cuDNN error, as a record in a results file, or as a
cuDNN log, cudnn-frontend's JSON, XLA's text or a profiler's trace.

With --oom and no layer, say what the error alone shows, and what to run next.`,
		Example: `  convcliff explain --oom train.log
  convcliff explain 'Conv3d(64, 32, kernel_size=(3, 3, 3), padding=(1, 1, 1))' \
      --input 1x64x370x370x250 --dtype fp16 --oom train.log
  convcliff explain cliff.jsonl --where in_channels=63 --where torch=1.13`,
		Args: cobra.MaximumNArgs(1),
	}
	var f explainFlags
	cmd.Flags().String("oom", "",
		"an error's `MESSAGE`, to read or to match: the text, a log file, or - for standard input")
	cmd.Flags().StringVar(&f.held, "held", "",
		"the `SIZE` that the rest of the model holds, beside this layer's own input, weight and output")
	cmd.Flags().StringArrayVar(&f.where, "where", nil, whereUsage)
	cmd.Flags().BoolVar(&f.code, "code", false,
		"print only the remedies' Python functions, as a file that needs no convcliff")
	addAllFlag(cmd)
	cmd.Flags().Bool("json", false, "print one JSON value")
	f.layerFlags = addLayerFlags(cmd)
	f.options = addEngineFlags(cmd)
	cmd.RunE = f.run
	return cmd
}

type explainFlags struct {
	*layerFlags
	held    string
	code    bool
	where   []string
	options *engine.Options
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	given, err := f.given(cmd, args)
	if err != nil {
		return err
	}
	given.Error, given.Where = ifGiven(cmd, "oom"), f.where
	if cmd.Flags().Changed("held") {
		if given.Held, err = units.ParseBytes(f.held); err != nil {
			return usererr.Errorf("--held: %w", err)
		}
	}
	e := engine.New(*f.options)
	defer e.Close()
	request, err := intake.Resolve(ctx, e, given)
	if _, onlyError := errors.AsType[*intake.OnlyError](err); onlyError {
		if f.code {
			return usererr.Errorf("--code prints the remedies of a layer, so name the layer and its --input too")
		}
		triage := explain.TriageOf(request)
		return printAnswer(cmd, triage, triage.Warnings...)
	} else if err != nil {
		warn(cmd, request.Notes.Texts()...)
		return answerShapeless(cmd, err, false)
	}
	e.StopInstalling()
	explanation, err := explain.Explain(ctx, e, request)
	if err != nil {
		return err
	}
	if f.code {
		return printAnswer(cmd, explain.Code{Explanation: explanation})
	}
	return printAnswer(cmd, explanation, explanation.Warnings...)
}
