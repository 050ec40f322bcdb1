package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Replacement is a file that is written bit by bit over a long run, such as a sweep's results. While it is
// unfinished it lies beside the old file, under a visible name, so that neither is lost however the run ends.
type Replacement struct {
	// Path is where to write. It is the file itself if that holds nothing to lose.
	Path string

	final   string // "" if Path is the file itself
	isFresh bool   // It does not go on from an earlier run.
}

// Replace returns the replacement of a file, to be written from its start. Nothing changes until Start.
func Replace(path string) Replacement {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		final := behindLinks(path)
		return Replacement{Path: partialOf(final), final: final, isFresh: true}
	}
	r := Continue(path) // What an earlier run left would otherwise be resumed in place of this run's.
	r.isFresh = r.final != ""
	return r
}

// Continue returns the unfinished replacement that an earlier run left, or else the file itself.
func Continue(path string) Replacement {
	final := behindLinks(path)
	if _, err := os.Stat(partialOf(final)); err == nil && path != "" {
		return Replacement{Path: partialOf(final), final: final}
	}
	return Replacement{Path: path}
}

// partialOf keeps the extension, which may choose the format.
func partialOf(path string) string {
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + ".convcliff-partial" + extension
}

// Start makes a fresh replacement an empty file, with the permissions of the old one.
func (r Replacement) Start() error {
	if !r.isFresh {
		return nil
	}
	if err := os.WriteFile(r.Path, nil, 0o666); err != nil {
		return fmt.Errorf("cannot replace %s: %w", r.final, errors.Unwrap(err))
	}
	if old, err := os.Stat(r.final); err == nil {
		_ = os.Chmod(r.Path, old.Mode().Perm()|0o200) // Some file systems have no permissions.
	}
	return nil
}

// End puts a whole replacement in the old file's place. One that is not whole stays, unless it is fresh and empty.
func (r Replacement) End(isWhole bool) error {
	if r.final == "" {
		return nil
	}
	info, err := os.Stat(r.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !isWhole:
		return nil
	case err != nil:
		return err
	case isWhole:
		return os.Rename(r.Path, r.final)
	case r.isFresh && info.Size() == 0:
		return os.Remove(r.Path)
	}
	return nil
}
