package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

func TestFaultsOnTheGPU(t *testing.T) {
	onFakes(t, map[string]func(*rig){
		"each costs one case, and its worker": func(r *rig) {
			r.with(engine.Options{Timeout: 2 * time.Second})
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
			got := r.run(hungryKeys, results.OK)
			r.says("the card refused its workspace of 256", got.Warnings...)
			r.equal("bare cuDNN's failure", r.run(hungryKeys+"torch=none", results.OOM).Failure.Allocation, "workspace")
			r.equal("a tensor's failure", r.run(hungryKeys+"batch=4", results.OOM).Failure.Allocation, "output")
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
			r.refuses("cudnn="+testenv.CuDNN(r.T, "9.20"), "cuDNN 9.20.0 is built for CUDA 1")
			r.refuses("cudnn=installed", "no installed cuDNN runs on this card and driver")
			r.equal("contexts", len(r.Log("context")), 0)
		},
		"a card that the cuDNN does not support": func(r *rig) {
			r.set("gpus", 2)
			r.set("capability.1", 700)
			r.set("capability.0", 1000)
			r.refuses("cudnn="+testenv.CuDNN(r.T, "9.12"), "which was dropped in 9.11")
			r.refuses("device=cuda:1 cudnn="+testenv.CuDNN(r.T, "8.9.7"), "needs 9.7 or later")
		},
		"cancelling ends a hung case": func(r *rig) {
			r.run("", results.OK)
			r.set("fault.8", "hang")
			ctx, cancel := context.WithTimeout(r.Context(), 100*time.Millisecond)
			defer cancel()
			err := r.engine.RunAll(ctx, slices.Values([]engine.Job{r.job(""), r.job(""), r.job("")}), func([]results.Record) error { return errors.New("a record") })
			r.equal("it was cancelled", errors.Is(err, context.DeadlineExceeded), true)
		},
	})
}

func TestSeveralGPUs(t *testing.T) {
	onFakes(t, map[string]func(*rig){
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
			r.refuses("device=cuda:all", "mixes fake (cuda:0) and other (cuda:1)")
		},
		"nothing is measured unless asked": func(r *rig) {
			job := r.job("cudnn=9.10.2")
			planning := engine.New(engine.Options{Python: "none"})
			defer planning.Close()
			for b, device := range map[*engine.Engine]string{planning: "cuda:0", r.engine: ""} {
				job.Spec.Device = device
				got, err := b.Run(r.Context(), job.Case, job.Spec)
				r.equal("record", []any{err, got.Evidence, got.Target.Device, got.Target.CapacityBytes}, []any{nil, results.Planned, "fake", int64(85100068864)})
			}
			r.equal("contexts", len(r.Log("context")), 0)
		},
	})
}

func TestNothingLeaksOver1000Cases(t *testing.T) {
	onFakes(t, map[string]func(*rig){"": func(r *rig) {
		r.with(engine.Options{MaxTime: 1})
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
