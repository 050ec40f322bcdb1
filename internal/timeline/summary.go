package timeline

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/convcliff/convcliff/internal/units"
)

// Trend says what the floor, the least memory in use over a stretch of time, is doing.
type Trend string

// The trends.
const (
	TooShort Trend = "too short to tell"
	Steady   Trend = "not rising"
	Rising   Trend = "rising"
)

// Summary is what happened on one track.
type Summary struct {
	Track
	// First and Last are the first and last readings, and Peak the first of the highest.
	First, Peak, Last Point
	Floor             Trend
	// FloorBytes is the latest floor, and RiseBytesPerSecond is 0 unless it is Rising.
	FloorBytes         int64
	RiseBytesPerSecond float64
	// Readings counts the points, and LongestGapMS is the most time between two.
	// A shorter spike can have been missed. For a file they describe its rows.
	Readings     int64
	LongestGapMS float64
}

// FloorText says in words what the floor does: "rising by 120.00 MiB a minute, ...".
func (s Summary) FloorText() string {
	if s.Floor != Rising {
		return string(s.Floor)
	}
	rate, per := s.RiseBytesPerSecond*60, "a minute"
	if rate < units.MiB {
		rate, per = rate*60, "an hour"
	}
	text := fmt.Sprintf("rising by %s %s", units.Bytes(int64(rate)), per)
	// The peak rides on the floor, and is what reaches the capacity.
	if seconds := float64(s.TotalBytes-s.Peak.UsedBytes) / s.RiseBytesPerSecond; seconds > 0 && seconds < 30*24*3600 {
		text += "; at that rate the GPU is full in " + Span(seconds*1000)
	}
	return text
}

// Span spells milliseconds in a unit that suits them: "12 ms", "3.4 s", "17 min".
func Span(ms float64) string {
	switch d := time.Duration(ms * 1e6); {
	case ms >= 48*3600e3:
		return fmt.Sprintf("%.0f days", ms/(24*3600e3))
	case d >= 2*time.Hour:
		return fmt.Sprintf("%.1f h", d.Hours())
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d >= time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f ms", ms)
}

// tally summarises points in constant memory, however long the run. Its zero value is ready.
type tally struct {
	Summary
	// Each bucket covers widthMS, which doubles when there would be too many.
	buckets []bucket
	widthMS float64
}

type bucket struct{ least, most int64 }

func (b bucket) with(c bucket) bucket { return bucket{min(b.least, c.least), max(b.most, c.most)} }

const mostBuckets = 4096

func (t *tally) add(p Point) {
	t.Readings++
	if t.Readings == 1 {
		t.First, t.Peak, t.Last, t.widthMS = p, p, p, 1
		t.buckets = []bucket{{p.UsedBytes, p.UsedBytes}}
	}
	for (p.TimeMS-t.First.TimeMS)/t.widthMS >= mostBuckets {
		n := len(t.buckets)
		for i := 0; i < n; i += 2 {
			t.buckets[i/2] = t.buckets[i].with(t.buckets[min(i+1, n-1)])
		}
		t.buckets, t.widthMS = t.buckets[:(n+1)/2], t.widthMS*2
	}
	at := int((p.TimeMS - t.First.TimeMS) / t.widthMS)
	for len(t.buckets) <= at {
		t.buckets = append(t.buckets, bucket{t.Last.UsedBytes, t.Last.UsedBytes})
	}
	t.buckets[at] = t.buckets[at].with(bucket{p.UsedBytes, p.UsedBytes})
	if p.UsedBytes > t.Peak.UsedBytes {
		t.Peak = p
	}
	t.LongestGapMS, t.Last = max(t.LongestGapMS, p.TimeMS-t.Last.TimeMS), p
}

// The floor is judged over the time that the program held memory, cut into
// windows. The first ones are warm-up, and the last is the way out.
const (
	windows, warmUp = 10, 2
	shortestMS      = 5000
	leastRise       = 4 * units.MiB // Two of the driver's 2 MiB pages.
)

func (t *tally) summary(track Track) Summary {
	s := t.Summary
	s.Track, s.Floor = track, TooShort
	active := t.buckets
	above := func(b bucket) bool { return b.most > t.First.UsedBytes }
	if from := slices.IndexFunc(active, above); from >= 0 {
		for active = active[from:]; !above(active[len(active)-1]); {
			active = active[:len(active)-1]
		}
	}
	if float64(len(active))*t.widthMS < shortestMS || len(active) < windows {
		return s
	}
	var floors []int64
	for w := warmUp; w < windows-1; w++ {
		floor := int64(math.MaxInt64)
		for _, b := range active[w*len(active)/windows : (w+1)*len(active)/windows] {
			floor = min(floor, b.least)
		}
		floors = append(floors, floor)
	}
	s.Floor, s.FloorBytes = Steady, floors[len(floors)-1]
	if slope := rise(floors); slope > 0 {
		s.Floor, s.RiseBytesPerSecond = Rising, slope/(float64(len(active))*t.widthMS/windows/1000)
	}
	return s
}

// rise returns the bytes gained in each window if the floors keep rising, and
// else 0. One step up is no rise, nor is growth that has stopped, nor noise.
func rise(floors []int64) float64 {
	var slopes []float64
	steps, falls, last := 0, 0, len(floors)-1
	for j := 1; j <= last; j++ {
		if floors[j] > floors[j-1] {
			steps++
		}
		for i := range j {
			slopes = append(slopes, float64(floors[j]-floors[i])/float64(j-i))
			if floors[j] < floors[i] {
				falls++
			}
		}
	}
	if steps < 3 || falls > 1 || floors[last]-floors[0] < leastRise || floors[last] <= floors[last-2] {
		return 0
	}
	slope, _ := stats.Median(slopes) // Theil and Sen's estimate, which one jump does not move. There are always slopes.
	return slope
}
