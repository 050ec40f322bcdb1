package search

import (
	"strconv"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// mostBranches bounds how many further cliffs are followed inside one coarse step.
// Where odd and even values alternate, there is one at every value.
const mostBranches = 8

// A Span is a cliff that is not yet between neighbouring values.
type Span struct {
	axis          string
	keys          []string // the axis, and those that move with it
	low, high     int64
	before, after *results.Record
	branches      *int // left to the coarse step that it is from
}

// NewSpan returns the span of a cliff, if that is on a numeric axis of one target.
func NewSpan(cliff results.Cliff) (Span, bool) {
	low, errLow := strconv.ParseInt(string(cliff.From), 10, 64)
	high, errHigh := strconv.ParseInt(string(cliff.To), 10, 64)
	if errLow != nil || errHigh != nil || cliff.Before.UsualTarget() != cliff.After.UsualTarget() || cliff.Axis == "dims" {
		return Span{}, false
	}
	s := Span{axis: cliff.Axis, low: low, high: high, before: cliff.Before,
		after: cliff.After, branches: new(mostBranches)}
	for _, key := range conv.Keys() {
		for _, part := range []string{key, key + ".0", key + ".1", key + ".2"} {
			if s.before.Case.Get(part) == string(cliff.From) && s.after.Case.Get(part) == string(cliff.To) {
				s.keys = append(s.keys, part)
			}
		}
	}
	return s, s.At(high).Equal(s.after.Case)
}

// At returns the case at a value of the axis.
func (s Span) At(value int64) conv.Case {
	c := s.before.Case
	for _, key := range s.keys {
		_ = c.Set(key, strconv.FormatInt(value, 10)) // Each key held a whole number.
	}
	return c.Normalize()
}

// Middle returns the value nearest the middle that is a convolution: channels must suit the groups, for one.
func (s Span) Middle() (int64, bool) {
	centre := s.low + (s.high-s.low)/2
	for step := range min(s.high-s.low, 1<<16) {
		for _, value := range [...]int64{centre - step, centre + step} {
			if s.low < value && value < s.high && s.At(value).Validate() == nil {
				return value, true
			}
		}
	}
	return 0, false
}

// Split returns the halves that still hold a cliff.
func (s Span) Split(value int64, record *results.Record) (halves []Span) {
	left, right := s, s
	left.high, left.after, right.low, right.before = value, record, value, record
	for _, half := range [...]Span{left, right} {
		if _, steep := results.Between(s.axis, half.before, half.after); steep {
			halves = append(halves, half)
		}
	}
	if len(halves) == 2 {
		*s.branches--
		if *s.branches < 0 {
			return halves[:1]
		}
	}
	return halves
}

// Target returns the target of both ends.
func (s Span) Target() results.Target { return s.before.UsualTarget() }
