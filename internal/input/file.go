// Package input reads users' files. [Open] and [NewReader] turn a path into decoded text, unpacking gzip on the way.
// [Lines] and [CSV] split that text, and [Kind] says what sort of file it is, so that an error can name a mix-up.
package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Open opens a file that the user named. A missing file or a folder is bad input.
func Open(path string) (*os.File, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usererr.Errorf("%s: no such file", path)
	} else if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, errors.Join(usererr.Errorf("%s is a folder, not a file", path), f.Close())
	}
	return f, nil
}

// ReadFile is [ReadAll] for a file that the user named.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, path, limit)
}

// Await returns what read returns, or the context's error as soon as there is one. A read from a terminal or a pipe
// cannot be cancelled, so read is left running: it must start no process and write no file.
func Await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// mostUnmeasured is how much text is held before it is known to be within its limit.
const mostUnmeasured = 16 * units.MiB

// ReadAll returns all that a [Reader] gives of r, and refuses text past limit bytes.
// A long text is measured before it is held, so refusing it takes little memory.
func ReadAll(r io.Reader, name string, limit int64) ([]byte, error) {
	rewind := rewinder(r)
	text := io.LimitReader(NewReader(r, name), limit+1)
	start, err := io.ReadAll(io.LimitReader(text, mostUnmeasured+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(start)) > limit:
		return nil, TooLarge(name, limit)
	case len(start) <= mostUnmeasured:
		return start, nil
	}

	// A file is read twice. What comes from a pipe waits in a temporary file.
	var spool *os.File
	sink := io.Discard
	if rewind == nil {
		if spool, err = os.CreateTemp("", "convcliff-input-*"); err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		defer spool.Close()
		_ = os.Remove(spool.Name()) // It lasts while it is open.
		sink = spool
	}
	restSize, err := io.Copy(sink, text)
	if err != nil {
		return nil, err
	}
	size := int64(len(start)) + restSize
	if size > limit {
		return nil, TooLarge(name, limit)
	}
	whole := make([]byte, size)
	if spool != nil {
		copy(whole, start)
		_, err = spool.ReadAt(whole[len(start):], 0)
		return whole, err
	}
	if err := rewind(); err != nil {
		return nil, err
	}
	_, err = io.ReadFull(NewReader(r, name), whole)
	return whole, err
}

// rewinder returns a function that takes r back to where it is now, or nil if r cannot go back.
func rewinder(r io.Reader) func() error {
	seeker, ok := r.(io.Seeker)
	if !ok {
		return nil
	}
	offset, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	return func() error {
		_, err := seeker.Seek(offset, io.SeekStart)
		return err
	}
}

// TooLarge returns the error for a file whose text is past its limit.
func TooLarge(name string, limit int64) error {
	return usererr.Errorf("%s is larger than the limit of %s", name, units.Bytes(limit))
}
