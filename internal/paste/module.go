package paste

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A module is a convolution that code has made.
type module struct {
	Layer
	format
	// conditions is how many branches and loops it was made in.
	conditions int
	isCalled   bool
}

// A group is a module that holds others: a Sequential, an instance of the user's class, or a wrapper.
type group struct {
	modules []*module
	// steps holds the children of a Sequential, in order.
	steps tuple
}

// A class is torch.nn's class of a convolution, or a subclass.
type class struct {
	dims             int // 0 if its name does not tell
	transposed, lazy bool
	subclass         string // its name, or "" for torch.nn's own
}

var (
	ownClass  = regexp.MustCompile(`^(?:lazy)?conv_?(?:transpose)?[123]d$`)
	rankName  = regexp.MustCompile(`([123])d$`)
	otherMake = regexp.MustCompile(`^(?:tf|keras|layers|flax|hk|spconv)\.`)
)

// classOf returns the class that a name stands for, and whether the name alone shows it to be a convolution.
func classOf(name symbol) (c class, isConvolution bool) {
	lower := nameOf(name)
	c.transposed = strings.Contains(lower, "transpose") || strings.Contains(lower, "deconv")
	c.lazy = strings.Contains(lower, "lazy")
	if m := rankName.FindStringSubmatch(lower); m != nil {
		c.dims = int(m[1][0] - '0')
	}
	if !ownClass.MatchString(lower) {
		c.subclass = safeName(name.last())
	}
	return c, c.dims > 0 && strings.Contains(lower, "conv")
}

// parameters returns those of the class's constructor, in order.
func (c class) parameters(args arguments) []string {
	order := strings.Fields("in_channels out_channels kernel_size stride padding dilation groups bias padding_mode")
	if c.transposed {
		order = strings.Fields("in_channels out_channels kernel_size stride padding output_padding " +
			"groups bias dilation padding_mode")
	}
	if c.lazy && args.first("") != int64(0) {
		order = order[1:] // Its constructor has no input channels, and it prints them as 0.
	}
	return append(order, "device", "dtype")
}

// newModule makes a layer from its constructor's arguments. One that cannot be made is noted as the script's error.
func (s *script) newModule(c class, args arguments) value {
	_, hasOutputPadding := args.named["output_padding"]
	c.transposed = c.transposed || hasOutputPadding && c.subclass != ""
	m := &module{Layer: Layer{Case: conv.Default(), Subclass: c.subclass}, conditions: s.conditions()}
	m.Dims, m.Transposed = c.dims, c.transposed
	given, err := args.bind(c.parameters(args), &m.Layer)
	if err != nil {
		return s.refuse(err)
	}
	if given["out_channels"] == nil || given["kernel_size"] == nil {
		return s.refuse(errors.New("it needs input channels, output channels and a kernel size"))
	}
	if kernel, isTuple := given["kernel_size"].(tuple); isTuple && m.Dims == 0 && len(kernel) <= conv.MaxDims {
		m.Dims = len(kernel)
	}
	m.format = s.defaultFormat.then(asDType(given["dtype"]))
	for _, parameter := range c.parameters(args) {
		if v, isGiven := given[parameter]; isGiven && parameter != "device" && parameter != "dtype" {
			m.set(strings.TrimSuffix(parameter, "_size"), v)
		}
	}
	s.add(m)
	return m
}

// set gives a key of the case a value from code, or else notes why the key is not known.
func (l *Layer) set(key string, v value) {
	text, why := spell(key, v)
	if why == "" && l.Set(key, text) != nil {
		why = "PyTorch takes no such value"
	}
	l.setUnknown(key, why)
}

// spell returns a value from code as a case's key takes it, or else says why not.
func spell(key string, v value) (string, unknown) {
	// print(model) leaves the quotes off these.
	words := strings.Fields("same valid zeros reflect replicate circular")
	isSwitch := slices.Contains(strings.Fields("bias benchmark deterministic tf32"), key)
	on, isBool := v.(bool)
	n, isWhole := v.(int64)
	switch {
	case isSwitch && (isBool || isWhole || v == nil):
		return fmt.Sprint(on || n != 0), ""
	case isSwitch:
		return "", whyNot(v, "True or False")
	case strings.HasPrefix(key, "padding") && slices.Contains(words, nameOf(v)):
		return nameOf(v), ""
	case key == "padding_mode":
		return "", whyNot(v, "a padding mode")
	}
	shape, why := shapeOf(v)
	return shape.String(), why
}

// moduleMethod applies one of a module's methods.
func (s *script) moduleMethod(m *module, name string, args arguments) {
	cast, isCast := castOf(name, args)
	switch {
	case isCast && s.conditions() > m.conditions && m.then(cast) != m.format:
		const why = "it is cast in a branch or a loop"
		if cast.dtype != "" {
			cast.dtype, cast.dtypeUnknown = "", why
		}
		if cast.layout != "" {
			cast.layout, cast.layoutUnknown = "", why
		}
		m.format = m.then(cast)
	case isCast:
		m.format = m.then(cast)
	case !slices.Contains(harmlessMethods, name) && !strings.HasPrefix(name, "register_"):
		m.refusal = cmp.Or(m.refusal, notUnderstood(".%s()", safeName(name)))
	}
}

// harmlessMethods are those of a module that change nothing of its case.
var harmlessMethods = strings.Fields(`eval train requires_grad_ zero_grad parameters named_parameters modules
	named_modules children state_dict load_state_dict reset_parameters share_memory to_empty`)

// apply notes that a module is called on an input, and returns the output.
func (s *script) apply(m *module, x tensor) tensor {
	m.isCalled = true
	layer := s.layerOf(m, x)
	s.used = append(s.used, layer)
	y := tensor{format: format{dtype: layer.DType, layout: layer.Layout,
		dtypeUnknown: layer.unknown["dtype"], layoutUnknown: layer.unknown["layout"]}}
	c := layer.Normalize()
	if len(layer.unknown) > 0 || c.Validate() != nil {
		y.shapeUnknown = "it comes from a layer whose input is not known"
		return y
	}
	y.shape = slices.Concat(conv.Shape{c.Batch, c.OutChannels}, c.OutputSize())
	return y
}

// layerOf returns a module's case on an input, under the settings now in force.
func (s *script) layerOf(m *module, x tensor) Layer {
	l := m.clone()
	for key, v := range s.settings {
		if key == "enabled" {
			l.CuDNNOff = v == false
			_, why := spell("bias", v)
			l.setUnknown("cudnn", why)
		} else {
			l.set(key, v)
		}
	}
	l.setUnknown("size", x.shapeUnknown)
	if x.shape != nil {
		if err := SetInput(&l.Case, x.shape.String()); err != nil {
			l.setUnknown("size", unknown(err.Error()))
		}
	}

	f := m.then(x.format)
	if m.dtype != "" && x.dtype != "" && m.dtype != x.dtype {
		f.dtypeUnknown = unknown(fmt.Sprintf("the weight is %s and the input %s", m.dtype, x.dtype))
	}
	if autocast := s.autocast(); autocast != (format{}) && f.dtype != conv.FP64 {
		f = f.then(autocast)
		l.Notes = append(l.Notes, "autocast's own copies of the input and the weight are not counted")
	}
	l.DType = cmp.Or(f.dtype, conv.FP32)
	l.setUnknown("dtype", f.dtypeUnknown)
	l.dtypeIsSettled = f.dtype != "" || x.shape != nil

	// PyTorch computes in channels-last if the input or the weight is so.
	if m.layout == conv.ChannelsLast || x.layout == conv.ChannelsLast {
		l.Layout = conv.ChannelsLast
	} else {
		l.setUnknown("layout", cmp.Or(x.layoutUnknown, m.layoutUnknown))
	}
	return l
}

// applyGroup calls a group. Only in a Sequential is it known which layer gets the input.
func (s *script) applyGroup(g *group, x tensor) tensor {
	const why = "what comes before it in the model is not followed"
	for _, step := range g.steps {
		if m, isModule := step.(*module); isModule {
			x = s.apply(m, x)
		} else {
			x = x.withUnknownShape(why)
		}
	}
	for _, m := range g.modules {
		if !slices.ContainsFunc(g.steps, func(step value) bool { return step == value(m) }) {
			x = x.withUnknownShape(why)
			s.apply(m, x)
		}
	}
	return x
}

// functional notes a call such as F.conv3d(x, weight), and returns its output.
func (s *script) functional(c class, args arguments) value {
	order := strings.Fields("input weight bias stride padding dilation groups")
	if c.transposed {
		order = strings.Fields("input weight bias stride padding output_padding groups dilation")
	}
	m := &module{Layer: Layer{Case: conv.Default()}}
	given, err := args.bind(order, &m.Layer)
	if err != nil {
		return s.refuse(err)
	}
	weight := tensorOf(given["weight"])
	if len(weight.shape) != c.dims+2 {
		why := cmp.Or(weight.shapeUnknown, "its dimensions do not suit the function")
		s.noWeight = usererr.Errorf("cannot read the convolution's weight: %s; "+
			"give --in-channels, --out-channels and --kernel in place of the code", why)
		return why
	}
	m.Dims, m.Transposed, m.Bias, m.format = c.dims, c.transposed, given["bias"] != nil, weight.format
	for _, key := range order[3:] {
		if v, isGiven := given[key]; isGiven {
			m.set(key, v)
		}
	}
	m.Kernel = weight.shape[2:]
	m.OutChannels, m.InChannels = weight.shape[0], conv.Shape{weight.shape[1], m.Groups}.Volume()
	if c.transposed {
		m.InChannels, m.OutChannels = m.OutChannels, m.InChannels
	}
	return s.apply(m, tensorOf(given["input"]))
}
