// Package child runs another program so that neither it nor its own children outlive this process.
package child

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Start starts cmd in a process group of its own, where Ctrl-C does not reach
// it. The caller must call kill, which ends the whole group, and cmd.Wait. On
// Linux the group also ends when this process does, however that ends.
//
// Start sets cmd.SysProcAttr, and appends one file to cmd.ExtraFiles.
func Start(cmd *exec.Cmd) (kill func(), err error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	group := cmd.Process.Pid
	killOnClose(theirs, group)
	return sync.OnceFunc(func() {
		_ = syscall.Kill(-group, syscall.SIGKILL) // The group may be gone already.
		_ = ours.Close()
	}), nil
}
