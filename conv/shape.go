package conv

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// MaxDims is the most spatial dimensions that a convolution can have.
const MaxDims = 3

// A Shape holds one number for each spatial dimension, outermost first.
type Shape []int64

var shapeSeparators = strings.NewReplacer("×", ",", "x", ",", "X", ",", "*", ",")

// ParseShape reads "370x370x250", "(370, 370, 250)", "370,370,250" or one
// number. The result may have any length above 0.
func ParseShape(text string) (Shape, error) {
	body := strings.TrimSpace(text)
	if n := len(body); n >= 2 && (body[0] == '(' && body[n-1] == ')' || body[0] == '[' && body[n-1] == ']') {
		body = strings.TrimSuffix(strings.TrimSpace(body[1:n-1]), ",")
	}
	parts := strings.Split(shapeSeparators.Replace(body), ",")
	shape := make(Shape, len(parts))
	for i, part := range parts {
		var err error
		if shape[i], err = parseCount(part); err != nil {
			return nil, usererr.Errorf("%w; a shape looks like 370x370x250", err)
		}
	}
	return shape, nil
}

// IsOneTuple reports whether text is a sequence of one item as Python prints it: "(3000,)"
// or "[3000]". That is a shape of one dimension, where a bare number stands for all of them.
func IsOneTuple(text string) bool {
	text = strings.TrimSpace(text)
	n := len(text)
	if n < 3 || text[0] != '(' && text[0] != '[' {
		return false
	}
	item, hasComma := strings.CutSuffix(strings.TrimSpace(text[1:n-1]), ",")
	return (hasComma || text[0] == '[') && !strings.ContainsAny(item, ",xX×*")
}

// parseCount reads a whole number that is not negative. It takes "64.0", as
// pandas writes a column with gaps, but not "64.000", which may be 64,000.
func parseCount(text string) (int64, error) {
	text = strings.TrimSpace(text)
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSuffix(text, ".00"), ".0"), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, usererr.Errorf("%s is past the largest 64-bit integer", phrase.Clip(text))
	case err != nil:
		return 0, usererr.Errorf("%q is not a whole number", phrase.Clip(text))
	case n < 0:
		return 0, usererr.Errorf("%d is negative", n)
	}
	return n, nil
}

// String spells the shape as "370x370x250".
func (s Shape) String() string {
	text := make([]byte, 0, 24)
	for i, n := range s {
		if i > 0 {
			text = append(text, 'x')
		}
		text = strconv.AppendInt(text, n, 10)
	}
	return string(text)
}

// Volume returns the product of the numbers, or math.MaxInt64 if it is larger.
func (s Shape) Volume() int64 {
	v := int64(1)
	for _, n := range s {
		v = units.Mul(v, n)
	}
	return v
}

// All reports whether every number is n.
func (s Shape) All(n int64) bool {
	return !slices.ContainsFunc(s, func(m int64) bool { return m != n })
}

func (s Shape) or(n int64) Shape {
	if len(s) == 0 {
		return Shape{n}
	}
	return s
}

func (s Shape) spread(dims int) Shape {
	if len(s) != 1 || dims == 1 {
		return s
	}
	return slices.Repeat(s, dims)
}

// add takes numbers that are not negative, and stops at math.MaxInt64.
func add(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
