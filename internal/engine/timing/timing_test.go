package timing

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func TestSamplingStops(t *testing.T) {
	for _, c := range []struct {
		cycle   []float64
		limit   time.Duration
		samples int
		why     string
	}{
		{[]float64{900}, time.Hour, 10, Noise},
		{[]float64{2}, time.Hour, 250, Noise},
		{[]float64{99.6, 100.4}, time.Hour, 10, Noise},
		{[]float64{99.4, 100.6}, time.Hour, 1000, SampleLimit},
		{[]float64{0.01}, time.Hour, 1000, SampleLimit},
		{[]float64{900}, 0, 1, TimeLimit},
	} {
		n := 0
		s, err := Sample(c.limit, func() (float64, error) { n++; return c.cycle[n%len(c.cycle)], nil })
		if err != nil || len(s.SamplesMS) != c.samples || s.Stopped != c.why {
			t.Errorf("%v: %d samples, %q, %v; want %d, %q", c.cycle, len(s.SamplesMS), s.Stopped, err, c.samples, c.why)
		}
	}
	lost := errors.New("lost")
	if s, err := Sample(time.Hour, func() (float64, error) { return 1, lost }); !errors.Is(err, lost) || s.Time() != nil {
		t.Errorf("a failure gave %v, %v", s, err)
	}
}

func TestTimeKeepsOrderAndBoundsTheMedianFromSixSamples(t *testing.T) {
	samples := []float64{5, 1, 4, 2, 3, 9}
	if got := (Series{SamplesMS: samples[:5]}).Time(); got.MedianMS != 3 || got.LowMS != nil || got.HighMS != nil {
		t.Errorf("five samples gave %+v", got)
	}
	if got := (Series{SamplesMS: samples}).Time(); got.MedianMS != 3.5 || *got.LowMS != 1 || *got.HighMS != 9 || !slices.Equal(got.SamplesMS, samples) {
		t.Errorf("six samples gave %+v", got)
	}
}

func TestThenAddsSamplesInPairs(t *testing.T) {
	got := Series{}.Then(Series{[]float64{1, 2, 3}, 10, Noise}).Then(Series{[]float64{10, 20}, 5, TimeLimit}).Then(Series{[]float64{1, 1}, 1, SampleLimit})
	if !slices.Equal(got.SamplesMS, []float64{12, 23}) || got.FirstCallMS != 16 || got.Stopped != TimeLimit {
		t.Errorf("%+v", got)
	}
}
