package child

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

// family starts a shell and its child, both of which hold out open.
func family(t *testing.T, out *os.File) (*exec.Cmd, func()) {
	cmd := exec.Command("sh", "-c", "trap '' TERM HUP IO; sleep 30 & echo ready; wait")
	cmd.Stdout = out
	kill, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return cmd, kill
}

func TestNothingOutlives(t *testing.T) {
	if os.Getenv("BE_PARENT") != "" {
		cmd, kill := family(t, os.Stdout)
		defer kill()
		fmt.Println("ready")
		t.Fatal(cmd.Wait())
	}
	for _, how := range []string{"kill", "parent killed"} {
		t.Run(how, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			var cmd *exec.Cmd
			var end func()
			ready := 1
			if how == "kill" {
				cmd, end = family(t, w)
			} else if runtime.GOOS != "linux" {
				t.Skip("only Linux has the means")
			} else {
				cmd = exec.Command(os.Args[0], "-test.run=^TestNothingOutlives$")
				cmd.Env, cmd.Stdout = append(os.Environ(), "BE_PARENT=1"), w
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				end, ready = func() { _ = cmd.Process.Kill() }, 2
			}
			_, _ = w.Close(), r.SetReadDeadline(time.Now().Add(20*time.Second))
			out := bufio.NewReader(r)
			for range ready {
				if line, err := out.ReadString('\n'); line != "ready\n" {
					t.Fatalf("read %q, %v", line, err)
				}
			}
			end()
			if _, err := io.ReadAll(out); err != nil {
				t.Errorf("a process still holds the pipe: %v", err)
			}
			_ = cmd.Wait()
		})
	}
}
