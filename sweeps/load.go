package sweeps

import (
	"cmp"
	"embed"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
)

//go:embed presets/*.yaml
var presets embed.FS

// Presets returns the names of the built-in specs, sorted.
func Presets() []string {
	files, _ := presets.ReadDir("presets") // The folder is embedded.
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".yaml")
	}
	return names
}

// Preset returns a built-in spec.
func Preset(name string) (*Spec, error) {
	text, err := presets.ReadFile("presets/" + name + ".yaml")
	if err != nil {
		return nil, input.Unknown("preset", name, Presets())
	}
	return parseYAML(text, "preset "+name)
}

var yamlStart = regexp.MustCompile(`(?im)\A\s*[{\[]|^\s*(axes|cases)\s*:`)

// Load reads a spec in YAML or JSON, or a CSV file with a column for each key. Either may be gzipped.
func Load(path string) (*Spec, error) {
	spec, err := load(path)
	if err != nil {
		return nil, cmp.Or(input.WrongKind(path, input.Spec, input.Table), err)
	}
	return spec, nil
}

func load(path string) (*Spec, error) {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
	isYAML := slices.Contains([]string{".yaml", ".yml", ".json", ".jsonl"}, extension)
	limit := int64(maxCSV)
	if isYAML {
		limit = maxYAML
	}
	text, err := input.ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	if !isYAML && extension != ".csv" && extension != ".tsv" {
		isYAML = yamlStart.Match(input.Tidy(text[:min(len(text), input.MaxLine)]))
	}
	switch {
	case !isYAML:
		return parseCSV(text, path)
	case len(text) > maxYAML:
		return nil, input.TooLarge(path, maxYAML)
	}
	return parseYAML(text, path)
}
