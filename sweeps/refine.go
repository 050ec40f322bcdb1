package sweeps

import (
	"context"
	"slices"
	"strconv"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// mostBranches bounds how many further cliffs are followed inside one coarse step.
// Where odd and even values alternate, there is one at every value.
const mostBranches = 8

// A span is a cliff that is not yet between neighbouring values.
type span struct {
	axis          string
	keys          []string // the axis, and those that move with it
	low, high     int64
	before, after *results.Record
	branches      *int // left to the coarse step that it is from
}

// refine bisects all cliffs together, a round at a time. The cases and their
// order follow from the records alone, so a resumed sweep meets those it has.
func (r *run) refine(ctx context.Context) error {
	coarse := make([]results.Record, r.Total)
	for i := range coarse {
		coarse[i] = *r.kept[i]
	}
	var spans []span
	for _, cliff := range results.Cliffs(coarse) {
		if s, ok := newSpan(cliff); ok {
			spans = append(spans, s)
		}
	}
	for first := r.Total; len(spans) > 0; {
		var jobs []bench.Job
		var indices []int
		var middles []int64
		spans = slices.DeleteFunc(spans, func(s span) bool {
			middle, ok := s.middle()
			if !ok {
				return true
			}
			if index := first + len(middles); r.kept[index] == nil {
				jobs, indices = append(jobs, bench.Job{Case: s.at(middle), Target: r.asked[s.before.UsualTarget()]}), append(indices, index)
			}
			middles = append(middles, middle)
			return false
		})
		err := r.bench.RunAll(ctx, slices.Values(jobs), func(records []results.Record) error {
			return r.emit(records, func() int { index := indices[0]; indices = indices[1:]; return index })
		})
		if err != nil {
			return err
		}
		var next []span
		for i, s := range spans {
			next = append(next, s.split(middles[i], r.kept[first+i])...)
		}
		first, spans = first+len(spans), next
	}
	return nil
}

func newSpan(cliff results.Cliff) (span, bool) {
	low, errLow := strconv.ParseInt(string(cliff.From), 10, 64)
	high, errHigh := strconv.ParseInt(string(cliff.To), 10, 64)
	if errLow != nil || errHigh != nil || cliff.Before.UsualTarget() != cliff.After.UsualTarget() || cliff.Axis == "dims" {
		return span{}, false
	}
	s := span{axis: cliff.Axis, low: low, high: high, before: cliff.Before, after: cliff.After, branches: new(mostBranches)}
	for _, key := range caseKeys {
		for _, part := range []string{key, key + ".0", key + ".1", key + ".2"} {
			if s.before.Case.Get(part) == string(cliff.From) && s.after.Case.Get(part) == string(cliff.To) {
				s.keys = append(s.keys, part)
			}
		}
	}
	return s, s.at(high).Equal(s.after.Case)
}

func (s span) at(value int64) conv.Case {
	c := s.before.Case
	for _, key := range s.keys {
		_ = c.Set(key, strconv.FormatInt(value, 10)) // Each key held a whole number.
	}
	return c.Normalize()
}

// middle returns the value nearest the middle that is a convolution: channels must suit the groups, for one.
func (s span) middle() (int64, bool) {
	centre := s.low + (s.high-s.low)/2
	for step := range min(s.high-s.low, 1<<16) {
		for _, value := range [...]int64{centre - step, centre + step} {
			if s.low < value && value < s.high && s.at(value).Validate() == nil {
				return value, true
			}
		}
	}
	return 0, false
}

// split returns the halves that still hold a cliff.
func (s span) split(value int64, record *results.Record) (halves []span) {
	left, right := s, s
	left.high, left.after, right.low, right.before = value, record, value, record
	for _, half := range [...]span{left, right} {
		if _, steep := results.Between(s.axis, half.before, half.after); steep {
			halves = append(halves, half)
		}
	}
	if len(halves) == 2 {
		if *s.branches--; *s.branches < 0 {
			return halves[:1]
		}
	}
	return halves
}
