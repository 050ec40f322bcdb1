package repro

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/report/plot"
	"github.com/convcliff/convcliff/results"
)

// names lists every file that a report may have.
var names = []string{"report.md", "details.md", "repro.py", "repro.c", "workaround.py", "chart.png", "records.jsonl",
	"old.jsonl", "new.jsonl", "cudnn.log", "device.json"}

// Folder returns the place of a report in dir.
func Folder(dir string) output.Folder { return output.Folder{Dir: dir, Names: names} }

// Write writes the report into a folder, as [output.Folder.Write] does, and returns the files' names.
func (r *Report) Write(dir string) (written []string, err error) {
	files := map[string][]byte{"repro.py": []byte(r.python()), "repro.c": []byte(r.c()), "cudnn.log": r.log,
		"workaround.py": []byte(r.explanation.Functions())}
	if files["device.json"], err = r.profile(); err != nil {
		return nil, err
	}
	sets := map[string][]results.Record{"records.jsonl": r.records()}
	if r.request.comparison {
		sets["old.jsonl"], sets["new.jsonl"] = []results.Record{r.good.record}, []results.Record{r.bad.record}
	}
	for name, records := range sets {
		if files[name], err = jsonLines(records); err != nil {
			return nil, err
		}
	}
	if r.charted() {
		if files["chart.png"], err = r.chartImage(); err != nil {
			return nil, fmt.Errorf("draw the chart: %w", err)
		}
	}
	maps.DeleteFunc(files, func(_ string, content []byte) bool { return len(content) == 0 })
	written = slices.DeleteFunc(slices.Clone(names),
		func(name string) bool { return files[name] == nil && filepath.Ext(name) != ".md" })
	files["report.md"], files["details.md"] = []byte(r.markdown(written)), []byte(r.details(written))
	return written, Folder(dir).Write(files)
}

func (r *Report) chartImage() ([]byte, error) {
	scratch, err := os.MkdirTemp("", "convcliff-chart-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	path := filepath.Join(scratch, "chart.png")
	if err := r.chart(path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// profile returns the file of the bad case's GPU, or nil if its profile is built in.
func (r *Report) profile() ([]byte, error) {
	target := r.bad.target
	if known, err := devices.Load(target.Device); err == nil && known.Path == "" &&
		string(known.CuDNNJSON()) == target.DeviceJSON() {
		return nil, nil
	}
	p, err := devices.FromCuDNN([]byte(target.DeviceJSON()))
	if err != nil {
		return nil, err
	}
	p.Name, p.ContextBytes = target.Device, target.Profile.ContextBytes
	p.TotalSource, p.ContextSource = "the reporter's profile", "the reporter's profile"
	return p.File(), nil
}

// records returns those of the chart, and of any reportCase that is not among them.
func (r *Report) records() []results.Record {
	records := slices.Clone(r.line)
	for _, x := range r.cases {
		if !slices.ContainsFunc(records, func(o results.Record) bool { return x.is(&o) }) {
			records = append(records, x.record)
		}
	}
	return records
}

func (r *Report) charted() bool {
	return slices.ContainsFunc(r.line, func(o results.Record) bool { return o.PeakBytes != nil })
}

func (r *Report) chart(path string) error {
	if !r.request.comparison || len(results.TableOf(r.line).Axes()) > 0 {
		return plot.Save(path, r.records(), plot.Options{})
	}
	comparison, err := results.Compare(r.line[:1], r.line[1:])
	if err != nil {
		return err
	}
	return plot.SaveComparison(path, comparison, plot.Options{})
}

func jsonLines(records []results.Record) ([]byte, error) {
	var text bytes.Buffer
	w := results.NewWriter(&text)
	for _, record := range records {
		if err := w.Write(record); err != nil {
			return nil, err
		}
	}
	err := w.Flush()
	return text.Bytes(), err
}
