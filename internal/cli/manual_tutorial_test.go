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

// TestTutorial runs the commands of the tutorial's console blocks, on a machine with only the cuDNNs that the page
// installs. "$ cat FILE" makes that file. Any other command must print what the page shows, however its lines are
// broken; "…" stands for text that the page leaves out.
func TestTutorial(t *testing.T) {
	cache, folder := cacheWithOnly(t, "9.10.2", "9.12"), t.TempDir()
	blocks := regexp.MustCompile("(?s)```console\n\\$ (.*?[^\\\\])\n(.*?)```").FindAllStringSubmatch(readPage(t, "tutorial.md"), -1)
	if len(blocks) < 4 {
		t.Fatalf("the tutorial has only %d commands", len(blocks))
	}
	for _, block := range blocks {
		command, shown := block[1], block[2]
		if name, isFile := strings.CutPrefix(command, "cat "); isFile {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(shown), 0o600); err != nil {
				t.Fatal(err)
			}
			continue
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command) // TestMain has put convcliff on PATH.
		cmd.Dir = folder
		cmd.Env = append(os.Environ(), "CONVCLIFF_CACHE="+cache, "CONVCLIFF_CUDNN=", "CONVCLIFF_PYTHON=none",
			"CUDA_VISIBLE_DEVICES=", "COLUMNS=100")
		var stderr strings.Builder
		cmd.Stderr = &stderr
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, &stderr)
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(onOneLine(shown)), "…", ".*")
		if !regexp.MustCompile("^" + pattern + "$").MatchString(onOneLine(string(printed))) {
			t.Errorf("docs/tutorial.md shows other output for\n%s\nthan\n%s", command, printed)
		}
	}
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
