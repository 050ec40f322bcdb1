package reference

import (
	"math"
	"math/rand/v2"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// So many results are checked, or fewer where that would pass mostTerms products.
const (
	mostOutputs, leastOutputs = 256, 4
	mostTerms                 = 40_000_000
)

// mostTolerance stays below the error of a result that is simply wrong, however long the sum.
const mostTolerance = 0.5

// A Check is the outcome of Verify. The zero Check is none.
type Check struct {
	Outputs int
	// Error is the largest difference over the typical size of a result, which a
	// wrong result makes about 1. It is infinite if a result was not finite.
	Error, Tolerance float64
}

// Worse returns whichever check has used more of its tolerance.
func (c Check) Worse(other Check) Check {
	if c.Outputs == 0 || other.Outputs > 0 && other.Error/other.Tolerance > c.Error/c.Tolerance {
		return other
	}
	return c
}

// Failed reports whether results were checked, and were wrong.
func (c Check) Failed() bool { return c.Error > c.Tolerance }

// Verification returns the check as a record holds it, or nil for none.
func (c Check) Verification() *results.Verification {
	if c.Outputs == 0 {
		return nil
	}
	v := &results.Verification{Passed: !c.Failed(), Outputs: c.Outputs, Tolerance: c.Tolerance}
	if !math.IsInf(c.Error, 0) {
		v.Error = &c.Error
	}
	return v
}

// tolerance allows for rounding the inputs (TF32) or the result, which can be four
// times the typical size, and for the error that a long sum gathers.
func tolerance(p *conv.Problem, terms int64, inexact bool) float64 {
	rounding, epsilon := 1e-2, 0x1p-23
	switch {
	case p.DType == conv.FP64:
		rounding, epsilon = 1e-10, 0x1p-52
	case p.DType == conv.BF16:
		rounding = 5e-2
	case p.NoTensorCores:
		rounding = 2e-4
	}
	if inexact {
		rounding *= 5
	}
	gathered := 8 * epsilon * math.Sqrt(float64(terms))
	if p.DType != conv.FP64 && !p.NoTensorCores {
		// Tensor cores add 8 or 16 products at a time and round towards zero, so those errors do not cancel.
		gathered += epsilon / 2 * float64(terms) / 8
	}
	return min(rounding+gathered, mostTolerance)
}

// Verify checks the first, the last and some random elements of a result whose
// operands were filled with the patterns. read gets one, by its offset in bytes.
// inexact is for algorithms that lose more: FFT, Winograd and sums in reduced precision.
func Verify(p conv.Problem, data *Patterns, inexact bool, read func(into []byte, offset int64) error) (Check, error) {
	c := newConvolution(&p)
	result, element := &c.shapes[Result(p.Pass)], make([]byte, p.DType.Bytes())
	check := Check{Outputs: int(max(leastOutputs, min(mostOutputs, mostTerms/c.terms()))),
		Tolerance: tolerance(&p, c.terms(), inexact)}
	random := rand.New(rand.NewPCG(2, 0))
	typical := 1.0 / 12 // one product's, for results that are all 0
	for i := range check.Outputs {
		var at index
		for axis, size := range result.dims {
			at[axis] = random.Int64N(size)
			if i < 2 {
				at[axis] = int64(i) * (size - 1)
			}
		}
		if err := read(element, result.offset(at[0], at[1], [3]int64(at[2:]))*int64(len(element))); err != nil {
			return Check{}, err
		}
		want, squares := c.result(data, at)
		difference := math.Abs(decode(element, p.DType) - want)
		if math.IsNaN(difference) {
			difference = math.Inf(1)
		}
		check.Error, typical = max(check.Error, difference), max(typical, math.Sqrt(squares))
	}
	check.Error /= typical
	return check, nil
}
