// Package output is the one way in which convcliff writes a user's files. It never replaces an
// input of the same command, removes nothing that convcliff did not write, and leaves an old file
// whole if its replacement fails.
//
// Before its work, a command refuses bad paths with [Inputs.Protect] and [Check]. It then uses [Write] for a file that
// is made at once, a [Replacement] for one that grows over a long run, and a [Folder] for several that go together.
package output

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/convcliff/convcliff/internal/usererr"
)

// Check refuses, before long work, a path that could not be written, or that exists unless it
// may be replaced. It leaves nothing behind. A device or a pipe passes.
func Check(path string, replace bool) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		return usererr.Errorf("%s is a folder, not a file", path)
	case !info.Mode().IsRegular():
		return nil
	case !replace:
		return usererr.Errorf("%s exists; choose another name, or add --force to replace it", path)
	}
	d, err := newDraft(path)
	if err != nil {
		return err
	}
	return d.discard()
}

// Write gives path the whole of what write writes, or leaves it as it was. It writes through a
// symbolic link, and a file that is replaced keeps its permissions.
func Write(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return writeInPlace(path, write)
	}
	d, err := newDraft(path)
	if err != nil {
		return err
	}
	if err = d.fill(write); err == nil {
		err = d.publish()
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Join(err, d.discard()))
	}
	return nil
}

// WriteBytes is Write for content in hand.
func WriteBytes(path string, content []byte) error { return Write(path, writing(content)) }

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func writeInPlace(path string, write func(io.Writer) error) error {
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(device), device.Close())
}

// A draft is a new file beside the one that it is to become.
type draft struct {
	*os.File
	final string
}

// behindLinks returns the file that a path leads to, which need not exist.
func behindLinks(path string) string {
	if final, err := filepath.EvalSymlinks(path); err == nil {
		return final
	}
	return path
}

// started holds the name of every draft that was made. Few are, and those that are finished are gone from the disk.
var started struct {
	sync.Mutex
	names []string
}

// Abandon removes the files that are half written, and lets no more be started. It is for a program about to end.
func Abandon() {
	started.Lock()
	for _, name := range started.names {
		_ = os.Remove(name)
	}
}

func newDraft(path string) (*draft, error) {
	final := behindLinks(path)
	hidden := filepath.Join(filepath.Dir(final), ".convcliff-"+rand.Text())
	started.Lock()
	defer started.Unlock()
	started.names = append(started.names, hidden)
	file, err := os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, usererr.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	case err != nil:
		return nil, usererr.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return &draft{file, final}, nil
}

// fill writes the draft's content, and closes it.
func (d *draft) fill(write func(io.Writer) error) error {
	w := bufio.NewWriter(d)
	if err := write(w); err != nil {
		return err
	}
	if old, err := os.Stat(d.final); err == nil {
		_ = d.Chmod(old.Mode().Perm()) // Some file systems have no permissions.
	}
	return errors.Join(w.Flush(), d.Close())
}

func (d *draft) publish() error { return os.Rename(d.Name(), d.final) }

func (d *draft) discard() error {
	_ = d.Close() // It may be closed already.
	return os.Remove(d.Name())
}
