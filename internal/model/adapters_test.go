package model_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
)

// prepareTrainer has a script of testdata/trainers write its data into a new folder, which becomes the working one.
// Each variable is set to an empty folder.
func prepareTrainer(t *testing.T, script string, variables ...string) {
	t.Helper()
	python, folder := testenv.Python(t, "trainers"), t.TempDir()
	for _, name := range variables {
		t.Setenv(name, t.TempDir())
	}
	if output, err := exec.CommandContext(t.Context(), python, "testdata/trainers/"+script, folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv("PATH", filepath.Dir(python)+":/usr/bin:/bin")
	t.Chdir(folder)
}

// wantPlainFit fails a test unless a script ran to its end, and fits with no doubt and no growth.
func wantPlainFit(t *testing.T, run *model.Run, covered string) {
	t.Helper()
	if outcomeOf(run) != "fits" || !run.Coverage.Finished || len(run.Growth) > 0 || !strings.Contains(run.Coverage.Summary, covered) {
		t.Errorf("%q, with the growth %v and the warnings %q", run.Verdict(), run.Growth, run.Warnings)
	}
}

// runWith runs a loaded script again, with more arguments or with others in place of its last ones.
func (f *fixture) runWith(first *model.Run, kept int, arguments ...string) *model.Run {
	f.t.Helper()
	return f.run(trace.Request{Seconds: 600, Script: slices.Concat(first.Trace.Subject.Script[:kept], arguments)})
}

func TestUltralytics(t *testing.T) {
	t.Setenv("YOLO_OFFLINE", "true")
	prepareTrainer(t, "yolo_data.py", "YOLO_CONFIG_DIR")
	f := open(t, "trainers", planned(t, "rtx-3060-12gb"), "yolo train model=small.yaml data=sparse.yaml")
	sparse := f.run(trace.Request{Seconds: 600})
	wantPlainFit(t, sparse, "of 2,500 steps, first and last")
	// One image of the 400 has 3,000 boxes, and the loss pads the whole batch to as many.
	if run := f.runWith(sparse, 3, "data=crowded.yaml", "epochs=1"); run.PeakBytes < sparse.PeakBytes+4*16*3000*6400 {
		t.Errorf("%q, after %q", run.Verdict(), sparse.Verdict())
	}
	if run := f.runWith(sparse, 4, "batch=100", "imgsz=1024", "epochs=1"); len(run.Caught) == 0 || !run.Fails() {
		t.Errorf("it halves a batch that does not fit: %q", run.Verdict())
	}
}

func TestNNUNet(t *testing.T) {
	prepareTrainer(t, "nnunet_data.py", "nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results")
	f := open(t, "trainers", planned(t, "rtx-4090"), "nnUNetv2_train 1 3d_fullres 0")
	usual := f.run(trace.Request{Seconds: 600})
	wantPlainFit(t, usual, "of 250,000 steps, first and last")
	larger := f.runWith(usual, 2, "3d_fullres_bs7", "0")
	if a, b := firstConvolution(usual).Case.Batch, firstConvolution(larger).Case.Batch; a != 2 || b != 7 {
		t.Errorf("the batches are %d and %d", a, b)
	}
	if output := f.output(); strings.Count(output, "Validation complete") != 2 {
		t.Errorf("output:\n%s", output)
	}

	run := open(t, "trainers", planned(t, "rtx-4090"), "nnUNetv2_predict -i scans -o out -d 1 -c 3d_fullres -f 0 -npp 1").
		run(trace.Request{Seconds: 600})
	wantPlainFit(t, run, "")
	// The scan of 256³ takes 64 MiB, and its two classes' scores and their count 32 MiB each.
	if run.PeakBytes < 160*units.MiB || !strings.Contains(strings.Join(run.Warnings, ""), "given only 6") {
		t.Errorf("%q, with the warnings %q", run.Verdict(), run.Warnings)
	}
}

func TestTimm(t *testing.T) {
	f := open(t, "trainers", planned(t, "rtx-4090"), "testdata/trainers/timm_loop.py 8")
	wantPlainFit(t, f.run(trace.Request{Seconds: 600}), "of 1,875,000 steps, first and last")
	if output := f.output(); len(rows(output, "ended")) != 1 {
		t.Errorf("output:\n%s", output)
	}
}
