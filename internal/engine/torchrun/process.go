package torchrun

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/phrase"
	pythonsource "github.com/convcliff/convcliff/python"
)

// A Setup is where a Runner runs, and how.
type Setup struct {
	// Device is "cuda:N" or "cpu".
	Device string
	// Allocator takes the place of the user's PYTORCH_CUDA_ALLOC_CONF, unless it is "".
	Allocator string
	// Rehearsal, if it is not nil, is the environment in which a stand-in is cuda:0. Nothing is then timed.
	Rehearsal []string
}

// Environment returns what the setup adds to a process's environment.
func (s Setup) Environment() []string {
	env := slices.Clone(s.Rehearsal)
	if s.Allocator != "" {
		// PyTorch reads the second name from 2.9 on.
		env = append(env, "PYTORCH_CUDA_ALLOC_CONF="+s.Allocator, "PYTORCH_ALLOC_CONF="+s.Allocator)
	}
	return env
}

func (s Setup) program() python.Program {
	// The profiler's chatter would bury a crash's last words.
	env := append(s.Environment(), "KINETO_LOG_LEVEL=5")
	return python.Program{
		Files: pythonsource.Files, Main: "convcliff_worker/run_layer.py",
		Prepare: func(string) ([]string, error) { return env, nil },
	}
}

// exchange sends a request, and decodes the answer into reply.
func exchange(ctx context.Context, p *python.Process, timeout time.Duration, request, reply any) error {
	p.Send(request)
	line, err := p.Receive(ctx, timeout)
	if err != nil {
		return err
	}
	var failed struct{ Error string }
	if json.Unmarshal(line, &failed) == nil && failed.Error != "" {
		return fmt.Errorf("%.500s", phrase.Printable(failed.Error))
	}
	return json.Unmarshal(line, reply)
}
