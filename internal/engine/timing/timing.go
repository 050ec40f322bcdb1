// Package timing decides how many samples of a time to take, by nvbench's rule,
// and turns them into a record's time.
package timing

import (
	"math"
	"slices"
	"time"

	"github.com/montanaflynn/stats"
	"golang.org/x/perf/benchmath"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/results"
)

// Why sampling stops.
const (
	Noise       = "noise"
	TimeLimit   = "time limit"
	SampleLimit = "sample limit"
)

const (
	leastSamples = 10
	leastMS      = 500   // of all samples together
	mostNoise    = 0.005 // standard deviation over mean
	mostSamples  = 1000  // Records keep them all.
)

// A Series is the samples of one thing. The zero Series is none.
type Series struct {
	SamplesMS   []float64
	FirstCallMS float64
	Stopped     string
}

// Sample calls take until the noise is low enough, or a limit is reached. It takes one sample at least.
func Sample(limit time.Duration, take func() (ms float64, err error)) (s Series, err error) {
	start, total := time.Now(), 0.0
	for s.Stopped == "" {
		ms, err := take()
		if err != nil {
			return Series{}, err
		}
		s.SamplesMS, total = append(s.SamplesMS, ms), total+ms
		switch n := len(s.SamplesMS); {
		case n >= leastSamples && total >= leastMS && deviation(s.SamplesMS) <= mostNoise*total/float64(n):
			s.Stopped = Noise
		case n == mostSamples:
			s.Stopped = SampleLimit
		case time.Since(start) >= limit:
			s.Stopped = TimeLimit
		}
	}
	return s, nil
}

func deviation(samples []float64) float64 {
	d, _ := stats.StandardDeviationSample(samples) // It fails only for none.
	return d
}

// Then returns the series of s followed by next: their samples added in pairs, as
// far as the shorter goes. It stopped for noise only if both did.
func (s Series) Then(next Series) Series {
	if len(s.SamplesMS) == 0 {
		return next
	}
	sum := Series{make([]float64, min(len(s.SamplesMS), len(next.SamplesMS))), s.FirstCallMS + next.FirstCallMS, s.Stopped}
	for i := range sum.SamplesMS {
		sum.SamplesMS[i] = s.SamplesMS[i] + next.SamplesMS[i]
	}
	if s.Stopped == Noise || next.Stopped == TimeLimit {
		sum.Stopped = next.Stopped
	}
	return sum
}

// Time returns the series as a record holds it, to the nanosecond, or nil for no samples.
func (s Series) Time() *results.Time {
	if len(s.SamplesMS) == 0 {
		return nil
	}
	t := &results.Time{FirstCallMS: round(s.FirstCallMS), Stopped: s.Stopped, SamplesMS: each.Map(s.SamplesMS, round)}
	summary := benchmath.AssumeNothing.Summary(benchmath.NewSample(slices.Clone(t.SamplesMS),
		&benchmath.DefaultThresholds), 0.95)
	t.MedianMS = round(summary.Center)
	if !math.IsInf(summary.Lo, 0) && !math.IsInf(summary.Hi, 0) {
		t.LowMS, t.HighMS = &summary.Lo, &summary.Hi
	}
	return t
}

func round(ms float64) float64 { return math.Round(ms*1e6) / 1e6 }
