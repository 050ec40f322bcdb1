package logs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
)

// mostDims bounds the lists of numbers that are read. No tensor of cuDNN's has more than 8.
const mostDims = 16

// A tensor is one as a log describes it, with its dimensions in PyTorch's order: batch, channels, then space.
type tensor struct {
	dtype   string // an identifier: the name of a conv.DType, or else the log's own
	dims    conv.Shape
	strides conv.Shape // in elements; nil if the log gives none
	// isVirtual is true for one that passes between fused operations, in a type of its own.
	isVirtual bool
}

// A call is one pass of a convolution, as a log describes it. Every reader makes these.
// Tensors are named for the forward pass, so x is also the input's gradient.
type call struct {
	pass    conv.Pass
	x, w, y tensor // y.dims may be nil

	stride, dilation    conv.Shape
	padBefore, padAfter conv.Shape
	// options holds the keys of the case that the tensors do not tell. It may be nil.
	options func(*conv.Case)

	stage     Stage
	plan      string
	workspace *int64
	failure   string

	// isFlipped is true for a convolution proper, where PyTorch's is a cross-correlation.
	isFlipped   bool
	computeType string // as tensor.dtype, or "" if unknown
	// differences and fault are what the reader itself found that a case cannot express.
	// With a fault, there is no case.
	differences []string
	fault       string
}

// String describes the call as far as it is known: "the fwd of int8 1x3x8x8 with the weight 4x3x3x3".
func (c *call) String() string {
	text := "a convolution"
	if c.pass != "" {
		text = "the " + string(c.pass)
	}
	spell := func(t tensor) string { return phrase.Clip(t.dims.String()) }
	switch {
	case len(c.x.dims) > 0:
		text += fmt.Sprintf(" of %s %s", c.x.dtype, spell(c.x))
	case len(c.y.dims) > 0:
		text += fmt.Sprintf(" with the output %s %s", c.y.dtype, spell(c.y))
	}
	if len(c.w.dims) > 0 {
		text += " with the weight " + spell(c.w)
	}
	return text
}

// forbidTF32 is a call's options. Only fp32 has such a choice.
func forbidTF32(one *conv.Case) { one.TF32 = one.DType != conv.FP32 }

const notPacked = "its tensors are not all packed in one layout"

// fuse notes the names of the operations that share the convolution's graph, and gives
// the tensors that pass between them the type of those that are stored.
func (c *call) fuse(operations []string) {
	const mostNamed = 6
	if len(operations) > 0 {
		c.differences = append(c.differences, "it is fused with "+phrase.List(operations, mostNamed))
	}
	tensors := []*tensor{&c.x, &c.w, &c.y}
	stored := slices.IndexFunc(tensors, func(t *tensor) bool { return !t.isVirtual })
	for _, t := range tensors {
		if t.isVirtual && stored >= 0 {
			t.dtype = tensors[stored].dtype
		}
	}
}

// toCase returns the case nearest to the call and how they differ, or why there is none.
func (c *call) toCase() (conv.Case, []string, error) {
	if err := c.check(); err != nil {
		return conv.Case{}, nil, err
	}
	one := conv.Default()
	one.Bias = false
	one.Pass, one.DType, one.Dims = c.pass, conv.DType(c.x.dtype), len(c.x.dims)-2
	one.Batch, one.InChannels, one.Size = c.x.dims[0], c.x.dims[1], slices.Clone(c.x.dims[2:])
	one.OutChannels, one.Groups, one.Kernel = c.w.dims[0], c.x.dims[1]/c.w.dims[1], c.w.dims[2:]
	one.Stride, one.Dilation = c.stride, c.dilation

	differences := slices.Clone(c.differences)
	if !c.setPadding(&one) {
		differences = append(differences, fmt.Sprintf("it pads by %v before and %v after, and the case has an "+
			"input that is padded already", c.padBefore, c.padAfter))
	}
	var isPacked bool
	one.Layout, isPacked = layoutOf(c.x, c.w, c.y)
	if !isPacked {
		differences = append(differences, notPacked)
	}
	if c.isFlipped {
		differences = append(differences, "it flips the kernel")
	}
	usualCompute := conv.FP32
	if one.DType == conv.FP64 {
		usualCompute = conv.FP64
	}
	if c.computeType != "" && c.computeType != string(usualCompute) {
		differences = append(differences, fmt.Sprintf("it sums in %s, and the case in %s", c.computeType, usualCompute))
	}
	if c.options != nil {
		c.options(&one)
	}

	one = one.Normalize()
	if err := one.Validate(); err != nil {
		return conv.Case{}, nil, err
	}
	output := slices.Concat(conv.Shape{one.Batch, one.OutChannels}, one.OutputSize())
	if c.y.dims != nil && !slices.Equal(output, c.y.dims) {
		return conv.Case{}, nil, fmt.Errorf("its output is %v, where such a convolution gives %v", c.y.dims, output)
	}
	return one, differences, nil
}

var errIncomplete = errors.New("the log does not describe all of it; it may be cut short, or its lines wrapped")

// check returns why the call can be no case, whatever its numbers.
func (c *call) check() error {
	dims := len(c.x.dims) - 2
	switch {
	case c.fault != "":
		return errors.New(c.fault)
	case c.pass == "" || len(c.x.dims) == 0 || len(c.w.dims) == 0:
		return errIncomplete
	case max(len(c.x.dims), len(c.w.dims), len(c.y.dims)) > mostDims || len(c.w.dims) != len(c.x.dims):
		return errors.New("its tensors' dimensions do not go together")
	case dims < 1 || dims > conv.MaxDims:
		return fmt.Errorf("it has %d spatial dimensions, and a case has 1 to %d", max(dims, 0), conv.MaxDims)
	case conv.DType(c.x.dtype).Bytes() == 0:
		return fmt.Errorf("a case has no type %s", c.x.dtype)
	case c.w.dtype != c.x.dtype || c.y.dtype != "" && c.y.dtype != c.x.dtype:
		return fmt.Errorf("a case has one type, and its input, weight and output are %s, %s and %s",
			c.x.dtype, c.w.dtype, cmp.Or(c.y.dtype, "unknown"))
	case c.w.dims[1] < 1 || c.x.dims[1]%c.w.dims[1] != 0:
		return errors.New("the weight's channels do not divide the input's")
	}
	for _, s := range [...]conv.Shape{c.stride, c.dilation, c.padBefore, c.padAfter} {
		if len(s) != dims {
			return errIncomplete
		}
	}
	const largest = 1 << 59 // Sums of a few such numbers do not overflow.
	numbers := slices.Concat(c.x.dims, c.padBefore, c.padAfter)
	if slices.Max(numbers) > largest || slices.Min(numbers) < -largest {
		return errors.New("it is too large for 64-bit sizes")
	}
	return nil
}

// setPadding gives a case the padding that both sides share, and adds the rest to its size.
// It reports whether there was no rest.
func (c *call) setPadding(one *conv.Case) (isEven bool) {
	one.Padding = make(conv.Shape, one.Dims)
	for i := range one.Padding {
		one.Padding[i] = max(min(c.padBefore[i], c.padAfter[i]), 0)
		one.Size[i] += c.padBefore[i] + c.padAfter[i] - 2*one.Padding[i]
	}
	return slices.Equal(one.Padding, c.padBefore) && slices.Equal(one.Padding, c.padAfter)
}

// layoutOf returns the layout in which all the tensors are packed, or else the nearest to the input's.
func layoutOf(tensors ...tensor) (layout conv.Layout, isPacked bool) {
	// A tensor with one channel is packed in both layouts. Only its idle strides tell which was meant.
	for _, ignoresIdle := range [...]bool{false, true} {
		for _, layout := range [...]conv.Layout{conv.Contiguous, conv.ChannelsLast} {
			if !slices.ContainsFunc(tensors, func(t tensor) bool { return !t.isPacked(layout, ignoresIdle) }) {
				return layout, true
			}
		}
	}
	x := tensors[0]
	if len(x.strides) == len(x.dims) && x.strides[1] < x.strides[len(x.strides)-1] {
		return conv.ChannelsLast, false
	}
	return conv.Contiguous, false
}

// isPacked is true if the strides are unknown. An idle stride is that of a dimension of size 1.
func (t tensor) isPacked(layout conv.Layout, ignoresIdle bool) bool {
	if len(t.strides) != len(t.dims) || len(t.dims) < 2 {
		return true
	}
	for axis, stride := range packedStrides(t.dims, layout) {
		isIgnored := ignoresIdle && t.dims[axis] == 1
		if stride != t.strides[axis] && !isIgnored {
			return false
		}
	}
	return true
}

// packedStrides takes at least two dimensions.
func packedStrides(dims conv.Shape, layout conv.Layout) conv.Shape {
	order := make(conv.Shape, 0, len(dims))
	for axis := len(dims) - 1; axis >= 2; axis-- {
		order = append(order, int64(axis))
	}
	if layout == conv.ChannelsLast {
		return stridesInOrder(dims, slices.Concat(conv.Shape{1}, order, conv.Shape{0}))
	}
	return stridesInOrder(dims, append(order, 1, 0))
}

// stridesInOrder packs dimensions in an order, innermost first. It returns nil unless that names each once.
func stridesInOrder(dims, order conv.Shape) conv.Shape {
	if len(order) != len(dims) {
		return nil
	}
	strides := make(conv.Shape, len(dims))
	step := int64(1)
	for _, axis := range order {
		if axis < 0 || axis >= int64(len(dims)) || strides[axis] != 0 {
			return nil
		}
		strides[axis] = step
		step *= dims[axis]
	}
	return strides
}

// parseNumbers reads "1,64,37", or such a list with another separator. It returns nil for anything else.
func parseNumbers(text, separator string) conv.Shape {
	count := strings.Count(text, separator) + 1
	if count > mostDims {
		return nil
	}
	numbers := make(conv.Shape, 0, count)
	for part := range strings.SplitSeq(text, separator) {
		n, err := strconv.ParseInt(strings.TrimSpace(part), 10, 64)
		if err != nil {
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}

var knobSetting = regexp.MustCompile(`(-?\d+)(?:=|": ?")(-?\d+)`)

// parsePlan takes knobs as `k2=3,k3=0` or as `"2":"3","3":"0"`, in any order. It is "" if a number is out of range.
func parsePlan(engine, knobText string) string {
	knobs := map[int64]int64{}
	for _, m := range knobSetting.FindAllStringSubmatch(knobText, -1) {
		pair := parseNumbers(m[1]+","+m[2], ",")
		if pair == nil {
			return ""
		}
		knobs[pair[0]] = pair[1]
	}
	number, err := strconv.ParseInt(engine, 10, 64)
	if err != nil {
		return ""
	}
	return planName(number, knobs)
}

// parseSize returns nil for anything but a number of bytes.
func parseSize(text string) *int64 {
	size, err := strconv.ParseInt(text, 10, 64)
	if err != nil || size < 0 {
		return nil
	}
	return &size
}

// planName spells an engine and its knobs as records do: "eng47{k2=2,k6=1}".
func planName(engine int64, knobs map[int64]int64) string {
	const mostKnobs = 32 // No engine has half as many.
	if len(knobs) > mostKnobs {
		return fmt.Sprint("eng", engine)
	}
	spell := func(knob int64) string { return fmt.Sprintf("k%d=%d", knob, knobs[knob]) }
	settings := each.Map(slices.Sorted(maps.Keys(knobs)), spell)
	return fmt.Sprintf("eng%d{%s}", engine, strings.Join(settings, ","))
}
