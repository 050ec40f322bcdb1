package logs

import (
	"bytes"
	"cmp"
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
	values map[string]hloShape
	// known and plans remember what instructions and plans came to, since a long log repeats a few.
	known    map[hloInstruction]placed
	plans    map[[2]string]string
	failures failureReader
	// isCompiled is true in a module that a compiler has been through.
	isCompiled bool
}

// maxValues is how many instructions of one computation are remembered.
const maxValues = 200_000

// maxKnown is how many instructions, and how many plans, are remembered with what they came to.
const maxKnown = 10_000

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

var hloLabels = regexp.MustCompile(`^([bf\d]{2,12})_([oi\d]{2,12})->([bf\d]{2,12})`)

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

func newXLAReader(t *tally) reader {
	return &xlaReader{tally: t, values: map[string]hloShape{}, known: map[hloInstruction]placed{},
		plans: map[[2]string]string{}, failures: failureReader{byPlace: map[int]*xlaFailure{}}}
}

func (r *xlaReader) end() { r.failures.end(&r.tally.log) }

func (r *xlaReader) take(line []byte, number int) {
	r.failures.before(line, number)
	switch {
	case bytes.HasPrefix(line, []byte("HloModule ")):
		r.tally.isSeen = true
		r.isCompiled = bytes.Contains(line, []byte("is_scheduled=true"))
	case len(r.values) > 0 && string(bytes.TrimSpace(line)) == "}":
		r.values = map[string]hloShape{}
	case bytes.IndexByte(line, '[') < 0: // Most lines of other output end here.
	case bytes.Contains(line, []byte("dim_labels=")) || bytes.Contains(line, []byte("__cudnn$conv")):
		text := string(line)
		if strings.Contains(text, `\`) || strings.Contains(text, "&") {
			// A notebook or a JSON logger has escaped the quotes, as older releases do in backend_config.
			text = hloEscapes.Replace(text)
		}
		r.readConvolution(text, number)
		r.remember(line)
	default:
		r.remember(line)
	}
	r.failures.after(line, number)
}

var hloEscapes = strings.NewReplacer(`\\\"`, `"`, `\"`, `"`, `\u003e`, ">", "&gt;", ">", "&quot;", `"`, `\n`, " ")

// remember notes the shape of an instruction that could be a convolution's operand.
func (r *xlaReader) remember(line []byte) {
	const longestName, longestShape = 220, 120 // with the operation's name
	at := bytes.Index(line[:min(len(line), longestName)], []byte(" = "))
	if at < 0 || len(r.values) == maxValues {
		return
	}
	name, shape := cutDefinition(string(line[:min(len(line), at+longestShape)]))
	if strings.Count(shape.dims, ",") >= 2 && !strings.Contains(name, " ") {
		r.values[name] = shape
	}
}

func (s hloShape) value() hloValue {
	if s.dtype == "" {
		return hloValue{}
	}
	t := tensor{dtype: cmp.Or(string(hloTypes[s.dtype]), identifier(s.dtype)), dims: parseNumbers(s.dims, ",")}
	t.strides = stridesInOrder(t.dims, parseNumbers(s.minorToMajor, ","))
	return hloValue{t, s.isReversed}
}

func (r *xlaReader) readConvolution(line string, number int) {
	target, _ := between(line, `custom_call_target="__cudnn$`, `"`)
	isPlain := target == "" && strings.Contains(line, " convolution(")
	if !isPlain && (!strings.HasPrefix(target, "conv") || strings.HasPrefix(target, "convReorder")) {
		return // Another library's call, such as oneDNN's, or one that only rearranges a weight.
	}
	in := cutInstruction(line, target, r.values)
	p, isKnown := r.known[in]
	if !isKnown {
		if len(r.known) == maxKnown {
			clear(r.known)
		}
		p = r.tally.place(in.call(), number)
		r.known[in.clone()] = p
	}
	if isPlain && p.place >= 0 {
		r.tally.warn(plainWarnings[r.isCompiled])
	}
	var c call
	c.stage, c.plan, c.workspace = r.planIn(line)
	r.tally.count(p, &c, number)
	if p.place >= 0 {
		r.failures.convolution(p.place, number)
	}
}

// call returns all of the instruction's call but its stage and plan.
func (in hloInstruction) call() *call {
	h, isWhole := in.parse()
	c := &call{}
	switch {
	case !isWhole:
	case in.target == "":
		c = h.plainCall()
	default:
		c = h.cudnnCall(in.target)
	}
	if isWhole && (h.lhs.dims == nil || h.rhs.dims == nil) {
		c.fault = "the text does not give its operands' shapes; with XLA_FLAGS=--xla_dump_to=DIR, " +
			"the files DIR/*after_optimizations.txt do"
	}
	if in.target != "" && in.hasBatchGroups {
		c.fault = "a case has no groups in the batch"
	}
	if in.forbidsTF32 {
		c.options = forbidTF32
	}
	c.widen()
	return c
}

// plainWarnings go with plain convolutions, by whether their module was compiled.
var plainWarnings = map[bool]string{
	false: "its plain convolutions are as the program wrote them; XLA's GPU compiler may still change their layout, " +
		"pad their channels or fuse them",
	true: "it has plain convolutions though it is compiled, as for a CPU, so gradients may read as odd forward passes; " +
		`in JAX, lower(...).as_text("hlo") gives them as the program wrote them`,
}

// parse reads an instruction's numbers, and reports whether all its parts are there.
func (in hloInstruction) parse() (h hloConvolution, isWhole bool) {
	labels := hloLabels.FindStringSubmatch(in.labels)
	if in.result.dtype == "" || !in.hasOperands || labels == nil {
		return h, false
	}
	h.result, h.lhs, h.rhs = in.result.value(), in.lhs.value(), in.rhs.value()
	h.lhsLabels, h.rhsLabels, h.resultLabels = labels[1], labels[2], labels[3]

	dims := len(h.lhsLabels) - 2
	ones, zeros := slices.Repeat(conv.Shape{1}, dims), make(conv.Shape, dims)
	h.stride, h.lhsDilation, h.rhsDilation, h.padBefore, h.padAfter = ones, ones, ones, zeros, zeros
	if in.window == "" {
		return h, dims == 0
	}
	for field := range strings.FieldsSeq(in.window) {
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

// planIn returns the plan that a line names: one that the autotuner is trying, or the one that it chose.
func (r *xlaReader) planIn(line string) (stage Stage, plan string, workspace *int64) {
	if tried, isTried := between(line, "Trying algorithm eng", "} for "); isTried {
		engine, knobs, _ := strings.Cut(tried, "{")
		return Tried, r.planOf(engine, knobs), nil
	}
	_, chosen, _ := strings.Cut(line, `"algo_id":`)
	_, knobs, _ := strings.Cut(line, `"tuning_knobs":`)
	knobs, hasKnobs := between(knobs, "{", "}")
	if chosen == "" || !hasKnobs {
		return Named, "", nil
	}
	// Old releases may mean an algorithm of the legacy API, which has no knobs. Newer ones leave the flag false.
	isEngine := knobs != "" || strings.Contains(line, `"is_cudnn_frontend":true`) ||
		strings.Contains(line, `"cudnn_conv_backend_config"`)
	if !isEngine {
		return Built, "", nil
	}
	results, _, _ := strings.Cut(line, ") custom-call(")
	if at := strings.LastIndex(results, "u8["); at >= 0 {
		scratch, _ := cutShape(results[at:])
		workspace = parseSize(scratch.dims)
	}
	engine, _ := between(chosen, `"`, `"`)
	return Built, r.planOf(engine, knobs), workspace
}

func (r *xlaReader) planOf(engine, knobs string) string {
	plan, isKnown := r.plans[[2]string{engine, knobs}]
	if !isKnown {
		if len(r.plans) == maxKnown {
			clear(r.plans)
		}
		plan = parsePlan(engine, knobs)
		r.plans[[2]string{strings.Clone(engine), strings.Clone(knobs)}] = plan
	}
	return plan
}
