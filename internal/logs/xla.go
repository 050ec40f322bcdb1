package logs

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// An xlaReader reads HLO instructions, in a module's text or quoted in a message: the calls to cuDNN that
// XLA's GPU compiler makes, and the plain convolutions that it starts from.
//
//	%conv = (f32[8,4,30,30]{3,2,1,0}, u8[0]{0}) custom-call(f32[8,3,32,32]{3,2,1,0} %x, f32[4,3,3,3]{3,2,1,0} %w),
//	    window={size=3x3}, dim_labels=bf01_oi01->bf01, custom_call_target="__cudnn$convForward"
type xlaReader struct {
	tally *tally
	// values holds the current computation's instructions by name, since newer releases print operands by name alone.
	values map[string]hloValue
	// isCompiled is true in a module that a compiler has been through.
	isCompiled bool
}

// maxValues is how many instructions of one computation are remembered.
const maxValues = 200_000

// An hloValue is an array, with its dimensions in the text's order. One that is unknown has none.
type hloValue struct {
	tensor
	// isReversed is true for the result of a reverse instruction.
	isReversed bool
}

// An hloConvolution is an instruction taken apart. Its lists have one number for each spatial dimension.
type hloConvolution struct {
	result, lhs, rhs                   hloValue
	lhsLabels, rhsLabels, resultLabels string

	stride, lhsDilation, rhsDilation conv.Shape
	padBefore, padAfter              conv.Shape
	isReversed                       bool
}

const hloShape = `([a-z]\w{0,31})\[([\d,<=? ]{0,400})\](?:\{([\d,]{0,64})[^{}]*\})?`

var (
	hloDefinition = regexp.MustCompile(`^\s*(?:ROOT )?%?([\w.-]{1,200}) = ` + hloShape + ` (reverse\()?`)
	hloCall       = regexp.MustCompile(`(?:\(` + hloShape + `,[^()]*\) custom-call|` + hloShape + ` convolution)` +
		`\(([^()]*)\)`)
	hloOperand = regexp.MustCompile(`(?:` + hloShape + `)? ?%?([\w.-]*)(?:, ?|$)`)
	hloScratch = regexp.MustCompile(`u8\[(\d+)\](?:\{0\})?\) custom-call\(`)
	hloLabels  = regexp.MustCompile(`dim_labels=([bf\d]{2,12})_([oi\d]{2,12})->([bf\d]{2,12})`)
	hloWindow  = regexp.MustCompile(`window=\{([^{}]*)\}`)
	hloTarget  = regexp.MustCompile(`custom_call_target="__cudnn\$(conv\w+)"`)
	hloTried   = regexp.MustCompile(`Trying algorithm eng(\d+)\{([k\d=,-]*)\} for `)
	hloChosen  = regexp.MustCompile(`"algorithm": ?\{"algo_id": ?"(\d+)"`)
	hloKnobs   = regexp.MustCompile(`"tuning_knobs": ?\{([^{}]*)\}`)
)

var hloTypes = map[string]conv.DType{"f16": conv.FP16, "bf16": conv.BF16, "f32": conv.FP32, "f64": conv.FP64}

// xlaTargets are the calls to cuDNN.
var xlaTargets = map[string]struct {
	pass  conv.Pass
	fused []string
}{
	"convForward":               {pass: conv.Forward},
	"convBackwardInput":         {pass: conv.DataGrad},
	"convBackwardFilter":        {pass: conv.WeightGrad},
	"convBiasActivationForward": {conv.Forward, []string{"bias", "activation"}},
	"convForwardGraph":          {conv.Forward, []string{"other operations"}},
}

func newXLAReader(t *tally) reader { return &xlaReader{tally: t, values: map[string]hloValue{}} }

func (r *xlaReader) end() {}

func (r *xlaReader) take(line []byte, number int) {
	switch {
	case bytes.HasPrefix(line, []byte("HloModule ")):
		r.tally.isSeen = true
		r.isCompiled = bytes.Contains(line, []byte("is_scheduled=true"))
	case len(r.values) > 0 && string(bytes.TrimSpace(line)) == "}":
		r.values = map[string]hloValue{}
	case bytes.IndexByte(line, '[') < 0: // Most lines of other output end here.
	case bytes.Contains(line, []byte("dim_labels=")) || bytes.Contains(line, []byte("__cudnn$conv")):
		// A notebook or a JSON logger has escaped the quotes, as older releases do in backend_config.
		r.readConvolution(hloEscapes.Replace(string(line)), number)
		r.remember(line)
	case bytes.Contains(line, []byte(" = ")):
		r.remember(line)
	}
}

var hloEscapes = strings.NewReplacer(`\\\"`, `"`, `\"`, `"`, `\u003e`, ">", "&gt;", ">", "&quot;", `"`)

// remember notes the shape of an instruction that could be a convolution's operand.
func (r *xlaReader) remember(line []byte) {
	const longestStart = 800 // What follows the operation's name is not needed.
	m := hloDefinition.FindSubmatch(line[:min(len(line), longestStart)])
	if m == nil || bytes.Count(m[3], []byte(",")) < 2 || len(r.values) == maxValues {
		return
	}
	value := newHLOValue(string(m[2]), string(m[3]), string(m[4]))
	value.isReversed = m[5] != nil
	r.values[string(m[1])] = value
}

func newHLOValue(dtype, dims, minorToMajor string) hloValue {
	t := tensor{dtype: string(hloTypes[dtype]), dims: parseNumbers(dims, ",")}
	if t.dtype == "" {
		t.dtype = identifier(dtype)
	}
	t.strides = stridesInOrder(t.dims, parseNumbers(minorToMajor, ","))
	return hloValue{tensor: t}
}

func (r *xlaReader) readConvolution(line string, number int) {
	var target string
	if m := hloTarget.FindStringSubmatch(line); m != nil {
		target = m[1]
	}
	isPlain := strings.Contains(line, " convolution(")
	if target == "" && !isPlain || strings.HasPrefix(target, "convReorder") {
		return // Another library's call, such as oneDNN's, or one that only rearranges a weight.
	}
	h, isWhole := r.parse(line)
	c := &call{}
	switch {
	case !isWhole:
	case isPlain:
		c = h.plainCall()
		r.tally.warn(plainWarnings[r.isCompiled])
	default:
		c = h.cudnnCall(target)
	}
	if isWhole && (h.lhs.dims == nil || h.rhs.dims == nil) {
		c.fault = "the text does not give its operands' shapes; with XLA_FLAGS=--xla_dump_to=DIR, " +
			"the files DIR/*after_optimizations.txt do"
	}
	if !isPlain && strings.Contains(line, "batch_group_count=") {
		c.fault = "a case has no groups in the batch"
	}
	if strings.Contains(line, "operand_precision={highest") {
		c.options = forbidTF32
	}
	c.stage, c.plan, c.workspace = xlaPlan(line)
	c.widen()
	r.tally.add(c, number)
}

// plainWarnings go with plain convolutions, by whether their module was compiled.
var plainWarnings = map[bool]string{
	false: "its plain convolutions are as the program wrote them; XLA's GPU compiler may still change their layout, " +
		"pad their channels or fuse them",
	true: "it has plain convolutions though it is compiled, as for a CPU, so gradients may read as odd forward passes; " +
		`in JAX, lower(...).as_text("hlo") gives them as the program wrote them`,
}

// parse takes an instruction apart, and reports whether all its parts are there.
func (r *xlaReader) parse(line string) (h hloConvolution, isWhole bool) {
	m, labels := hloCall.FindStringSubmatch(line), hloLabels.FindStringSubmatch(line)
	if m == nil || labels == nil {
		return h, false
	}
	h.result = newHLOValue(m[1]+m[4], m[2]+m[5], m[3]+m[6]) // One of each pair is empty.
	h.lhsLabels, h.rhsLabels, h.resultLabels = labels[1], labels[2], labels[3]
	operands := hloOperand.FindAllStringSubmatch(m[7], 2)
	if len(operands) < 2 {
		return h, false
	}
	h.lhs, h.rhs = r.operand(operands[0]), r.operand(operands[1])

	dims := len(h.lhsLabels) - 2
	ones, zeros := slices.Repeat(conv.Shape{1}, dims), make(conv.Shape, dims)
	h.stride, h.lhsDilation, h.rhsDilation, h.padBefore, h.padAfter = ones, ones, ones, zeros, zeros
	window := hloWindow.FindStringSubmatch(line)
	if window == nil {
		return h, dims == 0
	}
	for field := range strings.FieldsSeq(window[1]) {
		key, value, _ := strings.Cut(field, "=")
		switch key {
		case "stride":
			h.stride = parseNumbers(value, "x")
		case "lhs_dilate":
			h.lhsDilation = parseNumbers(value, "x")
		case "rhs_dilate":
			h.rhsDilation = parseNumbers(value, "x")
		case "rhs_reversal":
			h.isReversed = strings.Contains(value, "1")
		case "pad": // "1_1x0_1"
			h.padBefore, h.padAfter = nil, nil
			for pair := range slices.Chunk(parseNumbers(strings.ReplaceAll(value, "_", "x"), "x"), 2) {
				h.padBefore = append(h.padBefore, pair[0])
				h.padAfter = append(h.padAfter, pair[len(pair)-1])
			}
		}
	}
	lists := []conv.Shape{h.stride, h.lhsDilation, h.rhsDilation, h.padBefore}
	return h, !slices.ContainsFunc(lists, func(s conv.Shape) bool { return len(s) != dims })
}

// operand takes a match of hloOperand: a shape, a name or both.
func (r *xlaReader) operand(m []string) hloValue {
	known := r.values[m[4]]
	if m[1] == "" {
		return known
	}
	value := newHLOValue(m[1], m[2], m[3])
	value.isReversed = known.isReversed
	return value
}

// ordered puts a value's dimensions in PyTorch's order. The labels name them in the text's order,
// and outer names the two that come first. It has none if the labels do not fit.
func (v hloValue) ordered(labels, outer string) tensor {
	t := tensor{dtype: v.dtype}
	if len(labels) != len(v.dims) {
		return t
	}
	for _, label := range (outer + "0123456789")[:len(labels)] {
		axis := strings.IndexRune(labels, label)
		if axis < 0 {
			return tensor{dtype: v.dtype}
		}
		t.dims = append(t.dims, v.dims[axis])
		if v.strides != nil {
			t.strides = append(t.strides, v.strides[axis])
		}
	}
	return t
}

// cudnnCall reads a call to cuDNN, whose window and labels are always those of the forward pass.
func (h *hloConvolution) cudnnCall(target string) *call {
	known, isKnown := xlaTargets[target]
	x, w, y := h.lhs, h.rhs, h.result
	switch known.pass {
	case conv.DataGrad:
		x, y = h.result, h.lhs
	case conv.WeightGrad:
		w, y = h.result, h.rhs
	default:
	}
	c := &call{
		pass: known.pass, stride: h.stride, dilation: h.rhsDilation, padBefore: h.padBefore, padAfter: h.padAfter,
		x: x.ordered(h.lhsLabels, "bf"), w: w.ordered(h.rhsLabels, "oi"), y: y.ordered(h.resultLabels, "bf"),
		isFlipped: h.isReversed,
	}
	c.fuse(known.fused)
	switch {
	case !isKnown:
		c.fault = "convcliff does not know XLA's call " + identifier(target)
	case !h.lhsDilation.All(1):
		c.fault = "a case does not dilate its input"
	}
	return c
}

// widen makes one spatial dimension two, as XLA does for cuDNN. It adds the new one last, where PyTorch adds it first.
func (c *call) widen() {
	if len(c.x.dims) != 3 || len(c.w.dims) != 3 {
		return
	}
	layout, isPacked := layoutOf(c.x, c.w, c.y)
	for _, t := range [...]*tensor{&c.x, &c.w, &c.y} {
		if t.dims == nil {
			continue
		}
		t.dims = slices.Concat(t.dims, conv.Shape{1})
		if isPacked {
			t.strides = packedStrides(t.dims, layout)
		} else if t.strides != nil {
			t.strides = slices.Concat(t.strides, t.strides[2:])
		}
	}
	c.stride, c.dilation = slices.Concat(c.stride, conv.Shape{1}), slices.Concat(c.dilation, conv.Shape{1})
	c.padBefore, c.padAfter = slices.Concat(c.padBefore, conv.Shape{0}), slices.Concat(c.padAfter, conv.Shape{0})
}

// xlaPlan returns the plan that a line names: one that the autotuner is trying, or the one that it chose.
func xlaPlan(line string) (stage Stage, plan string, workspace *int64) {
	if m := hloTried.FindStringSubmatch(line); m != nil {
		return Tried, parsePlan(m[1], m[2]), nil
	}
	chosen, knobs := hloChosen.FindStringSubmatch(line), hloKnobs.FindStringSubmatch(line)
	if chosen == nil || knobs == nil {
		return Named, "", nil
	}
	// Old releases may mean an algorithm of the legacy API, which has no knobs. Newer ones leave the flag false.
	isEngine := knobs[1] != "" || strings.Contains(line, `"is_cudnn_frontend":true`) ||
		strings.Contains(line, `"cudnn_conv_backend_config"`)
	if !isEngine {
		return Built, "", nil
	}
	if m := hloScratch.FindStringSubmatch(line); m != nil {
		workspace = parseSize(m[1])
	}
	return Built, parsePlan(chosen[1], knobs[1]), workspace
}
