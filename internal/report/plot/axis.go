package plot

import (
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/results"
)

// bands gives each value an equal band. Of more than n numbers it ticks only the round ones, if there are enough.
func bands(d *results.Column, n int) chart.Scale {
	scale := chart.Ordinal(valueNames(d))
	if len(d.Numbers) <= n {
		return scale
	}
	var round []chart.Tick
	for _, tick := range chart.Linear(chart.Count, d.Numbers[0], d.Numbers[len(d.Numbers)-1], n).Ticks {
		if i, present := slices.BinarySearch(d.Numbers, tick.Value); present {
			round = append(round, scale.Ticks[i])
		}
	}
	if len(round) > n/3 {
		scale.Ticks = round
	}
	return scale
}

// scaleOf returns the scale of an axis for some rows: by ratio where the values double, and in bands where they
// are names.
func (v *view) scaleOf(d *results.Column, rows []int, ticks int) chart.Scale {
	if d.Numbers == nil {
		return chart.Ordinal(valueNames(d))
	}
	var numbers, coarse []float64 // Refining adds values that say nothing of how the axis steps.
	for _, line := range results.Group(rows, []*results.Column{d}) {
		numbers = append(numbers, position(d, line[0]))
		if s := v.records[line[0]].Sweep; s == nil || s.Index < s.Total {
			coarse = append(coarse, position(d, line[0]))
		}
	}
	low, high, n := numbers[0], numbers[len(numbers)-1], float64(len(numbers))
	var own []chart.Tick
	crowded := false // Labels that touch are thinned by count, which would strip a sparse stretch bare.
	for i, number := range numbers {
		own = append(own, chart.Tick{Value: number, Label: chart.Count.Spell(number)})
		crowded = crowded || i > 0 && number-numbers[i-1] < (high-low)/float64(ticks)
	}
	if len(coarse) > 3 && low > 0 && high >= 8*low && coarse[len(coarse)/2]-low < (high-low)/3.5 {
		pad := math.Pow(high/low, 0.5/max(n-1, 4))
		scale := chart.Span{Least: low, Most: high}.Scale(chart.Count, true, ticks)
		scale.Low, scale.High = low/pad, high*pad
		scale.Ticks = slices.DeleteFunc(scale.Ticks,
			func(t chart.Tick) bool { return t.Value < scale.Low || t.Value > scale.High })
		return scale
	}
	pad := max((high-low)*max(0.5/max(n-1, 1), 0.012), 0.5)
	scale := chart.Linear(chart.Count, low-pad, high+pad, ticks)
	if len(own) <= ticks/2+1 && !crowded {
		scale.Ticks = own
	}
	return scale
}
