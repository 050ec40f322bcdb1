package model_test

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// small has about 1 GiB usable.
var small = engine.Spec{Torch: "2.10", CuDNN: "none", Memory: 1560 * units.MiB}

func TestWhatFollowsALoopIsReached(t *testing.T) {
	for name, mebibytes := range map[string]int64{"late": 900, "fed": 100, "folds": 100, "windows": 100} {
		t.Run(name, func(t *testing.T) {
			f := open(t, "1.13", bare, "testdata/loops.py "+name)
			run := f.run(trace.Request{})
			if len(run.Trace.Doubts()) > 0 || run.PeakBytes/units.MiB != mebibytes || len(rows(f.output(), "ended")) != 1 {
				t.Errorf("%q:\n%s", run.Verdict(), f.output())
			}
		})
	}
}

func TestTheTimeLimitIsInTheVerdict(t *testing.T) {
	run := open(t, "1.13", planned(t, "l4"), "testdata/loops.py serves").run(trace.Request{Seconds: 0.2})
	want := "since the script stopped at the time limit of 0.2 s; the trace did not reach " +
		lineOf(t, "testdata/loops.py", "validate(200)")
	if run.Coverage.Finished || !strings.Contains(run.Verdict()[0], want) {
		t.Errorf("%+v: %q", run.Coverage, run.Verdict())
	}
}

func TestAFlagThatChangesNothingIsRefused(t *testing.T) {
	f := open(t, "1.13", bare, "testdata/loops.py folds")
	for flag, changes := range map[string]trace.Changes{
		"--batch 1000": {Batch: 1000}, "--layout": {ChannelsLast: true}, "--padding-mode": {ZeroPadding: true},
	} {
		_, err := f.Run(t.Context(), trace.Request{Steps: 1, Changes: changes})
		if !usererr.IsBad(err) || !strings.HasPrefix(err.Error(), flag+" changed nothing") {
			t.Errorf("%s: %v", flag, err)
		}
	}
	f = open(t, "1.13", bare, "testdata/loops.py late")
	if batch := firstConvolution(f.run(trace.Request{Steps: 1, Changes: trace.Changes{Batch: 50}})).Case.Batch; batch != 50 {
		t.Errorf("a larger batch of 50 gives %d", batch)
	}
	if _, err := f.Run(t.Context(), trace.Request{Steps: 1, Changes: trace.Changes{Batch: 101}}); !usererr.IsBad(err) {
		t.Errorf("a batch larger than the data: %v", err)
	}
}

func TestOutOfMemoryIsRaisedWhereItIsCaught(t *testing.T) {
	f := open(t, "1.13", small, "testdata/loops.py tiles")
	run := f.run(trace.Request{})
	if !strings.HasPrefix(run.Verdict()[0], "Runs out of memory at") || *run.Fits || run.PeakBytes/units.MiB != 100 ||
		len(run.Caught) != 2 || run.Caught[0].RequestedBytes != 4000*units.MiB || f.output() != "caught True\ncaught True\n" {
		t.Errorf("%q, caught %+v:\n%s", run.Verdict(), run.Caught, f.output())
	}
	run = open(t, "1.13", small, "testdata/loops.py gives_up").run(trace.Request{})
	if run.OOM == nil || len(run.Caught) > 0 || run.PeakBytes/units.MiB != 5000 {
		t.Errorf("code that does not recover: %q", run.Verdict())
	}
}

func TestTheAllocatorIsSetByTheScriptOrItsEnvironment(t *testing.T) {
	const expandable = "expandable_segments:True"
	for _, c := range []struct{ flag, environment, script, want string }{
		{environment: expandable, want: expandable},
		{environment: "max_split_size_mb:1000", script: "PYTORCH_CUDA_ALLOC_CONF=expandable_segments/True", want: expandable},
		{flag: "expandable_segments:False", environment: expandable, want: "expandable_segments:False"},
	} {
		t.Setenv("PYTORCH_CUDA_ALLOC_CONF", c.environment)
		target := small
		target.Allocator = c.flag
		run := open(t, "1.13", target, "testdata/fragments.py "+c.script).run(trace.Request{})
		if run.Target.Allocator != c.want || *run.Fits != (c.want == expandable) {
			t.Errorf("%+v: under %q, %q", c, run.Target.Allocator, run.Verdict())
		}
	}
}

func TestOperatorsAreRefusedByRelease(t *testing.T) {
	for release, cases := range map[string]map[string]string{
		"2.5.1": {"1x256x8x360x640": "upsample_nearest3d", "1x3x121x2160x3840": "reflection_pad3d"},
		"2.10":  {"1x256x8x360x640": "", "32x64x512x512": "upsample_bilinear2d", "31x64x512x512": ""},
	} {
		f := open(t, "2.10", engine.Spec{Torch: release, CuDNN: "none"}, "testdata/operators.py:by_channels")
		for shape, want := range cases {
			run := f.run(trace.Request{Inputs: inputs(t, shape), DType: conv.FP16, Changes: trace.Changes{ChannelsLast: true}})
			got := ""
			if run.Refused != nil {
				got = run.Refused.Operator
			}
			if got != want || *run.Fits != (want == "") || strings.HasPrefix(run.Verdict()[0], "Cannot run") == *run.Fits {
				t.Errorf("%s under %s: %q, want a refusal of %q", shape, release, run.Verdict(), want)
			}
		}
	}
}

func TestADirectCallGoesToCuDNN(t *testing.T) {
	target := planned(t, "a100-80gb")
	target.Torch = "2.9.1" // It keeps this layer from cuDNN.
	f := open(t, "1.13", target, "testdata/operators.py:by_channels")
	l := firstConvolution(f.run(trace.Request{Inputs: inputs(t, "1x96x6x482x834"), DType: conv.BF16}))
	if l.Backend == results.BackendNative || l.WorkspaceBytes == nil {
		t.Errorf("%+v", l.Convolution)
	}
}
