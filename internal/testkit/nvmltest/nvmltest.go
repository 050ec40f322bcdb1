// Package nvmltest builds a fake for NVML. Only tests import it.
// testdata/fake.c lists the settings that steer it.
package nvmltest

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/host/dl"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

//go:embed testdata/fake.c
var source string

// Fake is a built libnvidia-ml.so.1. A child process finds it with Dir in
// LD_LIBRARY_PATH, and this one with nvml.OpenPath(Path).
type Fake struct {
	Dir, Path string
	// Settings is the file of "key value" lines that it reads at each call. The last line of a key counts.
	Settings string
}

// Build compiles a fake into a temporary folder. With "-DOLD_DRIVER" it
// has only the functions of driver 470.
func Build(t testing.TB, flags ...string) Fake {
	t.Helper()
	if !dl.Available {
		t.Skip(dl.ErrUnavailable)
	}
	dir := t.TempDir()
	s := Fake{dir, filepath.Join(dir, "libnvidia-ml.so.1"), filepath.Join(dir, "nvml-settings")}
	cc := exec.Command(testenv.Program(t, "cc", "gcc"), append(flags, "-Wall", "-Werror", "-shared", "-fPIC",
		fmt.Sprintf("-DSETTINGS=%q", s.Settings), "-o", s.Path, "-xc", "-", "-ldl")...)
	cc.Stdin = strings.NewReader(source)
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("build the NVML fake: %v\n%s", err, output)
	}
	return s
}

// Set changes one setting, at once for every process that has loaded the fake.
func (s Fake) Set(t testing.TB, key string, value any) {
	t.Helper()
	f, err := os.OpenFile(s.Settings, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if _, err := fmt.Fprintln(f, key, value); err != nil {
		t.Fatal(err)
	}
}

// UUID returns the UUID that GPU index has unless a setting gives another.
func UUID(index int) string { return fmt.Sprintf("GPU-%08x-0000-0000-0000-000000000000", 0xa0+index) }
