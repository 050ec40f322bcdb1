//go:build cgo

package cudnn

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/convcliff/convcliff/internal/host/dl"
)

// loadImage loads a shared library from memory, which works where every writable
// folder is mounted noexec, or else from a temporary file.
func loadImage(name string, image []byte) error {
	writeAndOpen := func(path string) error {
		err := os.WriteFile(path, image, 0o700)
		if err == nil {
			_, err = dl.Open(path)
		}
		return err
	}
	// The descriptor stays open: the loader knows libraries by path, and this one must not be used again.
	fd, memoryErr := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if memoryErr == nil {
		memoryErr = writeAndOpen(fmt.Sprint("/proc/self/fd/", fd))
		if memoryErr == nil {
			return nil
		}
	}
	dir, err := os.MkdirTemp("", "convcliff")
	if err == nil {
		err = errors.Join(writeAndOpen(filepath.Join(dir, name)), os.RemoveAll(dir))
	}
	if err != nil {
		return errors.Join(memoryErr, err)
	}
	return nil
}
