//go:build linux

package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// endsSoon waits for a command that must not go on until its input ends.
func endsSoon(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	killer := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	if err := cmd.Wait(); !killer.Stop() || err == nil {
		t.Errorf("%v did not stop: %v", cmd.Args, err)
	}
}

// readers has a command line for each way in which a user's file is read.
var readers = []string{
	"sweep FILE", "show FILE", "plot FILE -o a.svg", "compare FILE FILE",
	"explain FILE", "explain --oom FILE", "fit --vary batch FILE", "model --oom FILE torch.nn:ReLU --input 8",
	"repro FILE -o out", "repro FILE --cliff 1 -o out", "repro FILE --cudnn 9.17..9.20 -o out",
}

func TestCtrlCStopsACommandThatIsReading(t *testing.T) {
	for _, line := range readers {
		t.Run(line, func(t *testing.T) {
			cmd := convcliffIn(t.TempDir(), strings.Fields(strings.ReplaceAll(line, "FILE", "/dev/stdin"))...)
			feed, err := cmd.StdinPipe()
			if err == nil {
				err = cmd.Start()
			}
			if err == nil { // It is more than a pipe holds, so the command is reading. The pipe then stays open.
				_, err = io.WriteString(feed, strings.Repeat("epoch 1: loss 0.5\n", 10_000))
			}
			if err != nil {
				t.Fatal(err)
			}
			_ = cmd.Process.Signal(os.Interrupt)
			endsSoon(t, cmd)
		})
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	for _, line := range readers {
		t.Run(line, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "convcliff", strings.Fields(strings.ReplaceAll(line, "FILE", "/dev/zero"))...)
			cmd.Dir = t.TempDir()
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !bytes.Contains(out, []byte("limit")) {
				t.Errorf("%v: %.300s", cmd.ProcessState, out)
			}
		})
	}
}

func TestCtrlCLeavesNoHalfWrittenChart(t *testing.T) {
	dir := t.TempDir()
	log := []byte("time_s,mem_mib\n")
	for i := range 5000 {
		log = fmt.Appendf(log, "%d,%d\n", i, 1000+i*7919%5000)
	}
	if err := os.WriteFile(filepath.Join(dir, "log.csv"), log, 0o644); err != nil {
		t.Fatal(err)
	}
	drafts := func() []string {
		names, _ := filepath.Glob(filepath.Join(dir, ".convcliff-*"))
		return names
	}
	cmd := convcliffIn(dir, "plot", "log.csv", "-o", "chart.png")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	waitUntil(t, "the chart is begun", func() bool { return len(drafts()) > 0 || sizeOf(filepath.Join(dir, "chart.png")) > 0 })
	_ = cmd.Process.Signal(os.Interrupt)
	err := cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); len(drafts()) > 0 || err != nil && status.Signal() != syscall.SIGINT {
		t.Errorf("it ended with %v, and left %q", err, drafts())
	}
}
