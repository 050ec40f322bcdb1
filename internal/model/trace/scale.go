package trace

import (
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// A scaling carries sizes that were seen at two values, such as two batches, over to a third.
type scaling struct{ first, second, wanted int64 }

// size returns the size at the wanted value. One that does not rise in equal steps is taken as the smaller of the two.
func (s scaling) size(first, second int64) int64 {
	rise, run := second-first, s.second-s.first
	slope, distance := rise/run, s.wanted-s.first
	if rise%run != 0 || slope < 0 || slope > 0 && distance > math.MaxInt64/1024/slope {
		return min(first, second)
	}
	return max(first+slope*distance, min(first, 1))
}

func (s scaling) sizes(first, second []int64) []int64 {
	scaled := slices.Clone(first)
	for i := range min(len(first), len(second)) {
		scaled[i] = s.size(first[i], second[i])
	}
	return scaled
}

// event scales an event by its twin.
func (s scaling) event(e Event, twin *Event) Event {
	e.New = slices.Clone(e.New)
	for i := range e.New {
		e.New[i].Bytes = s.size(e.New[i].Bytes, twin.New[i].Bytes)
	}
	e.Copies, e.Scratch = s.sizes(e.Copies, twin.Copies), s.sizes(e.Scratch, twin.Scratch)
	if e.Reduces != nil {
		e.Reduces = (*[4]int64)(s.sizes(e.Reduces[:], twin.Reduces[:]))
	}
	if e.Sizes != nil {
		e.Sizes = &Sizes{s.sizes(e.Sizes.Input, twin.Sizes.Input), s.sizes(e.Sizes.Output, twin.Sizes.Output),
			e.Sizes.ChannelsLast}
	}
	if e.Conv != nil {
		e.Conv = new(*e.Conv)
		e.Conv.Input.Shape = s.sizes(e.Conv.Input.Shape, twin.Conv.Input.Shape)
		if e.Conv.Gradient != nil {
			e.Conv.Gradient = new(*e.Conv.Gradient)
			e.Conv.Gradient.Shape = slices.Concat(conv.Shape{e.Conv.Input.Shape[0]}, e.Conv.Gradient.Shape[1:])
		}
	}
	return e
}

// isTwin reports whether two events differ only in their sizes, and convolutions only in their batch.
func isTwin(a, b *Event) bool {
	if (a.Conv == nil) != (b.Conv == nil) {
		return false
	}
	if a.Conv != nil && (!slices.Equal(a.Conv.Input.Shape[1:], b.Conv.Input.Shape[1:]) ||
		!slices.Equal(a.Conv.Weight.Shape, b.Conv.Weight.Shape)) {
		return false
	}
	return a.Type == b.Type && a.Type != Caught && a.Name == b.Name && len(a.New) == len(b.New) &&
		len(a.IDs) == len(b.IDs) && len(a.Copies) == len(b.Copies) && len(a.Scratch) == len(b.Scratch) &&
		(a.Reduces == nil) == (b.Reduces == nil) && (a.Sizes == nil) == (b.Sizes == nil)
}

// Scale guesses the trace at a wanted batch from those at two other batches. It is a guess since the code may do
// anything at a batch that it was not run with. Scale returns nil unless the two ran alike for at least half their way.
func Scale(first, second *Trace, firstBatch, secondBatch, wanted int64) *Trace {
	length, alike := min(len(first.Events), len(second.Events)), 0
	for alike < length && isTwin(&first.Events[alike], &second.Events[alike]) {
		alike++
	}
	if alike <= length/2 || firstBatch == secondBatch {
		return nil
	}
	s, scaled := scaling{firstBatch, secondBatch, wanted}, *first
	scaled.Events = make([]Event, alike)
	for i := range scaled.Events {
		scaled.Events[i] = s.event(first.Events[i], &second.Events[i])
	}
	return &scaled
}
