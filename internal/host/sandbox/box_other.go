//go:build !linux

package sandbox

import (
	"context"
	"os"
	"os/exec"

	"github.com/convcliff/convcliff/internal/host/child"
)

// A Box is a running program. Only Linux can confine it.
type Box struct {
	// Copies is always false here.
	Copies bool

	cmd  *exec.Cmd
	kill func()
}

// Start starts the program, if the options allow everything.
func Start(_ context.Context, program *exec.Cmd, _ string, options Options, _ ...string) (*Box, error) {
	if !options.AllowNetwork || !options.AllowWrites {
		return nil, &Unprotected{Files: !options.AllowWrites, Network: !options.AllowNetwork}
	}
	kill, err := child.Start(program)
	return &Box{cmd: program, kill: kill}, err
}

// Wait waits for the program's end.
func (b *Box) Wait() *os.ProcessState {
	_ = b.cmd.Wait() // How it ended is in ProcessState.
	b.kill()
	return b.cmd.ProcessState
}

// Effects returns none.
func (*Box) Effects() Effects { return Effects{} }

// Reset does nothing.
func (*Box) Reset() error { return nil }

// Path returns its argument.
func (*Box) Path(path string) string { return path }
