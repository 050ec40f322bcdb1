package watch

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// A relay gives a program each signal that this process gets, once.
//
// The program stays in our process group, so that job control and the terminal
// work as without watch. A signal to the group, such as Ctrl-C, then reaches it
// directly, and a second copy would cut short its clean-up. Go cannot ask whom a
// signal was sent to, so an idle process in the group stands witness: if the
// signal kills it too, the group got it.
type relay struct{ signals chan os.Signal }

// catchSignals keeps signals from ending this process until release, so that the timeline is always finished.
func catchSignals() relay {
	r := relay{make(chan os.Signal, 16)}
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT,
		syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) { // Under nohup, the program must inherit the ignoring.
			signal.Notify(r.signals, s)
		}
	}
	return r
}

func (r relay) release() { signal.Stop(r.signals) }

// run runs cmd, and returns its exit status, or 128 plus the signal that killed it.
func (r relay) run(cmd *exec.Cmd) (int, error) {
	w := startWitness()
	defer func() { w.stop() }()
	if err := cmd.Start(); err != nil {
		return 0, errors.Unwrap(err)
	}
	ended := wait(cmd)
	witnessed := map[os.Signal]bool{} // Two signals close together can reach us in either order.
	for {
		select {
		case s := <-r.signals:
			group, _ := syscall.Getpgid(cmd.Process.Pid)
			witnessed[w.cause()] = true
			if !witnessed[s] || group != syscall.Getpgrp() {
				_ = cmd.Process.Signal(s) // It may have just ended.
			}
			delete(witnessed, s)
			w = startWitness()
		case <-ended:
			if status := waitStatus(cmd); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

func wait(cmd *exec.Cmd) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // How it ended is in ProcessState.
		close(ended)
	}()
	return ended
}

func waitStatus(cmd *exec.Cmd) syscall.WaitStatus {
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status
}

// A witness waits on a pipe from this process, and so ends with it. A nil one, where there is no shell, sees nothing.
type witness struct {
	cmd   *exec.Cmd
	ended <-chan struct{}
}

func startWitness() *witness {
	cmd := exec.Command("/bin/sh", "-c", "ulimit -c 0; PATH=/bin:/usr/bin:$PATH; exec cat")
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return nil
	}
	return &witness{cmd, wait(cmd)}
}

// cause ends the witness, and returns the signal that killed it: SIGKILL if no other came.
func (w *witness) cause() os.Signal {
	if w == nil {
		return nil
	}
	select {
	case <-w.ended:
	case <-time.After(100 * time.Millisecond): // Slurm signals a job's processes one by one.
		w.stop()
	}
	return waitStatus(w.cmd).Signal()
}

func (w *witness) stop() {
	if w != nil {
		_ = w.cmd.Process.Kill() // It may be gone.
		<-w.ended
	}
}
