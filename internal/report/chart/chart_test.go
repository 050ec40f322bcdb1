package chart

import (
	"math"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/report/canvas"
)

func TestTicks(t *testing.T) {
	const kib, gib = 1 << 10, 1 << 30
	for want, scale := range map[string]Scale{
		"0, 50 GiB, 100 GiB":                Span{Least: 6 * gib, Most: 130 * gib}.Scale(Bytes, false, 4),
		"0, 512 MiB, 1 GiB, 1.5 GiB, 2 GiB": Span{Least: gib, Most: 2 * gib}.Scale(Bytes, false, 6),
		"0, 1 B":                            Span{Least: 1, Most: 1}.Scale(Bytes, false, 6),
		"0":                                 Span{Zero: true}.Scale(Bytes, true, 6),
		"0, 1 MiB, 1 GiB":                   Span{Least: 4 * kib, Most: 64 * gib, Zero: true}.Scale(Bytes, true, 3),
		"2 GiB, 4 GiB":                      Span{Least: 3 * gib, Most: 3 * gib}.Scale(Bytes, true, 6),
		"0.01 ms, 0.1 ms, 1 ms, 10 ms":      Span{Least: 0.01, Most: 20}.Scale(Millis, true, 6),
		"0.5×, 1×, 2×, 4×":                  Span{Least: 0.5, Most: 4}.Scale(Ratio, true, 6),
		"40, 50, 60, 70":                    Linear(Count, 31.5, 72.5, 5),
		"62, 63":                            Linear(Count, 61.5, 63.5, 20),
	} {
		var labels []string
		last := -1.0
		for _, tick := range scale.Ticks {
			if scale.At(tick.Value) <= last {
				t.Errorf("%s: %s is not past the tick before it", want, tick.Label)
			}
			labels, last = append(labels, tick.Label), scale.At(tick.Value)
		}
		if got := strings.Join(labels, ", "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALogScaleIsEvenInRatios(t *testing.T) {
	s := Span{Least: 1 << 20, Most: 1 << 30, Zero: true}.Scale(Bytes, true, 6)
	if low, high := s.At(1<<25)-s.At(1<<20), s.At(1<<30)-s.At(1<<25); math.Abs(low-high) > 1e-9 || s.At(0) != 0 || s.At(1<<20) < zeroShare {
		t.Errorf("steps of %g and %g, with 0 at %g", low, high, s.At(0))
	}
}

func TestThinningALineKeepsASpike(t *testing.T) {
	f := New(Wide, "title", "")
	points := make([]canvas.Point, 100_000)
	for i := range points {
		points[i] = canvas.Pt(float64(i)/1000, 200)
	}
	points[54_321].Y = 123.4
	f.Panel(canvas.Rect(0, 100, 100, 100), Scale{}, Scale{}).Line(LimitPen, points)
	var svg strings.Builder
	if err := f.Finish().WriteSVG(&svg); err != nil || !strings.Contains(svg.String(), "54.3,123.4") || svg.Len() > 5000 {
		t.Errorf("got %v and %d bytes: %.2000s", err, svg.Len(), svg.String())
	}
}
