package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/convcliff/convcliff/internal/engine/measure"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// live is the part of a Target that only a measured or rehearsed target has.
type live struct {
	pool     targets.Pool  // with no cards for the CPU
	ordinals []int         // of its slots
	capped   bool          // the capacity is the user's, and not the card's
	legacy   bool          // the cudnn runner calls the legacy API
	python   python.Env    // of the torch runner
	about    measure.About // of the cudnn runner
	// rehearsal is the environment of a rehearsing Python, and nil where cases are measured.
	rehearsal []string
}

// About returns what the cudnn runner learnt when it opened the target's GPU. The target must be that runner's.
func (t *Target) About() measure.About { return t.live.about }

// SetMeasuring takes Timeout, MaxTime, Verify, AllPlans and Timeline from o for the cases that are measured
// from now on, and keeps the workers. No call may be under way.
func (e *Engine) SetMeasuring(o Options) {
	e.options.Timeout, e.options.MaxTime, e.options.Timeline = o.Timeout, o.MaxTime, o.Timeline
	e.options.Verify, e.options.AllPlans = o.Verify, o.AllPlans
}

// FreeDevices ends the workers on real devices, so that another process has them to itself.
// The next case starts one again. No call may be under way.
func (e *Engine) FreeDevices() { e.slots.close() }

func (e *Engine) measures(spec Spec) bool {
	return e.options.Measure && (targets.IsCUDA(spec.Device) || strings.EqualFold(spec.Device, targets.CPU))
}

// runs reports whether a spec's cases are run one by one, and not planned.
func (e *Engine) runs(spec Spec) bool { return e.measures(spec) || rehearses(spec) }

// openMeasured resolves a target, and starts its first worker to be sure that it can.
func (e *Engine) openMeasured(ctx context.Context, resolver *targets.Resolver, spec Spec) (*Target, error) {
	l, runner := &live{ordinals: []int{cpuOrdinal}, capped: spec.Memory != 0}, cmp.Or(spec.Runner, runnerTorch)
	if targets.IsCUDA(spec.Device) {
		pool, err := resolver.Pool(ctx, spec.Device)
		if err != nil {
			return nil, err
		}
		if spec.Memory > pool.Profile.TotalBytes {
			return nil, badKey("memory", "it is more than %v has; to plan for a larger card, use --device %s",
				pool, pool.Profile.Name)
		}
		l.pool, l.ordinals, runner = pool, nil, cmp.Or(spec.Runner, runnerCuDNN)
		for _, card := range pool.Cards {
			l.ordinals = append(l.ordinals, card.Ordinal)
		}
	} else if runner != runnerTorch {
		return nil, badKey("runner", "cuDNN does not run on the CPU; use --runner torch")
	}
	if spec.Allocator != "" && !targets.IsCUDA(spec.Device) {
		return nil, badKey("allocator", "it sets the allocator of a GPU, and the CPU has none")
	}
	slot, err := e.slots.take(ctx, l.ordinals)
	if err != nil {
		return nil, err
	}
	defer e.slots.give(slot)
	if runner == runnerTorch {
		return e.openTorchRunner(ctx, resolver, spec, l, slot)
	}
	if spec.Allocator != "" {
		return nil, badKey("allocator", "the cudnn runner takes memory straight from the driver; add --runner torch")
	}
	return e.openCuDNNRunner(ctx, resolver, spec, l, slot)
}

// reserve waits for a device that can run a job. The caller must then call run, once.
func (e *Engine) reserve(ctx context.Context, job Job) (run func() (results.Record, error), err error) {
	t, err := e.Open(ctx, job.Spec)
	if err != nil {
		return nil, err
	}
	slot, err := e.slots.take(ctx, t.live.ordinals)
	if err != nil {
		return nil, err
	}
	return func() (results.Record, error) {
		defer e.slots.give(slot)
		r := t.blank(job.Case)
		if r.Status == results.Invalid {
			return r, nil
		}
		runOn := e.runCuDNN
		if t.Runner == runnerTorch {
			runOn = e.runTorch
		}
		seen, err := runOn(ctx, t, slot, &r)
		if err != nil {
			return results.Record{}, err
		}
		if t.live.rehearsal != nil {
			return r, nil
		}
		r.Env.RanOn = slot.device()
		addCardReadings(&r, &seen)
		return r, e.appendTimeline(seen.Timeline)
	}, nil
}

func (slot *deviceSlot) device() string {
	if slot.ordinal == cpuOrdinal {
		return targets.CPU
	}
	return fmt.Sprint("cuda:", max(slot.ordinal, 0)) // A rehearsal's one card is the first.
}

// reservable returns what a user's capacity leaves to the allocator.
func (t *Target) reservable() int64 { return max(t.CapacityBytes-t.Profile.ContextBytes, 1) }

// addCardReadings adds what the card showed, and what follows from the time.
func addCardReadings(r *results.Record, seen *measure.Seen) {
	if r.Time != nil && r.Time.MedianMS > 0 {
		r.TFLOPS = new(r.Case.FLOPs() / r.Time.MedianMS / 1e9)
	}
	if seen.PeakBytes > 0 {
		r.DevicePeakBytes, r.DeviceIdleBytes = &seen.PeakBytes, &seen.IdleBytes
	}
	r.Env.SMClockMHz = seen.Clocks.SMMHz
	r.Env.MaxSMClockMHz = seen.Clocks.MaxSMMHz
	r.Env.MemoryClockMHz = seen.Clocks.MemoryMHz
	r.Throttling = seen.Throttling
	if len(r.Throttling) > 0 {
		r.Warn(warning.New(warning.Throttled, "the GPU's clocks were held down while timing: %s",
			strings.Join(r.Throttling, ", ")))
	}
	if seen.Processes > 0 {
		r.OtherProcesses = new(seen.Processes - 1)
	}
	if seen.Processes > 1 {
		r.Warn(warning.New(warning.SharedGPU,
			"other processes were on the GPU, which can change the time, the plan and the device's peak"))
	}
}

// timelineInterval is 0 if there is to be no timeline.
func (e *Engine) timelineInterval() time.Duration {
	if e.options.Timeline == "" {
		return 0
	}
	return e.options.TimelineInterval
}

func timelineLabel(r *results.Record) string { return r.Case.String() + "; " + r.Target.String() }

// appendTimeline adds a case's samples in one write, so that shards can share the file.
func (e *Engine) appendTimeline(samples []timeline.Sample) error {
	if len(samples) == 0 {
		return nil
	}
	var text bytes.Buffer
	asCSV := strings.EqualFold(filepath.Ext(e.options.Timeline), ".csv")
	w := timeline.NewWriter(&text, asCSV)
	for _, sample := range samples {
		_ = w.Write(sample) // A buffer takes all.
	}
	_ = w.Close()

	e.timelineMu.Lock()
	defer e.timelineMu.Unlock()
	f, err := os.OpenFile(e.options.Timeline, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return fmt.Errorf("write the timeline: %w", err)
	}
	if info, err := f.Stat(); err == nil && info.Size() > 0 && asCSV {
		_, _ = text.ReadBytes('\n') // The file has its heading.
	}
	_, err = text.WriteTo(f)
	if err = errors.Join(err, f.Close()); err != nil {
		return fmt.Errorf("write the timeline: %w", err)
	}
	return nil
}
