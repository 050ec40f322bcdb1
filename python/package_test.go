package python_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// install builds the wheel from this checkout, as `pip install .` does, into a new environment that
// also sees PyTorch. It returns that environment's folder of programs.
func install(t *testing.T) string {
	t.Helper()
	uv, venv := filepath.Join(testenv.Prefix(t, "uv"), "bin", "uv"), t.TempDir()
	run(t, exec.CommandContext(t.Context(), uv, "venv", "--system-site-packages", "--python", testenv.Python(t, "2.10"), venv))
	run(t, exec.CommandContext(t.Context(), uv, "pip", "install", "--python", venv, "--reinstall-package", "convcliff", ".."))
	return filepath.Join(venv, "bin")
}

// elsewhere returns a command that runs an environment's Python outside the checkout, with nothing else on PATH.
func elsewhere(t *testing.T, programs string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join(programs, "python"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PATH="+programs, "CONVCLIFF_CACHE="+testenv.Cache(), "CUDA_VISIBLE_DEVICES=",
		"CONVCLIFF_PYTHON=", "IPYTHONDIR="+t.TempDir(), "OMP_NUM_THREADS=1")
	return cmd
}

// pythonBlocks joins the Python examples of a page of the manual into one program.
func pythonBlocks(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	var program []byte
	for _, block := range regexp.MustCompile("(?s)```python\n(.*?)```").FindAllSubmatch(text, -1) {
		program = append(program, block[1]...)
	}
	if len(program) == 0 {
		t.Fatalf("%s has no Python example", page)
	}
	return string(program)
}

func TestTheInstalledPackage(t *testing.T) {
	t.Parallel()
	testenv.CuDNN(t, "9.10.2")
	programs := install(t)
	t.Run("functions", func(t *testing.T) {
		cmd := elsewhere(t, programs, testFile(t, "test_api.py"))
		cmd.Env = append(cmd.Env, "CUDA_PYTHON="+testenv.Python(t, "cuda-2.10"))
		run(t, cmd)
	})
	t.Run("arguments", func(t *testing.T) { run(t, elsewhere(t, programs, testFile(t, "test_arguments.py"))) })
	t.Run("manual", func(t *testing.T) {
		for _, page := range []string{"tutorial.md", "guide/python.md"} {
			run(t, elsewhere(t, programs, "-c", pythonBlocks(t, page)))
		}
	})
	t.Run("notebook", func(t *testing.T) {
		shown := run(t, elsewhere(t, programs, testFile(t, "run_notebook.py"), testFile(t, "../../examples/will-it-fit.ipynb")))
		for _, want := range []string{"Out of memory", `narrow \(In\[1\]:14\)`, "<img", "<table", `and \d\.\d GiB with it`} {
			if !regexp.MustCompile(want).MatchString(shown) {
				t.Errorf("the notebook does not show %q:\n%.3000s", want, shown)
			}
		}
	})
}
