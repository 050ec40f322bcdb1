package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/repro"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

type reproFlags struct {
	*layerFlags
	dir, by           string
	where             []string
	cliff, regression int
	force             bool
	minChange         sizeOfChange
}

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
	var f reproFlags
	cmd.Flags().StringVarP(&f.dir, "output", "o", "", "the `DIR` to write the report to")
	cmd.Flags().BoolVar(&f.force, "force", false, "replace a report that is there")
	cmd.Flags().IntVar(&f.cliff, "cliff", 0, "report cliff `N` of the files, as show --cliffs numbers them")
	cmd.Flags().IntVar(&f.regression, "regression", 0, "report case `N` of the regressions that compare lists")
	cmd.Flags().StringVar(&f.by, "by", "", "find regressions between the values of one `KEY`, as compare does")
	cmd.Flags().Var(&f.minChange, "min-change", "number the regressions as compare does with this `SIZE`")
	cmd.Flags().StringArrayVar(&f.where, "where", nil, whereUsage)
	f.layerFlags = addLayerFlags(cmd)
	options := addEngineFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := interruptible(cmd)
		defer stop()
		if f.dir == "" {
			return usererr.Errorf("-o is required: the folder to write the report to")
		}
		folder := repro.Folder(f.dir)
		if err := cmp.Or(inputsOf(cmd, args).Protect(folder.Paths()...), folder.Check(f.force)); err != nil {
			return err
		}
		e, err := newEngine(cmd, options)
		if err != nil {
			return err
		}
		defer e.Close()
		request, err := f.request(ctx, cmd, args, e)
		if err != nil {
			return nameFlag(err)
		}
		warn(cmd, request.Bad.Notes.Texts()...)
		if err := request.Bisect(ctx, *options); err != nil {
			return err
		}
		warnings, err := request.Open(ctx, e)
		warn(cmd, warnings...)
		if err != nil {
			return nameFlag(err)
		}
		report, err := repro.Build(ctx, e, request)
		if err != nil {
			return nameFlag(err)
		}
		files, err := report.Write(f.dir)
		if err != nil {
			return err
		}
		d := report.Summary()
		d.Gap()
		d.Line("Wrote %s in %s.", strings.Join(files, ", "), f.dir)
		return d.Write(cmd.OutOrStdout(), doc.Terminal)
	}
	return cmd
}

func (f *reproFlags) request(ctx context.Context, cmd *cobra.Command, paths []string,
	e *engine.Engine) (*repro.Request, error) {
	given, err := f.given(cmd, paths)
	if err != nil {
		return nil, err
	}
	given.Where = f.where
	request, err := input.Await(ctx, func() (*repro.Request, error) { return f.ofRecords(cmd, given, paths) })
	if request != nil || err != nil {
		return request, err
	}
	releases, err := takeRange(given.Keys)
	if err != nil {
		return nil, err
	}
	if releases != nil {
		return repro.OfReleases(ctx, e.Options(), given, *releases)
	}
	q, err := intake.Resolve(ctx, e, given)
	return repro.OfCase(q.WithoutError()), err
}

// ofRecords returns the request that results files make, or nil if none are given.
func (f *reproFlags) ofRecords(cmd *cobra.Command, given *intake.Given, paths []string) (*repro.Request, error) {
	ofCliff := cmd.Flags().Changed("cliff")
	ofRegression := cmd.Flags().Changed("regression") || f.by != "" || len(paths) == 2 && !ofCliff
	switch {
	case ofCliff && ofRegression:
		return nil, usererr.Errorf("--cliff cannot go with --regression or --by")
	case f.minChange > 0 && !ofRegression:
		return nil, usererr.Errorf("--min-change is for the regressions in results files")
	case (ofCliff || ofRegression) && len(paths) == 0:
		return nil, usererr.Errorf("--cliff, --regression and --by need a results file")
	case ofCliff && f.cliff < 1, cmd.Flags().Changed("regression") && f.regression < 1:
		return nil, usererr.Errorf("cliffs and regressions count from 1")
	case ofRegression && f.by == "" && len(paths) != 2:
		return nil, usererr.Errorf("a regression needs two files, OLD and NEW, or --by KEY")
	case ofRegression:
		var request *repro.Request
		err := withMatching(cmd, given.Reading(), f.by, paths, func(m *results.Matching) (err error) {
			m.MinChange = int64(f.minChange)
			request, err = repro.OfRegression(m, f.regression)
			return err
		})
		if err != nil {
			return nil, err
		}
		return request, f.keepToRecords(request)
	case len(paths) > 1 && !ofCliff:
		return nil, usererr.Errorf("several files need --cliff N or --by KEY")
	case ofCliff || len(paths) == 1 && given.HoldsRecords(paths[0]):
		table, err := openTable(cmd, given.Reading(), paths...)
		if err != nil {
			return nil, err
		}
		defer table.Close()
		if ofCliff || table.Cliffs().Len() > 0 {
			request, err := repro.OfCliff(table, f.cliff)
			if err != nil {
				return nil, err
			}
			return request, f.keepToRecords(request)
		}
		q, err := given.OfOnlyRecord(table)
		return repro.OfCase(q), err
	}
	return nil, nil
}

// takeRange takes away a flag such as --cudnn 9.17..9.20, and returns it. It returns nil if there is none.
func takeRange(keys intake.Keys) (*repro.Range, error) {
	var found *repro.Range
	for _, key := range []string{"cudnn", "torch"} {
		one, err := repro.ParseRange(key, strings.Join(keys[key], ","))
		switch {
		case err != nil:
			return nil, err
		case one != nil && found != nil:
			return nil, usererr.Errorf("--cudnn and --torch are both ranges; give one release of one of them")
		case one != nil:
			found, keys[key] = one, nil
		}
	}
	return found, nil
}

// keepToRecords refuses flags that would change a case or a target from a file. --device may name its profile's file.
func (f *reproFlags) keepToRecords(request *repro.Request) (err error) {
	if f.layer != "" || len(f.inputs) > 0 {
		return usererr.Errorf("--layer and --input cannot go with a cliff or a regression, whose cases are in the file")
	}
	for _, key := range slices.Concat(conv.Keys(), engine.SpecKeys()) {
		if f.keys.given(key) && key != "device" {
			return usererr.Errorf("%s cannot go with a cliff or a regression; --where %s=VALUE chooses among records",
				cmdline.Flag(key), key)
		}
	}
	for _, q := range []*intake.Request{&request.Bad, &request.Good} {
		if q.Target, err = f.keys.oneTarget(q.Target); err != nil {
			return err
		}
		if !q.IsOfRecord() {
			return usererr.Errorf("--device must be a profile of the records' own GPU, %s",
				phrase.Printable(q.Record.Target.Device))
		}
	}
	return nil
}
