//go:build linux

package cli

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// longSweep takes a second or two, which is time enough to interrupt it.
var longSweep = strings.Fields(`sweep --device a100-80gb --torch 2.10 --cudnn 9.10.2 --python none --dtype fp16
	--in-channels 1..100 --out-channels 1..100 --size 24..25 --kernel 3`)

// convcliffIn returns the command, which TestMain has put on PATH, to be run in a folder.
func convcliffIn(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("convcliff", args...)
	cmd.Dir = dir
	return cmd
}

func outputOf(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &complaints)
	}
	return string(out)
}

func waitUntil(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// processesIn lists the live processes that work in a folder.
func processesIn(dir string) (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == dir {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestAnInterruptedSweepLosesNothing(t *testing.T) {
	testenv.CuDNN(t, "9.10.2")
	dir := t.TempDir()
	whole := outputOf(t, convcliffIn(dir, append(slices.Clone(longSweep), "-o", "-")...))
	resume, file := append(slices.Clone(longSweep), "--resume", "-o", "out.jsonl"), filepath.Join(dir, "out.jsonl")

	// A limit on the file's size fails a write halfway through a line, as a full disk does.
	full := exec.Command("sh", append([]string{"-c", `ulimit -f 201 && exec convcliff "$@"`, "sh"}, resume...)...)
	full.Dir = dir
	if out, _ := full.CombinedOutput(); full.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "with --resume finishes it") {
		t.Fatalf("a full disk gave %v:\n%s", full.ProcessState, out)
	}
	if out, err := convcliffIn(dir, "show", "out.jsonl", "--cliffs").CombinedOutput(); err != nil || !strings.Contains(string(out), "the last line is torn") {
		t.Errorf("show: %v\n%.500s", err, out)
	}

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		cmd, before := convcliffIn(dir, resume...), sizeOf(file)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		waitUntil(t, "records come", func() bool { return sizeOf(file) > before+100_000 })
		target := -cmd.Process.Pid // A terminal and Slurm signal the workers too.
		if signal == syscall.SIGKILL {
			target = cmd.Process.Pid
		}
		if err := syscall.Kill(target, signal); err != nil || cmd.Wait() == nil {
			t.Fatalf("%v did not stop the sweep: %v", signal, err)
		}
		waitUntil(t, "the workers end", func() bool { return len(processesIn(dir)) == 0 })
	}

	outputOf(t, convcliffIn(dir, resume...))
	if got, _ := os.ReadFile(file); string(got) != whole {
		t.Errorf("the resumed file has %d lines, and differs from the %d of one run", bytes.Count(got, []byte("\n")), strings.Count(whole, "\n"))
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range newRoot().Commands() {
		for _, c := range append(cmd.Commands(), cmd) {
			if !strings.Contains(c.Example, fmt.Sprint("convcliff ", cmd.Name())) {
				t.Errorf("%s has no example", c.CommandPath())
			}
		}
	}
}
