package model_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

// A following runs the scripts of testdata/following.txtar in one Python, in a folder that holds them all.
type following struct {
	*fixture
	folder string
}

func openFollowing(t *testing.T, release string, target engine.Spec) following {
	archive, err := txtar.ParseFile("testdata/following.txtar")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	archive.Files = append(archive.Files, txtar.File{Name: "main.py"})
	if err := txtar.Write(archive, folder); err != nil {
		t.Fatal(err)
	}
	return following{open(t, release, target, filepath.Join(folder, "main.py")), folder}
}

func (f following) script(name string, r trace.Request) *model.Run {
	f.t.Helper()
	source, err := os.ReadFile(filepath.Join(f.folder, name))
	if err == nil {
		err = os.WriteFile(filepath.Join(f.folder, "main.py"), source, 0o600)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return f.run(r)
}

var bare24GiB = engine.Spec{Torch: "none", CuDNN: "none", Memory: 24 * units.GiB}

func TestLabelsAreFollowedAndGuessedSizesNamed(t *testing.T) {
	for _, release := range oldestAndNewest {
		f := openFollowing(t, release, bare24GiB)
		run := f.script("labels.py", trace.Request{})
		if run.PeakBytes/(16*600*80000*5*4) != 1 || run.HasUnseen(report.UnseenShape) || run.HasUnseen(report.UnseenValue) {
			t.Errorf("%s: a peak of %d B, with %v", release, run.PeakBytes, run.Unseen)
		}
		for _, name := range []string{"count_as_size.py", "unique.py", "round_trip.py"} {
			if run := f.script(name, trace.Request{}); !run.HasUnseen(report.UnseenShape) {
				t.Errorf("%s, %s: %q, with %v", release, name, run.Verdict(), run.Unseen)
			}
		}
	}
}

// The scripts themselves check how much of the host's memory they took.
func TestWeightsAndCopiesFromTheGPUTakeNoMemory(t *testing.T) {
	for _, release := range releases[:2] {
		f := openFollowing(t, release, bare24GiB)
		if run := f.script("moved_back.py", trace.Request{}); run.PeakBytes != 4608*units.MiB {
			t.Errorf("%s: a peak of %d B", release, run.PeakBytes)
		}
		named := open(t, release, bare24GiB, filepath.Join(f.folder, "weights.py:Net"))
		for _, run := range []*model.Run{
			f.script("weights.py", trace.Request{}), named.run(trace.Request{Inputs: inputs(t, "1x16384")}),
		} {
			if run.OOM == nil || run.AtPeak.Of(report.Parameters)/units.GiB != 31 {
				t.Errorf("%s: %q", release, run.Verdict())
			}
		}
	}
}

func TestTiedWeightsAreSaved(t *testing.T) {
	if run := openFollowing(t, "2.10", bare).script("tied.py", trace.Request{}); run.PeakBytes == 0 {
		t.Error(run.Verdict())
	}
}
