package repro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/table"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

func exact(bytes *int64) string {
	if bytes == nil {
		return ""
	}
	return fmt.Sprintf("%d (%s)", *bytes, units.Bytes(*bytes))
}

// sideBySide returns a table with a column for each exhibit, and the rows in which any has something.
func (r *Report) sideBySide(rows func(*exhibit) [][2]string) *table.Table {
	t := &table.Table{Columns: []table.Column{{}}}
	for _, x := range r.exhibits {
		t.Columns = append(t.Columns, table.Column{Name: x.name})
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
func merged(t *table.Table) *table.Table {
	one := &table.Table{Columns: []table.Column{{Name: "Item"}, {Name: "Value"}}}
	for _, row := range t.Rows {
		values := slices.Compact(slices.DeleteFunc(slices.Clone(row[1:]), func(cell string) bool { return cell == "" }))
		if len(values) > 1 {
			return t
		}
		one.Add(row[0], values[0])
	}
	return one
}

func (r *Report) figures() *table.Table {
	return r.sideBySide(func(x *exhibit) [][2]string {
		record, c := &x.record, x.record.Case
		var peak, failure, median, first string
		if peak = exact(record.PeakBytes); record.PeakIs == results.PeakAtLeast {
			peak = "at least " + peak
		} else if record.Status == results.OOM && peak != "" {
			peak = "would need " + peak
		}
		if f := record.Failure; f != nil {
			failure = exact(&f.RequestedBytes)
		}
		if t := record.Time; t != nil {
			median, first = fmt.Sprintf("%.4g (%d samples)", t.MedianMS, len(t.SamplesMS)), fmt.Sprintf("%.4g", t.FirstCallMS)
		}
		return [][2]string{
			{"Layer", c.Layer()}, {"Input", fmt.Sprintf("%dx%dx%v, %s, %s", c.Batch, c.InChannels, c.Size, c.DType, c.Layout)}, {"Pass", string(c.Pass)},
			{"Target", record.Target.String()}, {"Result", explain.Outcome(record)}, {"Algorithm", explain.Path(record)},
			{"Workspace or column buffer, bytes", exact(record.WorkspaceBytes)}, {"Peak allocated, bytes", peak}, {"Tried to allocate, bytes", failure},
			{"Median time, ms", median}, {"First call, ms", first}, {"Evidence", explain.Known(record)},
		}
	})
}

// cudnnNumber spells "9.10.2" as cudnnGetVersion does, after it: "9.10.2 (91002)".
func cudnnNumber(text string) string {
	var major, minor, patch int
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return text
	}
	if major < 9 {
		return fmt.Sprintf("%s (%d)", text, major*1000+minor*100+patch)
	}
	return fmt.Sprintf("%s (%d)", text, major*10000+minor*100+patch)
}

func (r *Report) writeEnvironment(p *page) {
	p.block("## Environment")
	p.table(merged(r.sideBySide(func(x *exhibit) [][2]string {
		record, t, env := &x.record, x.record.Target, x.record.Env
		gpu := fmt.Sprintf("%s, compute capability %d.%d", strings.TrimSpace(t.Device+" "+env.GPU), x.setup.DeviceVer/100, x.setup.DeviceVer%100/10)
		return [][2]string{
			{"GPU", gpu}, {"Memory, bytes", exact(&t.CapacityBytes)}, {"Driver", env.Driver}, {"CUDA", env.CUDA},
			{"PyTorch", t.Torch}, {"PyTorch build", env.TorchBuild}, {"cuDNN", cudnnNumber(t.CuDNN)}, {"cuDNN that answered", cudnnNumber(string(env.CuDNNLoaded))},
			{"cuDNN API", t.API}, {"Workspace limit, bytes", string(t.WorkspaceLimit)},
			{"cudnn.benchmark", strconv.FormatBool(record.Case.Benchmark)}, {"cudnn.deterministic", strconv.FormatBool(record.Case.Deterministic)},
			{"cudnn.allow_tf32", strconv.FormatBool(record.Case.TF32)},
		}
	})))
	var warnings []string
	for _, x := range r.exhibits {
		for _, warning := range x.record.Warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
				p.block("Note: %s.", warning)
			}
		}
	}
	p.block("Before filing, add the output of `python -m torch.utils.collect_env` and of `repro.py` from the machine with the GPU. Read the first for paths that you would not share.")
}
