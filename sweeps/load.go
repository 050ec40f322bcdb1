package sweeps

import (
	"cmp"
	"embed"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/usererr"
)

//go:embed presets/*.yaml
var presets embed.FS

// Presets returns the names of the built-in specs, sorted.
func Presets() []string {
	files, _ := presets.ReadDir("presets") // The folder is embedded.
	return each.Map(files, func(file fs.DirEntry) string { return strings.TrimSuffix(file.Name(), ".yaml") })
}

// Preset returns a built-in spec.
func Preset(name string) (*Spec, error) {
	text, err := presets.ReadFile("presets/" + name + ".yaml")
	if err != nil {
		return nil, usererr.Unknown("preset", name, Presets())
	}
	return parseYAML(text, "preset "+name)
}

var yamlStart = regexp.MustCompile(`(?im)\A\s*[{\[]|^\s*(axes|cases)\s*:`)

// Load reads a spec in YAML or JSON, a CSV file with a column for each key, or a program's log: cuDNN's,
// cudnn-frontend's, XLA's or a trace from PyTorch's profiler. Any may be gzipped.
//
// A log gives its distinct convolutions, on the target that it tells of. Their records have [results.Logged].
// Those that a trace timed on a GPU are measured records, unless the target is changed.
func Load(path string) (*Spec, error) {
	file, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := input.NewReader(file, path)
	kind := text.Kind()
	if logs.Is(kind) {
		return parseLog(text, path)
	}
	rewind := func() bool {
		_, err := file.Seek(0, io.SeekStart)
		return err == nil
	}
	var source io.Reader = text
	if rewind() {
		source = file // A long file is then measured in place, where a pipe needs a copy.
	}
	spec, err := parseSpec(source, path)
	if err == nil {
		return spec, nil
	}
	isNamedAsSpec := slices.Contains([]string{".yaml", ".yml", ".csv", ".tsv"}, extensionOf(path))
	if logs.MayHide(kind) && !isNamedAsSpec && rewind() {
		spec, logErr := parseLog(file, path)
		if !errors.Is(logErr, logs.ErrNotALog) {
			return spec, logErr
		}
		if extensionOf(path) == ".log" {
			err = usererr.Errorf("%w; for a log of convolutions, run the program with %s", err, logs.CuDNNLogging)
		}
	}
	return nil, cmp.Or(text.WrongKind(input.Spec, input.Table), err)
}

func extensionOf(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}

func parseSpec(source io.Reader, path string) (*Spec, error) {
	extension := extensionOf(path)
	isYAML := slices.Contains([]string{".yaml", ".yml", ".json", ".jsonl"}, extension)
	limit := int64(maxCSV)
	if isYAML {
		limit = maxYAML
	}
	text, err := input.ReadAll(source, path, limit)
	if err != nil {
		return nil, err
	}
	if !isYAML && extension != ".csv" && extension != ".tsv" {
		isYAML = yamlStart.Match(input.Tidy(text[:min(len(text), input.MaxLine)]))
	}
	switch {
	case len(text) == 0:
		return nil, usererr.Errorf("%s is empty", path)
	case !isYAML:
		return parseCSV(text, path)
	case len(text) > maxYAML:
		return nil, input.TooLarge(path, maxYAML)
	}
	return parseYAML(text, path)
}
