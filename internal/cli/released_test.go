package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/fit"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/compare"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/selftest"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// TestReleasedFlagsAndKeysRemain holds the program to each release's list. To add a release's list:
//
//	RELEASE=$(git rev-parse --short HEAD) go test ./internal/cli -run Released
func TestReleasedFlagsAndKeysRemain(t *testing.T) {
	now := surface(newRoot())
	if release := os.Getenv("RELEASE"); release != "" {
		if err := os.WriteFile("testdata/released/"+release+".txt", []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	lists, _ := filepath.Glob("testdata/released/*.txt")
	if len(lists) == 0 {
		t.Fatal("no release has a list")
	}
	for _, list := range lists {
		released, err := os.ReadFile(list)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(released)) {
			if !slices.Contains(now, strings.TrimSpace(line)) {
				t.Errorf("%s has what is now gone or changed: %s", list, line)
			}
		}
	}
}

// jsonOutputs holds the type of each JSON value that a command writes, and of parts that many have.
var jsonOutputs = map[string]any{
	"record": results.Record{}, "cliff": results.Cliff{}, "compare": text.Comparison{},
	"target": results.Target{}, "env": results.Env{}, "case": conv.Case{}, "step": results.Step{}, "change": results.Change{},
	"explain": explain.Explanation{}, "fit": fit.LayerAnswer{}, "fit-model": advice.Fit{}, "model": report.Report{},
	"model-oom": advice.Matched{}, "triage": explain.Triage{}, "compare-models": compare.Comparison{}, "error": failure{},
	"selftest": selftest.Report{}, "devices": deviceSummary{}, "cudnn": cudnnlib.Library{},
}

func surface(root *cobra.Command) []string {
	lines := flagsOf(root)
	for _, name := range slices.Sorted(maps.Keys(jsonOutputs)) {
		lines = append(lines, keysOf(name, reflect.TypeOf(jsonOutputs[name]))...)
	}
	return lines
}

// flagsOf lists a command's flags and those of the commands under it, with all that a script may rely on.
func flagsOf(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		line := fmt.Sprintf("%s --%s %s default=%q", cmd.CommandPath(), f.Name, f.Value.Type(), f.DefValue)
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name))
		}
		lines = append(lines, line)
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, flagsOf(sub)...)
	}
	return lines
}

// keysOf lists the path and the JSON type of every key that a type can have, with ? if it may be left out.
// Those of a type in jsonOutputs are listed once, by themselves.
func keysOf(path string, t reflect.Type) (lines []string) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for name, value := range jsonOutputs {
		if t == reflect.TypeOf(value) && path != name {
			return []string{path + " " + name}
		}
	}
	if own, ok := reflect.New(t).Interface().(json.Marshaler); ok && path != "record" &&
		t != reflect.TypeFor[warning.Set]() { // That is a plain list of strings.
		var keys map[string]any
		text, _ := own.MarshalJSON()
		_ = json.Unmarshal(text, &keys) // What is no object has no keys.
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			lines = append(lines, path+"."+key)
		}
		return append(lines, path)
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return keysOf(path+"[]", t.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
				continue
			}
			key := path + "." + cmp.Or(name, field.Name)
			if strings.Contains(options, "omit") {
				key += "?"
			}
			lines = append(lines, keysOf(key, field.Type)...)
		}
		return lines
	}
	return []string{path + " " + strings.TrimRight(t.Kind().String(), "2346")}
}
