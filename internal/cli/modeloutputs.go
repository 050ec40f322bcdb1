package cli

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/internal/usererr"
)

// modelOutputs are the files that `model` writes besides its report.
type modelOutputs struct {
	chart, report, output, cases string
	force                        bool
}

func addModelOutputs(cmd *cobra.Command) *modelOutputs {
	var o modelOutputs
	cmd.Flags().StringVar(&o.chart, "chart", "", "draw memory through the steps to an `IMAGE`: .svg or .png")
	cmd.Flags().StringVar(&o.report, "report", "", "write the findings, the chart and the layers to an .html `FILE`")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "a `FILE` for --chart or --report, by its extension")
	cmd.Flags().StringVar(&o.cases, "export-cases", "", "write the convolutions as a sweep's spec, to a .yaml `FILE`")
	cmd.Flags().BoolVar(&o.force, "force", false, "replace the file of --export-cases if it exists")
	return &o
}

func (o *modelOutputs) pictures() []string {
	return slices.DeleteFunc([]string{o.chart, o.report, o.output}, func(path string) bool { return path == "" })
}

// check finds what would stop write, before the trace is made.
func (o *modelOutputs) check() error {
	for _, path := range o.pictures() {
		if err := plot.CheckPath(path); err != nil {
			return err
		}
	}
	if o.cases == "" {
		return nil
	}
	// The flag's value is easily forgotten, and then the model's own file would be next.
	if !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(o.cases))) {
		return usererr.Errorf("--export-cases: %s must end in .yaml", o.cases)
	}
	return output.Check(o.cases, o.force)
}

func (o *modelOutputs) write(matched *advice.Matched) error {
	var failures []error
	for _, path := range o.pictures() {
		failures = append(failures, plot.SaveModel(path, matched.Picture()))
	}
	if o.cases != "" {
		spec, err := matched.Source.ExportCases()
		if err == nil {
			err = output.WriteBytes(o.cases, spec)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
