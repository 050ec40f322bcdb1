package reference

import "github.com/convcliff/convcliff/conv"

// An index has a tensor's two outer axes, then three spatial ones. A 2d problem has a depth of 1.
type index [5]int64

// A shape is a packed tensor. It is worked out apart from cuDNN's descriptors, so that it checks them too.
type shape struct{ dims, strides index }

func newShape(layout conv.Layout, dims index) shape {
	innermostFirst := [...]int{4, 3, 2, 1, 0}
	if layout == conv.ChannelsLast {
		innermostFirst = [...]int{1, 4, 3, 2, 0}
	}
	s, step := shape{dims: dims}, int64(1)
	for _, axis := range innermostFirst {
		s.strides[axis], step = step, step*dims[axis]
	}
	return s
}

func (s *shape) offset(outer, channel int64, at [3]int64) int64 {
	return outer*s.strides[0] + channel*s.strides[1] + at[0]*s.strides[2] + at[1]*s.strides[3] + at[2]*s.strides[4]
}

func (s *shape) elements() int64 { return conv.Shape(s.dims[:]).Volume() }

// positions yields every spatial position.
func (s *shape) positions(yield func([3]int64) bool) {
	for d := range s.dims[2] {
		for h := range s.dims[3] {
			for w := range s.dims[4] {
				if !yield([3]int64{d, h, w}) {
					return
				}
			}
		}
	}
}

type convolution struct {
	pass                      conv.Pass
	shapes                    [3]shape
	stride, padding, dilation [3]int64
	inPerGroup, outPerGroup   int64
}

func newConvolution(p *conv.Problem) *convolution {
	three := func(values [conv.MaxDims]int64, depth int64) [3]int64 {
		if p.Dims == 2 {
			return [3]int64{depth, values[0], values[1]}
		}
		return values
	}
	tensor := func(outer, channels int64, size [conv.MaxDims]int64) shape {
		s := three(size, 1)
		return newShape(p.Layout, index{outer, channels, s[0], s[1], s[2]})
	}
	return &convolution{
		pass: p.Pass,
		shapes: [3]shape{
			X: tensor(p.Batch, p.InChannels, p.Size), W: tensor(p.OutChannels, p.InChannels/p.Groups, p.Kernel),
			Y: tensor(p.Batch, p.OutChannels, p.Output),
		},
		stride: three(p.Stride, 1), padding: three(p.Padding, 0), dilation: three(p.Dilation, 1),
		inPerGroup: p.InChannels / p.Groups, outPerGroup: p.OutChannels / p.Groups,
	}
}

// Bytes returns the size of each of a problem's tensors.
func Bytes(p conv.Problem) (sizes [3]int64) {
	for t, s := range newConvolution(&p).shapes {
		sizes[t] = conv.Shape{s.elements(), p.DType.Bytes()}.Volume()
	}
	return sizes
}

// terms returns how many products go into one result, at most.
func (c *convolution) terms() int64 {
	w, y := &c.shapes[W], &c.shapes[Y]
	switch c.pass {
	case conv.DataGrad:
		return w.elements() / w.dims[0] / c.inPerGroup * c.outPerGroup
	case conv.WeightGrad:
		return y.elements() / y.dims[1]
	default:
		return w.elements() / w.dims[0]
	}
}

// source returns the input position that a tap of the kernel reads for an output position, unless it is padding.
func (c *convolution) source(out, tap [3]int64) (in [3]int64, ok bool) {
	for axis := range in {
		in[axis] = out[axis]*c.stride[axis] - c.padding[axis] + tap[axis]*c.dilation[axis]
		if in[axis] < 0 || in[axis] >= c.shapes[X].dims[2+axis] {
			return in, false
		}
	}
	return in, true
}

// insideRow returns the stretch of an output's last axis for which a tap on that axis reads no padding.
func (c *convolution) insideRow(tap int64) (first, length int64) {
	shift, step := c.padding[2]-tap*c.dilation[2], c.stride[2]
	first = (max(shift, 0) + step - 1) / step
	end := (max(c.shapes[X].dims[4]+shift, 0) + step - 1) / step
	return first, max(min(end, c.shapes[Y].dims[4])-first, 0)
}

// reader undoes source: it returns the output position for which a tap reads an input position, if there is one.
func (c *convolution) reader(in, tap [3]int64) (out [3]int64, ok bool) {
	for axis := range out {
		reach := in[axis] + c.padding[axis] - tap[axis]*c.dilation[axis]
		out[axis] = reach / c.stride[axis]
		if reach < 0 || reach%c.stride[axis] != 0 || out[axis] >= c.shapes[Y].dims[2+axis] {
			return out, false
		}
	}
	return out, true
}

// result returns one element of the pass's result, and the sum of the squares of its terms.
func (c *convolution) result(data *Patterns, at index) (sum, squares float64) {
	x, w, y := &c.shapes[X], &c.shapes[W], &c.shapes[Y]
	add := func(term float64) { sum, squares = sum+term, squares+term*term }
	outer, channel, place := at[0], at[1], [3]int64(at[2:])
	switch c.pass {
	case conv.DataGrad:
		first := channel / c.inPerGroup * c.outPerGroup
		for tap := range w.positions {
			out, ok := c.reader(place, tap)
			for k := first; ok && k < first+c.outPerGroup; k++ {
				add(data[Y].at(y.offset(outer, k, out)) * data[W].at(w.offset(k, channel%c.inPerGroup, tap)))
			}
		}
	case conv.WeightGrad:
		input := outer/c.outPerGroup*c.inPerGroup + channel
		first, length := c.insideRow(place[2])
		rows := shape{dims: index{2: y.dims[2], 3: y.dims[3], 4: min(length, 1)}}
		for out := range rows.positions { // The sum may have millions of terms, so it goes a row at a time.
			out[2] = first
			in, ok := c.source(out, place)
			for n := int64(0); ok && n < x.dims[0]; n++ {
				xs := data[X].from(x.offset(n, input, in), x.strides[4]*c.stride[2])
				ys := data[Y].from(y.offset(n, outer, out), y.strides[4])
				rowSum, rowSquares := dot(xs, ys, length)
				sum, squares = sum+rowSum, squares+rowSquares
			}
		}
	default:
		first := channel / c.outPerGroup * c.inPerGroup
		for tap := range w.positions {
			in, ok := c.source(place, tap)
			for i := int64(0); ok && i < c.inPerGroup; i++ {
				add(data[X].at(x.offset(outer, first+i, in)) * data[W].at(w.offset(channel, i, tap)))
			}
		}
	}
	return sum, squares
}
