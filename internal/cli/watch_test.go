package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/convcliff/convcliff/internal/testkit/nvmltest"
	"github.com/convcliff/convcliff/internal/timeline"
)

// TestWatchScripts runs testdata/watch against the NVML fake. Appending "key value" to $NVML steers it.
func TestWatchScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/watch",
		Setup: func(env *testscript.Env) error {
			fake := nvmltest.Build(env.T().(testing.TB))
			env.Setenv("LD_LIBRARY_PATH", fake.Dir)
			env.Setenv("NVML", fake.Settings)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": statusCommand},
	})
}

func TestWatchGivesEachSignalOnce(t *testing.T) {
	fake := nvmltest.Build(t)
	// The program notes each SIGTERM, and ends at SIGUSR1, which is relayed after it.
	const program = `trap 'echo term' TERM; trap 'exit 7' USR1; echo ready; while :; do (sleep 0.02) 2>/dev/null; done 2>/dev/null`
	for name, sign := range map[string]int{"to watch": 1, "to the group": -1} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "run.jsonl")
			cmd := exec.Command("convcliff", "watch", "--gpu", "0", "-o", path, "sh", "-c", program)
			var stderr bytes.Buffer
			cmd.Env, cmd.Stderr = append(os.Environ(), "LD_LIBRARY_PATH="+fake.Dir), &stderr
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			pipe, err := cmd.StdoutPipe()
			if err := errors.Join(err, cmd.Start()); err != nil {
				t.Fatal(err)
			}
			defer func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }()
			out := bufio.NewReader(pipe)
			for _, step := range []struct {
				after  string
				pid    int
				signal syscall.Signal
			}{{"ready\n", sign * cmd.Process.Pid, syscall.SIGTERM}, {"term\n", cmd.Process.Pid, syscall.SIGUSR1}} {
				if line, _ := out.ReadString('\n'); line != step.after {
					t.Fatalf("read %q, want %q", line, step.after)
				}
				if err := syscall.Kill(step.pid, step.signal); err != nil {
					t.Fatal(err)
				}
			}
			rest, _ := io.ReadAll(out)
			if _ = cmd.Wait(); len(rest) > 0 || cmd.ProcessState.ExitCode() != 7 || !strings.Contains(stderr.String(), "peak") {
				t.Errorf("then it printed %q and %q, and ended with %v", rest, &stderr, cmd.ProcessState)
			}
			if series, warnings, err := timeline.Load(path); err != nil || warnings != nil || len(series[0].Points) < 2 {
				t.Errorf("timeline %v, %q, %v", series, warnings, err)
			}
		})
	}
}
