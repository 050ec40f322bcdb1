package model_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	pythonsource "github.com/convcliff/convcliff/python"
)

// traceDaemons runs a script whose daemons hold the log open. The tracer is closed at the end.
func traceDaemons(ctx context.Context, python string, log *os.File, argument string) error {
	b := engine.New(engine.Options{Python: python, Log: log})
	defer b.Close()
	s, err := model.Open(ctx, b, bare, trace.Subject{Script: []string{"testdata/daemons.py", argument}}, "")
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = s.Run(ctx, trace.Request{})
	return err
}

func TestNothingOutlivesTheTracer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the means")
	}
	python := testenv.Python(t, "1.13")
	if os.Getenv("BE_CONVCLIFF") != "" {
		t.Fatal(traceDaemons(t.Context(), python, os.Stdout, "stay"))
	}
	for _, how := range []string{"the script ends", "cancelled", "convcliff is killed"} {
		t.Run(how, func(t *testing.T) {
			temporary := t.TempDir()
			t.Setenv("TMPDIR", temporary)
			reader, log, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ended := make(chan error, 1)
			go func() {
				defer log.Close()
				switch how {
				case "the script ends":
					ended <- traceDaemons(t.Context(), python, log, "end")
				case "cancelled":
					ended <- traceDaemons(ctx, python, log, "stay")
				default:
					cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestNothingOutlivesTheTracer$")
					cmd.Env, cmd.Stdout = append(os.Environ(), "BE_CONVCLIFF=1"), log
					ended <- cmd.Run()
				}
			}()

			_ = reader.SetReadDeadline(time.Now().Add(2 * time.Minute))
			output := bufio.NewReader(reader)
			for line := ""; line != "started\n"; {
				if line, err = output.ReadString('\n'); err != nil {
					t.Fatalf("the daemons did not start: %v", err)
				}
			}
			cancel()
			_ = reader.SetReadDeadline(time.Now().Add(30 * time.Second))
			if _, err := io.ReadAll(output); err != nil {
				t.Errorf("a process still holds the log: %v", err)
			}
			err = <-ended
			if how == "the script ends" && err != nil || how == "cancelled" && !errors.Is(err, context.Canceled) {
				t.Errorf("the trace returned %v", err)
			}
			if left, _ := filepath.Glob(filepath.Join(temporary, "convcliff-*")); len(left) > 0 {
				t.Errorf("%s is left behind", left)
			}
		})
	}
}

func TestHowPythonEndedIsTold(t *testing.T) {
	b := engine.New(engine.Options{Python: testenv.Python(t, "1.13")})
	defer b.Close()
	for expression, want := range map[string]string{"_exit(7)": "exit status 7", "kill(getpid(), 9)": "signal: killed"} {
		_, err := model.Open(t.Context(), b, bare, trace.Subject{Model: &trace.Name{Source: "os", Expression: expression}}, "")
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("after %s: %v", expression, err)
		}
	}
}

// The runner is also for programs that do not use the meta device.
func TestTheRunnerKnowsNothingOfTheTracer(t *testing.T) {
	paths, err := fs.Glob(pythonsource.Files, "convcliff_worker/runner/*.py")
	if err != nil || len(paths) == 0 {
		t.Fatalf("%d files: %v", len(paths), err)
	}
	forbidden := regexp.MustCompile(`(from|import) convcliff_worker\.tracer|"convcliff_worker\.tracer|is_meta|"meta"`)
	for _, path := range paths {
		source, err := pythonsource.Files.ReadFile(path)
		if found := forbidden.Find(source); found != nil || err != nil {
			t.Errorf("%s has %q: %v", path, found, err)
		}
	}
}
