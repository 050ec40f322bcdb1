package logs

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/conv"
)

// A traceReader reads the events of PyTorch's profiler, and the descriptions of cards above them.
type traceReader struct {
	tally *tally
	// outer is the last aten::_convolution of each thread. An operator inside it is the same convolution again.
	outer map[string]span
	calls *follower
	// flags are those of the last forward pass, since a backward pass does not record its own.
	flags cudnnFlags
	// How many forward passes there were with torch.backends.cudnn.enabled, and without.
	enabled, disabled int64
}

// A span is a stretch of a trace's time, in microseconds.
type span struct{ start, end float64 }

func (s span) has(time float64) bool { return time >= s.start && time < s.end }

type cudnnFlags struct{ benchmark, deterministic, forbidsTF32 bool }

const noShapes = "the trace has no shapes; profile with record_shapes=True, in PyTorch 2.1 or later"

// maxThreads is how many threads are followed at once.
const maxThreads = 1024

// A traceEvent has a list for each thing that is known of an operator's arguments.
type traceEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Thread   jsontext.Value `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur"`
	Args     struct {
		Dims    []conv.Shape `json:"Input Dims"`
		Strides []conv.Shape `json:"Input Strides"`
		Types   []string     `json:"Input type"`
		Values  []string     `json:"Concrete Inputs"` // "[2, 2]", "True", or "" for a tensor
	} `json:"args"`
}

const (
	forwardOperator  = "aten::_convolution"
	backwardOperator = "aten::convolution_backward"
)

// traceOperators names each operator's arguments, in order. Every layer of torch.nn comes to the first two.
var traceOperators = map[string][]string{
	forwardOperator: strings.Fields("input weight bias stride padding dilation transposed output_padding groups " +
		"benchmark deterministic cudnn_enabled allow_tf32"),
	backwardOperator: strings.Fields("grad_output input weight bias_sizes stride padding dilation transposed " +
		"output_padding groups output_mask"),

	"aten::cudnn_convolution": strings.Fields("input weight padding stride dilation groups " +
		"benchmark deterministic allow_tf32"),
	"aten::cudnn_convolution_transpose": strings.Fields("input weight padding output_padding stride dilation groups " +
		"benchmark deterministic allow_tf32"),
	"aten::cudnn_convolution_relu":     strings.Fields("input weight bias stride padding dilation groups"),
	"aten::cudnn_convolution_add_relu": strings.Fields("input weight z alpha bias stride padding dilation groups"),
}

// oldBackwardOperators are those of PyTorch before 1.11. Its traces give times, and too little for a case.
var oldBackwardOperators = map[string]conv.Pass{
	"aten::cudnn_convolution_backward_input": conv.DataGrad, "aten::cudnn_convolution_backward_weight": conv.WeightGrad,
}

// otherOperators start the names of convolutions that no case describes.
var otherOperators = []string{"quantized::conv1d", "quantized::conv2d", "quantized::conv3d",
	"quantized::conv_transpose1d", "quantized::conv_transpose2d", "quantized::conv_transpose3d", "mkldnn::_convolution"}

var traceTypes = map[string]conv.DType{
	"c10::Half": conv.FP16, "c10::BFloat16": conv.BF16, "float": conv.FP32, "double": conv.FP64,
}

func newTraceReader(t *tally) *traceReader {
	t.log.Torch, t.isSeen = "", true
	return &traceReader{tally: t, outer: map[string]span{}, calls: newFollower(t)}
}

// startList is called before each list of events or of cards.
func (r *traceReader) startList() {
	clear(r.outer)
	r.calls.startTrace()
}

// take is given each event and each card in turn. The value is only valid during the call.
func (r *traceReader) take(value []byte) {
	switch {
	case bytes.Contains(value, []byte(`"totalGlobalMem"`)):
		r.takeCard(value)
	case bytes.Contains(value, []byte("convolution")) || bytes.Contains(value, []byte("quantized::conv")):
		r.takeEvent(value)
	default:
		r.calls.take(value)
	}
}

func (r *traceReader) end() {
	r.calls.measure()
	r.tally.log.CuDNNIsOff = r.disabled > 0 && r.enabled == 0
	if r.disabled > 0 && r.enabled > 0 {
		r.tally.warn("some of its convolutions ran with torch.backends.cudnn.enabled = False, which is --cudnn off")
	}
}

// takeCUDA reads a version such as 12040.
func (r *traceReader) takeCUDA(text string) {
	if number, err := strconv.Atoi(text); err == nil && number >= 1000 && number < 100_000 {
		r.tally.log.CUDA = fmt.Sprintf("%d.%d", number/1000, number%1000/10)
	}
}

func (r *traceReader) takeCard(value []byte) {
	var c struct {
		Name  string `json:"name"`
		Total int64  `json:"totalGlobalMem"`
		Major int    `json:"computeMajor"`
		Minor int    `json:"computeMinor"`
		SMs   int    `json:"numSms"`
	}
	if json.Unmarshal(value, &c, lenientJSON) == nil && c.Total > 0 && c.Major > 0 && c.SMs > 0 {
		r.tally.setCard(card{name: c.Name, deviceVer: 100*c.Major + 10*c.Minor, sms: c.SMs, totalBytes: c.Total})
	}
}

func (r *traceReader) takeEvent(value []byte) {
	var heading struct {
		Name string `json:"name"`
	}
	_ = json.Unmarshal(value, &heading, lenientJSON) // What has no name is no operator.
	for _, prefix := range otherOperators {
		if strings.HasPrefix(heading.Name, prefix) {
			r.tally.omit(prefix, "a case describes only the convolutions of torch.nn on a GPU", 0)
		}
	}
	if traceOperators[heading.Name] == nil && oldBackwardOperators[heading.Name] == "" {
		r.calls.take(value)
		return
	}
	var e traceEvent
	if json.Unmarshal(value, &e, lenientJSON) != nil {
		r.tally.omit(heading.Name, "its event is not as PyTorch's profiler writes it", 0)
		return
	}
	if e.Phase != "X" || r.isInside(&e) {
		r.calls.take(value)
	} else if c := r.takeOperator(&e); c != nil {
		r.calls.follow(c, threadName(e.Thread), value)
	}
}

// isInside reports whether an event is part of a convolution that has been counted. Events come as they started.
func (r *traceReader) isInside(e *traceEvent) bool {
	thread := threadName(e.Thread)
	if e.Name != forwardOperator && e.Name != backwardOperator {
		return r.outer[thread].has(e.Start)
	}
	if len(r.outer) == maxThreads {
		clear(r.outer)
	}
	r.outer[thread] = span{e.Start, e.Start + e.Duration}
	return false
}

// takeOperator counts a convolution, and returns the call to follow, or nil.
func (r *traceReader) takeOperator(e *traceEvent) *tracedCall {
	traced := &tracedCall{span: span{e.Start, e.Start + e.Duration}, passes: e.passes()}
	c := call{x: e.tensor("input"), w: e.tensor("weight"), stage: Ran}
	switch {
	case len(e.Args.Dims) == 0:
		r.tally.omit(e.Name, noShapes, 0)
		return traced
	case e.value("stride") == "":
		r.tally.omit(c.String(), "the trace has no stride or padding, which PyTorch records from 2.1 on; "+
			"cuDNN's log has them", 0)
		return traced
	}
	if e.value("benchmark") != "" {
		r.flags = cudnnFlags{e.value("benchmark") == "True", e.value("deterministic") == "True",
			e.value("allow_tf32") == "False"}
	}
	switch e.value("cudnn_enabled") {
	case "True":
		r.enabled++
	case "False":
		r.disabled++
	}
	if len(e.Args.Strides) == 0 {
		r.tally.warn("it has no strides, so every layer is taken to be contiguous")
	}
	e.describe(&c, r.flags)

	for _, pass := range traced.passes {
		c.pass = pass
		traced.places = append(traced.places, r.tally.add(&c, 0))
	}
	if len(traced.places) == 0 || slices.Contains(traced.places, -1) {
		return nil
	}
	return traced
}

// describe fills in all of a call but its pass and its tensors.
func (e *traceEvent) describe(c *call, flags cudnnFlags) {
	dims := max(len(c.x.dims)-2, 0)
	c.stride, c.dilation, c.padBefore = e.list("stride", dims), e.list("dilation", dims), e.list("padding", dims)
	c.padAfter = c.padBefore
	if strings.HasPrefix(e.Name, "aten::cudnn_") {
		c.differences = append(c.differences, "it calls "+e.Name+" itself, past PyTorch's rules")
	}

	// PyTorch makes both tensors channels-last if either is.
	inputLayout, _ := layoutOf(c.x)
	weightLayout, _ := layoutOf(c.w)
	if _, isPacked := layoutOf(c.x, c.w); !isPacked {
		c.differences = append(c.differences, notPacked)
	}
	c.x.strides, c.w.strides = nil, nil

	isTransposed := e.value("transposed") == "True" || e.Name == "aten::cudnn_convolution_transpose"
	groups, _ := strconv.ParseInt(e.value("groups"), 10, 64)
	if isTransposed && groups > 0 && len(c.w.dims) >= 2 { // Its weight has the input's channels first.
		c.w.dims = slices.Concat(conv.Shape{c.w.dims[1] * groups, c.w.dims[0] / groups}, c.w.dims[2:])
	}
	c.options = func(one *conv.Case) {
		if dims > 1 && (inputLayout == conv.ChannelsLast || weightLayout == conv.ChannelsLast) {
			one.Layout = conv.ChannelsLast
		}
		if isTransposed {
			one.Transposed, one.OutputPadding = true, e.list("output_padding", dims)
		}
		if flags.forbidsTF32 {
			forbidTF32(one)
		}
		one.Benchmark, one.Deterministic = flags.benchmark, flags.deterministic
		one.Bias = len(e.tensor("bias").dims) > 0 || !e.list("bias_sizes", 1).All(0)
	}
}

// passes returns the forward pass, or those that a backward operator's output_mask asks for.
func (e *traceEvent) passes() (passes []conv.Pass) {
	if pass, isOld := oldBackwardOperators[e.Name]; isOld {
		return []conv.Pass{pass}
	} else if e.Name != backwardOperator {
		return []conv.Pass{conv.Forward}
	}
	ofInput, ofParameters, _ := strings.Cut(e.value("output_mask"), ",")
	ofWeight, _, _ := strings.Cut(ofParameters, ",")
	if !strings.Contains(ofInput, "False") {
		passes = append(passes, conv.DataGrad)
	}
	if !strings.Contains(ofWeight, "False") {
		passes = append(passes, conv.WeightGrad)
	}
	return passes
}

// argument returns what one of an event's lists has for an argument, or the zero value.
func argument[T any](e *traceEvent, list []T, name string) (item T) {
	place := slices.Index(traceOperators[e.Name], name)
	if place < 0 || place >= len(list) {
		return item
	}
	return list[place]
}

func (e *traceEvent) value(name string) string { return argument(e, e.Args.Values, name) }

// list reads "[2, 2]". One number stands for every dimension.
func (e *traceEvent) list(name string, dims int) conv.Shape {
	numbers := listOf([]byte(e.value(name)))
	if len(numbers) == 1 {
		return slices.Repeat(numbers, dims)
	}
	return numbers
}

func (e *traceEvent) tensor(name string) tensor {
	typeName := argument(e, e.Args.Types, name)
	t := tensor{dtype: cmp.Or(string(traceTypes[typeName]), identifier(strings.TrimPrefix(typeName, "c10::")))}
	t.dims, t.strides = argument(e, e.Args.Dims, name), argument(e, e.Args.Strides, name)
	return t
}
