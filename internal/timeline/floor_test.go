package timeline

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
)

// logged is the summary of a log with a reading each second, in MiB, of a card that holds total.
func logged(seconds int, total float64, used func(t float64) float64) Summary {
	s := Series{Track: Track{TotalBytes: int64(total) * units.MiB}, Foreign: true}
	for t := range seconds {
		s.Points = append(s.Points, Point{float64(t) * 1000, int64(used(float64(t))) * units.MiB})
	}
	return s.Summary()
}

// dipping returns 1 in the last seconds of each epoch, and else 0.
func dipping(t, epoch, seconds float64) float64 {
	if math.Mod(t, epoch) >= epoch-seconds {
		return 1
	}
	return 0
}

func wantLeak(t *testing.T, what string, s Summary, mibPerSecond, within float64) {
	t.Helper()
	if s.Floor != Rising || math.Abs(s.RiseBytesPerSecond/units.MiB/mibPerSecond-1) > within {
		t.Errorf("%s: the floor is %s; want a leak of %.1f MiB a minute", what, s.FloorText(), 60*mibPerSecond)
	}
}

func TestLeaksAreFoundThroughDips(t *testing.T) {
	for _, epochs := range []float64{1, 2, 3, 4, 5, 6, 7, 10, 16, 30, 60} {
		s := logged(3600, 81559, func(t float64) float64 { return 20000 + 5*t - 8000*dipping(t, 3600/epochs, 20) })
		wantLeak(t, fmt.Sprint(epochs, " epochs"), s, 5, 0.02)
	}
}

func TestLeaksAreFoundUpToTheLimit(t *testing.T) {
	for _, limit := range []float64{24200, 28000, 32400, 35000} {
		for _, dip := range []float64{0, 8000} {
			s := logged(3600, limit+360, func(t float64) float64 { return min(20000+5*t, limit) - dip*dipping(t, 600, 20) })
			wantLeak(t, fmt.Sprint("a limit of ", limit), s, 5, 0.03)
			if full := (limit - 20000) / 5 * 1000; math.Abs(s.LevelFromMS-full) > 40e3 || !strings.Contains(s.FloorText(), "fills") {
				t.Errorf("full at %s, but the floor is %s", Span(full), s.FloorText())
			}
		}
	}
	capped := func(t float64) float64 { return min(20000+5*t, 32400) }
	wantLeak(t, "no capacity", logged(3600, 0, capped), 5, 0.03)
	if s := logged(3600, 81559, capped); s.Floor != Steady || !strings.Contains(s.FloorText(), "not rising since 4") {
		t.Errorf("with room to spare, the floor is %s", s.FloorText())
	}
}

func TestOtherShapesOfLeak(t *testing.T) {
	wantLeak(t, "from halfway", logged(3600, 81559, func(t float64) float64 { return 20000 + 5*max(t-1900, 0) }), 5, 0.03)
	wantLeak(t, "a step each epoch", logged(3600, 81559, func(t float64) float64 { return 9000 + 1000*math.Floor(t/500) }), 2, 0.15)
	wantLeak(t, "then a crash", logged(7200, 81559, func(t float64) float64 {
		return min(t, 1) * (400 + (20000+5*t)*(1-dipping(t, 7200, 3600)))
	}), 5, 0.03)
}

// Logs of random shapes: those that do not leak are never said to, and those that do are never "not rising".
func TestVerdictsOnRandomLogs(t *testing.T) {
	random := rand.New(rand.NewPCG(25, 4))
	between := func(low, high float64) float64 { return math.Round(low * math.Pow(high/low, random.Float64())) }
	const rounds = 50
	steady := 0
	for range rounds {
		length := between(300, 5000)
		height, noise := between(50, 20000), (between(1, 300)-1)*float64(random.IntN(2))
		period, phase, warmUp := between(2, length/2), between(1, length), between(2, length/5)
		epoch := between(length/40, length/2)
		dip, depth := math.Ceil(epoch*random.Float64()/6), between(100, 15000)
		teeth := func(t float64) float64 { return height * math.Mod(t+phase, period) / period }
		dips := func(t float64) float64 { return -depth * dipping(t+phase, epoch, dip) }
		judge := func(shape func(t float64) float64) Summary {
			return logged(int(length), 200000, func(t float64) float64 { return 20000 + shape(t) + noise*random.NormFloat64() })
		}
		what := fmt.Sprintf("length %v, height %v, noise %v, period %v, phase %v, warm-up %v, epoch %v, dip %v by %v",
			length, height, noise, period, phase, warmUp, epoch, dip, depth)
		for _, sound := range []struct {
			name  string
			shape func(t float64) float64
		}{
			{"flat", func(float64) float64 { return 0 }},
			{"dips", dips},
			{"sawtooth", teeth},
			{"waves", func(t float64) float64 { return height * (1 + math.Sin(2*math.Pi*(t+phase)/period)) }},
			{"warm-up", func(t float64) float64 { return height*min(t/warmUp, 1) + dips(t) }},
			{"warm-up that dies away", func(t float64) float64 { return height * (1 - math.Exp(-t/warmUp)) }},
			{"one step", func(t float64) float64 { return height * min(math.Floor(t/phase), 1) }},
		} {
			switch s := judge(sound.shape); s.Floor {
			case Rising:
				t.Errorf("%s (%s): the floor is %s", sound.name, what, s.FloorText())
			case Steady:
				steady++
			}
		}
		rate := (between(200, 30000) + 10*noise) / length
		wantLeak(t, "dips ("+what+")", judge(func(t float64) float64 { return rate*t + dips(t) }), rate, 0.15)
		if s := judge(func(t float64) float64 { return (rate+height/length)*t + teeth(t) }); s.Floor == Steady {
			t.Errorf("a leak under a sawtooth (%s): the floor is %s", what, s.FloorText())
		}
	}
	if steady < 7*rounds*85/100 {
		t.Errorf("only %d of %d sound logs are said not to rise", steady, 7*rounds)
	}
}
