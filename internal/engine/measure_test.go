package engine_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

func TestMeasuring(t *testing.T) {
	onFakes(t, map[string]func(*rig){
		"the U-Net layer": func(r *rig) {
			got := r.run(unetKeys+"in_channels=62", results.OK)
			planned := r.run(unetKeys+"in_channels=62 device=a100-80gb cudnn=9.10.2", results.OK)
			r.equal("workspace", *got.WorkspaceBytes, int64(6434407152))
			r.equal("plan", []any{got.Algorithm, got.PeakBytes, got.Allocations}, []any{planned.Algorithm, planned.PeakBytes, planned.Allocations})
			r.equal("labels", []any{got.Evidence, got.Target.Runner, got.Target.Device}, []any{results.Measured, results.Text("cudnn"), "fake"})
			held := got.Case.TensorBytes() + *got.WorkspaceBytes
			r.equal("peaks", []int64{*got.HeldPeakBytes, *got.DevicePeakBytes, *got.DeviceIdleBytes}, []int64{held, held + 400*units.MiB, 400 * units.MiB})
			r.equal("env", got.Env.Hardware, results.Hardware{
				GPU: "NVIDIA Fake", RanOn: "cuda:0", Driver: "999.00.01", CUDA: "12.9", SMClockMHz: 1410, MaxSMClockMHz: 1410, MemoryClockMHz: 1593,
			})
			r.equal("TFLOP/s", *got.TFLOPS, got.Case.FLOPs()/got.Time.MedianMS/1e9)
			r.equal("warnings", len(got.Warnings), 0)
		},
		"PyTorch 1.13's 108 GiB is really asked for": func(r *rig) {
			got := r.run(unetKeys+"in_channels=63 torch=1.13", results.OOM)
			r.equal("request", r.Log("refused"), []string{"116433450000"})
			r.equal("labels", []any{got.Evidence, got.Backend, got.Rule.ID, got.Time}, []any{results.Replayed, results.BackendNative, "32-bit-index", (*results.Time)(nil)})
			r.says("the card refused 108.44 GiB for the column buffer", got.Reason)
			r.equal("evidence of a native case that fits", r.run("dtype=bf16 torch=1.13", results.OK).Evidence, results.Replayed)
			r.run("size=1000x1000x1000 batch=1 out_channels=1 kernel=41 torch=1.13", results.OOM) // To the driver, a petabyte is an invalid value.
			r.equal("workers", len(r.Log("context")), 1)
		},
		"a sample has a cold cache and no launch in it": func(r *rig) {
			r.set("ms", 4)
			got := r.run("", results.OK).Time
			r.equal("time", []any{got.MedianMS, *got.LowMS, len(got.SamplesMS), got.Stopped, got.FirstCallMS}, []any{4.0, 4.0, 125, "noise", 3.0})
			r.says("not the bias, padding or layout copies", got.Covers)
			train := r.run("pass=train", results.OK)
			r.equal("a training step", []float64{train.Time.MedianMS, train.Steps[2].Time.MedianMS}, []float64{12, 4})
		},
		"where the stream cannot be held, the launch is in it": func(r *rig) {
			r.set("ms", 30)
			r.set("fault.8", "blocking")
			r.equal("with a call that waits", slices.Max(r.run("", results.OK).Time.SamplesMS), 31.0)
			r.set("no_wait", 1)
			r.with(engine.Options{})
			r.equal("with no support", r.run("out_channels=4", results.OK).Time.MedianMS, 31.0)
		},
		"every plan is timed": func(r *rig) {
			r.with(engine.Options{AllPlans: true, Verify: true})
			first := r.run("", results.OK)
			other := first.Plans[slices.IndexFunc(first.Plans, func(p results.Plan) bool { return !strings.HasPrefix(p.Algorithm, first.Engine()+"{") })]
			engine, _, _ := strings.Cut(other.Algorithm[len("eng"):], "{")
			r.set("fastest", engine)
			r.set("ms", 40)
			for i, plan := range r.run("", results.OK).Plans {
				want := 40.0
				if strings.HasPrefix(plan.Algorithm, "eng"+engine+"{") {
					want = 32
				}
				r.equal(plan.Algorithm, []any{plan.Time.MedianMS, plan.Chosen}, []any{want, i == 0})
			}
			raced := r.run("benchmark=true", results.OK)
			r.equal("cudnn.benchmark's winner", []any{raced.Engine(), raced.Time.MedianMS, raced.Plans[0].Chosen}, []any{"eng" + engine, 32.0, false})

			r.set("fault.8", "sticky")
			r.set("fault_engine", engine)
			for _, plan := range r.run("", results.OK).Plans {
				r.equal(plan.Algorithm+" is lost to its fault", strings.Contains(plan.Reason, "ILLEGAL_ADDRESS"), strings.HasPrefix(plan.Algorithm, "eng"+engine+"{"))
			}
		},
		"benchmark races PyTorch's own candidates": func(r *rig) {
			const layer = "size=8x8x8 in_channels=64 out_channels=32 stride=2 padding=0 dtype=fp16 pass=dgrad benchmark=true "
			r.set("fastest", 23)
			r.equal("the winner in bare cuDNN", new(r.run(layer+"torch=none", results.OK)).Engine(), "eng23")
			r.equal("PyTorch 2.10 takes engine 23", new(r.run(layer, results.OK)).Engine() == "eng23", false)
		},
		"a call of minutes is made only once": func(r *rig) {
			r.set("ms", 200_000)
			got := r.run("", results.OK).Time
			r.equal("samples", got.SamplesMS, []float64{got.FirstCallMS})
		},
		"limits": func(r *rig) {
			r.with(engine.Options{AllPlans: true, MaxTime: 1})
			limited := r.run(hungryKeys+"workspace_limit=0", results.OK)
			r.equal("limited", []any{*limited.WorkspaceBytes, limited.Rule.ID, limited.Time.Stopped}, []any{int64(0), "workspace-limit", "time limit"})
			r.says("above the limit", limited.Plans[0].Reason)
			r.run(unetKeys+"in_channels=62 memory=4GiB", results.OOM)
			r.equal("requests past the user's cap", len(r.Log("refused")), 0)
			r.refuses("memory=100GiB", "more than cuda:0 has")
		},
		"a timeline": func(r *rig) {
			for _, name := range []string{"memory.jsonl", "memory.csv"} {
				path := filepath.Join(r.TempDir(), name)
				r.with(engine.Options{Timeline: path, TimelineInterval: 5 * time.Millisecond})
				records := r.runAll(hungryKeys, hungryKeys+"pass=train")
				series, _, err := timeline.Load(path)
				if err != nil || len(series) != 2 {
					r.Fatalf("%d series, %v", len(series), err)
				}
				for i, s := range series {
					r.says(records[i].Case.String(), s.Run)
					r.equal("start and end", []int64{s.Summary().First.UsedBytes, s.Summary().Last.UsedBytes}, []int64{400 * units.MiB, 400 * units.MiB})
					if peak := s.Summary().Peak.UsedBytes; peak <= 400*units.MiB || peak > *records[i].DevicePeakBytes {
						r.Errorf("the timeline peaks at %d, and the record at %d", peak, *records[i].DevicePeakBytes)
					}
				}
			}
		},
	})
}

func TestMeasuredResultsAreVerified(t *testing.T) {
	var cases []string
	for _, keys := range []string{
		"dtype=fp16", "dtype=bf16", "dtype=fp32 tf32=false", "dtype=fp64", "size=4x5x6 kernel=3x2x1 padding=1x0x2", "size=17 dims=1 stride=2",
		"groups=2 stride=2x3 dilation=2x1", "transposed=true stride=2 output_padding=1 groups=2", "padding_mode=reflect", "padding=same kernel=2x4",
	} {
		for _, layout := range []string{"contiguous", "channels_last"} {
			cases = append(cases, keys+" pass=train layout="+layout)
		}
	}
	verify := func(r *rig, target string) {
		r.with(engine.Options{Verify: true, MaxTime: 1})
		for _, keys := range cases {
			if v := r.run(keys+" "+target, results.OK).Verification; v == nil || !v.Passed {
				r.Errorf("%s: %+v", keys, v)
			}
		}
		r.set("fault.8", "wrong")
		for _, keys := range []string{"pass=fwd dtype=bf16", "pass=dgrad", "pass=wgrad dtype=fp16"} {
			got := r.run(keys+" "+target, results.OK)
			r.equal(keys+" passes with wrong results", got.Verification.Passed, false)
			r.says("WRONG RESULTS", got.Warnings...)
		}
	}
	onFakes(t, map[string]func(*rig){
		"backend API":         func(r *rig) { verify(r, "") },
		"bare":                func(r *rig) { verify(r, "torch=none") },
		"legacy API":          func(r *rig) { verify(r, "api=legacy") },
		"legacy API, cuDNN 8": func(r *rig) { verify(r, "api=legacy torch=2.3 cudnn="+r.CuDNN(r.T, "8.9.7")) },
	})
}

func TestLegacyAPI(t *testing.T) {
	onFakes(t, map[string]func(*rig){
		"every algorithm has a workspace and a time": func(r *rig) {
			var got []string
			for _, p := range r.run("api=legacy dtype=fp16 pass=train", results.OK).Plans {
				got = append(got, fmt.Sprint(p.Pass, " ", p.Algorithm, " ", p.WorkspaceBytes>>20, " ", p.TensorCores, " ", p.Time != nil))
			}
			r.equal("plans", got, []string{
				"fwd IMPLICIT_PRECOMP_GEMM 1 true true", "fwd IMPLICIT_GEMM 0 false true", "fwd FFT 4 false true",
				"dgrad ALGO_1 1 true true", "dgrad ALGO_0 0 false true", "dgrad FFT 2 false true",
				"wgrad ALGO_1 1 true true", "wgrad ALGO_0 0 false true", "wgrad FFT 2 false true",
			})
			r.equal("deterministic plans", len(r.run("api=legacy pass=dgrad deterministic=true", results.OK).Plans), 2)
			r.equal("tensor cores under TF32", r.run("api=legacy", results.OK).TensorCores, (*bool)(nil))
			r.run(unetKeys+"in_channels=64 api=legacy", results.Unsupported)
		},
		"PyTorch 1.13 calls it, and splits a large batch": func(r *rig) {
			r.set("ms", 2)
			got := r.run("torch=1.13 dtype=fp16 batch=37 in_channels=64 size=1024x1024", results.OK) // Nine chunks of 4, and one of 1.
			r.equal("record", []any{got.Algorithm, got.Target.API, got.Time.MedianMS, len(got.Plans)}, []any{results.Text("IMPLICIT_PRECOMP_GEMM"), "", 20.0, 0})
			r.equal("its backend API", r.run("torch=1.13 api=backend", results.OK).Target.API, "backend")
		},
	})
}
