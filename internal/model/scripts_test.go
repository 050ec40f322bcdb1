package model_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/usererr"
)

func TestAnOrdinaryScriptRunsUnchanged(t *testing.T) {
	for _, release := range oldestAndNewest {
		t.Run(release, func(t *testing.T) {
			f := open(t, release, engine.Spec{Device: "rtx-3090", CuDNN: "none"}, "python testdata/train.py --workers 2 --accumulate 2")
			run := f.run(trace.Request{Steps: 3, Seconds: 600})
			smaller := f.run(trace.Request{Steps: 1, Quiet: true, Changes: trace.Changes{Batch: 2}})
			output := f.output()
			if len(rows(output, "step:")) != run.Steps || !strings.Contains(output, "RTX 3090 23\n") || !strings.Contains(output, "validated epoch 99") {
				t.Errorf("want %d steps and the last epoch's validation, got:\n%s", run.Steps, output)
			}
			if len(run.Growth) > 0 || run.Steps > 15 || len(run.Trace.Doubts()) > 0 || !strings.Contains(run.Coverage.Summary, "of 2,500 steps") {
				t.Errorf("%+v, growth %v, doubts %q", run.Coverage, run.Growth, run.Unchecked)
			}
			for batch, r := range map[int64]*model.Run{8: run, 2: smaller} {
				if l := firstConvolution(r); l.Case.Batch != batch || l.Case.DType != conv.FP16 || l.Module != "Sequential.0" {
					t.Errorf("the first convolution is %s: %v", l.Module, l.Case)
				}
			}
			if _, err := os.Stat("run"); err == nil {
				t.Error("the script's output folder was really made")
			}
		})
	}
}

func TestADistributedGAN(t *testing.T) {
	for _, release := range oldestAndNewest {
		t.Run(release, func(t *testing.T) {
			f := open(t, release, bare, "torchrun --nproc_per_node 4 testdata/gan.py")
			run := f.run(trace.Request{Steps: 3})
			if output := f.output(); len(rows(output, "rank")) != 3 || run.Steps != 3 || len(run.Growth) > 0 {
				t.Errorf("%d steps, growth %v:\n%s", run.Steps, run.Growth, output)
			}
			if !slices.ContainsFunc(run.Unseen, func(u report.Unseen) bool { return u.Name == "torch.distributed" }) {
				t.Errorf("unseen: %v", run.Unseen)
			}
		})
	}
}

func TestDataParallelGivesTheFirstGPUItsShare(t *testing.T) {
	f := openSubject(t, "1.13", bare, trace.Subject{Script: []string{"testdata/data_parallel.py"}, GPUs: 4})
	run := f.run(trace.Request{})
	// A batch of 10 goes to all four GPUs, and then to the two that the script names.
	var shares []int64
	for _, l := range run.Layers {
		if l.Convolution != nil {
			shares = append(shares, l.Case.Batch)
		}
	}
	if output := f.output(); !slices.Equal(shares, []int64{3, 5}) || output != "GPUs 4\ngathered 10\ngathered 10\n" {
		t.Errorf("the first GPU's batches are %v:\n%s", shares, output)
	}
	if !slices.ContainsFunc(run.Unseen, func(u report.Unseen) bool { return u.Name == "DataParallel" }) {
		t.Errorf("unseen: %v", run.Unseen)
	}
}

// nnU-Net keeps its labels in int16.
func TestATargetMayBeInt16(t *testing.T) {
	f := openSubject(t, "1.13", bare, trace.Subject{
		Model: &trace.Name{Source: "torch.nn", Expression: "Conv2d(1, 3, 1)"},
		Loss:  &trace.Name{Source: "torch.nn.functional", Expression: "lambda scores, labels: cross_entropy(scores, labels.long())"},
	})
	tensors := inputs(t, "2x1x64x64", "2x64x64:int16")
	run := f.run(trace.Request{Inputs: tensors[:1], Target: &tensors[1], Train: true})
	if got := run.AtPeak.Of(report.Inputs); got != 2*64*64*(4+2) {
		t.Errorf("the input and the target have %d B", got)
	}
}

func TestAMONAIPipeline(t *testing.T) {
	f := open(t, "2.10", bare, "testdata/monai_train.py")
	run := f.run(trace.Request{Steps: 2, Seconds: 600})
	if output := f.output(); run.Steps > 15 || len(rows(output, "dice")) < 3 || len(run.Trace.Doubts()) > 0 {
		t.Errorf("%+v, doubts %q:\n%s", run.Coverage, run.Unchecked, output)
	}
}

func TestFlagsChangeAScriptFromOutside(t *testing.T) {
	f := open(t, "1.13", bare, "testdata/discriminator.py replicate")
	run := f.run(trace.Request{Steps: 1, Changes: trace.Changes{AMP: conv.FP16, ChannelsLast: true, ZeroPadding: true, Benchmark: true}})
	for _, l := range run.Layers {
		if l.Convolution == nil {
			continue
		}
		if c := l.Case; c.DType != conv.FP16 || c.Layout != conv.ChannelsLast || c.PaddingMode != conv.Zeros || !c.Benchmark {
			t.Errorf("%s is %v", l.Module, c)
		}
	}
	if len(run.Layers) < 5 {
		t.Errorf("%d steps, %d layers", run.Steps, len(run.Layers))
	}
}

func TestEnablingTF32IsRefusedWhereConvolutionsHaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "precision.py")
	const script = `import torch
torch.backends.cudnn.rnn.fp32_precision = "ieee"
torch.nn.Conv2d(1, 1, 1).cuda()(torch.empty(1, 1, 4, 4, device="cuda"))
`
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := open(t, "2.10", bare, path).Run(t.Context(), trace.Request{Changes: trace.Changes{Enable: []string{"tf32"}}})
	if !usererr.IsBad(err) || !strings.HasPrefix(err.Error(), "--enable tf32 changed nothing") {
		t.Errorf("got %v", err)
	}
}
