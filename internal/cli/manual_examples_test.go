package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console(\n.*?)```")
	// A command ends at the first line with no backslash. What it prints follows.
	consoleCommand = regexp.MustCompile(`(?s)^(.*?[^\\])(?:\n|$)(.*)`)
	needsPyTorch   = regexp.MustCompile(`^convcliff model | -- `)
)

const noPython = "none"

// TestManualExamples runs the commands of each page's console blocks that need no PyTorch, on a machine that has none,
// and only the cuDNNs that the page installs.
func TestManualExamples(t *testing.T) {
	for page, cuDNNs := range map[string][]string{
		"../README.md":       {"9.10.2", "9.12", "9.17", "9.20"},
		"tutorial.md":        {"9.10.2", "9.12"},
		"guide/a100.md":      {"9.10.2", "9.12"},
		"guide/nnunet.md":    {"9.17", "9.20"},
		"guide/video-vae.md": {"9.10.2", "9.12"},
	} {
		t.Run(filepath.Base(page), func(t *testing.T) { runExamples(t, page, noPython, cuDNNs...) })
	}
}

// TestManualExamplesInPyTorch runs the rest: the commands that trace a model or a script.
func TestManualExamplesInPyTorch(t *testing.T) {
	python := testenv.Python(t, "2.10")
	for _, page := range []string{"../README.md", "guide/models.md", "guide/video-vae.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) { runExamples(t, page, python, "9.10.2", "9.12") })
	}
}

// runExamples runs a page's commands in a new folder that has the repository's examples. With a Python it runs those
// that need PyTorch, and with [noPython] the others.
func runExamples(t *testing.T, page, python string, cuDNNs ...string) {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}
	env := append(os.Environ(), "CONVCLIFF_CACHE="+cacheWithOnly(t, cuDNNs...), "CONVCLIFF_CUDNN=",
		"CONVCLIFF_PYTHON="+python, "CUDA_VISIBLE_DEVICES=", "COLUMNS=100")
	ran := 0
	for _, block := range consoleBlock.FindAllStringSubmatch(readPage(t, page), -1) {
		for _, example := range strings.Split(block[1], "\n$ ")[1:] {
			parts := consoleCommand.FindStringSubmatch(example)
			if needsPyTorch.MatchString(parts[1]) == (python != noPython) {
				runExample(t, env, folder, parts[1], parts[2])
				ran++
			}
		}
	}
	if ran == 0 {
		t.Fatal("the page has no such command")
	}
}

// runExample requires a command to print what the page shows. "cat FILE" makes that file instead.
func runExample(t *testing.T, env []string, folder, command, shown string) {
	t.Helper()
	if name, isFile := strings.CutPrefix(command, "cat "); isFile {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(shown), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command) // TestMain has put convcliff on PATH.
	cmd.Dir, cmd.Env = folder, env
	var stderr strings.Builder
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	if !shows(shown, string(printed)) {
		t.Errorf("the page shows other output for\n%s\nthan\n%s", command, printed)
	}
}

// shows reports whether a page's quotation is of the printed text, however its lines are broken. "…" stands for text
// that the page leaves out.
func shows(quotation, printed string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(onOneLine(quotation)), "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(onOneLine(printed))
}

func onOneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// cacheWithOnly returns a new cache that has links to some releases in the real one.
func cacheWithOnly(t *testing.T, versions ...string) string {
	t.Helper()
	cache, releases := t.TempDir(), filepath.Join(testenv.Cache(), "cudnn")
	if err := os.Mkdir(filepath.Join(cache, "cudnn"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, version := range versions {
		release, _, _ := strings.Cut(strings.TrimPrefix(testenv.CuDNN(t, version), releases+"/"), "/")
		if err := os.Symlink(filepath.Join(releases, release), filepath.Join(cache, "cudnn", release)); err != nil {
			t.Fatal(err)
		}
	}
	return cache
}
