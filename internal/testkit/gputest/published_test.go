package gputest

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNoFakeIsShipped(t *testing.T) {
	imports := strings.Fields(string(must[[]byte](t)(exec.Command("go", "list", "-deps", "../../../cmd/convcliff").Output())))
	if i := slices.IndexFunc(imports, func(p string) bool { return strings.HasSuffix(p, "/gputest") || strings.HasSuffix(p, "/nvmltest") }); i >= 0 {
		t.Errorf("the command imports %s", imports[i])
	}
}

// Every record, timeline, profile and chart from a fake carries its name or its driver's version.
func TestNothingFromAFakeIsPublished(t *testing.T) {
	read := 0
	err := filepath.WalkDir(here("..", "..", ".."), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if err != nil || !slices.Contains([]string{".jsonl", ".json", ".csv", ".gz", ".svg", ".html", ".md"}, filepath.Ext(path)) || entry.IsDir() {
			return err
		}
		text := must[[]byte](t)(os.ReadFile(path))
		if packed, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
			text = must[[]byte](t)(io.ReadAll(packed))
		}
		if read++; bytes.Contains(text, []byte("NVIDIA Fake")) || bytes.Contains(text, []byte("999.00.01")) {
			t.Errorf("%s is from a fake", path)
		}
		return nil
	})
	if err != nil || read == 0 {
		t.Errorf("read %d files: %v", read, err)
	}
}
