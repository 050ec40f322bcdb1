package python

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// Branch returns the end of a second pair of pipes, for a fork of the process. It also returns the paths that the
// process is to open, to read and to write: Receive must wait until it has. The branch shares all else with the
// process, and is closed with it.
func (p *Process) Branch() (_ *Process, paths [2]string, err error) {
	folder, err := os.MkdirTemp(p.Folder, "branch-")
	if err != nil {
		return nil, paths, err
	}
	branch := &Process{Folder: p.Folder, Sandbox: p.Sandbox, running: p.running}
	open := func(end int, name string, flags int) (*os.File, error) {
		paths[end] = filepath.Join(folder, name)
		if err := syscall.Mkfifo(paths[end], 0o600); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(paths[end], flags, 0)
		p.pipes = append(p.pipes, file)
		return file, err
	}
	// With these flags, opening does not wait for the other end.
	var other error
	branch.requests, err = open(0, "requests", os.O_RDWR)
	branch.replies, other = open(1, "replies", os.O_RDONLY|syscall.O_NONBLOCK)
	branch.lines = bufio.NewReaderSize(branch.replies, 1<<16)
	return branch, paths, errors.Join(err, other)
}
