package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"
)

// DefaultInterval is the usual time between readings.
const DefaultInterval = time.Millisecond

// A GPU is what the sampler reads. *nvml.Device is one.
type GPU interface {
	Identity() (index int, name, uuid string)
	Memory() (usedBytes, totalBytes int64, err error)
}

// A Sampler reads GPUs in the background, from Start until Stop.
type Sampler struct {
	start  time.Time
	tracks []*tracker
	emit   func(Sample) error
	err    error // The first of emit's.
	stop   func()
}

type tracker struct {
	gpu     GPU
	track   Track
	tally   tally
	emitted Point
	err     error // The first failed reading.
}

// heartbeatMS is the longest that an unchanged reading goes unwritten.
const heartbeatMS = 1000

// Start takes a first reading of each GPU, and then one every interval (0 is
// DefaultInterval). run labels the samples.
//
// emit, which may be nil or a Writer's Write, is called from one goroutine at a
// time. It gets the readings that draw the same line as all of them would: the
// first and last, those on both sides of a change, and one each second.
func Start(run string, interval time.Duration, gpus []GPU, emit func(Sample) error) (*Sampler, error) {
	if interval < 0 {
		return nil, fmt.Errorf("the interval %v is negative", interval)
	}
	s := &Sampler{start: time.Now(), emit: emit}
	for _, gpu := range gpus {
		t := &tracker{gpu: gpu, track: Track{Run: run, Started: s.start.UTC().Format("2006-01-02T15:04:05.000Z")}}
		t.track.GPU, t.track.Name, t.track.UUID = gpu.Identity()
		used, total, err := gpu.Memory()
		if err != nil {
			return nil, err
		}
		t.track.TotalBytes = total
		t.tally.add(Point{0, used})
		s.tracks = append(s.tracks, t)
	}
	for _, t := range s.tracks {
		s.send(t, t.tally.First)
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	s.stop = sync.OnceFunc(func() { close(stopping); <-stopped })
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(cmp.Or(interval, DefaultInterval))
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				s.read(false)
			case <-stopping:
				s.read(true)
				return
			}
		}
	}()
	return s, nil
}

func (s *Sampler) read(final bool) {
	for _, t := range s.tracks {
		before := t.tally.Last
		now := before
		if used, _, err := t.gpu.Memory(); err != nil {
			t.err = cmp.Or(t.err, err)
		} else {
			now = Point{float64(time.Since(s.start).Microseconds()) / 1000, used}
			t.tally.add(now)
		}
		changed := now.UsedBytes != before.UsedBytes
		if changed && before != t.emitted {
			s.send(t, before)
		}
		if now != t.emitted && (changed || final || now.TimeMS-t.emitted.TimeMS >= heartbeatMS) {
			s.send(t, now)
		}
	}
}

func (s *Sampler) send(t *tracker, p Point) {
	if t.emitted = p; s.emit != nil && s.err == nil {
		s.err = s.emit(Sample{p, t.track})
	}
}

// Stop takes a last reading, and returns a summary for each GPU in Start's
// order. The summaries hold what was read even when there is an error, which
// tells of a reading or an emit that failed on the way. Stop may be called again.
func (s *Sampler) Stop() ([]Summary, error) {
	s.stop()
	err := s.err
	summaries := make([]Summary, len(s.tracks))
	for i, t := range s.tracks {
		summaries[i], err = t.tally.summary(t.track), errors.Join(err, t.err)
	}
	return summaries, err
}
