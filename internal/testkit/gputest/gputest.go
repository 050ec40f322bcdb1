// Package gputest builds fakes for a GPU: its driver, NVML, and the few cuDNN
// calls that need one. Real cuDNN still makes the descriptors and the plans. Only
// tests import it, and nothing that it answers is ever kept as a result.
// The files in testdata list the settings that steer it.
package gputest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/convcliff/convcliff/internal/engine/planner" // The fake cuDNN starts the test as its restorer.
	"github.com/convcliff/convcliff/internal/testkit/nvmltest"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// A Machine is a set of fakes. A child process finds them with Dir in LD_LIBRARY_PATH.
type Machine struct {
	nvmltest.Fake
	log string
}

// start is the folder of the package under test.
var start, _ = os.Getwd()

// here returns a path from this package's folder.
func here(path ...string) string {
	root := start
	for root != "/" {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		root = filepath.Dir(root)
	}
	return filepath.Join(append([]string{root, "internal", "testkit", "gputest"}, path...)...)
}

func must[T any](t testing.TB) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// cudaHeaders returns the compiler's flag for the CUDA headers of "headers-cuda12" or "headers-cuda13".
func cudaHeaders(t testing.TB, name string) string {
	t.Helper()
	folders, _ := filepath.Glob(filepath.Join(testenv.Prefix(t, name), "targets", "*", "include"))
	if len(folders) == 0 {
		testenv.Missing(t, name)
	}
	return "-isystem" + folders[0]
}

// compile runs the C compiler with source as its standard input.
func compile(t testing.TB, source string, args ...string) error {
	t.Helper()
	cc := exec.Command(testenv.Program(t, "cc", "gcc"),
		slices.Concat([]string{"-Wall", "-Werror", "-Wno-deprecated-declarations"}, args)...)
	cc.Stdin = strings.NewReader(source)
	if output, err := cc.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// Build compiles the driver and NVML. The test fails at its end if the driver or cuDNN saw a call out of order.
func Build(t testing.TB) *Machine {
	t.Helper()
	m := &Machine{Fake: nvmltest.Build(t)}
	m.log = filepath.Join(m.Dir, "log")
	// cuDNN ranks all its engines only if the driver has every function that planning's stub has.
	var rest strings.Builder
	names := regexp.MustCompile(`\bcu[A-Z]\w*[a-z]\w*`).FindAllString(string(must[[]byte](t)(os.ReadFile(here("..",
		"..", "..", "cudnn", "stub.go")))), -1)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		fmt.Fprintf(&rest, "__attribute__((weak)) int %s(void) { return 34; }\n", name)
	}
	if err := compile(t, rest.String(), "-shared", "-fPIC", cudaHeaders(t, "headers-cuda12"),
		fmt.Sprintf("-DSETTINGS=%q", m.Settings), fmt.Sprintf("-DLOG=%q", m.log),
		"-Wl,-soname,libfake.so", "-o", filepath.Join(m.Dir, "libfake.so"),
		here("testdata", "driver.c"), "-xc", "-"); err != nil {
		t.Fatal("build the fake driver: ", err)
	}
	// Under a name of its own, the fake cuDNN can also load it beside planning's stub.
	must[any](t)(nil, os.Symlink("libfake.so", filepath.Join(m.Dir, "libcuda.so.1")))
	t.Cleanup(func() { m.Reset(t) })
	return m
}

// Use builds a machine, and gives it to the workers that this test starts.
func Use(t testing.TB) *Machine {
	t.Helper()
	m := Build(t)
	t.Setenv("LD_LIBRARY_PATH", m.Dir)
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
	return m
}

// CuDNN wraps a real cuDNN, such as "9.10.2", and returns the prefix of the result. With cuDNN 8 only the legacy
// API works.
func (m *Machine) CuDNN(t testing.TB, version string) string {
	t.Helper()
	library := must[string](t)(filepath.EvalSymlinks(testenv.CuDNN(t, version)))
	from, prefix := filepath.Dir(library), filepath.Join(m.Dir, "cudnn-"+version)
	lib, major := filepath.Join(prefix, "lib"), version[:1]
	must[any](t)(nil, os.MkdirAll(lib, 0o755))
	for _, entry := range must[[]os.DirEntry](t)(os.ReadDir(from)) {
		stubbed := major == "9" && strings.HasPrefix(entry.Name(), "libcublasLt.so")
		if !strings.HasPrefix(entry.Name(), "libcudnn.so") && !stubbed {
			must[any](t)(nil, os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(lib, entry.Name())))
		}
	}
	must[any](t)(nil, os.Symlink(filepath.Base(library), filepath.Join(lib, "libcudnn.so."+major)))
	if major == "9" {
		BuildCuBLASLt(t, lib)
	}
	parts := []string{"graph", "ops", "cnn"}
	if major == "8" {
		parts = []string{"ops_infer", "ops_train", "cnn_infer", "cnn_train"}
	}
	args := []string{
		"-shared", "-fPIC", "-O1", cudaHeaders(t, "headers-cuda12"), cudnnHeaders(t, major),
		"-Wl,-soname,libcudnn.so." + major, "-Wl,-rpath," + lib,
		"-o", filepath.Join(lib, filepath.Base(library)), here("testdata", "cudnn.c"), "-Wl,--no-as-needed",
		filepath.Join(m.Dir, "libfake.so"), "-lm", "-ldl",
	}
	args = append(args, fmt.Sprintf("-DLOST_PROGRAM=%q", must[string](t)(os.Executable())),
		fmt.Sprintf("-DLOST_RESTORER=%q", testenv.CuDNN(t, "9.12")))
	for _, part := range parts {
		args = append(args, filepath.Join(lib, "libcudnn_"+part+".so."+major))
	}
	if err := compile(t, "", args...); err != nil {
		t.Fatal("build the fake cuDNN: ", err)
	}
	return prefix
}

// BuildCuBLASLt puts planning's stub of cuBLASLt into a folder, for CUDA 12 and 13, and returns the files.
// The real one needs a GPU.
func BuildCuBLASLt(t testing.TB, dir string) (libraries []string) {
	t.Helper()
	for _, major := range []string{"12", "13"} {
		name := "libcublasLt.so." + major
		libraries = append(libraries, filepath.Join(dir, name))
		err := compile(t, "", "-shared", "-fPIC", "-DCUBLASLT_MAJOR="+major, "-Wl,-soname,"+name,
			"-o", filepath.Join(dir, name), "-xc", here("..", "..", "host", "cublaslt", "cublaslt.h"))
		if err != nil {
			t.Fatal("build the stub of cuBLASLt: ", err)
		}
	}
	return libraries
}

// Python returns a program that passes for a Python with PyTorch 1.13.1 for CUDA, and answers from
// testdata/cuda_torch.py.
func (m *Machine) Python(t testing.TB) string {
	t.Helper()
	python, path := testenv.Python(t, "1.13"), filepath.Join(m.Dir, "python")
	site := filepath.Join(m.Dir, "site")
	must[any](t)(nil, os.MkdirAll(filepath.Join(site, "torch"), 0o755))
	for name, text := range map[string]string{"__init__.py": "",
		"version.py": "__version__ = '1.13.1+cu117'\ncuda = '11.7'\n"} {
		must[any](t)(nil, os.WriteFile(filepath.Join(site, "torch", name), []byte(text), 0o644))
	}
	script := fmt.Sprintf("#!/bin/sh\nexport PYTHONPATH='%s'\ncase \"$*\" in */main.py*) exec '%s' '%s';; "+
		"esac\nexec '%[2]s' \"$@\"\n", site, python, here("testdata", "cuda_torch.py"))
	must[any](t)(nil, os.WriteFile(path, []byte(script), 0o755))
	return path
}

func cudnnHeaders(t testing.TB, major string) string {
	t.Helper()
	if major == "8" {
		return "-isystem" + filepath.Join(filepath.Dir(filepath.Dir(testenv.CuDNN(t, "8.9.7"))), "include")
	}
	return "-isystem" + filepath.Join(testenv.Prefix(t, "headers-cuda12"), "include")
}

// Log returns the fakes' lines that begin with a word, without it:
//
//	context CARD PID     a process opened a card
//	refused BYTES        an allocation did not fit
//	live ...             what was allocated when a case began
func (m *Machine) Log(word string) (lines []string) {
	text, _ := os.ReadFile(m.log) // There is none until something is logged.
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, word); ok {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	return lines
}

// Reset reports calls that were out of order, and forgets the log and the settings.
func (m *Machine) Reset(t testing.TB) {
	t.Helper()
	for _, violation := range slices.Compact(m.Log("violation:")) {
		t.Error(violation)
	}
	_, _ = os.Remove(m.log), os.Remove(m.Settings) // Either may never have been written.
}
