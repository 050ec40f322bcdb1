package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/convcliff/convcliff/internal/units"
)

// Trend says what the floor, the least memory in use over a stretch of time, is doing.
type Trend string

// The trends. Only a floor that is Rising is called a leak.
const (
	TooShort Trend = "too short to tell"
	Steady   Trend = "not rising"
	Unclear  Trend = "unclear"
	Rising   Trend = "rising"
)

// Summary is what happened on one track.
type Summary struct {
	Track
	// First and Last are the first and last readings, and Peak the first of the highest.
	First, Peak, Last Point
	Floor             Trend
	// FloorBytes is the latest floor.
	FloorBytes int64
	// RiseBytesPerSecond is 0 unless the floor rose steadily. LevelFromMS is when it stopped, or 0 if it did not.
	RiseBytesPerSecond, LevelFromMS float64
	// IsFull is true if the run ends at the GPU's limit.
	IsFull bool
	// Readings counts the points, and LongestGapMS is the most time between two.
	// A shorter spike can have been missed. For a file they describe its rows.
	Readings     int64
	LongestGapMS float64
}

// FloorText says in words what the floor does: "rising by 120.00 MiB a minute, which is a leak; ...".
func (s Summary) FloorText() string {
	switch {
	case s.Floor == Unclear:
		return "unclear: memory rose, but not steadily enough to tell whether it goes on"
	case s.Floor == Steady && s.LevelFromMS > 0:
		return fmt.Sprintf("not rising since %s, after it rose by %s", Span(s.LevelFromMS), s.Rate())
	case s.Floor == Steady && s.IsFull:
		return "not rising, but the GPU is nearly full, which leaves a rise no room"
	case s.Floor != Rising:
		return string(s.Floor)
	}
	text := "rising by " + s.Rate() + ", which is a leak"
	// The peak rides on the floor, and is what reaches the capacity.
	switch seconds := float64(s.TotalBytes-s.Peak.UsedBytes) / s.RiseBytesPerSecond; {
	case s.LevelFromMS > 0 && s.IsFull:
		text += ", until it fills the GPU at " + Span(s.LevelFromMS)
	case s.LevelFromMS > 0:
		text += ", until " + Span(s.LevelFromMS) + "; the log does not say whether the GPU is then full"
	case seconds > 0 && seconds < 30*24*3600:
		text += "; at that rate the GPU is full in " + Span(seconds*1000)
	}
	return text
}

// Rate spells how fast the floor rose: "120.00 MiB a minute".
func (s Summary) Rate() string {
	rate, per := s.RiseBytesPerSecond*60, " a minute"
	if rate < units.MiB {
		rate, per = rate*60, " an hour"
	}
	if rate >= 100*units.MiB { // The estimate is not finer than that.
		rate = math.Round(rate/units.MiB) * units.MiB
	}
	return units.Bytes(int64(rate)) + per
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

const (
	shortestMS = 5000
	// fullShare of the capacity is as much as programs get, since the driver keeps some and requests are large.
	fullShare = 0.95
	// longClimbMS is longer than programs take to warm up.
	longClimbMS = 12 * 60e3
)

// active returns the first and the end of the buckets in which the program held memory.
func (t *tally) active() (from, end int) {
	above := func(b bucket) bool { return b.most > t.First.UsedBytes }
	from, end = slices.IndexFunc(t.buckets, above), len(t.buckets)
	if from < 0 {
		return 0, end
	}
	_, highs := split(t.buckets[from:])
	idle := int64(quantile(highs, 0.9) / 10) // What is left once the program has ended.
	for !above(t.buckets[end-1]) || t.buckets[end-1].most < idle {
		end--
	}
	return from, end
}

func split(buckets []bucket) (lows, highs []float64) {
	for _, b := range buckets {
		lows, highs = append(lows, float64(b.least)), append(highs, float64(b.most))
	}
	return lows, highs
}

func (t *tally) summary(track Track) Summary {
	s := t.Summary
	s.Track, s.Floor = track, TooShort
	from, end := t.active()
	n := end - from
	if float64(n)*t.widthMS < shortestMS || n < leastLows {
		return s
	}
	lows, highs := split(t.buckets[from:end])
	s.FloorBytes = int64(slices.Min(lows[n*8/10 : n*9/10]))
	s.IsFull = s.TotalBytes > 0 && quantile(highs[n-n/5:], 0.75) >= fullShare*float64(s.TotalBytes)

	// A climb that ends in a plateau is a warm-up if it is short, and a leak if the GPU's limit is what ends it.
	reached := plateau(lows)
	climbMS := float64(reached) * t.widthMS
	isPastWarmUp := reached > n/5 || climbMS >= longClimbMS
	mayBeFull := s.TotalBytes == 0 && reached > n/3 && climbMS >= longClimbMS
	rate := 0.0
	if isPastWarmUp {
		rate = steadyRise(lows[:reached])
	}
	isLeak := rate > 0 && (s.IsFull || mayBeFull)
	if rate > 0 {
		s.LevelFromMS = t.First.TimeMS + float64(from)*t.widthMS + climbMS
	}
	hasStopped := rate > 0 && reached < n*3/4 // A shorter plateau may be one step of a staircase.
	if !isLeak && !hasStopped {
		if going := cmp.Or(steadyRise(lows), lateRise(lows)); going > 0 {
			isLeak, rate, s.LevelFromMS = true, going, 0
		}
	}
	switch {
	case isLeak:
		s.Floor = Rising
	case isPastWarmUp && s.IsFull || !hasStopped && mayRise(lows):
		s.Floor, rate, s.LevelFromMS = Unclear, 0, 0
	default:
		s.Floor = Steady
	}
	s.RiseBytesPerSecond = rate / t.widthMS * 1000
	return s
}
