// Package inputtest helps tests give readers large and packed files. Only tests import it.
package inputtest

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Gzip returns text packed.
func Gzip(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // A buffer takes all.
	_ = w.Close()
	return packed.String()
}

// Bomb returns a gzip file of about a MiB that unpacks to start, and then to a GiB of the pattern.
func Bomb(start, pattern string) string {
	return Gzip(start) + strings.Repeat(Gzip(strings.Repeat(pattern, units.MiB/len(pattern))), 1024)
}

// File writes text to a temporary file, and returns its path.
func File(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// mostAllocated is what refusing a file may allocate in all, which bounds both its memory and its work.
const mostAllocated = 180 * units.MiB

// Refuses checks that read gives bad input with these words in it, and allocates little on the way.
// No other test may run meanwhile.
func Refuses(t testing.TB, want string, read func() error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := read()
	runtime.ReadMemStats(&after)
	if !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("want %q; got %.300v", want, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > mostAllocated {
		t.Errorf("%q took %s", want, units.Bytes(int64(allocated)))
	}
}
