package model_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
)

// A following runs the scripts of testdata/following.txtar in one Python, in a folder that holds them all.
type following struct {
	*fixture
	folder string
}

func unpackFollowing(t *testing.T) string {
	archive, err := txtar.ParseFile("testdata/following.txtar")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	archive.Files = append(archive.Files, txtar.File{Name: "main.py"})
	if err := txtar.Write(archive, folder); err != nil {
		t.Fatal(err)
	}
	return folder
}

func openFollowing(t *testing.T, release string, target engine.Spec) following {
	folder := unpackFollowing(t)
	return following{open(t, release, target, filepath.Join(folder, "main.py")), folder}
}

func (f following) script(name string) *model.Run {
	f.t.Helper()
	source, err := os.ReadFile(filepath.Join(f.folder, name))
	if err == nil {
		err = os.WriteFile(filepath.Join(f.folder, "main.py"), source, 0o600)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return f.run(trace.Request{})
}

var bare24GiB = engine.Spec{Torch: "none", CuDNN: "none", Memory: 24 * units.GiB}

func TestLabelsAreFollowedAndGuessedSizesAreDoubts(t *testing.T) {
	for _, release := range oldestAndNewest {
		f := openFollowing(t, release, bare24GiB)
		run := f.script("labels.py")
		if run.PeakBytes/(16*600*80000*5*4) != 1 || run.HasUnseen(report.UnseenShape) || run.HasUnseen(report.UnseenValue) {
			t.Errorf("%s: a peak of %d B, with %v", release, run.PeakBytes, run.Unseen)
		}
		for _, name := range []string{
			"count_as_size.py", "count_as_bound.py", "number_as_size.py", "unique.py", "round_trip.py",
			"numpy_search.py", "numpy_index.py", "numpy_count.py", "numpy_values.py",
		} {
			if run := f.script(name); !strings.HasSuffix(fmt.Sprint(run.Unchecked), "was guessed]") {
				t.Errorf("%s, %s: %q", release, name, run.Verdict())
			}
		}
		for _, name := range []string{"mask.py", "numpy_mask.py"} {
			if run := f.script(name); outcomeOf(run) != "fits" {
				t.Errorf("%s, %s: %q", release, name, run.Verdict())
			}
		}
	}
}

// The scripts themselves check how much of the host's memory they took.
func TestWeightsAndCopiesFromTheGPUTakeNoMemory(t *testing.T) {
	for _, release := range releases[:2] {
		f := openFollowing(t, release, bare24GiB)
		if run := f.script("moved_back.py"); run.PeakBytes != 4608*units.MiB {
			t.Errorf("%s: a peak of %d B", release, run.PeakBytes)
		}
		named := open(t, release, bare24GiB, filepath.Join(f.folder, "weights.py:Net"))
		for _, run := range []*model.Run{
			f.script("weights.py"), named.run(trace.Request{Inputs: inputs(t, "1x16384")}),
		} {
			if run.OOM == nil || run.Cause != "The weights do not fit: they alone take 31.00 GiB." {
				t.Errorf("%s: %q", release, run.Verdict())
			}
		}
	}
}

func TestTiedWeightsAreSaved(t *testing.T) {
	if run := openFollowing(t, "2.10", bare).script("tied.py"); run.PeakBytes == 0 {
		t.Error(run.Verdict())
	}
}

// A fold holds 13 GiB, unless it is told otherwise.
func TestChildProcessesAreFollowed(t *testing.T) {
	f := openFollowing(t, "1.13", bare24GiB)
	for _, c := range []struct {
		script, outcome string
		peakGiB         int64
		run             string
	}{
		{"fork_in_turn.py", "fits", 13, "in the child process started at"},
		{"fork_together.py", "oom", 13, "beside 13."},
		{"fork_pool.py", "oom", 30, ""},
		{"fork_too_late.py", "doubt", 0, ""},
		{"spawn_beside.py", "oom", 13, "beside 11."},
		{"program.py", "oom", 30, "in the child process folds.py"},
		{"shell.py", "fits", 13, "in the child process folds"},
		{"one_line.py", "oom", 30, ""},
		{"isolated.py", "doubt", 0, ""},
		{"child_fails.py", "doubt", 0, ""},
		{"loader.py", "fits", 0, ""},
	} {
		run := f.script(c.script)
		if outcomeOf(run) != c.outcome || run.PeakBytes/units.GiB != c.peakGiB || !strings.Contains(run.Run, c.run) {
			t.Errorf("%s: %q of %q, want %s at %d GiB", c.script, run.Verdict(), run.Run, c.outcome, c.peakGiB)
		}
	}
}

func TestAChildThatUsesTheGPUIsADoubtInARehearsal(t *testing.T) {
	t.Parallel()
	f := openFollowing(t, "2.16", engine.Spec{Device: "a100-80gb", Runner: "torch"})
	for _, name := range []string{"fork_once.py", "one_line.py", "bare_child.py"} {
		if run := f.script(name); !strings.Contains(fmt.Sprint(run.Unchecked), "the GPU, and was not followed") {
			t.Errorf("%s: %q", name, run.Verdict())
		}
	}
}

func TestAccelerateLaunchesATracedScriptThatCanBeChanged(t *testing.T) {
	script := filepath.Join(unpackFollowing(t), "accelerated.py")
	launcher := filepath.Join(filepath.Dir(testenv.Python(t, "2.10")), "accelerate")
	f := open(t, "2.10", planned(t, "rtx-4090"), launcher+" launch "+script)
	run := f.run(trace.Request{Changes: trace.Changes{AMP: "fp16"}})
	if outcomeOf(run) != "fits" || !run.Trace.Trains() || firstConvolution(run).Case.DType != "fp16" {
		t.Errorf("%q of %q", run.Verdict(), run.Run)
	}
}
