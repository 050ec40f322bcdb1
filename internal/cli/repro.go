package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/repro"
	"github.com/convcliff/convcliff/internal/usererr"
)

func reproCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                   "repro {[LAYER] | FILE --cliff N | OLD NEW --regression N} -o DIR",
		DisableFlagsInUseLine: true, // That would make it wider than a screen.
		Short:                 "Write a bug report, with scripts that need no convcliff",
		Long: `Write report.md, a PyTorch or cuDNN bug report of one page. Beside it go details.md,
repro.py, repro.c where cuDNN is at fault, the records, a chart and cuDNN's log.

Give a case as explain takes it, a program's log among its forms, or a cliff or a
regression in results files.
With --cudnn GOOD..BAD or --torch GOOD..BAD, it reports what got worse for the case
between the two. Between releases, --install bisects to find the first bad one.

It advises against filing what is known, deliberate, too small or already mended.`,
		Example: `  convcliff repro 'Conv3d(64,32,3,padding=1)' --input 1x64x370x370x250 \
      --dtype fp16 --torch 1.13 -o report
  convcliff repro cliff.jsonl --cliff 1 -o report
  convcliff repro versions.jsonl --by cudnn --regression 1 -o report
  convcliff repro 'Conv3d(64, 64, 3, padding=1)' --input 2x64x128x128x128 \
      --layout channels_last --torch 2.10 --cudnn 9.17..9.20 --install -o report`,
	}
	var (
		dir               string
		force             bool
		cliff, regression int
		minChange         sizeOfChange
		where             []string
		choice            repro.Choice
	)
	cmd.Flags().StringVarP(&dir, "output", "o", "", "the `DIR` to write the report to")
	cmd.Flags().BoolVar(&force, "force", false, "replace a report that is there")
	cmd.Flags().IntVar(&cliff, "cliff", 0, "report cliff `N` of the files, as show --cliffs numbers them")
	cmd.Flags().IntVar(&regression, "regression", 0, "report case `N` of the regressions that compare lists")
	cmd.Flags().StringVar(&choice.By, "by", "", "find regressions between the values of one `KEY`, as compare does")
	cmd.Flags().Var(&minChange, "min-change", "number the regressions as compare does with this `SIZE`")
	cmd.Flags().StringArrayVar(&where, "where", nil, whereUsage)
	layer := addLayerFlags(cmd)
	options := addEngineFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := interruptible(cmd)
		defer stop()
		if dir == "" {
			return usererr.Errorf("-o is required: the folder to write the report to")
		}
		folder := repro.Folder(dir)
		if err := cmp.Or(inputsOf(cmd, args).Protect(folder.Paths()...), folder.Check(force)); err != nil {
			return err
		}
		e := engine.New(*options)
		defer e.Close()
		var err error
		if choice.Given, err = layer.given(cmd, args); err != nil {
			return err
		}
		choice.Paths, choice.HasLayer, choice.Where, choice.MinChange = args, layer.layer != "", where, int64(minChange)
		if cmd.Flags().Changed("cliff") {
			choice.Cliff = &cliff
		}
		if cmd.Flags().Changed("regression") {
			choice.Regression = &regression
		}
		choice.Warn = func(texts ...string) { warn(cmd, texts...) }
		request, err := choice.Request(ctx, e)
		if err != nil {
			return err
		}
		warn(cmd, request.Bad.Notes.Texts()...)
		if err := request.Bisect(ctx, *options); err != nil {
			return err
		}
		warnings, err := request.Open(ctx, e)
		warn(cmd, warnings...)
		if err != nil {
			return err
		}
		report, err := repro.Build(ctx, e, request)
		if err != nil {
			return err
		}
		files, err := report.Write(dir)
		if err != nil {
			return err
		}
		d := report.Summary()
		d.Gap()
		d.Line("Wrote %s in %s.", strings.Join(files, ", "), dir)
		return d.Write(cmd.OutOrStdout(), doc.Terminal)
	}
	return cmd
}
