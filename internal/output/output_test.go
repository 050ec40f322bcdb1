package output

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/convcliff/convcliff/internal/usererr"
)

func put(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// holds checks a folder's files, hidden ones too, against "name=content" pairs in order. It skips the manifest.
func holds(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	var got []string
	for _, e := range entries {
		content, _ := os.ReadFile(filepath.Join(dir, e.Name()))
		if e.Name() == manifest {
			continue
		}
		got = append(got, e.Name()+"="+string(content))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder has %q, want %q", got, want)
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := put(t, filepath.Join(dir, "a"), "old")
	err := Write(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return syscall.ENOSPC
	})
	if !errors.Is(err, syscall.ENOSPC) {
		t.Error(err)
	}
	holds(t, dir, "a=old")
}

func TestALinkAndPermissionsSurvive(t *testing.T) {
	dir := t.TempDir()
	path, link := put(t, filepath.Join(dir, "a"), "old"), filepath.Join(dir, "b")
	if err := errors.Join(os.Symlink("a", link), WriteBytes(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	holds(t, dir, "a=new", "b=new")
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestAnInputIsKnownUnderAnyName(t *testing.T) {
	dir := t.TempDir()
	path, soft, hard := put(t, filepath.Join(dir, "a"), "x"), filepath.Join(dir, "soft"), filepath.Join(dir, "hard")
	if err := errors.Join(os.Symlink("a", soft), os.Link(path, hard)); err != nil {
		t.Fatal(err)
	}
	var in Inputs
	in.Add(path, "no such file", dir)
	for _, outputs := range [][]string{{path}, {soft}, {hard}, {dir + "/../" + filepath.Base(dir) + "/a"}, {dir + "/b", dir + "/./b"}} {
		if err := in.Protect(outputs...); !usererr.IsBad(err) {
			t.Errorf("%q: %v", outputs, err)
		}
	}
	if err := in.Protect(dir+"/b", "", "", os.DevNull, os.DevNull); err != nil {
		t.Error(err)
	}
}

func TestAReplacementLiesBesideTheOldFileUntilItIsWhole(t *testing.T) {
	dir := t.TempDir()
	path := put(t, filepath.Join(dir, "a.csv"), "old")
	step := func(r Replacement, text string, isWhole bool, want ...string) {
		t.Helper()
		err := r.Start()
		if text != "" {
			put(t, r.Path, text)
		}
		if err = errors.Join(err, r.End(isWhole)); err != nil {
			t.Fatal(err)
		}
		holds(t, dir, want...)
	}
	step(Replace(path), "", false, "a.csv=old")
	step(Replace(path), "half", false, "a.convcliff-partial.csv=half", "a.csv=old")
	step(Continue(path), "", false, "a.convcliff-partial.csv=half", "a.csv=old")
	step(Continue(path), "new", true, "a.csv=new")
	step(Continue(path), "more", false, "a.csv=more")
}

func TestAFolderLosesOnlyWhatWasWrittenThere(t *testing.T) {
	f := Folder{Dir: t.TempDir(), Names: []string{"report.md", "stale", "edited", "theirs"}}
	put(t, filepath.Join(f.Dir, "theirs"), "1")
	err := f.Write(map[string][]byte{"report.md": nil, "stale": []byte("2"), "edited": []byte("3")})
	put(t, filepath.Join(f.Dir, "edited"), "4")
	if err = errors.Join(err, f.Write(map[string][]byte{"report.md": nil})); err != nil {
		t.Fatal(err)
	}
	holds(t, f.Dir, "edited=4", "report.md=", "theirs=1")
}
