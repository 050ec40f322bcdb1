package search

import (
	"maps"
	"slices"
	"sort"
)

// A Finding is what a probe found at one step.
type Finding struct {
	Fits bool
	// Skip marks a value that is no candidate, such as a size that a model refuses.
	// It is neither a fit nor a failure.
	Skip bool
	// Load is the memory needed over the memory there is, or 0 if that is unknown.
	// It only guides the search to its end in fewer probes.
	Load float64
}

// A Search looks for the last step that fits before the first that does not.
//
// With only Scale and Probe set, it asks for one step at a time and for few in
// all: it starts at the scale's own value and goes where the loads point. It
// takes memory to grow between the steps that it tries.
type Search struct {
	Scale Scale
	// Probe returns a finding for each step, in order. No step is asked for twice.
	Probe func(steps []int64) ([]Finding, error)
	// First and Last bound the steps. Zero is the scale's own end.
	First, Last int64
	// Seeds are tried first, together. The default is the scale's start.
	Seeds []int64
	// Thorough spends probes on findings that alternate, as those of odd and even channel
	// counts do: it tries steps in pairs, and the next few after a failure or a recovery.
	Thorough bool
	// SkipLeading passes over failures below the first step that fits.
	SkipLeading bool
}

// A Result holds steps. Zero is none.
type Result struct {
	Value        int64   // the last that fits before FirstFailure
	FirstFailure int64   // none if everything up to Last fits
	Beyond       []int64 // those tried past FirstFailure that fit, in order; the last is the edge of its stretch
	Tried        int
}

const (
	// skipsInARow is how many values in a row may be no candidates before the search gives up on a gap.
	skipsInARow = 64
	lookAhead   = 4
	// trustedGuesses is how many guesses follow the loads before one does without them.
	trustedGuesses = 4
	// nearlyFull is the load from which a failure is taken to be for want of memory.
	nearlyFull = 0.95
)

type searcher struct {
	Search
	known   map[int64]Finding
	guesses int
}

// Run searches. Its only errors are Probe's.
func (s Search) Run() (Result, error) {
	s.First = max(s.First, 1)
	if s.Last == 0 {
		s.Last = s.Scale.Last()
	}
	if len(s.Seeds) == 0 {
		s.Seeds = []int64{min(max(s.Scale.Start(), s.First), s.Last)}
	}
	w := searcher{Search: s, known: map[int64]Finding{}}
	err := w.try(s.Seeds...)
	if w.result().Value == 0 {
		w.SkipLeading = false
	}
	for err == nil {
		r := w.result()
		next := w.narrow(r.Value, r.FirstFailure)
		if next == nil && w.Thorough {
			next = w.untried([]int64{r.Value - 1})
		}
		if next == nil && r.FirstFailure != 0 {
			next = w.lookBeyond(r)
		}
		if next == nil {
			return r, nil
		}
		err = w.try(next...)
	}
	return Result{}, err
}

func (w *searcher) untried(steps []int64) []int64 {
	steps = slices.DeleteFunc(slices.Sorted(slices.Values(steps)), func(step int64) bool {
		_, known := w.known[step]
		return known || step < w.First || step > w.Last
	})
	if len(steps) == 0 {
		return nil
	}
	return slices.Compact(steps)
}

func (w *searcher) try(steps ...int64) error {
	steps = w.untried(steps)
	if steps == nil {
		return nil
	}
	findings, err := w.Probe(steps)
	for i, v := range findings {
		w.known[steps[i]] = v
	}
	return err
}

// candidates lists the steps tried that were not skipped, in order.
func (w *searcher) candidates() []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.known)), func(step int64) bool { return w.known[step].Skip })
}

func (w *searcher) result() Result {
	r := Result{Tried: len(w.known)}
	for _, step := range w.candidates() {
		switch fits := w.known[step].Fits; {
		case fits && r.FirstFailure == 0:
			r.Value = step
		case fits:
			r.Beyond = append(r.Beyond, step)
		case r.FirstFailure == 0 && (r.Value != 0 || !w.SkipLeading):
			r.FirstFailure = step
		}
	}
	return r
}

// lookBeyond returns what to try past the first failure: its neighbours, then the edge of the last stretch that fits.
func (w *searcher) lookBeyond(r Result) []int64 {
	var ahead []int64
	for i := int64(1); w.Thorough && i <= lookAhead; i++ {
		ahead = append(ahead, r.FirstFailure+i)
		if len(r.Beyond) > 0 {
			ahead = append(ahead, r.Beyond[0]+i)
		}
	}
	ahead = w.untried(ahead)
	if ahead != nil || len(r.Beyond) == 0 {
		return ahead
	}
	last := r.Beyond[len(r.Beyond)-1]
	for _, step := range w.candidates() {
		// Where findings alternate, it takes two failures in a row to end a stretch.
		if _, paired := w.known[step+1]; step > last && (paired || !w.Thorough || step == w.Last) {
			return w.narrow(last, step)
		}
	}
	return w.narrow(last, 0)
}

// narrow returns a step to try between one that fits and one that fails, either of which may be 0. It returns nil
// if none is left.
func (w *searcher) narrow(fits, fails int64) []int64 {
	low, high := max(fits+1, w.First), w.Last
	if fails != 0 {
		high = fails - 1
	}
	if low > high {
		return nil
	}
	guess := min(max(w.guess(fits, fails), low), high)
	for distance := range int64(skipsInARow) {
		for _, step := range [...]int64{guess + distance, guess - distance} {
			if _, known := w.known[step]; !known && low <= step && step <= high {
				if w.Thorough {
					return []int64{step, min(step+1, high)}
				}
				return []int64{step}
			}
		}
	}
	return nil
}

// guess returns the step at which the load should reach 1, if memory is linear in the volume.
// After the first few, every other guess does without the loads, so that a cliff cannot make the search crawl.
func (w *searcher) guess(fits, fails int64) int64 {
	a, b := w.known[fits].Load, w.known[fails].Load
	if b > nearlyFull {
		b = max(b, 1.01) // What is lost between blocks has tipped it, so the limit is a little lower.
	}
	if w.guesses++; w.guesses > trustedGuesses && w.guesses%2 == 1 {
		a, b = 0, 0
	}
	var volume float64
	switch {
	case fits == 0 && fails == 0:
		return slices.Min(w.Seeds) // Nothing so far was a candidate.
	case fails == 0 && a > 0 && a < 1:
		volume = w.Scale.volume(fits) * min(1/a, 64)
	case fails == 0:
		return 2 * fits
	case fits == 0 && b > 1:
		volume = w.Scale.volume(fails) / b
	case a > 0 && a <= 1 && b > 1:
		from, to := w.Scale.volume(fits), w.Scale.volume(fails)
		volume = from + (to-from)*(1-a)/(b-a)
	default:
		return (fits + fails) / 2
	}
	return firstStep(1, w.Last, func(step int64) bool { return w.Scale.volume(step) > volume }) - 1
}

// firstStep returns the first step from low to high for which a growing test holds, or high+1.
func firstStep(low, high int64, holds func(int64) bool) int64 {
	return low + int64(sort.Search(int(max(high-low+1, 0)), func(i int) bool { return holds(low + int64(i)) }))
}
