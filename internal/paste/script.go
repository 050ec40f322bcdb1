package paste

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/paste/syntax"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A script follows pasted code from top to bottom, and runs none of it. Each block is read once, where it
// stands. What depends on a branch, a loop or a function's argument is unknown, and says so.
type script struct {
	variables map[string]value
	blocks    []block // those that are open, outermost first
	// decorators wait for their def.
	decorators []*syntax.Node
	// settings holds those of torch.backends.cudnn that are set, by the keys of a case, and "enabled".
	settings      map[string]value
	defaultFormat format

	modules []*module
	used    []Layer // one for each call of a convolution
	tensors map[string]tensor
	trains  bool
	// loose is a cast of something that is not known, which may be a layer or its input.
	loose format
	// err is why the first layer that could not be read was not, and noWeight the same for a function.
	err, noWeight error
}

// A block is an indented part of a script.
type block struct {
	indent int
	// isConditional is set for a branch or a loop, and isFunction for a def.
	isConditional, isFunction bool
	// before holds the value that each variable had before the block first assigned to it.
	before map[string]binding
	// settings are those to go back to after a "with cudnn.flags()", or nil.
	settings map[string]value
	autocast *format
	// instance gathers the layers that a class makes.
	instance *group
}

type binding struct {
	value value
	isSet bool
}

// A definedClass is one of the user's own that is no convolution. All its instances count as one.
type definedClass struct{ instance *group }

func newScript() *script {
	return &script{variables: map[string]value{}, settings: map[string]value{}, tensors: map[string]tensor{}}
}

// mostLayers bounds the layers that a text may make or call.
const mostLayers = 4096

// readScript follows plain lines.
func readScript(code string) *script {
	s := newScript()
	isInTraceback := false
	for statement := range syntax.Statements(code) {
		switch {
		case len(s.modules)+len(s.used) > mostLayers:
			return s
		case statement.Unread != "":
			s.passOver(statement)
		case isInTraceback:
			s.trains = s.trains || statement.Value != nil && callsBackward(statement.Value)
		default:
			s.closeBlocks(statement.Indent)
			s.run(statement)
		}
		isInTraceback = strings.HasPrefix(statement.Unread, `File "`)
	}
	s.closeBlocks(0)
	return s
}

func callsBackward(n *syntax.Node) bool {
	return n.Kind == syntax.Call && n.Parts[0].Text == "backward"
}

var castWords = regexp.MustCompile(`\.(half|bfloat16|double)\(\)|torch\.(float16|half|bfloat16|channels_last)`)

// passOver takes from a line that is not understood only what it leaves in doubt.
func (s *script) passOver(line syntax.Statement) {
	for _, target := range line.Targets {
		s.assign(target, notUnderstood("the line that sets %s", safeName(target.Text)))
	}
	s.trains = s.trains || strings.Contains(line.Unread, ".backward(")
	if m := castWords.FindStringSubmatch(line.Unread); m != nil {
		s.noteLoose(format{dtype: dtypes[m[1]+m[2]], layout: layouts[m[2]]})
	}
}

// noteLoose notes a cast of something unknown, unless it is to what a layer has anyway.
func (s *script) noteLoose(cast format) {
	if cast.dtype != conv.FP32 {
		s.loose.dtype = cmp.Or(s.loose.dtype, cast.dtype)
	}
	if cast.layout == conv.ChannelsLast {
		s.loose.layout = cast.layout
	}
}

func (s *script) run(statement syntax.Statement) {
	switch statement.Block {
	case "":
		v := s.evaluate(statement.Value)
		for _, target := range statement.Targets {
			s.assign(target, v)
		}
	case "@":
		s.decorators = append(s.decorators, statement.Value)
	default:
		s.open(statement)
	}
}

func (s *script) open(head syntax.Statement) {
	b := block{indent: head.Indent, before: map[string]binding{}}
	why := unknown("it is set by a loop")
	switch head.Block {
	case "with":
		s.enter(&b, head.Value)
	case "def":
		b.isFunction, why = true, "it is a function's argument"
		s.enter(&b, &syntax.Node{Kind: syntax.Tuple, Parts: s.decorators})
	case "class":
		b.instance = &group{}
		s.assign(&syntax.Node{Kind: syntax.Name, Text: head.Name}, s.define(head, b.instance))
	case "try", "finally":
	default:
		isMain := head.Value != nil && head.Value.Kind == syntax.Binary && head.Value.Parts[0].Text == "__name__"
		b.isConditional = !isMain
	}
	s.decorators = nil
	s.blocks = append(s.blocks, b)
	for _, target := range head.Targets {
		if target.Text != "self" {
			s.assign(target, why)
		}
	}
}

// define returns the value of a class that the text defines.
func (s *script) define(head syntax.Statement, instance *group) value {
	for _, base := range head.Value.Parts {
		if c, isConvolution := classOf(symbol(dotted(base))); isConvolution {
			c.subclass = safeName(head.Name)
			return c
		}
	}
	return definedClass{instance}
}

// enter applies the items of a with, or a def's decorators, to its block.
func (s *script) enter(b *block, item *syntax.Node) {
	switch {
	case item == nil:
	case item.Kind == syntax.Tuple:
		for _, part := range item.Parts {
			s.enter(b, part)
		}
	case item.Kind == syntax.Binary && item.Text == "as":
		s.enter(b, item.Parts[0])
	case item.Kind == syntax.Call && item.Parts[0].Text == "autocast":
		b.autocast = new(autocastOf(s.argumentsOf(item)))
		s.noteLoose(*b.autocast) // It also covers layers that are called in ways that are not followed.
	case item.Kind == syntax.Call && strings.HasSuffix(dotted(item.Parts[0]), "cudnn.flags"):
		b.settings = s.settings
		// Whatever is not given takes the function's default, which for enabled is False.
		s.settings = map[string]value{"enabled": false}
		args := s.argumentsOf(item)
		if len(args.placed) > 0 {
			s.settings["enabled"] = args.placed[0]
		}
		for name, v := range args.named {
			if key := settingKeys[name]; key != "" {
				s.settings[key] = v
			}
		}
	}
}

// closeBlocks ends the blocks that a statement with this indent is outside.
func (s *script) closeBlocks(indent int) {
	for len(s.blocks) > 0 && s.blocks[len(s.blocks)-1].indent >= indent {
		b := s.blocks[len(s.blocks)-1]
		s.blocks = s.blocks[:len(s.blocks)-1]
		if b.settings != nil {
			s.settings = b.settings
		}
		for name, before := range b.before {
			switch {
			case b.isFunction && before.isSet:
				s.variables[name] = before.value
			case b.isFunction:
				delete(s.variables, name)
			case b.isConditional && before.isSet && !isSame(before.value, s.variables[name]):
				s.variables[name] = unknown(safeName(name) + " is set in a branch or a loop")
			}
		}
	}
}

// isSame reports whether two values are surely the same.
func isSame(a, b value) bool {
	switch a := a.(type) {
	case tuple:
		first, why := shapeOf(a)
		second, _ := shapeOf(b)
		return why == "" && slices.Equal(first, second)
	case tensor:
		other, isTensor := b.(tensor)
		return isTensor && a.format == other.format && slices.Equal(a.shape, other.shape)
	}
	return a == b
}

// conditions returns how many branches and loops are open.
func (s *script) conditions() (n int) {
	for _, b := range s.blocks {
		if b.isConditional {
			n++
		}
	}
	return n
}

// autocast returns the type that autocast now computes in, or the zero format.
func (s *script) autocast() format {
	for _, b := range slices.Backward(s.blocks) {
		if b.autocast != nil {
			return *b.autocast
		}
	}
	return format{}
}

// settingKeys gives the key of a case for each attribute of torch.backends.cudnn.
var settingKeys = map[string]string{
	"benchmark": "benchmark", "deterministic": "deterministic", "allow_tf32": "tf32", "enabled": "enabled",
	"fp32_precision": "tf32", "conv.fp32_precision": "tf32",
}

func (s *script) setSetting(key string, v value) {
	if precision, isString := v.(string); isString && key == "tf32" {
		v = precision != "ieee"
	}
	if s.conditions() > 0 {
		v = unknown("it is set in a branch or a loop")
	}
	s.settings = maps.Clone(s.settings) // A block may hold the old ones.
	s.settings[key] = v
}

func (s *script) assign(target *syntax.Node, v value) {
	if target.Kind == syntax.Tuple {
		items, _ := v.(tuple)
		for i, part := range target.Parts {
			if len(items) == len(target.Parts) {
				s.assign(part, item(items, int64(i)))
			} else {
				s.assign(part, whyNot(v, "a tuple of that length"))
			}
		}
		return
	}
	name := dotted(target)
	_, setting, _ := strings.Cut(name, "cudnn.")
	switch {
	case target.Kind == syntax.Index:
		s.assign(target.Parts[0], withItemSet(s.evaluate(target.Parts[0])))
	case name == "":
	case settingKeys[setting] != "":
		s.setSetting(settingKeys[setting], v)
	case target.Kind == syntax.Attribute && s.setAttribute(target, v):
	default:
		s.bind(name, v)
	}
}

// withItemSet returns a value after one of its items was assigned to. A tensor keeps its shape.
func withItemSet(v value) value {
	if _, isTuple := v.(tuple); isTuple {
		return notUnderstood("an assignment to an item")
	}
	return v
}

// setAttribute sets an attribute of a layer, and reports whether the target is one.
func (s *script) setAttribute(target *syntax.Node, v value) bool {
	m, isModule := s.variables[dotted(target.Parts[0])].(*module)
	if !isModule {
		return false
	}
	switch key := target.Text; key {
	case "stride", "padding", "dilation", "padding_mode", "output_padding":
		m.set(key, v)
	case "in_channels", "out_channels", "kernel_size", "groups", "forward":
		m.refusal = cmp.Or(m.refusal, notUnderstood("an assignment to .%s", key))
	case "bias":
		m.set(key, v != nil)
	case "weight":
		m.format = m.then(tensorOf(v).format)
	}
	return true
}

func (s *script) bind(name string, v value) {
	old, isSet := s.variables[name]
	for _, b := range s.blocks {
		if _, isNoted := b.before[name]; !isNoted {
			b.before[name] = binding{old, isSet}
		}
	}
	s.variables[name] = v
	if t, isTensor := v.(tensor); isTensor && t.shape != nil {
		s.tensors[name] = t
	}
	if m, isModule := v.(*module); isModule && m.Name == "" {
		m.Name = safeName(strings.TrimPrefix(name, "self."))
	}
}

// add notes a layer that was made, also in the class that makes it.
func (s *script) add(m *module) {
	s.modules = append(s.modules, m)
	for _, b := range s.blocks {
		if b.instance != nil {
			b.instance.modules = append(b.instance.modules, m)
		}
	}
}

// refuse notes why a layer cannot be read, and returns what stands for it.
func (s *script) refuse(why error) value {
	if s.err == nil {
		s.err = usererr.Errorf("cannot read the layer: %w", why)
	}
	return unknown("it comes from a layer that cannot be read")
}

// layers returns one for each call of a convolution, and one for each that is made and not seen to be called.
func (s *script) layers() []Layer {
	list := slices.Clone(s.used)
	for _, m := range s.modules {
		if !m.isCalled {
			list = append(list, s.uncalled(m))
		}
	}
	return list
}

// uncalled returns the case of a layer that is not seen to be called. If it is the only
// layer, and only one tensor suits it, that is taken as its input.
func (s *script) uncalled(m *module) Layer {
	var suited []string
	for name, t := range s.tensors {
		if trial := m.Case; len(t.shape) == m.Dims+2 && SetInput(&trial, t.shape.String()) == nil {
			suited = append(suited, name)
		}
	}
	if len(s.modules) > 1 || len(suited) != 1 || s.loose != (format{}) {
		return s.layerOf(m, tensor{})
	}
	l := s.layerOf(m, s.tensors[suited[0]])
	l.Notes = append(l.Notes, "no call of the layer was found, so "+safeName(suited[0])+" is taken as its input")
	return l
}

// finish gives a layer what the whole script says: whether it trains, and the casts that were not followed.
func (s *script) finish(l *Layer) {
	if s.trains {
		l.Pass = conv.Train
	}
	const why = " is applied to something that is not followed"
	if s.loose.dtype != "" && !l.dtypeIsSettled {
		l.setUnknown("dtype", unknown(s.loose.dtype+why))
	}
	if s.loose.layout != "" && l.Layout != s.loose.layout {
		l.setUnknown("layout", unknown(s.loose.layout+why))
	}
}
