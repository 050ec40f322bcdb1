package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
)

// runWords runs a command line that needs no quoting, with no active Python and no GPU, and returns its output.
func runWords(t *testing.T, want int, line string) string {
	t.Helper()
	t.Setenv("CONVCLIFF_PYTHON", "none")
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	var stdout, stderr bytes.Buffer
	if got := Run(t.Context(), strings.Fields(line)[1:], strings.NewReader(""), &stdout, &stderr); got != want {
		t.Fatalf("%s: exit code %d, want %d\n%s%s", line, got, want, &stdout, &stderr)
	}
	return stdout.String()
}

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheDocumentedGate(t *testing.T) {
	testenv.CuDNN(t, "9.17")
	testenv.CuDNN(t, "9.20")
	_, example, _ := strings.Cut(readPage(t, "guide/upgrades.md"), "### In CI")
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(example, -1)
	spec, once, ci := blocks[0][1], blocks[1][1], strings.Split(blocks[2][1], "\n")
	output := regexp.MustCompile("(?s)````markdown\n(.*?)````").FindStringSubmatch(example)[1]
	t.Chdir(t.TempDir())
	commit := func(spec string) {
		if err := os.WriteFile("layers.yaml", []byte(spec), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	commit(spec)
	runWords(t, 0, once)
	runWords(t, 0, ci[0])
	runWords(t, 0, ci[1])

	commit(strings.Replace(spec, "cudnn: 9.17", "cudnn: 9.20", 1))
	runWords(t, 0, ci[0]+" --force")
	if got := runWords(t, 3, ci[1]); !shows(output, got) {
		t.Errorf("docs/guide/upgrades.md shows other output than\n%s", got)
	}
}

func baselineFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("..", "..", "results", "baselines", "*.jsonl.gz"))
	if err != nil || len(files) != 6 {
		t.Fatalf("got baselines %q, %v", files, err)
	}
	return files
}

func TestBaselinesAreWhatThePresetsGiveToday(t *testing.T) {
	testenv.CuDNN(t, "9.20")
	for _, file := range baselineFiles(t) {
		preset, fresh := strings.TrimSuffix(filepath.Base(file), ".jsonl.gz"), filepath.Join(t.TempDir(), "fresh.jsonl")
		runWords(t, 0, "convcliff sweep "+preset+" --device a100-80gb,h100-80gb --torch 2.10 --cudnn 9.20.0 -o "+fresh)
		text := runWords(t, 0, "convcliff compare "+file+" "+fresh+" --where cudnn=9.20")
		if !strings.Contains(text, "no regression or improvement") || strings.Contains(text, "Only in") {
			t.Errorf("%s is out of date; run `make baselines`, and reread docs/findings.md:\n%s", file, text)
		}
	}
}

func TestFindingsCountTheBaselines(t *testing.T) {
	counts := map[string][4]int{} // by release: worse and better on the A100, then on the H100
	for _, file := range baselineFiles(t) {
		records, warnings, err := results.Load(file)
		if err != nil || len(warnings) > 0 {
			t.Fatal(err, warnings)
		}
		c, err := results.CompareBy(records, "cudnn")
		if err != nil {
			t.Fatal(err)
		}
		if verdict, _ := c.Check(results.Gate{}); len(verdict.Unchecked) > 0 {
			t.Errorf("%s: %q", file, verdict.Unchecked)
		}
		for _, h := range c.Histories {
			if !h.Bad.Pinned {
				t.Errorf("%s lacks the releases %q", file, h.Bad.Untried)
			}
		}
		for way, changes := range [...][]results.Change{c.Regressions, c.Improvements} {
			for _, group := range results.ByPair(changes) {
				target, column := group[0].NewTarget, way
				if target.Device == "h100-80gb" {
					column += 2
				}
				row := counts[target.CuDNN]
				row[column]++
				counts[target.CuDNN] = row
			}
		}
	}
	page := readPage(t, "findings.md")
	_, table, _ := strings.Cut(page, "## Which releases matter")
	table, _, _ = strings.Cut(table, "\n## ")
	for release, n := range counts {
		row := fmt.Sprintf("| %s | %d | %d | %d | %d |", release, n[0], n[1], n[2], n[3])
		if !strings.Contains(table, row) {
			t.Errorf("docs/findings.md lacks the row %s", row)
		}
	}
	if got := strings.Count(table, "\n| 9."); got != len(counts) {
		t.Errorf("docs/findings.md has %d rows of releases, and the baselines %d", got, len(counts))
	}
}
