package model_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/system"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// describeTree returns the mode of all that is under a folder, with each file's time and contents.
func describeTree(t *testing.T, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		tree[path] = info.Mode().String()
		if info.Mode().IsRegular() {
			text, err := os.ReadFile(path)
			tree[path] += fmt.Sprintf(" %v %.40q", info.ModTime(), text)
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

// enterWorkFolder makes ROOT/work the working folder and ROOT/link a link to it, and gives each cache a path under ROOT.
func enterWorkFolder(t *testing.T, caches map[string]string) (root string) {
	root = t.TempDir()
	work := filepath.Join(root, "work")
	if err := errors.Join(os.Mkdir(work, 0o755), os.Symlink("work", filepath.Join(root, "link"))); err != nil {
		t.Fatal(err)
	}
	t.Chdir(work)
	for _, variable := range []string{"HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(variable, "") // This has the old value restored.
		if err := os.Unsetenv(variable); err != nil {
			t.Fatal(err)
		}
	}
	for variable, path := range caches {
		t.Setenv(variable, filepath.Join(root, path))
	}
	return root
}

func warns(r *model.Run, text string) bool {
	return slices.ContainsFunc(r.Warnings, func(warning string) bool { return strings.Contains(warning, text) })
}

func TestNoFileChanges(t *testing.T) {
	script, err := filepath.Abs("testdata/writers.py")
	if err != nil {
		t.Fatal(err)
	}
	everyCache := func(path string) map[string]string {
		return map[string]string{"HF_HOME": path, "TORCH_HOME": path, "XDG_CACHE_HOME": path, "TMPDIR": path}
	}
	type lacking = []system.Feature
	for _, c := range []struct {
		release string
		caches  map[string]string
		hub     string // where that puts torch.hub's folder
		lacks   lacking
		child   string // what becomes of a child program's write, if that is tried
	}{
		{"1.13", map[string]string{"XDG_CACHE_HOME": "cache"}, "cache/torch/hub", lacking{system.Namespaces}, "refusal"},
		{releases[len(releases)-1], everyCache("work"), "work/hub", nil, map[bool]string{true: "copies"}[os.Geteuid() == 0]},
		// This user's overlay cannot rename a folder, so the script is run again with Python's mirror.
		{"1.13", everyCache("."), "hub", lacking{system.Root}, ""},
		{"2.10", everyCache("link"), "work/hub", lacking{system.Root, system.Overlays, system.Seccomp}, "refusal"},
	} {
		system.Without(t, c.lacks, func(t *testing.T) {
			root := enterWorkFolder(t, c.caches)
			for name := range strings.FieldsSeq(`best.pt last.pt log.txt old.pt older.pt scores.npy runs/a.pt moved/a.pt
				u/best.pt u/linked.pt u/hard.pt u/by_descriptor.pt u/other.pt u/cut.pt u/weights.safetensors`) {
				writeFile(t, name, "real")
			}
			writeFile(t, filepath.Join(root, c.hub, "checkpoints", "pretrained.pth"), "real")
			if err := os.Symlink("u", "shortcut"); err != nil {
				t.Fatal(err)
			}
			before := describeTree(t, root)

			f := open(t, c.release, bare, script+" "+c.child)
			run := f.run(trace.Request{})
			f.run(trace.Request{}) // Each run starts from the real files.
			output := f.output()
			if strings.Count(output, "saw its own changes") != 2 || !slices.Contains(run.Trace.Effects.Changed, "best.pt") ||
				!warns(run, "was not kept: ") {
				t.Errorf("warnings %q, output:\n%s", run.Warnings, output)
			}
			if slices.Contains(c.lacks, system.Namespaces) && !warns(run, "refused to let the traced code change u/best.pt") {
				t.Errorf("warnings %q", run.Warnings)
			}
			if _, err := os.Stat(f.Runner.(*model.Tracer).Folder()); err == nil {
				t.Errorf("%s is left behind", f.Runner.(*model.Tracer).Folder())
			}
			if diff := cmp.Diff(before, describeTree(t, root)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDownloadsAreKeptAndReplaceNothing(t *testing.T) {
	system.Without(t, []system.Feature{system.Root}, testDownloads)
	system.Without(t, []system.Feature{system.Root, system.Namespaces}, testDownloads)
}

func testDownloads(t *testing.T) {
	script, err := filepath.Abs("testdata/downloads.py")
	if err != nil {
		t.Fatal(err)
	}
	commit := strings.Repeat("c", 40)
	var fetched atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			http.NotFound(w, r)
			return
		}
		if r.Method == http.MethodGet {
			fetched.Add(1)
		}
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("ETag", `"tag"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("downloaded"))
	}))
	defer server.Close()
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_OFFLINE", "0")
	t.Setenv("HOME", t.TempDir())
	enterWorkFolder(t, map[string]string{"HF_HOME": "work", "TORCH_HOME": "link"})
	writeFile(t, "hub/old.pth", "real")

	f := open(t, "2.10", bare, script)
	// The second run finds two of the four files in the caches.
	for _, want := range []int64{4, 2} {
		f.run(trace.Request{})
		if got := fetched.Swap(0); got != want {
			t.Errorf("%d files were fetched, want %d", got, want)
		}
	}
	for path, want := range map[string]string{
		"hub/models--test--net/snapshots/" + commit + "/weights.bin": "downloaded",
		"hub/models--test--net/refs/main":                            commit,
		"hub/new.pth":                                                "downloaded",
		"hub/old.pth":                                                "real",
		"../data/data.zip":                                           "", // This folder is no cache.
	} {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %.40q, want %q: %v", path, got, want, err)
		}
	}
}

func TestASystemWithNoProtectionIsRefused(t *testing.T) {
	system.Without(t, []system.Feature{system.Namespaces, system.Seccomp}, func(t *testing.T) {
		b := engine.New(engine.Options{Python: testenv.Python(t, "1.13")})
		defer b.Close()
		_, err := model.Open(t.Context(), b, bare, trace.Subject{Script: []string{"testdata/train.py"}}, "")
		if !usererr.IsBad(err) || !strings.Contains(err.Error(), "with --allow-writes --allow-network") {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheOverlayActsLikeRealFiles(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testenv.Python(t, "2.10"), "testdata/random_files.py", "../../python", t.TempDir(), "10")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
