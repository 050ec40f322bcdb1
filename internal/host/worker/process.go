package worker

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/convcliff/convcliff/internal/host/child"
)

// A Process is a running worker, for one goroutine at a time.
type Process[Request, Reply any] struct {
	cmd               *exec.Cmd
	requests, replies *os.File
	encoder           *gob.Encoder
	decoder           *gob.Decoder
	output            *child.Tail
	kill              func()
	stop              sync.Once
}

// A Failure is a worker's crash or hang. The worker is gone.
type Failure struct {
	Timeout bool
	// Killed is true if SIGKILL came from outside, which says nothing of the request.
	Killed bool
	Reason string
}

func (f *Failure) Error() string { return f.Reason }

// EnvironmentWithout returns this process's environment, less the entries that start with one of the prefixes.
func EnvironmentWithout(prefixes ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

// Start starts a worker in a role, with exactly the given environment.
func Start[Request, Reply any](role string, env []string) (*Process[Request, Reply], error) {
	self := "/proc/self/exe" // It outlasts an upgrade of the file during a long sweep.
	if _, err := os.Stat(self); runtime.GOOS != "linux" || err != nil {
		if self, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("start a worker: %w", err)
		}
	}
	cmd := exec.Command(self)
	requests, replies, release, err := child.Pipes(cmd)
	if err != nil {
		return nil, err
	}
	defer release()

	p := &Process[Request, Reply]{
		cmd: cmd, requests: requests, replies: replies, output: &child.Tail{},
		encoder: gob.NewEncoder(requests), decoder: gob.NewDecoder(bufio.NewReaderSize(replies, 1<<16)),
	}
	p.cmd.Args = []string{"convcliff-" + role}
	p.cmd.Env = append(env[:len(env):len(env)], roleVariable+"="+role, "GOTRACEBACK=none")
	p.cmd.Stdout, p.cmd.Stderr = p.output, p.output
	p.cmd.WaitDelay = time.Second
	if p.kill, err = child.Start(p.cmd); err != nil {
		return nil, errors.Join(fmt.Errorf("start a worker: %w", err), requests.Close(), replies.Close())
	}
	return p, nil
}

// PID returns the worker's process ID.
func (p *Process[Request, Reply]) PID() int { return p.cmd.Process.Pid }

// Send sends a request. If the worker is gone, the next Receive says why.
func (p *Process[Request, Reply]) Send(request Request) {
	if p.encoder.Encode(request) != nil {
		_ = p.requests.Close() // A worker that is still there then ends.
	}
}

// Receive waits for the next reply. Its error is a *Failure or the context's,
// and after either the worker is gone.
func (p *Process[Request, Reply]) Receive(ctx context.Context, timeout time.Duration) (Reply, error) {
	var reply Reply
	_ = p.replies.SetReadDeadline(time.Now().Add(timeout)) // It fails only where Decode does.
	defer context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })()
	err := p.decoder.Decode(&reply)
	if err == nil {
		return reply, nil
	}
	p.Close()
	switch {
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return reply, &Failure{Timeout: true, Reason: fmt.Sprintf("no answer in %v", timeout)}
	}
	state := p.cmd.ProcessState.String()
	return reply, &Failure{Killed: state == "signal: killed", Reason: lastWords(p.output.String(), state)}
}

// Close ends the worker and waits for it. It may be called again.
func (p *Process[Request, Reply]) Close() {
	p.stop.Do(func() {
		p.kill()
		_ = p.cmd.Wait() // How it ended is in ProcessState.
		_, _ = p.requests.Close(), p.replies.Close()
	})
}

var fatalLine = regexp.MustCompile(`(?m)^(SIG[A-Z]+: .*|panic: .*|fatal error: .*)$`)

// lastWords gives the signal that the Go runtime named, or else how the process
// ended, and the line printed before that.
func lastWords(text, state string) string {
	if at := fatalLine.FindStringIndex(text); at != nil {
		state, text = text[at[0]:at[1]], text[:at[0]]
	}
	text = strings.TrimSpace(text)
	if last := text[strings.LastIndexByte(text, '\n')+1:]; last != "" {
		return fmt.Sprintf("%s, after %.300q", state, last)
	}
	return state
}
