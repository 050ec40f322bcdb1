// Package search looks along one key of a case. A [Scale] numbers the key's values, a [Search]
// finds the last that fits, a [Line] plans a convolution at each and finds its nearest cliffs,
// and a [Span] bisects a cliff between two records.
package search

import (
	"math"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Keys returns what can be varied.
func Keys() []string {
	return []string{"batch", "in_channels", "out_channels", "size", "size.0", "size.1", "size.2"}
}

// ParseKey returns the one of [Keys] that text names.
func ParseKey(text string) (string, error) {
	if key := usererr.Fold(strings.TrimLeft(text, "-")); slices.Contains(Keys(), key) {
		return key, nil
	}
	return "", usererr.Unknown("key", text, Keys())
}

// largest bounds every number on a scale, so that no product of a step overflows.
const largest = 1 << 40

// A Scale numbers the values of a key from step 1, smallest first. A value is a
// shape: of one number, for every key but size.
type Scale struct {
	like, multiple conv.Shape
	lead           int // the dimension that grows with every step
}

// NewScale returns the values that keep the proportions of like, each number a
// multiple of its counterpart in multiple. That may be empty, or one number for all.
func NewScale(like, multiple conv.Shape) (Scale, error) {
	switch {
	case len(like) == 0 || slices.Min(like) < 1:
		return Scale{}, usererr.Errorf("cannot scale the value %v", like)
	case len(multiple) == 0:
		multiple = conv.Shape{1}
	case slices.Min(multiple) < 1 || slices.Max(multiple) > largest:
		return Scale{}, usererr.Errorf("--multiple-of: must be from 1 to 2^40, not %v", multiple)
	}
	if len(multiple) == 1 {
		multiple = slices.Repeat(multiple, len(like))
	}
	if len(multiple) != len(like) {
		return Scale{}, usererr.Errorf("--multiple-of: %v has %d numbers, but what is varied has %d",
			multiple, len(multiple), len(like))
	}
	s := Scale{like: like, multiple: multiple}
	for i := range like {
		if s.units(i) > s.units(s.lead) {
			s.lead = i
		}
	}
	return s, nil
}

func (s Scale) units(i int) float64 { return float64(s.like[i]) / float64(s.multiple[i]) }

// At returns the value of a step from 1 to [Scale.Last].
func (s Scale) At(step int64) conv.Shape {
	value := make(conv.Shape, len(s.like))
	for i := range value {
		value[i] = max(1, int64(math.Round(float64(step)*s.units(i)/s.units(s.lead)))) * s.multiple[i]
	}
	return value
}

// Start returns the step nearest to the value that the scale was made from.
func (s Scale) Start() int64 { return min(max(1, int64(s.units(s.lead))), s.Last()) }

// Last returns the highest step.
func (s Scale) Last() int64 { return largest / slices.Max(s.multiple) }

// volume is what memory grows in proportion to.
func (s Scale) volume(step int64) float64 {
	v := 1.0
	for _, n := range s.At(step) {
		v *= float64(n)
	}
	return v
}
