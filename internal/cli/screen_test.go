package cli

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/sweeps"
)

// onAScreen runs a command on a terminal of 80 columns, and checks that its two outputs together keep within that
// width and some lines, and give no warning or doubt twice.
func onAScreen(t *testing.T, mostLines int, line string) {
	t.Helper()
	t.Setenv("COLUMNS", "80")
	t.Setenv("CONVCLIFF_PYTHON", "none")
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	var out bytes.Buffer
	if Run(t.Context(), strings.Fields(line), strings.NewReader(""), &out, &out) == 2 {
		t.Fatalf("%s: %s", line, &out)
	}
	lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
	if len(lines) > mostLines {
		t.Errorf("%s prints %d lines:\n%s", line, len(lines), &out)
	}
	for _, text := range lines {
		if utf8.RuneCountInString(text) > doc.ScreenWidth {
			t.Errorf("%s prints a line that is too wide:\n%s", line, text)
		}
	}
	said := onOneLine(out.String())
	if strings.Count(said, "legacy API, which") > 1 || strings.Count(said, "cuBLASLt, which") > 1 ||
		strings.Count(said, "stood in for 8.5.0")+strings.Count(said, "in place of 8.5.0") > 1 {
		t.Errorf("%s repeats a warning:\n%s", line, &out)
	}
}

func TestEveryPresetFitsAScreen(t *testing.T) {
	testenv.CuDNN(t, "9.10.2")
	t.Chdir(t.TempDir())
	for _, preset := range sweeps.Presets() {
		onAScreen(t, doc.ScreenLines, "sweep "+preset)
		onAScreen(t, doc.ScreenLines, "sweep "+preset+" --pass train --torch 1.13,2.9.1,2.10 --force -o all.jsonl")
		for _, line := range []string{"show", "show --cliffs", "compare --by torch --fail-over 10%"} {
			onAScreen(t, doc.ScreenLines, line+" all.jsonl")
		}
	}
}

func TestLargeFilesAndListsFitAScreen(t *testing.T) {
	for _, file := range baselineFiles(t)[:1] {
		for _, line := range []string{"show", "show --cliffs", "compare --by cudnn"} {
			onAScreen(t, doc.ScreenLines, line+" "+file)
		}
	}
	onAScreen(t, doc.ScreenLines, "devices")
}

func TestHelpKeepsWithinTheWidth(t *testing.T) {
	const anyLength = 1000
	onAScreen(t, anyLength, "--help")
	for _, cmd := range runnableUnder(newRoot()) {
		onAScreen(t, anyLength, strings.TrimPrefix(cmd.CommandPath(), "convcliff")+" --help")
	}
}
