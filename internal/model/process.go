package model

import (
	"bufio"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/convcliff/convcliff/internal/child"
)

//go:embed tracer/main.py tracer/convcliff_tracer/*.py
var tracerFiles embed.FS

// A process is the tracer, running in the user's Python. It reads requests on
// descriptor 3 and writes events to descriptor 4.
type process struct {
	cmd      *exec.Cmd
	kill     func() // ends Python and all that it started
	folder   string // holds the tracer, and whatever the traced code writes
	requests *os.File
	events   *os.File
	lines    *bufio.Reader
	ended    chan struct{} // closed once Python has ended
}

// startProcess starts the tracer, and sends all that Python prints to log. It is killed when ctx ends.
func startProcess(ctx context.Context, python string, log io.Writer) (_ *process, err error) {
	p := &process{ended: make(chan struct{})}
	if p.folder, err = os.MkdirTemp("", "convcliff-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	files, _ := fs.Sub(tracerFiles, "tracer")
	if err := os.CopyFS(filepath.Join(p.folder, "tracer"), files); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, python, filepath.Join(p.folder, "tracer", "main.py"))
	requests, events, release, err := child.Pipes(cmd)
	if err != nil {
		return nil, err
	}
	defer release()
	p.requests, p.events, p.lines = requests, events, bufio.NewReaderSize(events, 1<<16)

	// The trace must not take a real GPU, hide modules in TorchScript, or log placeholders as an experiment.
	cmd.Env = append(os.Environ(), "CUDA_VISIBLE_DEVICES=", "PYTORCH_JIT=0", "PYTHONUNBUFFERED=1", "PYTHONSAFEPATH=",
		"WANDB_MODE=disabled", "MPLBACKEND=Agg", "MPLCONFIGDIR="+filepath.Join(p.folder, "matplotlib"))
	cmd.Stdout, cmd.Stderr = log, log
	cmd.WaitDelay = time.Second
	kill, err := child.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("start the tracer: %w", err)
	}
	p.cmd, p.kill = cmd, kill
	go func() {
		_ = cmd.Wait() // ProcessState tells how.
		kill()
		// A child that has left the group may still hold the pipe open.
		_ = events.SetReadDeadline(time.Now().Add(time.Second))
		close(p.ended)
	}()
	return p, nil
}

// send writes a message. If the tracer has ended, the next receive says why.
func (p *process) send(message any) {
	_ = json.NewEncoder(p.requests).Encode(message)
}

func (p *process) receive() (event, error) {
	var e event
	line, err := p.lines.ReadBytes('\n')
	if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) {
		<-p.ended
		return e, fmt.Errorf("%s ended while it loaded the model (%v)", p.cmd.Path, p.cmd.ProcessState)
	}
	if err == nil {
		err = json.Unmarshal(line, &e)
	}
	if err != nil {
		return e, fmt.Errorf("read the trace: %w", err)
	}
	return e, nil
}

// close ends the tracer and all that it started, and deletes what they wrote.
func (p *process) close() {
	if p.cmd != nil {
		p.kill()
		<-p.ended
	}
	p.requests.Close()
	p.events.Close()
	_ = os.RemoveAll(p.folder) // What is left is in the system's temporary folder.
}
