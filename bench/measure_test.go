package bench_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/gputest"
	"github.com/convcliff/convcliff/internal/testenv"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Keys over those of the small layer that rig.run starts from.
const (
	unetKeys  = "size=370x370x250 batch=1 out_channels=32 dtype=fp16 "
	hungryKey = "size=128x128x64 in_channels=32 out_channels=32 dtype=fp16 " // Its first plan has a workspace of 256 MiB.
)

// A rig is a measuring bench on a stand-in machine.
type rig struct {
	*gputest.Machine
	*testing.T
	bench  *bench.Bench
	prefix string
}

// onStandIns runs each test with a bench of its own, on one machine with cuDNN 9.10.2.
func onStandIns(t *testing.T, tests map[string]func(*rig)) {
	m := gputest.Use(t)
	prefix := m.CuDNN(t, "9.10.2")
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			defer m.Reset(t)
			r := &rig{Machine: m, T: t, prefix: prefix}
			r.with(bench.Options{})
			test(r)
		})
	}
}

func (r *rig) with(o bench.Options) {
	o.Python, o.Measure = "none", true
	r.bench = bench.New(o)
	r.Cleanup(r.bench.Close)
}

func (r *rig) set(key string, value any) { r.Set(r.T, key, value) }

func (r *rig) job(settings string) bench.Job {
	r.Helper()
	job := bench.Job{Case: conv.Default(), Target: bench.Target{Device: "cuda:0", Torch: "2.10", CuDNN: r.prefix}}
	for setting := range strings.FieldsSeq("batch=2 in_channels=4 out_channels=8 size=9x10 kernel=3 padding=1 " + settings) {
		key, value, _ := strings.Cut(setting, "=")
		set := job.Case.Set
		if slices.Contains(bench.TargetKeys(), key) {
			set = job.Target.Set
		}
		if err := set(key, value); err != nil {
			r.Fatal(err)
		}
	}
	return job
}

func (r *rig) run(settings string, want results.Status) results.Record {
	r.Helper()
	job := r.job(settings)
	record, err := r.bench.Run(r.Context(), job.Case, job.Target)
	if err != nil || record.Status != want {
		r.Fatalf("%s: status %q (%s), error %v; want %s", settings, record.Status, record.Reason, err, want)
	}
	return record
}

func (r *rig) runAll(settings ...string) (records []results.Record) {
	r.Helper()
	var jobs []bench.Job
	for _, s := range settings {
		jobs = append(jobs, r.job(s))
	}
	err := r.bench.RunAll(r.Context(), slices.Values(jobs), func(some []results.Record) error {
		if records = append(records, some...); len(some) != 1 {
			return errors.New("measured records came in a batch")
		}
		return nil
	})
	if err != nil {
		r.Fatal(err)
	}
	return records
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) says(text string, lines ...string) {
	r.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), text) {
		r.Errorf("%q is not in %q", text, lines)
	}
}

func (r *rig) refuses(settings, text string) {
	r.Helper()
	_, err := r.bench.Resolve(r.Context(), r.job(settings).Target)
	r.says(text, fmt.Sprint(err))
}

func TestMeasuring(t *testing.T) {
	onStandIns(t, map[string]func(*rig){
		"the U-Net layer": func(r *rig) {
			got := r.run(unetKeys+"in_channels=62", results.OK)
			planned := r.run(unetKeys+"in_channels=62 device=a100-80gb cudnn=9.10.2", results.OK)
			r.equal("workspace", *got.WorkspaceBytes, int64(6434407152))
			r.equal("plan", []any{got.Algorithm, got.PeakBytes, got.Allocations}, []any{planned.Algorithm, planned.PeakBytes, planned.Allocations})
			r.equal("labels", []any{got.Evidence, got.Target.Runner, got.Target.Device}, []any{results.Measured, results.Text("cudnn"), "stand-in"})
			held := got.Case.TensorBytes() + *got.WorkspaceBytes
			r.equal("peaks", []int64{*got.HeldPeakBytes, *got.DevicePeakBytes, *got.DeviceIdleBytes}, []int64{held, held + 400*units.MiB, 400 * units.MiB})
			r.equal("env", got.Env.Hardware, results.Hardware{
				GPU: "NVIDIA Stand-in", RanOn: "cuda:0", Driver: "999.00.01", CUDA: "12.9", SMClockMHz: 1410, MaxSMClockMHz: 1410, MemoryClockMHz: 1593,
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
			r.with(bench.Options{})
			r.equal("with no support", r.run("out_channels=4", results.OK).Time.MedianMS, 31.0)
		},
		"every plan is timed": func(r *rig) {
			r.with(bench.Options{AllPlans: true, Verify: true})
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
		"limits": func(r *rig) {
			r.with(bench.Options{AllPlans: true, MaxTime: 1})
			limited := r.run(hungryKey+"workspace_limit=0", results.OK)
			r.equal("limited", []any{*limited.WorkspaceBytes, limited.Rule.ID, limited.Time.Stopped}, []any{int64(0), "workspace-limit", "time limit"})
			r.says("above the limit", limited.Plans[0].Reason)
			r.run(unetKeys+"in_channels=62 memory=4GiB", results.OOM)
			r.equal("requests past the user's cap", len(r.Log("refused")), 0)
			r.refuses("memory=100GiB", "more than cuda:0 has")
		},
		"a timeline": func(r *rig) {
			for _, name := range []string{"memory.jsonl", "memory.csv"} {
				path := filepath.Join(r.TempDir(), name)
				r.with(bench.Options{Timeline: path, TimelineInterval: 5 * time.Millisecond})
				records := r.runAll(hungryKey, hungryKey+"pass=train")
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
		r.with(bench.Options{Verify: true, MaxTime: 1})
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
	onStandIns(t, map[string]func(*rig){
		"backend API":         func(r *rig) { verify(r, "") },
		"bare":                func(r *rig) { verify(r, "torch=none") },
		"legacy API":          func(r *rig) { verify(r, "api=legacy") },
		"legacy API, cuDNN 8": func(r *rig) { verify(r, "api=legacy torch=2.3 cudnn="+r.CuDNN(r.T, "8.9.7")) },
	})
}

func TestLegacyAPI(t *testing.T) {
	onStandIns(t, map[string]func(*rig){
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

func TestFaultsOnTheGPU(t *testing.T) {
	onStandIns(t, map[string]func(*rig){
		"each costs one case, and its worker": func(r *rig) {
			r.with(bench.Options{Timeout: 2 * time.Second})
			r.set("fault.5", "sticky")
			r.set("fault.6", "hang")
			r.set("fault.7", "crash")
			records := r.runAll("out_channels=5", "", "out_channels=6", "out_channels=7", "groups=3", "")
			var got []results.Status
			for _, record := range records {
				got = append(got, record.Status)
			}
			r.equal("statuses", got, []results.Status{results.Crashed, results.OK, results.Timeout, results.Crashed, results.Invalid, results.OK})
			r.says("for fwd: CUDA cannot finish its work: CUDA_ERROR_ILLEGAL_ADDRESS", records[0].Reason)
			r.says("for fwd: no answer in 2s", records[2].Reason)
			r.says("SIGSEGV", records[3].Reason)
			r.equal("workers", len(r.Log("context")), 4)
		},
		"a plan that cuDNN refuses is passed over": func(r *rig) {
			first := r.run("", results.OK)
			r.set("fault.8", "refuse")
			r.run("", results.Unsupported)
			r.set("fault_engine", strings.TrimPrefix(first.Engine(), "eng"))
			got := r.run("", results.OK)
			r.equal("it takes the same engine", got.Engine() == first.Engine(), false)
			r.says(string(first.Algorithm)+" was passed over: execute the plan: CUDNN_STATUS_NOT_SUPPORTED", got.Warnings...)
		},
		"memory that seemed free is refused": func(r *rig) {
			r.set("withheld", 85100068864-800*units.MiB) // It leaves room for the tensors, and not for the workspace.
			got := r.run(hungryKey, results.OK)
			r.says("the card refused its workspace of 256", got.Warnings...)
			r.equal("bare cuDNN's failure", r.run(hungryKey+"torch=none", results.OOM).Failure.Allocation, "workspace")
			r.equal("a tensor's failure", r.run(hungryKey+"batch=4", results.OOM).Failure.Allocation, "output")
			r.equal("workers", len(r.Log("context")), 1)
		},
		"a throttled, shared card": func(r *rig) {
			r.set("clock.0", 705)
			r.set("reasons.0", 0x25)
			r.set("processes.0", 3)
			got := r.run("", results.OK)
			r.equal("seen", []any{got.Env.SMClockMHz, got.Throttling, *got.OtherProcesses}, []any{705, []string{"power_cap", "thermal"}, 2})
			r.says("held down while timing: power_cap, thermal", got.Warnings...)
			r.says("other processes", got.Warnings...)
		},
		"no NVML": func(r *rig) {
			r.set("init", 9)
			got := r.run("", results.OK)
			r.equal("the device's peak", got.DevicePeakBytes, (*int64)(nil))
			r.says("clocks and its timeline are unknown", got.Warnings...)
		},
		"a driver that cannot run the cuDNN": func(r *rig) {
			r.set("cuda", 11080)
			r.refuses("", "is built for CUDA 12, and the driver supports only CUDA 11.8")
			r.refuses("cudnn="+testenv.CuDNN(r.T, "9.20"), "is built for CUDA 13")
			r.refuses("cudnn=installed", "no installed cuDNN runs on this card and driver")
			r.equal("contexts", len(r.Log("context")), 0)
		},
		"cancelling ends a hung case": func(r *rig) {
			r.run("", results.OK)
			r.set("fault.8", "hang")
			ctx, cancel := context.WithTimeout(r.Context(), 100*time.Millisecond)
			defer cancel()
			err := r.bench.RunAll(ctx, slices.Values([]bench.Job{r.job(""), r.job(""), r.job("")}), func([]results.Record) error { return errors.New("a record") })
			r.equal("it was cancelled", errors.Is(err, context.DeadlineExceeded), true)
		},
	})
}

func TestSeveralGPUs(t *testing.T) {
	onStandIns(t, map[string]func(*rig){
		"they share the cases, and NVML is matched by UUID": func(r *rig) {
			r.set("gpus", 2)
			r.set("clock.0", 900) // NVML's first card is CUDA's second.
			var cases []string
			for channels := range 12 {
				cases = append(cases, fmt.Sprint("device=cuda:all in_channels=", channels+1))
			}
			clocks := map[string]int{}
			for i, record := range r.runAll(cases...) {
				r.equal("order", record.Case.InChannels, int64(i+1))
				clocks[record.Env.RanOn] = record.Env.SMClockMHz
			}
			r.equal("clocks", clocks, map[string]int{"cuda:0": 1410, "cuda:1": 900})
			r.equal("workers", len(r.Log("context")), 2)
		},
		"CUDA_VISIBLE_DEVICES": func(r *rig) {
			r.set("gpus", 3)
			r.set("clock.0", 900)
			r.Setenv("CUDA_VISIBLE_DEVICES", "2")
			r.equal("the card's clock", r.run("", results.OK).Env.SMClockMHz, 900)
			r.refuses("device=cuda:2", "there is no cuda:2; the last GPU is cuda:0, since those of CUDA_VISIBLE_DEVICES=2")
		},
		"one pool has one model": func(r *rig) {
			r.set("gpus", 2)
			r.set("name.0", "NVIDIA Other")
			r.refuses("device=cuda:all", "mixes stand-in (cuda:0) and other (cuda:1)")
		},
		"nothing is measured unless asked": func(r *rig) {
			job := r.job("cudnn=9.10.2")
			planning := bench.New(bench.Options{Python: "none"})
			defer planning.Close()
			for b, device := range map[*bench.Bench]string{planning: "cuda:0", r.bench: ""} {
				job.Target.Device = device
				got, err := b.Run(r.Context(), job.Case, job.Target)
				r.equal("record", []any{err, got.Evidence, got.Target.Device, got.Target.CapacityBytes}, []any{nil, results.Planned, "stand-in", int64(85100068864)})
			}
			r.equal("contexts", len(r.Log("context")), 0)
		},
	})
}

func TestNothingLeaksOver1000Cases(t *testing.T) {
	onStandIns(t, map[string]func(*rig){"": func(r *rig) {
		r.with(bench.Options{MaxTime: 1})
		r.set("fault.13", "refuse")
		kinds := []string{
			"", "pass=train padding_mode=replicate", "torch=1.13 pass=wgrad", "torch=1.13 dtype=bf16 groups=2 pass=train", "torch=none layout=channels_last",
			"torch=1.13 size=3000x3000x3000", "transposed=true pass=dgrad", "api=legacy out_channels=13", "api=legacy benchmark=true", "dtype=fp16 size=600x600",
		}
		var cases []string
		for i := range 1001 {
			cases = append(cases, fmt.Sprint("size=2x3 in_channels=", 2+i/len(kinds)*2, " ", kinds[i%len(kinds)]))
		}
		r.runAll(cases...)
		live := r.Log("live")
		r.equal("cases, and workers", []int{len(live), len(r.Log("context"))}, []int{1001, 1})
		r.equal("what is live as each case begins", slices.Compact(live), []string{"1 allocations, 41943040 bytes, 0 descriptors"})
	}})
}
