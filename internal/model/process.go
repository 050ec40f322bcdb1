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

//go:embed tracer/main.py tracer/convcliff_*/*.py
var tracerFiles embed.FS

// A process is the tracer, running in the user's Python. It reads requests on
// descriptor 3 and writes events to descriptor 4.
type process struct {
	cmd      *exec.Cmd
	stop     func() // ends Python and all that it started
	folder   string // holds the tracer, and whatever the traced code writes
	requests *os.File
	events   *os.File
	lines    *bufio.Reader
	ended    chan struct{} // closed once Python has ended
}

// startProcess starts the tracer, and sends all that Python prints to log. It is killed when ctx ends.
func startProcess(ctx context.Context, python string, log io.Writer) (_ *process, err error) {
	p := &process{stop: func() {}, ended: make(chan struct{})}
	temporary, err := filepath.Abs(os.TempDir()) // The traced code may change its working folder.
	if err != nil {
		return nil, err
	}
	if p.folder, err = os.MkdirTemp(temporary, "convcliff-"); err != nil {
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
	if err := os.Mkdir(filepath.Join(p.folder, "tmp"), 0o700); err != nil {
		return nil, err
	}
	ctx, p.stop = context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, python, filepath.Join(p.folder, "tracer", "main.py"), p.folder)
	requests, events, release, err := child.Pipes(cmd)
	if err != nil {
		return nil, err
	}
	defer release()
	p.requests, p.events, p.lines = requests, events, bufio.NewReaderSize(events, 1<<16)

	// The trace must not take a real GPU, hide modules in TorchScript, or log placeholders as an experiment.
	cmd.Env = append(os.Environ(), "CUDA_VISIBLE_DEVICES=", "PYTORCH_JIT=0", "PYTHONUNBUFFERED=1", "PYTHONSAFEPATH=",
		"WANDB_MODE=disabled", "MPLBACKEND=Agg", "MPLCONFIGDIR="+filepath.Join(p.folder, "matplotlib"),
		"TMPDIR="+filepath.Join(p.folder, "tmp"))
	cmd.Stdout, cmd.Stderr = log, log
	kill, err := child.StartSupervisor(cmd)
	if err != nil {
		return nil, fmt.Errorf("start the tracer: %w", err)
	}
	p.cmd = cmd
	go func() {
		_ = cmd.Wait() // ProcessState tells how.
		kill()
		p.limitReading()
		close(p.ended)
	}()
	return p, nil
}

// limitReading is for after Python's end. Outside Linux, a child that has left its group may still hold the pipe open.
func (p *process) limitReading() {
	_ = p.events.SetReadDeadline(time.Now().Add(time.Second))
}

// send writes a message. If the tracer has ended, the next receive says why.
func (p *process) send(message any) {
	_ = json.NewEncoder(p.requests).Encode(message)
}

// receive returns the next event. On the way it keeps the downloads that the tracer offers.
func (p *process) receive() (event, error) {
	for {
		e, err := p.readEvent()
		if err != nil || e.Type != "keep?" {
			return e, err
		}
		p.send(keepDownloads(e.Files))
	}
}

func (p *process) readEvent() (event, error) {
	select {
	case <-p.ended: // Its last words may have waited in the pipe until after the deadline.
		p.limitReading()
	default:
	}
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
	p.stop()
	if p.cmd != nil {
		<-p.ended
	}
	p.requests.Close()
	p.events.Close()
	_ = os.RemoveAll(p.folder) // What is left is in the system's temporary folder.
}
