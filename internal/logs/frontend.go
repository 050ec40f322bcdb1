package logs

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
)

// A frontendReader reads the graphs of cudnn-frontend, which its log has on one line each and Python's
// print(graph) on many. It also reads the line with which the log tells of a graph's first plan.
type frontendReader struct {
	tally *tally

	// object gathers JSON that starts at line and is depth braces deep. It is empty outside one.
	object      []byte
	line, depth int

	// unplanned has, for each pass, the convolution that the next plan is for.
	// It is nil where several wait, since a plan's line does not say which is meant.
	unplanned map[conv.Pass]*call
}

// A frontendGraph is the JSON of cudnn-frontend 1.5 and later. What is unset is null, and the context then tells.
type frontendGraph struct {
	Context struct {
		ComputeType string `json:"compute_data_type"`
		StoredType  string `json:"io_data_type"`
	} `json:"context"`
	CuDNN string           `json:"cudnn_backend_version"`
	Nodes []jsontext.Value `json:"nodes"`
	// Tensors is an object by name or number in json_version 1, and a list in 2.
	Tensors jsontext.Value `json:"tensors"`
}

type frontendTensor struct {
	UID       int64      `json:"uid"`
	Type      string     `json:"data_type"`
	Dims      conv.Shape `json:"dim"`
	Strides   conv.Shape `json:"stride"`
	IsVirtual bool       `json:"is_virtual"`
}

type frontendConvolution struct {
	// Inputs and Outputs name tensors, by a string or a number.
	Inputs      map[string]jsontext.Value `json:"inputs"`
	Outputs     map[string]jsontext.Value `json:"outputs"`
	PadBefore   conv.Shape                `json:"pre_padding"`
	PadAfter    conv.Shape                `json:"post_padding"`
	Stride      conv.Shape                `json:"stride"`
	Dilation    conv.Shape                `json:"dilation"`
	Mode        string                    `json:"math_mode"`
	ComputeType string                    `json:"compute_data_type"`
}

// frontendNodes has each convolution's tag, with its names for the input, the weight and the output.
var frontendNodes = map[string]struct {
	pass    conv.Pass
	x, w, y string
}{
	"CONV_FPROP": {conv.Forward, "X", "W", "Y"},
	"CONV_DGRAD": {conv.DataGrad, "DX", "W", "DY"},
	"CONV_WGRAD": {conv.WeightGrad, "X", "DW", "DY"},
}

var frontendPlanPasses = map[string]conv.Pass{
	"Fwd": conv.Forward, "BwdData": conv.DataGrad, "BwdFilter": conv.WeightGrad,
}

var (
	frontendPlan = regexp.MustCompile(
		`PLAN_DESCRIPTOR : \w*?Conv(Fwd|BwdData|BwdFilter)_\w*?eng(\d+)([_k\d=-]*),.* workSpaceSize: (\d+)`)
	dottedVersion = regexp.MustCompile(`^\d{1,2}\.\d{1,2}\.\d{1,2}$`)

	lenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

const (
	convolutionTag = `"CONV_`
	unreadableJSON = "its JSON is cut short, or not as cudnn-frontend 1.5 and later write it"
)

func newFrontendReader(t *tally) reader {
	return &frontendReader{tally: t, unplanned: map[conv.Pass]*call{}}
}

func (r *frontendReader) take(line []byte, number int) {
	line = bytes.TrimSpace(line)
	if len(line) == 0 {
		return
	}
	isLogLine := bytes.HasPrefix(line, []byte("[cudnn_frontend]"))
	r.tally.isSeen = r.tally.isSeen || isLogLine
	if len(r.object) > 0 {
		isJSON := bytes.ContainsAny(line[:1], `"{}[]-0123456789`) && !isLogLine
		if isJSON && len(r.object) < input.MaxLine && !isWholeGraph(line) {
			r.gather(line)
			return
		}
		r.end()
	}
	brace := bytes.IndexByte(line, '{')
	switch {
	case brace >= 0 && (brace == len(line)-1 || bytes.Contains(line, []byte(`"context"`)) || isWholeGraph(line)):
		r.line, r.depth = number, 0
		r.gather(line[brace:])
	case bytes.Contains(line, []byte("PLAN_DESCRIPTOR : ")):
		r.takePlan(string(line))
	}
}

func isWholeGraph(line []byte) bool {
	return bytes.Contains(line, []byte(convolutionTag)) && bytes.Contains(line, []byte(`"tensors"`))
}

func (r *frontendReader) gather(line []byte) {
	r.object = append(r.object, line...)
	r.depth += bytes.Count(line, []byte("{")) - bytes.Count(line, []byte("}"))
	if r.depth <= 0 {
		r.end()
	}
}

// end reads the JSON that has been gathered, which may be a list's items.
func (r *frontendReader) end() {
	rest := r.object
	r.object = r.object[:0]
	r.tally.isSeen = r.tally.isSeen || bytes.Contains(rest, []byte(`"json_version"`))
	isGraph := bytes.Contains(rest, []byte(`"context"`)) && bytes.Contains(rest, []byte(`"nodes"`))
	if isGraph && r.depth > 0 && !bytes.Contains(rest, []byte(convolutionTag)) { // The tag may be in what is missing.
		r.tally.omit("a graph", unreadableJSON, r.line)
	}
	for bytes.Contains(rest, []byte(convolutionTag)) && bytes.Contains(rest, []byte(`"nodes"`)) {
		var graph frontendGraph
		decoder := jsontext.NewDecoder(bytes.NewBuffer(rest), lenientJSON)
		if json.UnmarshalDecode(decoder, &graph) != nil {
			r.tally.omit("a graph", unreadableJSON, r.line)
			return
		}
		r.takeGraph(&graph)
		rest = bytes.TrimLeft(rest[decoder.InputOffset():], ", ")
	}
}

func (r *frontendReader) takeGraph(graph *frontendGraph) {
	if dottedVersion.MatchString(graph.CuDNN) {
		r.tally.setCuDNN(graph.CuDNN)
	}
	tensors := graph.tensors()
	var calls []*call
	var fused []string
	for _, text := range graph.Nodes {
		var node struct {
			Tag  string `json:"tag"`
			Mode string `json:"mode"` // of a pointwise operation
		}
		_ = json.Unmarshal(text, &node, lenientJSON) // What cannot be read is named "unknown".
		if _, isConvolution := frontendNodes[node.Tag]; isConvolution {
			calls = append(calls, graph.callOf(node.Tag, text, tensors))
		} else {
			fused = append(fused, strings.ToLower(identifier(cmp.Or(node.Mode, node.Tag))))
		}
	}
	if len(calls) > 1 {
		fused = append(fused, "another convolution")
	}
	for _, c := range calls {
		c.fuse(fused)
		r.tally.add(c, r.line)
		earlier, isWaiting := r.unplanned[c.pass]
		r.unplanned[c.pass] = c
		if isWaiting && (earlier == nil || !earlier.isAlike(c)) {
			r.unplanned[c.pass] = nil
		}
	}
}

// isAlike reports whether two calls make the same case.
func (c *call) isAlike(other *call) bool {
	one, _, err := c.toCase()
	two, _, otherErr := other.toCase()
	return err == nil && otherErr == nil && one.Equal(two)
}

func (r *frontendReader) takePlan(line string) {
	m := frontendPlan.FindStringSubmatch(line)
	if m == nil {
		return
	}
	pass := frontendPlanPasses[m[1]]
	c := r.unplanned[pass]
	delete(r.unplanned, pass)
	if c == nil {
		return
	}
	if _, _, err := c.toCase(); err == nil { // Otherwise it is listed already.
		c.stage, c.plan, c.workspace = Built, parsePlan(m[2], m[3]), parseSize(m[4])
		r.tally.add(c, r.line)
	}
}

// tensors returns the graph's tensors by the names that its nodes have for them, or none if they cannot be read.
func (g *frontendGraph) tensors() map[string]frontendTensor {
	byName := map[string]frontendTensor{}
	var list []frontendTensor
	if json.Unmarshal(g.Tensors, &list, lenientJSON) != nil && json.Unmarshal(g.Tensors, &byName, lenientJSON) != nil {
		return nil
	}
	for _, t := range list {
		byName[strconv.FormatInt(t.UID, 10)] = t
	}
	return byName
}

func (g *frontendGraph) callOf(tag string, text jsontext.Value, tensors map[string]frontendTensor) *call {
	ports := frontendNodes[tag]
	var node frontendConvolution
	if json.Unmarshal(text, &node, lenientJSON) != nil || len(tensors) == 0 {
		return &call{pass: ports.pass, fault: unreadableJSON}
	}
	find := func(port string) tensor {
		reference := slices.Concat(node.Inputs[port], node.Outputs[port]) // Only one has it.
		name := string(reference)
		_ = json.Unmarshal(reference, &name, lenientJSON) // A number stays as it is.
		t := tensors[name]
		found := tensor{dtype: cudnnType(cmp.Or(t.Type, g.Context.StoredType)), isVirtual: t.IsVirtual}
		if len(t.Dims) > 0 { // A graph is logged before its outputs' shapes are worked out.
			found.dims, found.strides = t.Dims, t.Strides
		}
		return found
	}
	c := &call{
		pass: ports.pass, x: find(ports.x), w: find(ports.w), y: find(ports.y), stage: Named,
		stride: node.Stride, dilation: node.Dilation, padBefore: node.PadBefore, padAfter: node.PadAfter,
		isFlipped: node.Mode == "CONVOLUTION",
	}
	if computeType := cmp.Or(node.ComputeType, g.Context.ComputeType); computeType != "" {
		c.computeType = cudnnType(computeType)
	}
	// The frontend makes an output with no strides channels-last, whatever the inputs are.
	lacksStrides := len(c.x.strides) == 0 || len(c.w.strides) == 0 || len(c.y.strides) == 0
	if layout, isPacked := layoutOf(c.x, c.w, c.y); lacksStrides && isPacked && layout != conv.ChannelsLast {
		c.differences = append(c.differences, notPacked)
	}
	return c
}
