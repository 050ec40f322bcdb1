package plot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/usererr"
)

// CheckPath returns the error that [Save] would give for the path alone: an
// unknown extension, or a folder that is missing or cannot be written.
// Call it before long work. It leaves nothing behind.
func CheckPath(path string) error {
	if !slices.Contains([]string{".svg", ".png", ".html"}, extension(path)) {
		return usererr.Errorf("cannot tell a format from %q: end it in .svg or .png for a chart, or .html for a report", path)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usererr.Errorf("cannot write %s: it is a folder or a device, not a file", path)
	}
	return output.Check(path, true)
}

func extension(path string) string {
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".htm" {
		return ext
	}
	return ".html"
}
