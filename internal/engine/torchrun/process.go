package torchrun

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"time"

	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/input"
)

//go:embed *.py
var scripts embed.FS

var program = python.Program{
	Files: scripts,
	// The profiler's chatter would bury a crash's last words.
	Prepare: func(string) ([]string, error) { return []string{"KINETO_LOG_LEVEL=5"}, nil },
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
		return fmt.Errorf("%.500s", input.Printable(failed.Error))
	}
	return json.Unmarshal(line, reply)
}
