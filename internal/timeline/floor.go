package timeline

import (
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/convcliff/convcliff/internal/units"
)

// This file judges the floor. It works on a run's lows: the least memory in use in each of many equal stretches of
// time. Its unit of time is one such stretch.

const (
	leastRise = 4 * units.MiB // Two of the driver's 2 MiB pages.
	// leastLows is the fewest that can be judged.
	leastLows = 32
)

// A lens is one way of looking at the lows. It cuts them into blocks, and each block into windows. A window's floor is
// its least low, and a block's level is the median of its floors.
type lens struct{ blocks, windows int }

// Narrow windows see through dips, which are then a minority of a block's floors. Wide ones see under spikes and
// teeth, since each then holds a trough.
var lenses = []lens{{16, 256}, {16, 32}, {16, 5}, {16, 1}, {10, 1}}

// A profile is the lows as one lens shows them, without the warm-up in the first fifth and the last block's way out.
type profile struct {
	levels, floors []float64
	blockLength    float64
}

func (l lens) profile(lows []float64) profile {
	windows := min(l.windows, len(lows)/l.blocks)
	floors := make([]float64, l.blocks*windows)
	for i := range floors {
		floors[i] = slices.Min(lows[i*len(lows)/len(floors) : (i+1)*len(lows)/len(floors)])
	}
	var levels []float64
	for block := range slices.Chunk(floors, windows) {
		levels = append(levels, quantile(block, 0.5))
	}
	first, end := l.blocks/5, l.blocks-1
	filled := slices.Clone(levels)
	for i := first; i < end && windows > 1; i++ { // A long dip takes a whole block down, or two.
		filled[i] = max(levels[i], min(slices.Max(levels[i-2:i]), slices.Max(levels[i+1:min(i+3, l.blocks)])))
	}
	return profile{filled[first:end], floors[first*windows : end*windows], float64(len(lows)) / float64(l.blocks)}
}

// steadyRise returns the bytes gained in each unit of time if the floor rises steadily all through the lows, or else 0.
func steadyRise(lows []float64) float64 {
	if len(lows) < leastLows {
		return 0
	}
	swing := quantile(lows, 0.95) - quantile(lows, 0.05)
	for _, l := range lenses {
		// Where readings fall on a tooth's slope, the troughs seem to drift a little.
		if rate := l.profile(lows).rise(max(leastRise, swing/100)); rate > 0 {
			return rate
		}
	}
	return 0
}

// rise returns the slope of the levels if they gain at least so much, gain in each third, and never fall far.
// So one or two steps up are no rise, nor is growth that dies away, nor are teeth or noise.
func (p profile) rise(least float64) float64 {
	levels, jump := p.levels, 0.0
	if len(p.floors) > len(levels) { // With one floor to a block, noise would too often pass for a rise beside the jump.
		levels, jump = withoutJump(levels)
	}
	last, third := len(levels)-1, len(p.floors)/3
	gain := levels[last] - levels[0]
	if gain < least || quantile(p.floors[len(p.floors)-third:], 0.25)-jump <= quantile(p.floors[:third], 0.75) {
		return 0
	}
	for part := range 3 {
		from, to := (part*last+1)/3, ((part+1)*last+1)/3
		if (levels[to]-levels[from])/float64(to-from) < gain/float64(last)/2 {
			return 0
		}
	}
	// A few levels can line up by chance, so each of those must be above the last.
	mayFall := gain / 10
	if len(levels) < 10 {
		mayFall = 0
	}
	var slopes []float64
	for j, later := range levels {
		for i, earlier := range levels[:j] {
			if earlier-later >= mayFall {
				return 0
			}
			slopes = append(slopes, (later-earlier)/float64(j-i))
		}
	}
	slope, _ := stats.Median(slopes) // Theil and Sen's estimate. There are always slopes.
	return slope / p.blockLength
}

// withoutJump returns the levels with their largest step cut down to the second largest, if it is most of their gain.
// It also returns that step, or 0.
func withoutJump(levels []float64) (cut []float64, jump float64) {
	steps := make([]float64, len(levels)-1)
	for i := range steps {
		steps[i] = levels[i+1] - levels[i]
	}
	if slices.Max(steps) < (levels[len(steps)]-levels[0])/2 {
		return levels, 0
	}
	second := slices.Sorted(slices.Values(steps))[len(steps)-2]
	cut = []float64{levels[0]}
	for i, step := range steps {
		cut = append(cut, cut[i]+min(step, second))
	}
	return cut, slices.Max(steps)
}

// lateRise is steadyRise for a leak that starts halfway. It must climb well past the first half, as no tooth does,
// and be faster than it was there, as no warm-up is.
func lateRise(lows []float64) float64 {
	half := len(lows) / 2
	rate := steadyRise(lows[half:])
	gain, high := rate*float64(half), quantile(lows[:half], 0.95)
	if rate == 0 || quantile(lows[half:], 0.9)-high < gain/2 || high-quantile(lows[half/3:half/2], 0.75) > gain/2 {
		return 0
	}
	return rate
}

// plateau returns where the lows reach the level at which they then stay, for a tenth of the run or more.
// It returns 0 if they do not, or start there.
func plateau(lows []float64) int {
	n := len(lows)
	level, width := quantile(lows[n-n/5:], 0.5), n/leastLows
	for from := 0; from+width <= n-n/10; from += max(width/8, 1) {
		if quantile(lows[from:from+width], 0.5) < level-leastRise {
			continue
		}
		reached := from + width/2
		if from == 0 {
			return 0
		}
		// A tooth or a leak passes through the level, and does not stay.
		after, climb := lows[reached:], level-quantile(lows[:reached], 0.25)
		if level-quantile(after, 0.33) > climb/8 || quantile(after, 0.67)-level > climb/32 && steadyRise(after) > 0 {
			return 0
		}
		return reached
	}
	return 0
}

// teethClimb reports whether the lows have a few long teeth, whose troughs and tops are both higher in the second half.
func teethClimb(lows []float64) bool {
	early, late := lows[:len(lows)/2], lows[len(lows)/2:]
	levels := lenses[0].profile(lows).levels
	swing, fall := quantile(late, 0.98)-quantile(late, 0.02), 0.0
	for i := 1; i < len(levels); i++ {
		fall = max(fall, slices.Max(levels[:i])-levels[i])
	}
	gain := min(quantile(late, 0.02)-quantile(early, 0.02), quantile(late, 0.98)-quantile(early, 0.98))
	return fall > max(swing/10, leastRise) && gain > max(swing/10, leastRise)
}

// mayRise reports whether there is any sign that the floor still rises: new highs in the last fifth, teeth that climb,
// or levels that go up far more often than chance has them.
func mayRise(lows []float64) bool {
	late := len(lows) - len(lows)/5
	if quantile(lows[late:], 0.9) > quantile(lows[len(lows)/5:late], 0.995)+leastRise || teethClimb(lows) {
		return true
	}
	return slices.ContainsFunc(lenses[:len(lenses)-1], func(l lens) bool {
		levels, up := l.profile(lows).levels, 0
		for j, later := range levels {
			for _, earlier := range levels[:j] {
				if later > earlier {
					up++
				}
			}
		}
		last := len(levels) - 1
		return float64(up) >= 0.85*float64(len(levels)*last/2) && levels[last]-levels[last-3] >= leastRise
	})
}

// quantile returns the value that a share of the values, from 0 to 1, lie below. There must be some.
func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1)+0.5)]
}
