package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

const pointwise = "torch=2.10 dtype=fp16 batch=256 in_channels=64 out_channels=256 size=56x56 kernel=1 "

func TestEnginesThatUseCuBLASLtAreRanked(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2", "9.20")
	const onA3090 = "device=rtx-3090 torch=2.10 dtype=fp16 bias=false batch=8 out_channels=256 size=112x112 kernel=1 "
	for _, c := range []struct {
		settings, engine string
		workspace        int64
	}{
		{pointwise, "eng58", 0},
		{pointwise + "cudnn=9.20", "eng58", 0},
		{onA3090 + "in_channels=128", "eng58", 0},
		{onA3090 + "in_channels=256", "eng58", 0},
		{"torch=2.10 batch=64 in_channels=512 out_channels=32 size=64x64 kernel=5 padding=2 pass=wgrad", "eng18", 4668260352},
	} {
		r := planOne(t, b, c.settings)
		if r.Engine() != c.engine || *r.WorkspaceBytes != c.workspace || !slices.Equal(r.WarningCodes, []string{"cublaslt-scratch"}) {
			t.Errorf("%s: %s with %d bytes, and the warnings %q", c.settings, r.Algorithm, *r.WorkspaceBytes, r.WarningCodes)
		}
	}
	if r := planOne(t, b, unetLayer+"torch=2.10"); len(r.Warnings) > 0 || r.Env.Planning != results.PlanningMethod {
		t.Errorf("a plan with no cuBLASLt has the warnings %q, and the method %d", r.Warnings, r.Env.Planning)
	}
}

func TestKnownFaultsAreWarnedOf(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2", "9.20", "9.28")
	const video = "device=h100 dtype=bf16 in_channels=16 out_channels=16 size=124x1282x722 kernel=1x3x3 "
	const wide = "torch=2.1.2 dtype=fp16 out_channels=1 size=2048x2048 kernel=3 padding=1 "
	const strided = "torch=2.3 dtype=bf16 in_channels=128 out_channels=128 size=513x513 kernel=3 stride=2 "
	for settings, want := range map[string]string{
		video + "torch=2.8":                                 "engine-23-forward",
		video + "torch=none cudnn=9.10.2":                   "engine-23-forward",
		video + "torch=2.10":                                "", // Its errata pass over the engine.
		video + "torch=2.8 cudnn=9.20":                      "",
		pointwise + "device=rtx-5090 cudnn=9.28":            "engine-58-forward",
		pointwise + "device=rtx-5090 cudnn=9.28 torch=2.16": "",
		wide + "in_channels=514":                            "slow-conv2d-index",
		wide + "in_channels=512":                            "",
		strided + "batch=64":                                "cudnn-8-wide-batch",
		strided + "batch=63":                                "",
	} {
		r := planOne(t, b, settings)
		if strings.Join(r.Faults, " ") != want || slices.Contains(r.WarningCodes, "known-fault") != (want != "") {
			t.Errorf("%s: %s has the faults %q and the warnings %q, want %q", settings, r.Algorithm, r.Faults, r.Warnings, want)
		}
	}
}

func TestWithCuDNNOffPyTorchRunsItsOwnKernel(t *testing.T) {
	b := planning(t, engine.Options{})
	r := planOne(t, b, unetLayer+"torch=2.10 cudnn=OFF")
	if r.Target.CuDNN != "off" || r.Get("rule") != "cudnn-disabled" || *r.WorkspaceBytes != 62*27*34225000*2 || len(r.Doubts()) > 0 {
		t.Errorf("%+v", r)
	}
	if _, err := b.Open(t.Context(), job(t, "torch=none cudnn=off").Spec); !usererr.IsBad(err) {
		t.Errorf("bare cuDNN with cuDNN off: %v", err)
	}
}

func TestACardThatTheTargetsCuDNNDroppedIsInDoubt(t *testing.T) {
	r := planOne(t, planning(t, engine.Options{}, "9.10.2"),
		"device=v100 torch=2.11 dtype=fp16 batch=1024 in_channels=3 out_channels=1152 size=2x16x16 kernel=2x16x16 stride=2x16x16")
	if doubts := r.Doubts(); len(doubts) == 0 || !strings.Contains(doubts[0], "dropped in 9.11") {
		t.Errorf("doubts: %q", doubts)
	}
}

// Within one process, cuDNN gives a card other plans once it has planned a 1x1 layer for another.
func TestOneCardDoesNotChangeAnothersPlans(t *testing.T) {
	plansAfter := func(first string) (plans []string) {
		b := planning(t, engine.Options{Jobs: 1}, "9.20")
		for _, device := range []string{first, "h100"} {
			plans = nil
			for _, pass := range []string{"dgrad", "fwd", "wgrad"} {
				for _, kernel := range []string{"1", "3", "5"} {
					r := planOne(t, b, "torch=none cudnn=9.20 dtype=fp16 batch=32 in_channels=64 out_channels=128 size=56x56 "+
						"layout=channels_last device="+device+" pass="+pass+" kernel="+kernel)
					plans = append(plans, string(r.Algorithm))
				}
			}
		}
		return plans
	}
	if alone, second := plansAfter("h100"), plansAfter("t4"); !slices.Equal(alone, second) {
		t.Errorf("an H100 gets\n%q\nbut after a T4\n%q", alone, second)
	}
}
