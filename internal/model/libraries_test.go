package model_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

func TestLightningOnFourGPUsReachesItsValidation(t *testing.T) {
	f := open(t, "2.10", bare, "testdata/lightning_fit.py")
	run := f.run(trace.Request{Steps: 3, Seconds: 600})
	steps := rows(f.output(), "step")
	if len(steps) < 3 || len(steps) > 60 || steps[0][0] != "4" || len(rows(f.output(), "ended")) != 1 || len(run.Trace.Doubts()) > 0 {
		t.Errorf("%+v, warnings %q:\n%s", run.Coverage, run.Warnings, f.output())
	}
	if want := lineOf(t, "testdata/lightning_fit.py", "x.repeat"); run.PeakAt.Where != want {
		t.Errorf("the peak is in %v, want %s", run.PeakAt, want)
	}
}

func TestLightningUnfreezesABackboneLate(t *testing.T) {
	f := open(t, "2.10", planned(t, "rtx-4090"), "testdata/lightning_finetuning.py 1000")
	frozen := f.run(trace.Request{Seconds: 600})
	wantPlainFit(t, frozen, "of 10,000 steps, first and last")
	if run := f.runWith(frozen, 1, "37"); run.OOM == nil {
		t.Errorf("%q", run.Verdict())
	}
}

func TestLightningValidatesWithinAnEpochAndRanksItsCheckpoints(t *testing.T) {
	f := open(t, "2.10", planned(t, "rtx-4090"), "testdata/lightning_checkpoints.py")
	wantPlainFit(t, f.run(trace.Request{Seconds: 600}), "of 9,400 steps, first and last")
}

func TestAMONAIWorkflowRunsOnIgnite(t *testing.T) {
	f := open(t, "2.10", planned(t, "rtx-4090"), "testdata/monai_workflow.py 1")
	usual := f.run(trace.Request{Seconds: 600})
	wantPlainFit(t, usual, "of 2,000 steps, first and last")
	if run := f.runWith(usual, 1, "4096"); run.OOM == nil || run.OOM.Where != lineOf(t, "testdata/monai_workflow.py", "x.repeat") {
		t.Errorf("%q", run.Verdict())
	}
}

func TestHuggingFacesTrainerEvaluatesAndSaves(t *testing.T) {
	f := open(t, "2.10", planned(t, "rtx-3060-12gb"), "testdata/hf_trainer.py 1")
	run := f.run(trace.Request{Seconds: 600})
	if outcomeOf(run) != "fits" || !strings.Contains(run.Coverage.Summary, "of 4,000 steps, first and last") ||
		!strings.Contains(strings.Join(run.Warnings, ""), "checkpoint-1000") {
		t.Errorf("%q, warnings %q", run.Verdict(), run.Warnings)
	}
	// An epoch's last step has fewer batches, and made-up scores must not end the run.
	if run = f.runWith(run, 1, "1", "3"); outcomeOf(run) != "fits" || !strings.Contains(run.Coverage.Summary, "of 4,000 steps, first and last") {
		t.Errorf("%q, warnings %q", run.Verdict(), run.Warnings)
	}
	// Evaluation gathers 128 MiB a batch, for 50 batches, and copies all of it each time.
	run = f.run(trace.Request{Seconds: 600, Script: []string{"testdata/hf_trainer.py", "4194304"}})
	if run.OOM == nil || run.OOM.Operator != "cat" || run.PeakBytes < 100*128*units.MiB || len(run.Growth) == 0 {
		t.Errorf("%q, growth %v", run.Verdict(), run.Growth)
	}
	if output := f.output(); len(rows(output, "ended")) != 3 || len(rows(output, "evaluated")) < 6 {
		t.Errorf("output:\n%s", output)
	}
}

func TestMONAIsSlidingWindowRunsOutAfterItsLoop(t *testing.T) {
	run := open(t, "2.10", planned(t, "rtx-4090"), "testdata/sliding_window.py").run(trace.Request{})
	if run.OOM == nil || run.OOM.Where != lineOf(t, "testdata/sliding_window.py", "softmax") || run.Peak() != "29.88 GiB" {
		t.Errorf("%q", run.Verdict())
	}
	if inputs := run.AtPeak.Of(report.Inputs); inputs != 600*units.MiB {
		t.Errorf("the inputs have %d bytes; the buffer for the output is none of them", inputs)
	}
}

func TestADiffusersVAEDecodes(t *testing.T) {
	f := open(t, "2.10", bare, "diffusers:AutoencoderKLWan(base_dim=8,num_res_blocks=1).decode")
	run := f.run(trace.Request{Inputs: inputs(t, "1x16x4x90x160"), DType: conv.BF16})
	isLast := func(l *report.Layer) bool {
		return l.Module == "decoder.conv_out" && l.Convolution != nil && strings.HasSuffix(l.Case.Size.String(), "722x1282")
	}
	if !slices.ContainsFunc(run.Layers, isLast) || len(run.Growth) > 0 || !run.Coverage.Finished {
		t.Errorf("%q; %d layers, growth %v", run.Verdict(), len(run.Layers), run.Growth)
	}
}
