// Package reference makes the random inputs of a measurement, and checks results
// against a convolution computed on the CPU.
//
// A tensor is a short random pattern repeated, so any element of an input is
// known from its place in memory, and no input is ever copied back from a GPU.
package reference

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/convcliff/convcliff/conv"
)

// A Tensor is one of a problem's three, or its gradient.
type Tensor int

// The tensors.
const (
	X Tensor = iota
	W
	Y
)

// Result returns the tensor that a pass writes. It reads the other two.
func Result(pass conv.Pass) Tensor {
	switch pass {
	case conv.DataGrad:
		return X
	case conv.WeightGrad:
		return W
	default:
		return Y
	}
}

// periods are distinct primes, so that no stride, and no pair of tensors, falls in step with them.
var periods = [...]int{65521, 65519, 65497}

// A Pattern is what a tensor repeats, from its first element on.
type Pattern struct {
	Bytes  []byte
	values []float64
}

// Patterns holds a pattern for each tensor.
type Patterns [3]Pattern

// NewPatterns returns values from -0.5 to 0.5, the same each time, that use all of the type's precision.
func NewPatterns(dtype conv.DType) *Patterns {
	var patterns Patterns
	for t, period := range periods {
		random, p := rand.New(rand.NewPCG(1, uint64(t))), &patterns[t]
		for range period {
			at := len(p.Bytes)
			p.Bytes = encode(p.Bytes, dtype, random.Float64()-0.5)
			p.values = append(p.values, decode(p.Bytes[at:], dtype))
		}
	}
	return &patterns
}

func (p *Pattern) at(index int64) float64 { return p.values[index%int64(len(p.values))] }

// A walk goes through a pattern in equal steps. Both place and step are below the pattern's length.
type walk struct {
	values      []float64
	place, step int
}

func (p *Pattern) from(index, step int64) walk {
	period := int64(len(p.values))
	return walk{p.values, int(index % period), int(step % period)}
}

// dot returns the sum of the first n products of two walks, and the sum of their squares.
func dot(a, b walk, n int64) (sum, squares float64) {
	for range n {
		term := a.values[a.place] * b.values[b.place]
		sum, squares = sum+term, squares+term*term
		if a.place += a.step; a.place >= len(a.values) {
			a.place -= len(a.values)
		}
		if b.place += b.step; b.place >= len(b.values) {
			b.place -= len(b.values)
		}
	}
	return sum, squares
}

// encode appends a value below 65504, cut towards 0 where it has too many digits.
func encode(to []byte, dtype conv.DType, v float64) []byte {
	single := math.Float32bits(float32(v))
	switch dtype {
	case conv.FP64:
		return binary.LittleEndian.AppendUint64(to, math.Float64bits(v))
	case conv.BF16:
		return binary.LittleEndian.AppendUint16(to, uint16(single>>16))
	case conv.FP16:
		half := uint16(single>>16) & 0x8000
		if exponent := int(single>>23&0xff) - 127 + 15; exponent > 0 {
			half |= uint16(exponent)<<10 | uint16(single>>13&0x3ff)
		}
		return binary.LittleEndian.AppendUint16(to, half)
	default:
		return binary.LittleEndian.AppendUint32(to, single)
	}
}

func decode(from []byte, dtype conv.DType) float64 {
	switch dtype {
	case conv.FP64:
		return math.Float64frombits(binary.LittleEndian.Uint64(from))
	case conv.BF16:
		return float64(math.Float32frombits(uint32(binary.LittleEndian.Uint16(from)) << 16))
	case conv.FP16:
		half := binary.LittleEndian.Uint16(from)
		sign, exponent, fraction := 1-2*float64(half>>15), int(half>>10&0x1f), float64(half&0x3ff)
		switch exponent {
		case 0:
			return sign * math.Ldexp(fraction, -24)
		case 0x1f:
			return math.NaN() // or infinite, which is as wrong
		}
		return sign * math.Ldexp(1024+fraction, exponent-25)
	default:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(from)))
	}
}
