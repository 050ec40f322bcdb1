package sweeps

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A resultsFile is a results file that this process alone writes.
type resultsFile struct {
	file *os.File
	lock *flock.Flock // nil for a device or a pipe
	// While an old file is being replaced, file is its replacement, and old keeps other sweeps from them both.
	replacement output.Replacement
	old         *resultsFile
}

// CheckFile returns the error that Run would give for o.File as it is now, so
// that a caller can refuse it before slow preparations.
func (o Options) CheckFile() error {
	info, err := os.Stat(o.File)
	switch {
	case o.File == "":
		return nil
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(o.File)); err != nil {
			return usererr.Errorf("cannot write %s: there is no folder %s", o.File, filepath.Dir(o.File))
		}
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return usererr.Errorf("%s is a folder; name a file, such as %s", o.File, filepath.Join(o.File, "results.jsonl"))
	case !info.Mode().IsRegular() && o.Resume:
		return usererr.Errorf("%s is not a plain file, so it cannot be resumed", o.File)
	case info.Mode().IsRegular() && info.Size() > 0 && !o.Overwrite && !o.Resume:
		return usererr.Errorf("%s exists; add --resume to finish it, or --force to replace it", o.File)
	}
	return nil
}

func openResultsFile(o Options) (*resultsFile, error) {
	out, err := openAndLock(o)
	if err != nil || out.lock == nil {
		return out, err
	}
	replacement := output.Replace(o.File)
	if o.Resume {
		replacement = output.Continue(o.File)
	}
	if replacement.Path == o.File {
		return out, nil
	}
	if err := replacement.Start(); err != nil {
		return nil, errors.Join(err, out.close(false))
	}
	file, err := os.OpenFile(replacement.Path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, errors.Join(err, replacement.End(false), out.close(false))
	}
	return &resultsFile{file: file, replacement: replacement, old: out}, nil
}

func openAndLock(o Options) (*resultsFile, error) {
	if err := o.CheckFile(); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(o.File, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	out := &resultsFile{file: file}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return out, err
	}
	// The lock dies with the process, so a killed sweep leaves none behind. NFS needs the file open for writing.
	out.lock = flock.New(o.File, flock.SetFlag(os.O_RDWR))
	locked, err := out.lock.TryLock()
	switch {
	case err != nil && o.Warn != nil:
		o.Warn(fmt.Sprintf("%s cannot be locked (%v), so nothing keeps a second sweep from writing it", o.File, err))
	case err == nil && !locked:
		return nil, errors.Join(fmt.Errorf("another sweep is writing %s", o.File), file.Close())
	}
	if err := o.CheckFile(); err != nil { // A sweep may have come and gone before the lock was ours.
		return nil, errors.Join(err, out.close(false))
	}
	return out, nil
}

// close ends the writing. A replacement that is whole takes the old file's place.
func (f *resultsFile) close(isWhole bool) error {
	switch {
	case f.old != nil:
		err := errors.Join(f.file.Sync(), f.file.Close())
		return errors.Join(err, f.replacement.End(isWhole && err == nil), f.old.close(false))
	case f.lock != nil:
		return errors.Join(f.file.Sync(), f.file.Close(), f.lock.Unlock())
	}
	return f.file.Close()
}
