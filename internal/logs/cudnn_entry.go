package logs

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// A cudnnEntry is one call to cuDNN.
type cudnnEntry struct {
	function string
	line     int
	// calls has one for each convolution in the graph.
	calls []*call
	fused []string

	// What the fields that follow belong to. Each is nil outside such a descriptor.
	current *call
	tensor  *tensor
	window  *call

	stage     Stage
	engine    string
	knobs     map[int64]int64
	plan      string // of the legacy API
	workspace *int64
	failure   string
	card      card
	// hasNewKnob is true if a knob's name is not among knobNumbers, so that the plan's name would lack it.
	hasNewKnob bool
}

// maxOperations is how many operations of one graph are kept.
const maxOperations = 256

func (e *cudnnEntry) planName() string {
	engine, err := strconv.ParseInt(e.engine, 10, 64)
	switch {
	case err != nil || engine < 0:
		return e.plan
	case e.hasNewKnob:
		return "eng" + strconv.FormatInt(engine, 10)
	}
	return planName(engine, e.knobs)
}

func (e *cudnnEntry) addCall(pass conv.Pass) {
	e.current = &call{pass: pass}
	e.calls = append(e.calls, e.current)
}

// open starts a descriptor.
func (e *cudnnEntry) open(name, kind []byte) {
	e.tensor, e.window = nil, nil
	if operation, isOperation := bytes.CutPrefix(kind, []byte("CUDNN_BACKEND_OPERATION_")); isOperation {
		e.openOperation(string(bytes.TrimSuffix(operation, []byte("_DESCRIPTOR"))))
		return
	}
	if e.current == nil {
		return
	}
	switch string(name) {
	case "xDesc", "dxDesc", "srcDesc", "gradDesc":
		e.tensor = &e.current.x
	case "wDesc", "dwDesc", "filterDesc":
		e.tensor = &e.current.w
	case "yDesc", "dyDesc", "destDesc", "diffDesc":
		e.tensor = &e.current.y
	case "convDesc":
		e.window = e.current
	}
}

func (e *cudnnEntry) openOperation(name string) {
	e.current = nil
	pass, isConvolution := operationPasses[name]
	switch {
	case len(e.calls)+len(e.fused) >= maxOperations:
	case isConvolution:
		e.addCall(pass)
	default:
		e.fused = append(e.fused, strings.ToLower(identifier(name)))
	}
}

// set takes a field that has a value.
func (e *cudnnEntry) set(name, value []byte) {
	if knob, isKnob := bytes.CutPrefix(name, []byte("CUDNN_KNOB_TYPE_")); isKnob {
		e.setKnob(knob, value)
		return
	}
	switch string(name) {
	case "engine_id":
		e.engine = string(value)
	case "algo":
		e.plan = legacyAlgorithm(constantOf(value))
	case "workSpaceSizeInBytes":
		e.workspace = parseSize(string(value))
	case "deviceName":
		e.card.name = string(bytes.Trim(value, `"`))
	case "deviceVer":
		e.card.deviceVer, _ = strconv.Atoi(string(value)) // A card with a figure at 0 is passed over.
	case "multiProcessorCount":
		e.card.sms, _ = strconv.Atoi(string(value))
	case "totalGlobalMem":
		e.card.totalBytes, _ = strconv.ParseInt(string(value), 10, 64)
	case "mode":
		e.namePointwise(value)
	}
	if e.tensor != nil {
		e.tensor.setField(name, value)
	}
	if e.window != nil {
		e.window.setField(name, value)
	}
}

func (e *cudnnEntry) setKnob(name, value []byte) {
	number, isKnown := knobNumbers[string(name)]
	setting, err := strconv.ParseInt(string(value), 10, 64)
	if !isKnown || err != nil {
		e.hasNewKnob = true
		return
	}
	if e.knobs == nil {
		e.knobs = map[int64]int64{}
	}
	e.knobs[number] = setting
}

// namePointwise gives the last fused operation the name of its mode, such as "relu_fwd".
func (e *cudnnEntry) namePointwise(mode []byte) {
	name, isPointwise := bytes.CutPrefix(mode, []byte("CUDNN_POINTWISE_"))
	if isPointwise && e.current == nil && len(e.fused) > 0 {
		e.fused[len(e.fused)-1] = strings.ToLower(identifier(constantOf(name)))
	}
}

// setField takes a field of a tensor's or a filter's descriptor.
func (t *tensor) setField(name, value []byte) {
	switch string(name) {
	case "type", "dataType":
		t.dtype = cudnnType(constantOf(value))
	case "dimA":
		t.dims = listOf(value)
	case "strideA":
		t.strides = listOf(value)
	case "isVirtual":
		t.isVirtual = string(value) == "true"
	case "format": // A legacy filter has this in place of strides.
		layout := conv.Contiguous
		if constantOf(value) == "CUDNN_TENSOR_NHWC" {
			layout = conv.ChannelsLast
		}
		if len(t.dims) >= 2 {
			t.strides = packedStrides(t.dims, layout)
		}
	}
}

// setField takes a field of a convolution's descriptor. Its groups follow from the tensors.
func (c *call) setField(name, value []byte) {
	switch string(name) {
	case "computeType", "dataType":
		c.computeType = cudnnType(constantOf(value))
	case "mode":
		c.isFlipped = constantOf(value) == "CUDNN_CONVOLUTION"
	case "mathType":
		if constantOf(value) == "CUDNN_FMA_MATH" {
			c.options = forbidTF32
		}
	case "padA":
		c.padBefore = listOf(value)
		c.padAfter = c.padBefore
	case "lowerPadA":
		c.padBefore = listOf(value)
	case "upperPadA":
		c.padAfter = listOf(value)
	case "strideA":
		c.stride = listOf(value)
	case "dilationA":
		c.dilation = listOf(value)
	}
}

// constantOf returns the name in "CUDNN_DATA_HALF (2)".
func constantOf(value []byte) string {
	name, _, _ := bytes.Cut(value, []byte(" "))
	return string(name)
}

// listOf reads "[8,16,32]".
func listOf(value []byte) conv.Shape { return parseNumbers(string(bytes.Trim(value, "[]")), ",") }
