package trace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A download is a file or a link that the traced code fetched for one of its caches.
// That code can write only to copies, so we add it.
type download struct {
	From string `json:"from"` // as the code sees it
	To   string `json:"to"`   // in the real cache
}

// keepDownloads adds downloads to their caches, in order, and returns the paths that it made.
// The code goes on reading the others from its copies.
func (s *Session) keepDownloads(downloads []download) []string {
	kept := []string{}
	for _, d := range downloads {
		if d.From = s.process.Sandbox.Path(d.From); d.keep() == nil {
			kept, s.kept[d.To] = append(kept, d.To), true
		}
	}
	return kept
}

// keep adds the download whole or not at all, and replaces nothing.
func (d download) keep() error {
	if err := checkAbsent(d.To); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(d.To), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(d.From); err == nil {
		return d.keepLink(target)
	}
	return d.keepFile()
}

// keepLink makes the link, unless what it points to was not kept.
func (d download) keepLink(target string) error {
	pointsTo := target
	if !filepath.IsAbs(target) {
		pointsTo = filepath.Join(filepath.Dir(d.To), target)
	}
	if _, err := os.Stat(pointsTo); err != nil {
		return err
	}
	return os.Symlink(target, d.To)
}

func (d download) keepFile() error {
	source, err := os.Open(d.From)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(d.To), ".convcliff-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name()) //nolint:errcheck // After the rename it is gone.
	_, err = io.Copy(partial, source)
	// A long copy gives another program time to make the file, so look again.
	err = errors.Join(err, partial.Chmod(info.Mode().Perm()), partial.Close(), checkAbsent(d.To))
	if err != nil {
		return err
	}
	return os.Rename(partial.Name(), d.To)
}

// checkAbsent returns nil only if nothing is at path, not even a broken link.
func checkAbsent(path string) error {
	_, err := os.Lstat(path)
	switch {
	case err == nil:
		return fs.ErrExist
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}
