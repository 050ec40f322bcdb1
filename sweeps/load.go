package sweeps

import (
	"bytes"
	"embed"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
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

// Load reads a spec in YAML or JSON, or a CSV file with a column for each key.
func Load(path string) (*Spec, error) {
	extension := strings.ToLower(filepath.Ext(path))
	isYAML := extension == ".yaml" || extension == ".yml" || extension == ".json"
	limit := int64(maxCSV)
	if isYAML {
		limit = maxYAML
	}
	text, err := input.ReadFile(path, limit)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(text, []byte("PK\x03\x04")):
		return nil, input.Errorf("%s is a workbook or an archive; save the sheet as CSV", path)
	case bytes.HasPrefix(text, []byte(`{"format":1,"case"`)):
		return nil, input.Errorf("%s holds results, not a spec; `convcliff show` reads it", path)
	}
	text = tidy(text)
	if !isYAML && (extension == ".csv" || extension == ".tsv" || !yamlStart.Match(text)) {
		return parseCSV(text, path)
	}
	if len(text) > maxYAML {
		return nil, input.Errorf("%s is larger than the limit of %s", path, units.Bytes(maxYAML))
	}
	return parseYAML(text, path)
}

var codeFence = regexp.MustCompile("(?m)^```\\w*$")

// tidy undoes what editors and spreadsheets do to text: a Windows code page, old
// line ends, spaces that do not break or do not show, Markdown's fences and an end-of-file mark.
func tidy(text []byte) []byte {
	if !utf8.Valid(text) {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text) // Every byte has a meaning there.
	}
	for _, swap := range [...][2]string{
		{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}, {"\u202f", " "}, {"\u200b", ""}, {"\ufeff", ""},
	} {
		if bytes.Contains(text, []byte(swap[0])) {
			text = bytes.ReplaceAll(text, []byte(swap[0]), []byte(swap[1]))
		}
	}
	if bytes.Contains(text, []byte("```")) {
		text = codeFence.ReplaceAll(text, nil)
	}
	return bytes.TrimRight(text, "\x1a")
}
