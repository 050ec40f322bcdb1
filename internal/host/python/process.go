package python

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/convcliff/convcliff/internal/host/child"
	"github.com/convcliff/convcliff/internal/host/sandbox"
)

// A Program is Python code of ours, to be run in a user's Python.
type Program struct {
	// Files are unpacked to a folder, which is first on the module path.
	Files fs.FS
	// Main is the one of the Files that is run. Its one argument is the process's Folder.
	Main string
	// Prepare, if set, may fill the process's Folder, and returns what to add to the environment.
	Prepare func(folder string) (env []string, err error)
	// Log gets all that Python prints. If it is nil, only the last words are kept.
	Log io.Writer
	// Sandbox, if set, confines the program, which can then really write only in the process's Folder.
	Sandbox *sandbox.Options
	// Arguments are those of the user's code that the program will run. The sandbox looks for paths among them.
	Arguments []string
}

// A Process is a running Program. It reads JSON lines on descriptor 3 and writes them to descriptor 4,
// since PyTorch, cuDNN and start-up hooks all write to standard output. It is for one goroutine.
type Process struct {
	// Folder is the process's own, and is deleted by Close.
	Folder string
	// Sandbox is nil unless the Program asked for one.
	Sandbox *sandbox.Box

	requests, replies *os.File
	lines             *bufio.Reader
	*running
}

// running is what a Process shares with its branches.
type running struct {
	isStarted bool
	state     *os.ProcessState // set once ended is closed
	stop      func()           // ends Python and all that it started
	ended     chan struct{}
	pipes     []*os.File
	output    child.Tail
}

// ErrTimeout is wrapped by the error of a reply that did not come in time.
var ErrTimeout = errors.New("no answer")

// Ended is the error of a process that ended when a reply was due.
type Ended struct {
	State *os.ProcessState
	// LastLine is what it printed last, if its Program has no Log.
	LastLine string
}

func (e *Ended) Error() string {
	text := "Python ended with " + e.State.String()
	if e.LastLine != "" {
		text += ": " + e.LastLine
	}
	return text
}

// Start runs a program in the Python at a path. The caller closes the process.
func Start(python string, program Program) (_ *Process, err error) {
	p := &Process{running: &running{stop: func() {}, ended: make(chan struct{})}}
	temporary, err := filepath.Abs(os.TempDir()) // The program may change its working folder.
	if err != nil {
		return nil, err
	}
	if p.Folder, err = os.MkdirTemp(temporary, "convcliff-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	code := filepath.Join(p.Folder, "code")
	err = os.CopyFS(code, program.Files)
	if err == nil {
		err = os.Rename(filepath.Join(code, program.Main), filepath.Join(code, "main.py"))
	}
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	cmd := exec.CommandContext(ctx, python, filepath.Join(code, "main.py"), p.Folder)
	cmd.Env = append(os.Environ(), "PYTHONSAFEPATH=") // main.py imports what is beside it.
	if program.Prepare != nil {
		more, err := program.Prepare(p.Folder)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, more...)
	}
	return p, p.start(ctx, cmd, program)
}

func (p *Process) start(ctx context.Context, cmd *exec.Cmd, program Program) error {
	requests, replies, release, err := child.Pipes(cmd)
	if err != nil {
		return err
	}
	defer release()
	p.requests, p.replies, p.lines = requests, replies, bufio.NewReaderSize(replies, 1<<16)
	p.pipes = []*os.File{requests, replies}
	cmd.Stdout, cmd.WaitDelay = program.Log, time.Second
	if program.Log == nil {
		cmd.Stdout = &p.output
	}
	cmd.Stderr = cmd.Stdout
	var wait func() *os.ProcessState
	if program.Sandbox != nil {
		p.Sandbox, err = sandbox.Start(ctx, cmd, p.Folder, *program.Sandbox, program.Arguments...)
		wait = p.Sandbox.Wait
	} else {
		var killGroup func()
		killGroup, err = child.Start(cmd)
		wait = func() *os.ProcessState {
			_ = cmd.Wait() // How it ended is in ProcessState.
			killGroup()
			return cmd.ProcessState
		}
	}
	if err != nil {
		return err
	}
	p.isStarted = true
	go func() {
		p.state = wait()
		close(p.ended)
		p.limitReading()
	}()
	return nil
}

// Send writes a message. If the process has ended, the next Receive says why.
func (p *Process) Send(message any) {
	_ = json.NewEncoder(p.requests).Encode(message)
}

// Receive returns the next line. A timeout of 0 is none, and the end of the context stops the process.
// After an error, only Close may be called.
func (p *Process) Receive(ctx context.Context, timeout time.Duration) ([]byte, error) {
	defer context.AfterFunc(ctx, p.stop)()
	if timeout > 0 {
		_ = p.replies.SetReadDeadline(time.Now().Add(timeout)) // It fails only where reading does.
		defer func() { _ = p.replies.SetReadDeadline(time.Time{}) }()
	}
	p.limitReading()
	line, err := p.lines.ReadBytes('\n')
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return line, nil
	case errors.Is(err, os.ErrDeadlineExceeded) && !p.hasEnded():
		return nil, fmt.Errorf("%w in %v", ErrTimeout, timeout)
	}
	select { // Python closes its files before it prints a traceback.
	case <-p.ended:
	case <-time.After(5 * time.Second):
		p.stop()
		<-p.ended
	}
	ended := &Ended{State: p.state}
	if said := p.output.Lines(1); len(said) > 0 {
		ended.LastLine = said[0]
	}
	return nil, ended
}

func (p *Process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// limitReading keeps a read from waiting long once Python has ended: outside Linux,
// a child that has left its group may still hold the pipe open.
func (p *Process) limitReading() {
	if p.hasEnded() {
		_ = p.replies.SetReadDeadline(time.Now().Add(time.Second))
	}
}

// Close ends the process and all that it started, and deletes its folder.
func (p *Process) Close() {
	p.stop()
	if p.isStarted {
		<-p.ended
	}
	for _, pipe := range p.pipes {
		pipe.Close()
	}
	_ = os.RemoveAll(p.Folder) // What is left is in the system's temporary folder.
}
