package chart

import (
	"math"
	"strconv"
)

// A Unit says how the numbers on a scale are stepped and spelled.
type Unit int

// The units.
const (
	Count  Unit = iota // whole numbers
	Bytes              // in binary multiples
	Millis             // milliseconds
	Rate               // TFLOP/s
	Ratio              // "2×"
)

// Spell writes a number with the few digits that a tick or a cell has room for.
func (u Unit) Spell(v float64) string {
	switch {
	case u == Ratio:
		return short(v) + "×"
	case u == Count:
		return strconv.FormatFloat(v, 'f', 0, 64)
	case v == 0:
		return "0"
	case u == Rate:
		return short(v)
	case u == Millis:
		return short(v) + " ms"
	}
	power := min(max(int(math.Log2(v))/10, 0), 6)
	return short(math.Ldexp(v, -10*power)) + " " + [...]string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}[power]
}

// short rounds to three significant digits, but keeps all whole ones.
func short(v float64) string {
	const digits = 3
	if math.Abs(v) >= 1e15 || math.Abs(v) < 1e-9 {
		return strconv.FormatFloat(v, 'g', digits, 64)
	}
	scale := math.Pow10(max(digits-1-int(math.Floor(math.Log10(math.Abs(v)))), 0))
	return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64)
}

// A Tick is a labelled value.
type Tick struct {
	Value float64
	Label string
}

// A Scale maps values to shares of an axis's length.
type Scale struct {
	Low, High float64
	Log       bool
	// Zero gives a log scale a place for 0, below a break.
	Zero  bool
	Ticks []Tick // rising
}

// zeroShare is how much of a log scale lies between 0 and its lowest value.
const zeroShare = 0.12

// At returns a value's place, from 0 to 1.
func (s Scale) At(v float64) float64 {
	share := (v - s.Low) / (s.High - s.Low)
	if s.Log {
		if v <= 0 {
			return 0
		}
		share = math.Log(v/s.Low) / math.Log(s.High/s.Low)
		if s.Zero {
			share = zeroShare + (1-zeroShare)*share
		}
	}
	if math.IsNaN(share) {
		return 0.5
	}
	return min(max(share, 0), 1)
}

// A Span gathers the range of some values, none negative. The zero value is empty.
type Span struct {
	Least, Most float64 // of the values above 0
	Zero        bool    // some value is 0
}

// Add widens the span to hold v. It passes over what no chart can show.
func (s *Span) Add(v float64) {
	switch {
	case v >= 0 && v < 1e-30:
		s.Zero = true
	case v > 0 && v < 1e30:
		if s.Least == 0 || v < s.Least {
			s.Least = v
		}
		s.Most = max(s.Most, v)
	}
}

// Wide reports whether a linear scale would flatten the span's small values.
func (s Span) Wide() bool { return s.Most > 50*s.Least }

// Scale returns a scale that holds the span, with at most about n ticks. A linear one starts at 0.
func (s Span) Scale(u Unit, log bool, n int) Scale {
	if s.Most == 0 {
		return Scale{High: 1, Ticks: []Tick{{0, "0"}}}
	}
	if !log {
		return Linear(u, 0, s.Most*1.1, n)
	}
	scale := Scale{Low: s.Least / 1.25, High: s.Most * 1.25, Log: true, Zero: s.Zero}
	pad := math.Pow(scale.High/scale.Low, 0.06)
	scale.Low, scale.High = scale.Low/pad, scale.High*pad
	base := 2.0
	if u == Millis && scale.High > 100*scale.Low {
		base = 10
	}
	exponent := func(v float64) float64 { return math.Log(v) / math.Log(base) }
	first, last := math.Ceil(exponent(scale.Low)), math.Floor(exponent(scale.High))
	if last <= first { // Two ticks are the fewest that show a scale.
		first, last = math.Floor(exponent(s.Least)), math.Floor(exponent(s.Most))+1
		scale.Low, scale.High = min(scale.Low, math.Pow(base, first)), max(scale.High, math.Pow(base, last))
	}
	if s.Zero {
		scale.Ticks = []Tick{{0, "0"}}
	}
	step := math.Ceil((last - first + 1) / float64(n))
	if step > 5 && u == Bytes {
		step = 10 * math.Ceil(step/10) // Whole units: 1 MiB, 1 GiB.
	}
	for e := math.Ceil(first/step) * step; e <= last; e += step {
		if v := math.Pow(base, e); v >= 1 || u != Bytes && u != Count {
			scale.Ticks = append(scale.Ticks, Tick{v, u.Spell(v)})
		}
	}
	return scale
}

// Linear returns a scale from low to high, with at most about n ticks at round values.
func Linear(u Unit, low, high float64, n int) Scale {
	scale := Scale{Low: low, High: high}
	if !(high > low) || math.IsInf(high-low, 0) {
		return scale
	}
	base := 1.0
	if u == Bytes && high >= 1 {
		base = math.Ldexp(1, 10*(int(math.Log2(max(high, 1)))/10))
	}
	rough := (high - low) / base / float64(n)
	step := math.Pow10(int(math.Floor(math.Log10(rough))))
	for _, factor := range [...]float64{1, 2, 5, 10} {
		if step*factor >= rough {
			step *= factor
			break
		}
	}
	if u == Bytes && step < 1 {
		step = math.Exp2(math.Ceil(math.Log2(rough))) // Halves and quarters are round in the next unit down.
	}
	step *= base
	if u == Count || u == Bytes {
		step = max(step, 1)
	}
	for i := range n + 2 {
		if v := (math.Ceil(low/step) + float64(i)) * step; v <= high && v >= 0 {
			scale.Ticks = append(scale.Ticks, Tick{v, u.Spell(v)})
		}
	}
	return scale
}

// Ordinal returns a scale that gives each name an equal band, with name i at the value i.
func Ordinal(names []string) Scale {
	scale := Scale{Low: -0.5, High: float64(len(names)) - 0.5}
	for i, name := range names {
		scale.Ticks = append(scale.Ticks, Tick{float64(i), name})
	}
	return scale
}
