package model

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// small has about 1 GiB usable.
var small = engine.Spec{Torch: "2.10", CuDNN: "none", Memory: 1560 * units.MiB}

func TestWhatFollowsALoopIsReached(t *testing.T) {
	for name, unreached := range map[string]string{"late": "validate(900)", "fed": "", "folds": "", "windows": ""} {
		t.Run(name, func(t *testing.T) {
			f := open(t, "1.13", bare, "testdata/loops.py "+name)
			report := f.run(Request{})
			var want []string
			if unreached != "" {
				want = append(want, lineOf(t, "testdata/loops.py", unreached))
			}
			if !report.Coverage.Finished || !slices.Equal(report.Coverage.Unreached, want) || len(rows(f.output(), "ended")) != 1 {
				t.Errorf("coverage %+v, want all but %q:\n%s", report.Coverage, want, f.output())
			}
			if report.PeakBytes/units.MiB != 100 || len(report.Growth) > 0 {
				t.Errorf("the peak is %d, and growth %v", report.PeakBytes, report.Growth)
			}
		})
	}
}

func TestTheTimeLimitIsInTheVerdict(t *testing.T) {
	report := open(t, "1.13", planned(t, "l4"), "testdata/loops.py serves").run(Request{Seconds: 0.2})
	want := "since the script stopped at the time limit of 0.2 s; the trace did not reach " +
		lineOf(t, "testdata/loops.py", "validate(200)")
	if report.Coverage.Finished || !strings.Contains(report.Verdict()[0], want) {
		t.Errorf("%+v: %q", report.Coverage, report.Verdict())
	}
}

func TestAFlagThatChangesNothingIsRefused(t *testing.T) {
	f := open(t, "1.13", bare, "testdata/loops.py folds")
	for flag, changes := range map[string]Changes{
		"--batch 1000": {Batch: 1000}, "--layout": {ChannelsLast: true}, "--padding-mode": {ZeroPadding: true},
	} {
		_, err := f.Run(t.Context(), Request{Steps: 1, Changes: changes})
		if !usererr.IsBad(err) || !strings.HasPrefix(err.Error(), flag+" changed nothing") {
			t.Errorf("%s: %v", flag, err)
		}
	}
	f = open(t, "1.13", bare, "testdata/loops.py late")
	if batch := firstConvolution(f.run(Request{Steps: 1, Changes: Changes{Batch: 50}})).Case.Batch; batch != 50 {
		t.Errorf("a larger batch of 50 gives %d", batch)
	}
	if _, err := f.Run(t.Context(), Request{Steps: 1, Changes: Changes{Batch: 101}}); !usererr.IsBad(err) {
		t.Errorf("a batch larger than the data: %v", err)
	}
}

func TestOutOfMemoryIsRaisedWhereItIsCaught(t *testing.T) {
	f := open(t, "1.13", small, "testdata/loops.py tiles")
	report := f.run(Request{})
	if !strings.HasPrefix(report.Verdict()[0], "Fits after catching") || report.PeakBytes/units.MiB != 100 ||
		len(report.Caught) != 2 || report.Caught[0].RequestedBytes != 4000*units.MiB || f.output() != "caught True\ncaught True\n" {
		t.Errorf("%q, caught %+v:\n%s", report.Verdict(), report.Caught, f.output())
	}
	report = open(t, "1.13", small, "testdata/loops.py gives_up").run(Request{})
	if report.OOM == nil || len(report.Caught) > 0 || report.PeakBytes/units.MiB != 5000 {
		t.Errorf("code that does not recover: %q", report.Verdict())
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
		report := open(t, "1.13", target, "testdata/fragments.py "+c.script).run(Request{})
		if report.Target.Allocator != c.want || *report.Fits != (c.want == expandable) {
			t.Errorf("%+v: under %q, %q", c, report.Target.Allocator, report.Verdict())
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
			report := f.run(Request{Inputs: inputs(t, shape), DType: conv.FP16, Changes: Changes{ChannelsLast: true}})
			got := ""
			if report.Refused != nil {
				got = report.Refused.Operator
			}
			if got != want || *report.Fits != (want == "") || strings.HasPrefix(report.Verdict()[0], "Cannot run") == *report.Fits {
				t.Errorf("%s under %s: %q, want a refusal of %q", shape, release, report.Verdict(), want)
			}
		}
	}
}

func TestADirectCallGoesToCuDNN(t *testing.T) {
	target := planned(t, "a100-80gb")
	target.Torch = "2.9.1" // It keeps this layer from cuDNN.
	f := open(t, "1.13", target, "testdata/operators.py:by_channels")
	l := firstConvolution(f.run(Request{Inputs: inputs(t, "1x96x6x482x834"), DType: conv.BF16}))
	if l.Backend == results.BackendNative || l.WorkspaceBytes == nil {
		t.Errorf("%+v", l.Convolution)
	}
}

func TestACloseFitSaysSo(t *testing.T) {
	report := Report{Fits: new(true), PeakBytes: 22980 * units.MiB, UsableBytes: 23100 * units.MiB}
	report.Close = report.isClose()
	if verdict := report.Verdict(); !strings.HasPrefix(verdict[0], "Fits narrowly") || !strings.Contains(verdict[1], "120.00 MiB") {
		t.Errorf("%q", verdict)
	}
}

func TestAnInstalledCommandIsFoundOnThePath(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	for name, text := range map[string]string{"train": "#!/opt/env/bin/python3.12\n", "launch": "#!/bin/sh\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	s, err := ParseScript([]string{"train", "3d"})
	if err != nil || s.Python != "/opt/env/bin/python3.12" || !slices.Equal(s.Script, []string{filepath.Join(folder, "train"), "3d"}) {
		t.Errorf("%+v, %v", s, err)
	}
	if _, err = ParseScript([]string{"launch"}); !usererr.IsBad(err) {
		t.Errorf("a shell script: %v", err)
	}
}
