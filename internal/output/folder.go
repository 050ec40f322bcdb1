package output

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Folder is a set of files that belong together, such as a bug report.
type Folder struct {
	Dir string
	// Names lists every file that the set may have.
	Names []string
}

// manifest is a hidden file of the folder. It says which files were written there, and with what content.
const manifest = ".convcliff-files"

// Paths returns the path of every file that the set may have.
func (f Folder) Paths() []string {
	return each.Map(f.Names, func(name string) string { return filepath.Join(f.Dir, name) })
}

// Check refuses a folder that has one of the names already, unless they may be replaced.
func (f Folder) Check(replace bool) error {
	if info, err := os.Stat(f.Dir); err == nil && !info.IsDir() {
		return usererr.Errorf("%s is a file, and a report needs a folder", f.Dir)
	}
	for _, path := range f.Paths() {
		if _, err := os.Lstat(path); err == nil && !replace {
			return usererr.Errorf("%s exists; choose another folder, or add --force to replace the report there", path)
		}
	}
	return nil
}

// Write makes the folder if need be, and replaces its files only once all the new ones are whole.
// It removes a file of an earlier set that this one lacks, if that is still as convcliff wrote it.
func (f Folder) Write(files map[string][]byte) (err error) {
	if err := os.MkdirAll(f.Dir, 0o777); err != nil {
		return err
	}
	earlier, _ := os.ReadFile(filepath.Join(f.Dir, manifest)) // There may be none.
	files = maps.Clone(files)
	files[manifest] = f.list(files)
	var drafts []*draft
	defer func() {
		for _, d := range drafts {
			err = errors.Join(err, d.discard())
		}
	}()
	for name, content := range files {
		d, err := newDraft(filepath.Join(f.Dir, name))
		if err != nil {
			return err
		}
		drafts = append(drafts, d)
		if err := d.fill(writing(content)); err != nil {
			return fmt.Errorf("write %s: %w", d.final, err)
		}
	}
	for ; len(drafts) > 0; drafts = drafts[1:] {
		if err := drafts[0].publish(); err != nil {
			return err
		}
	}
	for i, path := range f.Paths() {
		if _, written := files[f.Names[i]]; written {
			continue
		}
		if content, missing := os.ReadFile(path); missing == nil && bytes.Contains(earlier, entry(f.Names[i], content)) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (f Folder) list(files map[string][]byte) (text []byte) {
	for _, name := range f.Names {
		if content, written := files[name]; written {
			text = append(text, entry(name, content)...)
		}
	}
	return text
}

func entry(name string, content []byte) []byte {
	return fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(content), name)
}
