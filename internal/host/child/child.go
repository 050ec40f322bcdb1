// Package child runs another program so that neither it nor its own children outlive this process.
package child

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Start starts cmd in a process group of its own, where Ctrl-C does not reach
// it. The caller must call kill, which ends the whole group, and cmd.Wait. On
// Linux the group also ends when this process does, however that ends.
//
// Start sets cmd.SysProcAttr.Setpgid, and appends one file to cmd.ExtraFiles.
func Start(cmd *exec.Cmd) (kill func(), err error) {
	return start(cmd, syscall.SIGKILL)
}

// StartSupervisor is [Start] for a program that ends its own descendants on
// SIGTERM, and so can reach those that have left the group. It gets that signal
// when cmd's context ends, or this process does. Call kill only after cmd.Wait.
//
// cmd must come from [exec.CommandContext]. StartSupervisor also sets cmd.Cancel and cmd.WaitDelay.
func StartSupervisor(cmd *exec.Cmd) (kill func(), err error) {
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return start(cmd, syscall.SIGTERM)
}

// start starts cmd in a group that gets a signal when this process ends.
func start(cmd *exec.Cmd, whenOrphaned syscall.Signal) (kill func(), err error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs)
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	group := cmd.Process.Pid
	signalOnClose(theirs, group, whenOrphaned)
	return sync.OnceFunc(func() {
		_ = syscall.Kill(-group, syscall.SIGKILL) // The group may be gone already.
		_ = ours.Close()
	}), nil
}
