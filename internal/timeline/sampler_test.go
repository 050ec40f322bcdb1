package timeline

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/convcliff/convcliff/internal/units"
)

// scripted is a GPU whose memory is a function of milliseconds. A negative value is a failed reading.
type scripted struct {
	start time.Time
	used  func(ms int64) int64
}

var errLost = errors.New("lost")

func (scripted) Identity() (int, string, string) { return 3, "Card", "GPU-a" }

func (g scripted) Memory() (int64, int64, error) {
	if used := g.used(time.Since(g.start).Milliseconds()); used >= 0 {
		return used, 100, nil
	}
	return 0, 0, errLost
}

func TestSamplerSeesEachMillisecondAndWritesChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gpu := scripted{time.Now(), func(ms int64) int64 { return map[int64]int64{40: 90, 1500: -1, 1501: -1}[ms] }}
		var points []Point
		s, err := Start("run", 0, []GPU{gpu}, func(s Sample) error { points = append(points, s.Point); return nil })
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(2100500 * time.Microsecond)
		summaries, err := s.Stop()
		if want := []Point{{0, 0}, {39, 0}, {40, 90}, {41, 0}, {1041, 0}, {2041, 0}, {2100.5, 0}}; !slices.Equal(points, want) {
			t.Errorf("wrote %v, want %v", points, want)
		}
		if got := summaries[0]; got.Peak != (Point{40, 90}) || got.Readings != 2100 || got.LongestGapMS != 3 || got.GPU != 3 || got.TotalBytes != 100 || !errors.Is(err, errLost) {
			t.Errorf("%+v, %v", got, err)
		}
	})
}

func TestFloor(t *testing.T) {
	const gib, mib, minute = units.GiB, units.MiB, 60000
	random := rand.New(rand.NewPCG(1, 2))
	noise := make([]int64, 600)
	for i := range noise {
		noise[i] = random.Int64N(2 * gib)
	}
	for name, run := range map[string]struct {
		used      func(ms int64) int64
		perMinute int64
	}{
		"flat":                {func(int64) int64 { return gib }, 0},
		"sawtooth":            {func(ms int64) int64 { return gib + ms%700*mib }, 0},
		"slow sawtooth":       {func(ms int64) int64 { return gib + ms%(3*minute)*1000 }, 0},
		"warm-up":             {func(ms int64) int64 { return gib + min(ms, 5*minute)*10000 }, 0},
		"one step":            {func(ms int64) int64 { return gib + ms/(7*minute)*gib }, 0},
		"noise":               {func(ms int64) int64 { return gib + noise[ms/1000] }, 0},
		"only the peaks rise": {func(ms int64) int64 { return gib + ms%1000/500*ms*1000 }, 0},
		"leak":                {func(ms int64) int64 { return gib + ms*120*mib/minute }, 120 * mib},
		"leak under spikes":   {func(ms int64) int64 { return gib + ms*120*mib/minute + ms%700/100*gib }, 120 * mib},
		"leak in segments":    {func(ms int64) int64 { return gib + ms/(minute/4)*20*mib }, 80 * mib},
		"leak and one jump":   {func(ms int64) int64 { return gib + ms*120*mib/minute + ms/(8*minute)*9*gib }, 120 * mib},
	} {
		// The program takes five minutes to touch the GPU, works for ten, and frees everything.
		s := Series{Track: Track{TotalBytes: 80 * gib}, Points: []Point{{0, 0}}}
		for ms := int64(0); ms < 10*minute; ms += 50 {
			s.Points = append(s.Points, Point{float64(5*minute + ms), run.used(ms)})
		}
		s.Points = append(s.Points, Point{15 * minute, 0}, Point{20 * minute, 0})
		got := s.Summary()
		if want := float64(run.perMinute); (got.Floor == Rising) != (want > 0) || got.Floor == TooShort || want > 0 && math.Abs(got.RiseBytesPerSecond*60-want) > want/20 {
			t.Errorf("%s: the floor is %s", name, got.FloorText())
		}
	}
	if got := (Series{Points: []Point{{0, 0}, {1000, gib}, {2000, 2 * gib}}}).Summary(); got.Floor != TooShort {
		t.Errorf("two seconds: %s", got.Floor)
	}
	s := Summary{Track: Track{TotalBytes: 80 * gib}, Peak: Point{0, 20 * gib}, Floor: Rising, RiseBytesPerSecond: 2 * mib}
	if got := s.FloorText(); got != "rising by 120.00 MiB a minute, which is a leak; at that rate the GPU is full in 8.5 h" {
		t.Error(got)
	}
}

func BenchmarkTally(b *testing.B) {
	var t tally
	for ms := 0.0; b.Loop(); ms++ {
		t.add(Point{ms, int64(ms)})
	}
}
