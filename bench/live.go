package bench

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

	"github.com/convcliff/convcliff/internal/measure"
	"github.com/convcliff/convcliff/internal/python"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/results"
)

// live is the part of a station that only a measured target has.
type live struct {
	pool     targets.Pool // with no cards for the CPU
	ordinals []int        // of its seats
	capped   bool         // the capacity is the user's, and not the card's
	legacy   bool         // the cudnn runner calls the legacy API
	python   python.Env   // of the torch runner
}

func (b *Bench) measures(t Target) bool {
	return b.options.Measure && (targets.IsCUDA(t.Device) || strings.EqualFold(t.Device, targets.CPU))
}

// measuredStation resolves a target, and starts its first worker to be sure that it can.
func (b *Bench) measuredStation(ctx context.Context, resolver *targets.Resolver, t Target) (*station, error) {
	l, runner := &live{ordinals: []int{cpuSeat}, capped: t.Memory != 0}, cmp.Or(t.Runner, runnerTorch)
	if targets.IsCUDA(t.Device) {
		pool, err := resolver.Pool(ctx, t.Device)
		if err != nil {
			return nil, err
		}
		if t.Memory > pool.Profile.TotalBytes {
			return nil, badKey("memory", "it is more than %v has; to plan for a larger card, use --device %s", pool, pool.Profile.Name)
		}
		l.pool, l.ordinals, runner = pool, nil, cmp.Or(t.Runner, runnerCuDNN)
		for _, card := range pool.Cards {
			l.ordinals = append(l.ordinals, card.Ordinal)
		}
	} else if runner != runnerTorch {
		return nil, badKey("runner", "cuDNN does not run on the CPU; use --runner torch")
	}
	seat, err := b.seats.take(ctx, l.ordinals)
	if err != nil {
		return nil, err
	}
	defer b.seats.give(seat)
	if runner == runnerTorch {
		return b.torchStation(ctx, resolver, t, l, seat)
	}
	return b.cudnnStation(ctx, resolver, t, l, seat)
}

// reserve waits for a device that can run a job. The caller must then call run, once.
func (b *Bench) reserve(ctx context.Context, job Job) (run func() (results.Record, error), err error) {
	s, err := b.station(ctx, job.Target)
	if err != nil {
		return nil, err
	}
	seat, err := b.seats.take(ctx, s.live.ordinals)
	if err != nil {
		return nil, err
	}
	return func() (results.Record, error) {
		defer b.seats.give(seat)
		r := s.blank(job.Case)
		if r.Status == results.Invalid {
			return r, nil
		}
		runOn := b.runCuDNN
		if s.Target.Runner == runnerTorch {
			runOn = b.runTorch
		}
		seen, err := runOn(ctx, s, seat, &r)
		if err != nil {
			return results.Record{}, err
		}
		r.Env.RanOn = seat.device()
		recordSeen(&r, &seen)
		return r, b.appendTimeline(seen.Timeline)
	}, nil
}

func (s *seat) device() string {
	if s.ordinal == cpuSeat {
		return targets.CPU
	}
	return fmt.Sprint("cuda:", s.ordinal)
}

// reservable returns what a user's capacity leaves to the allocator.
func (s *station) reservable() int64 { return max(s.Target.CapacityBytes-s.ContextBytes, 1) }

// recordSeen adds what the card showed, and what follows from the time.
func recordSeen(r *results.Record, seen *measure.Seen) {
	if r.Time != nil && r.Time.MedianMS > 0 {
		r.TFLOPS = new(r.Case.FLOPs() / r.Time.MedianMS / 1e9)
	}
	if seen.PeakBytes > 0 {
		r.DevicePeakBytes, r.DeviceIdleBytes = &seen.PeakBytes, &seen.IdleBytes
	}
	r.Env.SMClockMHz, r.Env.MaxSMClockMHz, r.Env.MemoryClockMHz = seen.Clocks.SMMHz, seen.Clocks.MaxSMMHz, seen.Clocks.MemoryMHz
	if r.Throttling = seen.Throttling; len(r.Throttling) > 0 {
		r.Warnings = append(r.Warnings, "the GPU's clocks were held down while timing: "+strings.Join(r.Throttling, ", "))
	}
	if seen.Processes > 0 {
		r.OtherProcesses = new(seen.Processes - 1)
	}
	if seen.Processes > 1 {
		r.Warnings = append(r.Warnings, "other processes were on the GPU, which can change the time, the plan and the device's peak")
	}
}

// timelineInterval is 0 if there is to be no timeline.
func (b *Bench) timelineInterval() time.Duration {
	if b.options.Timeline == "" {
		return 0
	}
	return b.options.TimelineInterval
}

func timelineLabel(r *results.Record) string { return r.Case.String() + "; " + r.Target.String() }

// appendTimeline adds a case's samples in one write, so that shards can share the file.
func (b *Bench) appendTimeline(samples []timeline.Sample) error {
	if len(samples) == 0 {
		return nil
	}
	var text bytes.Buffer
	asCSV := strings.EqualFold(filepath.Ext(b.options.Timeline), ".csv")
	w := timeline.NewWriter(&text, asCSV)
	for _, sample := range samples {
		_ = w.Write(sample) // A buffer takes all.
	}
	_ = w.Close()

	b.timelineMu.Lock()
	defer b.timelineMu.Unlock()
	f, err := os.OpenFile(b.options.Timeline, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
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
