// Package testenv finds the real programs and libraries that tests run
// against, where scripts/test-deps.sh puts them. Only tests import it.
//
// A missing one skips the test, except under CI or the Makefile's targets, where it fails.
// With -short, as in `make check`, every test that asks for one is skipped. `make test` has only a C compiler and a
// few cuDNNs: a test that asks for more is skipped there, and its name is noted for `make test-all`.
package testenv

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite golden files")

// Updating reports whether the tests run with -update.
func Updating() bool { return *update }

// Slow skips a test under -short.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow, or needs more than Go")
	}
}

// Missing ends a test that lacks something that scripts/test-deps.sh installs.
func Missing(t testing.TB, what string) {
	t.Helper()
	Slow(t)
	if os.Getenv("CI") != "" || os.Getenv("CONVCLIFF_TEST_STRICT") != "" {
		t.Fatalf("%s is missing; `make test-all` installs it", what)
	}
	t.Skipf("%s is missing; `make test-all` installs it", what)
}

// basicCuDNNs lists the releases that `make test` installs. scripts/test-deps.sh reads the same file.
//
//go:embed cudnns.txt
var basicCuDNNs string

// leaveForTestAll skips a test under `make test`, and adds a line to the file that scripts/test.sh names:
// the package's folder, a tab, and the pattern with which -run selects the test.
func leaveForTestAll(t testing.TB, what string) {
	t.Helper()
	Slow(t)
	if leftOver == "" {
		return
	}
	file, err := os.OpenFile(leftOver, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = fmt.Fprintf(file, "%s\t^%s$\n", packageFolder, strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^"))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Skipf("it needs %s; `make test-all` runs it", what)
}

// The folders are read at start, so that a test may change HOME.
var (
	cache = folder("CONVCLIFF_CACHE", "convcliff")
	deps  = folder("CONVCLIFF_TEST_DEPS", "convcliff-dev")

	leftOver         = os.Getenv("CONVCLIFF_TEST_LEFT_OVER")
	packageFolder, _ = os.Getwd()
)

func folder(variable, name string) string {
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	base, _ := os.UserCacheDir() // With no home, nothing is found, and Missing says so.
	return filepath.Join(base, name)
}

// Cache returns convcliff's own cache, which holds the cuDNN releases.
func Cache() string { return cache }

// find returns the first file that matches any of the patterns.
func find(t testing.TB, what string, patterns ...string) string {
	t.Helper()
	Slow(t)
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) > 0 {
			return paths[0]
		}
	}
	Missing(t, what)
	return ""
}

// CuDNN returns the path of libcudnn.so.N for a version such as "9.10.2" or "9.20".
// It may be conda's package or NVIDIA's wheel, whose folders differ.
func CuDNN(t testing.TB, version string) string {
	t.Helper()
	isWanted := func(basic string) bool { return strings.HasPrefix(basic+".", version+".") }
	if !slices.ContainsFunc(strings.Fields(basicCuDNNs), isWanted) {
		leaveForTestAll(t, "cuDNN "+version)
	}
	prefix := filepath.Join(cache, "cudnn", version+".*")
	return find(t, "cuDNN "+version, prefix+"/lib/libcudnn.so.?", prefix+"/nvidia/cudnn/lib/libcudnn.so.?")
}

// Prefix returns one of the test environments, such as "headers-cuda12".
func Prefix(t testing.TB, name string) string {
	t.Helper()
	leaveForTestAll(t, name)
	return filepath.Dir(find(t, name, filepath.Join(deps, name, ".packages")))
}

// Python returns a Python with a PyTorch: the CPU builds "1.13", "2.10" and "trainers", or the CUDA wheels
// "cuda-2.10" and "2.16". scripts/test-deps.sh says what else each has.
func Python(t testing.TB, torch string) string {
	t.Helper()
	return filepath.Join(Prefix(t, "torch-"+torch), "bin", "python")
}

// Program returns the path of the first of the names that is on PATH.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	Slow(t)
	if !slices.Contains(names, "gcc") {
		leaveForTestAll(t, names[0])
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0])
	return ""
}
