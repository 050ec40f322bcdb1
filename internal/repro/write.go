package repro

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/plots"
	"github.com/convcliff/convcliff/results"
)

// names lists every file that a report may have.
var names = []string{"report.md", "repro.py", "repro.c", "chart.png", "records.jsonl", "old.jsonl", "new.jsonl", "cudnn.log", "device.json"}

// CheckFolder returns an error if a report in dir would replace a file, unless force is set.
func CheckFolder(dir string, force bool) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return input.Errorf("%s is a file, and a report needs a folder", dir)
	}
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil && !force {
			return input.Errorf("%s exists; choose another folder, or add --force to replace the report there", filepath.Join(dir, name))
		}
	}
	return nil
}

// Write writes the report into a folder, which it makes if need be, and returns the files'
// names. It replaces an earlier report there only once the new one is whole, and touches no other file.
func (r *Report) Write(dir string) (written []string, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	draft, err := os.MkdirTemp(dir, ".draft-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(draft)) }()

	files := map[string][]byte{"repro.py": []byte(r.python()), "repro.c": []byte(r.c()), "cudnn.log": r.log}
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
		if err := r.chart(filepath.Join(draft, "chart.png")); err != nil {
			return nil, fmt.Errorf("draw the chart: %w", err)
		}
	}
	written = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return len(files[name]) == 0 && name != "report.md" && (name != "chart.png" || !r.charted())
	})
	files["report.md"] = []byte(r.markdown(written))
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(draft, name), content, 0o666); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if slices.Contains(written, name) {
			err = os.Rename(filepath.Join(draft, name), filepath.Join(dir, name))
		} else if err = os.Remove(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return nil, err
		}
	}
	return written, nil
}

// profile returns the file of the bad case's GPU, or nil if its profile is built in.
func (r *Report) profile() ([]byte, error) {
	setup := r.bad.setup
	if slices.ContainsFunc(devices.All(), func(p devices.Profile) bool { return p.Name == setup.Target.Device }) {
		return nil, nil
	}
	p, err := devices.FromCuDNN([]byte(setup.DeviceJSON))
	if err != nil {
		return nil, err
	}
	p.Name, p.ContextBytes = setup.Target.Device, setup.ContextBytes
	p.TotalSource, p.ContextSource = "the reporter's profile", "the reporter's profile"
	return p.File(), nil
}

// records returns those of the chart, and of any exhibit that is not among them.
func (r *Report) records() []results.Record {
	records := slices.Clone(r.line)
	for _, x := range r.exhibits {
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
	if !r.request.comparison || len(results.Axes(r.line)) > 0 {
		return plots.Save(path, r.records(), plots.Options{})
	}
	comparison, err := results.Compare(r.line[:1], r.line[1:])
	if err != nil {
		return err
	}
	return plots.SaveComparison(path, comparison, plots.Options{})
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
