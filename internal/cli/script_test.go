package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"convcliff": func() {
		os.Exit(Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}})
}

// TestScripts runs the whole command through testdata/script. Besides
// testscript's own commands, a script has:
//
//	status N PROGRAM ARGS...  exec, expecting exit code N
//	fits LINES COLUMNS        check that the last program's two outputs together fit a screen
//	need cudnn VERSION...     require cuDNN releases; $CUDNN is the last one's library
//	need torch VERSION        require a CPU PyTorch; $PYTHON is its Python
//
// A script sees convcliff's real cache, no active Python and no GPU.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: testenv.Updating(),
		Setup: func(env *testscript.Env) error {
			env.Setenv("CONVCLIFF_CACHE", testenv.Cache())
			env.Setenv("CONVCLIFF_PYTHON", "none")
			env.Setenv("CUDA_VISIBLE_DEVICES", "")
			env.Setenv("COLUMNS", "1000") // A pattern can then match a whole sentence.
			env.Setenv("CI", os.Getenv("CI"))
			env.Values["T"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": statusCommand, "need": needCommand, "fits": fitsCommand,
		},
	})
}

func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

func fitsCommand(ts *testscript.TestScript, _ bool, args []string) {
	most, errLines := strconv.Atoi(args[0])
	width, errWidth := strconv.Atoi(args[1])
	ts.Check(errors.Join(errLines, errWidth))
	lines := 0
	for line := range strings.Lines(ts.ReadFile("stdout") + ts.ReadFile("stderr")) {
		lines++
		if utf8.RuneCountInString(line) > width+1 {
			ts.Fatalf("wider than %d columns: %s", width, line)
		}
	}
	if lines > most {
		ts.Fatalf("%d lines, and at most %d fit", lines, most)
	}
}

func needCommand(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value("T").(testing.TB)
	for _, version := range args[1:] {
		switch args[0] {
		case "cudnn":
			ts.Setenv("CUDNN", testenv.CuDNN(t, version))
		case "torch":
			ts.Setenv("PYTHON", testenv.Python(t, version))
		default:
			ts.Fatalf("usage: need cudnn|torch VERSION...")
		}
	}
}
