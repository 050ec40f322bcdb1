package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

func plotCommand() *cobra.Command {
	var (
		options plot.Options
		output  string
		where   []string
	)
	cmd := &cobra.Command{
		Use:   "plot FILE... -o OUT",
		Short: "Draw records as a chart or a report",
		Long: `Draw records as a chart (.svg, .png) or as a report in one file (.html).

With no flags, plot chooses the chart from the keys that vary: lines along a
numeric axis, a heat map over two, a history over versions, and otherwise bars
that show where the memory goes. Files from watch or sweep --timeline, and CSV
logs from nvidia-smi or a pynvml script, are drawn as memory over time, all runs
on one chart. An existing OUT is replaced.`,
		Example: `  convcliff plot cliff.jsonl -o cliff.png
  convcliff plot cliff.jsonl -o report.html
  convcliff plot before.csv after.csv -o timeline.png
  convcliff plot grid.jsonl --x in_channels --y workspace --by dtype --where batch=1 -o workspace.svg`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if output == "" {
				return usererr.Errorf("name the file to write with -o: chart.svg, chart.png or report.html")
			}

			if err := plot.CheckPath(output); err != nil {
				return err
			}
			if slices.ContainsFunc(paths, isTimeline) {
				return plotTimelines(cmd, output, paths, where, options)
			}
			tables := tablesOf(cmd, results.Reading{Where: where, Whole: true})
			defer tables.Close()
			table, err := tables.Open(paths...)
			if err != nil {
				return err
			}
			records, err := table.Records()
			if err != nil {
				return err
			}
			return plot.Save(output, records, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "the `FILE` to write: .svg, .png or .html")
	flags.StringVar(&options.Kind, "kind", "", "the `CHART`: line, bars, heatmap, history or plans")
	flags.StringVar(&options.X, "x", "", "the `KEY` along the bottom, such as in_channels, size.0 or cudnn")
	flags.StringVar(&options.Y, "y", "",
		"the `FIGURE`s to draw: peak, peak_high, workspace, time, tflops, reserved, device_peak; "+
			"or a key, for a heat map's rows")
	flags.StringSliceVar(&options.By, "by", nil, "the `KEY`s that tell series apart; others that vary get panels")
	flags.StringVar(&options.Scale, "scale", "", "the figures' `SCALE`: linear or log")
	flags.StringVar(&options.Title, "title", "", "`TEXT` to replace the title")
	flags.StringArrayVar(&where, "where", nil, whereUsage)
	return cmd
}

// isTimeline is true for a CSV of unknown columns too, since the timelines' reader can say which it lacks.
func isTimeline(path string) bool {
	kind := input.KindOf(path)
	return kind == input.Timeline || kind == input.Table
}

func plotTimelines(cmd *cobra.Command, output string, paths, where []string, options plot.Options) error {
	for _, path := range paths {
		if input.KindOf(path) == input.Results {
			return usererr.Errorf("%s is no timeline, and cannot share a chart with one", path)
		}
	}
	if len(where) > 0 {
		return usererr.Errorf("--where picks records, and a timeline has none")
	}
	warnings, err := plot.SaveTimelines(output, paths, options)
	warn(cmd, warnings...)
	return err
}
