// Package plots draws records as charts, in SVG or PNG, and as a report in one HTML file.
//
// It reads only the records, so it works on files from any machine. Every
// chart's caption names the targets and says how its figures are known.
package plots

import (
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/results"
)

// Options say what to draw. The zero value chooses from the records.
//
//   - Kind is "line", "bars", "heatmap", "history" or "plans".
//   - X is the key along the bottom, such as "in_channels", "size.0" or "cudnn".
//   - Y is the figure to draw: "peak", "workspace", "reserved", "device_peak", "time" or "tflops",
//     or a list with commas. A key in its place makes the rows of a heat map.
//   - By are the keys that tell series apart; any others that vary get a panel for each value.
//     In a heat map the first is the rows.
//   - Scale is "linear" or "log".
//   - Title replaces the one that states the main finding.
type Options = plot.Options

// Save draws the records to path, in the format that its extension names: .svg
// or .png for a chart, .html for a report. It replaces an existing file, and
// leaves that as it was if it fails. Invalid records are left out.
func Save(path string, records []results.Record, o Options) error {
	return plot.Save(path, records, o)
}

// SaveComparison draws a comparison to path, as [Save] does records: old and new
// along an axis with their ratio below, or else in pairs of bars, or for three
// sides or more as a history. Options.Kind and Options.By must be empty.
func SaveComparison(path string, c *results.Comparison, o Options) error {
	return plot.SaveComparison(path, c, o)
}

// SaveTimelines draws the GPU memory over time that `convcliff watch`, `sweep --timeline`,
// nvidia-smi or a pynvml script wrote to files, all runs on one chart, as [Save] does records.
// Of the options only Title and Scale apply. The warnings are about the files.
func SaveTimelines(path string, files []string, o Options) (warnings []string, err error) {
	return plot.SaveTimelines(path, files, o)
}

// CheckPath returns the error that [Save] would give for the path alone: an
// unknown extension, or a folder that is missing or cannot be written.
// Call it before long work. It leaves nothing behind.
func CheckPath(path string) error {
	return plot.CheckPath(path)
}
