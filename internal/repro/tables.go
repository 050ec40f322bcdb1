package repro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

func exact(bytes *int64) string {
	if bytes == nil {
		return ""
	}
	return fmt.Sprintf("%d (%s)", *bytes, units.Bytes(*bytes))
}

// sideBySide returns a table with a column for each reportCase, and the rows in which any has something.
func (r *Report) sideBySide(rows func(*reportCase) [][2]string) *doc.Table {
	t := doc.NewTable("")
	for _, x := range r.cases {
		t.Columns = append(t.Columns, doc.Column{Name: x.name})
		for i, row := range rows(x) {
			if i == len(t.Rows) {
				t.Add(row[0])
			}
			t.Rows[i] = append(t.Rows[i], row[1])
		}
	}
	t.Rows = slices.DeleteFunc(t.Rows, func(row []string) bool { return strings.Join(row[1:], "") == "" })
	return t
}

// merged returns a table of one column of values, if those of each row agree wherever they are given.
func merged(t *doc.Table) *doc.Table {
	one := doc.NewTable("Item", "Value")
	for _, row := range t.Rows {
		values := slices.Compact(slices.DeleteFunc(slices.Clone(row[1:]), func(cell string) bool { return cell == "" }))
		if len(values) > 1 {
			return t
		}
		one.Add(row[0], values[0])
	}
	return one
}

// figures sets the cases side by side. It leaves out the settings that they share, and the passes that do not change.
func (r *Report) figures() *doc.Table {
	t := r.sideBySide(func(x *reportCase) [][2]string {
		record, c := &x.record, x.record.Case
		var peak, failure, median, first string
		peak = words.AtLeast(record.PeakIs) + exact(record.PeakBytes)
		if record.Status == results.OOM && record.PeakIs == results.PeakComputed {
			peak = "would need " + peak
		}
		if f := record.Failure; f != nil {
			failure = exact(&f.RequestedBytes)
		}
		if t := record.Time; t != nil {
			median, first = fmt.Sprintf("%.4g (%d samples)", t.MedianMS, len(t.SamplesMS)), fmt.Sprintf("%.4g", t.FirstCallMS)
		}
		return slices.Concat([][2]string{
			{"Layer", c.Layer()}, {"Input", fmt.Sprintf("%v, %s, %s", c.InputShape(), c.DType, c.Layout)},
			{"Pass", string(c.Pass)}, {"Target", record.Target.String()}, {"Result", words.Outcome(record)},
		}, r.planRows(record), [][2]string{
			{"Peak allocated, bytes", peak}, {"Tried to allocate, bytes", failure},
			{"Median time, ms", median}, {"First call, ms", first}, {"Evidence", words.Known(record)},
		})
	})
	t.Rows = slices.DeleteFunc(t.Rows, func(row []string) bool {
		isSetting := slices.Contains([]string{"Layer", "Input", "Pass", "Target", "Result"}, row[0])
		return isSetting && len(slices.Compact(slices.Clone(row[1:]))) == 1
	})
	return t
}

// planRows gives the algorithm and its workspace: for a training step, those of each pass that the report is about.
func (r *Report) planRows(record *results.Record) (rows [][2]string) {
	for _, p := range r.changedPasses() {
		name, pass := phrase.Capital(words.PassName(p.Pass)), passAlone(record, p.Pass)
		rows = append(rows, [2]string{name + ": algorithm", words.Path(pass)},
			[2]string{name + ": workspace or column buffer, bytes", exact(pass.WorkspaceBytes)})
	}
	if rows == nil {
		return [][2]string{{"Algorithm", words.Path(record)},
			{"Workspace or column buffer, bytes", exact(record.WorkspaceBytes)}}
	}
	return rows
}

// cudnnNumber spells "9.10.2" as cudnnGetVersion does, after it: "9.10.2 (91002)".
func cudnnNumber(text string) string {
	if number := version.CuDNNNumber(text); number > 0 && strings.Count(text, ".") > 1 {
		return fmt.Sprintf("%s (%d)", text, number)
	}
	return text
}

func (r *Report) writeEnvironment(p *doc.Document) {
	p.Title(2, "Environment")
	p.Table(merged(r.sideBySide(func(x *reportCase) [][2]string {
		record, t, env := &x.record, x.record.Target, x.record.Env
		gpu := fmt.Sprintf("%s, compute capability %s",
			strings.TrimSpace(t.Device+" "+env.GPU), x.target.Profile.Capability())
		return [][2]string{
			{"GPU", gpu}, {"Memory, bytes", exact(&t.CapacityBytes)}, {"Driver", env.Driver}, {"CUDA", env.CUDA},
			{"PyTorch", t.Torch}, {"PyTorch build", env.TorchBuild}, {"cuDNN", cudnnNumber(t.CuDNN)},
			{"cuDNN that answered", cudnnNumber(string(env.CuDNNLoaded))},
			{"cuDNN API", t.API}, {"Workspace limit, bytes", string(t.WorkspaceLimit)},
			{"PYTORCH_CUDA_ALLOC_CONF", t.Allocator},
			{"cudnn.benchmark", strconv.FormatBool(record.Case.Benchmark)},
			{"cudnn.deterministic", strconv.FormatBool(record.Case.Deterministic)},
			{"cudnn.allow_tf32", strconv.FormatBool(record.Case.TF32)},
		}
	})))
	var warnings warning.Set
	for _, x := range r.cases {
		warnings.Add(x.record.Warnings...)
	}
	for _, text := range warnings {
		p.Line("Note: %s.", text)
	}
}
