package python_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// run returns what a command prints on standard output. It must succeed.
func run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

// fromSource returns a command whose Python imports the package from this folder.
func fromSource(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	here, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+here, "OMP_NUM_THREADS=1")
	return cmd
}

// testFile returns the path of one of the Python tests. It reads the file, so that Go's test cache sees it change.
func testFile(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("tests", name))
	if err == nil {
		_, err = os.ReadFile(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}
