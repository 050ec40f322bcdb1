package plots

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
)

// CheckPath returns the error that [Save] would give for the path alone: an
// unknown extension, or a folder that is missing or cannot be written.
// Call it before long work. It leaves nothing behind.
func CheckPath(path string) error {
	if !slices.Contains([]string{".svg", ".png", ".html"}, extension(path)) {
		return input.Errorf("cannot tell a format from %q: end it in .svg or .png for a chart, or .html for a report", path)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return input.Errorf("cannot write %s: it is a folder or a device, not a file", path)
	}
	draft, _, err := createDraft(path)
	if err != nil {
		return err
	}
	return errors.Join(draft.Close(), os.Remove(draft.Name()))
}

func extension(path string) string {
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".htm" {
		return ext
	}
	return ".html"
}

// createDraft makes a new file beside path, or beside what path links to, which it returns as final.
func createDraft(path string) (draft *os.File, final string, err error) {
	if final, err = filepath.EvalSymlinks(path); err != nil {
		final = path
	}
	draft, err = os.OpenFile(filepath.Join(filepath.Dir(final), ".convcliff-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "", input.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	case err != nil:
		return nil, "", input.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return draft, final, nil
}

// replace gives path the whole of what write writes, or leaves it as it was.
func replace(path string, write func(io.Writer) error) error {
	draft, final, err := createDraft(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(draft)
	if err = write(w); err == nil {
		err = w.Flush()
	}
	if old, missing := os.Stat(final); missing == nil && err == nil {
		err = draft.Chmod(old.Mode().Perm())
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), final)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Join(err, os.Remove(draft.Name())))
	}
	return nil
}
