package torchrun

import (
	"bufio"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/convcliff/convcliff/internal/child"
	"github.com/convcliff/convcliff/internal/input"
)

//go:embed *.py
var scripts embed.FS

// modules is in the order of import. The last one serves.
var modules = []string{"convcliff_layer", "convcliff_devices", "convcliff_runner"}

func source(name string) string {
	text, _ := scripts.ReadFile(name + ".py") // Every test would miss an absent one.
	return string(text)
}

// process is one Python. Requests and replies are JSON lines on files 3 and 4,
// since PyTorch, cuDNN and start-up hooks all write to standard output.
type process struct {
	cmd               *exec.Cmd
	kill              func()
	exited            chan struct{}
	requests, replies *os.File
	reader            *bufio.Reader
	pending           []byte // Sent before the next request.
	output            child.Tail
}

var errTimeout = errors.New("no answer")

func startProcess(python string) (*process, error) {
	cmd := exec.Command(python, "-W", "ignore", "-c", source("boot"))
	requests, replies, release, err := child.Pipes(cmd)
	if err != nil {
		return nil, err
	}
	defer release()

	p := &process{cmd: cmd, exited: make(chan struct{}), requests: requests, replies: replies, reader: bufio.NewReader(replies)}
	p.cmd.Env = append(os.Environ(), "KINETO_LOG_LEVEL=5") // Its chatter would bury a crash's last words.
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = &p.output, &p.output, time.Second
	if p.kill, err = child.Start(p.cmd); err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	go func() {
		_ = p.cmd.Wait() // How it ended is in ProcessState.
		p.kill()
		close(p.exited)
	}()
	var sources [][2]string
	for _, name := range modules {
		sources = append(sources, [2]string{name, source(name)})
	}
	p.pending, _ = json.Marshal(sources) // Strings always encode.
	p.pending = append(p.pending, '\n')
	return p, nil
}

// ask sends a request, and decodes the answer into reply. After an error, only close may be called.
func (p *process) ask(ctx context.Context, timeout time.Duration, request, reply any) error {
	line, err := json.Marshal(request)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.kill)()
	deadline := time.Now().Add(timeout)
	_, _ = p.requests.SetDeadline(deadline), p.replies.SetDeadline(deadline) // They fail only where what follows does.
	_, err = p.requests.Write(append(append(p.pending, line...), '\n'))
	if p.pending = nil; err == nil {
		line, err = p.reader.ReadBytes('\n')
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%w in %v", errTimeout, timeout)
	case err != nil:
		return errors.New(p.lastWords())
	}
	var failed struct{ Error string }
	if json.Unmarshal(line, &failed) == nil && failed.Error != "" {
		return fmt.Errorf("%.500s", input.Printable(failed.Error))
	}
	return json.Unmarshal(line, reply)
}

// lastWords says how the process ended, and what it printed last.
func (p *process) lastWords() string {
	select { // Python closes its files before it prints a traceback.
	case <-p.exited:
	case <-time.After(5 * time.Second):
	}
	p.close()
	text := "Python ended with " + p.cmd.ProcessState.String()
	if said := p.output.Lines(1); len(said) > 0 {
		text += ": " + said[0]
	}
	return text
}

func (p *process) close() {
	p.kill()
	<-p.exited
	_, _ = p.requests.Close(), p.replies.Close()
}
