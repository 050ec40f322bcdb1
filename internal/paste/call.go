package paste

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/paste/syntax"
)

// arguments are those of a call, evaluated.
type arguments struct {
	placed tuple
	named  map[string]value
}

func (s *script) argumentsOf(call *syntax.Node) arguments {
	args := arguments{named: map[string]value{}}
	var placed []*syntax.Node
	for _, n := range call.Parts[1:] {
		switch {
		case n.Kind == syntax.Keyword:
			args.named[strings.ToLower(n.Text)] = s.evaluate(n.Parts[0])
		case n.Kind == syntax.Unary && n.Text == "**":
			args.named["**"] = cannotSpread{notUnderstood("**%s", safeName(dotted(n.Parts[0])))}
		default:
			placed = append(placed, n)
		}
	}
	args.placed = s.evaluateAll(placed)
	return args
}

// first returns the argument that is given first or by a name, or nil.
func (a arguments) first(name string) value {
	if len(a.placed) > 0 {
		return a.placed[0]
	}
	return a.named[name]
}

// bind returns the value of each parameter that is given. It refuses any other argument,
// but for a subclass's own, of which the layer gets a note.
func (a arguments) bind(parameters []string, l *Layer) (map[string]value, error) {
	given := map[string]value{}
	for i, v := range append(slices.Clone(a.placed), a.named["**"]) {
		if unspread, is := v.(cannotSpread); is {
			return nil, errors.New(string(unspread.why))
		}
		if i < min(len(a.placed), len(parameters)) {
			given[parameters[i]] = v
		}
	}
	if len(a.placed) > len(parameters) {
		return nil, fmt.Errorf("it has %d arguments, and PyTorch takes %d", len(a.placed), len(parameters))
	}
	for _, name := range slices.Sorted(maps.Keys(a.named)) {
		_, isTwice := given[name]
		switch {
		case isTwice:
			return nil, fmt.Errorf("%s is given twice", name)
		case slices.Contains(parameters, name):
			given[name] = a.named[name]
		case l.Subclass == "":
			return nil, fmt.Errorf("PyTorch's layer has no argument %q", safeName(name))
		default:
			l.Notes = append(l.Notes, fmt.Sprintf("%s's own argument %s is left out", l.Subclass, safeName(name)))
		}
	}
	return given, nil
}

func (s *script) call(n *syntax.Node) value {
	callee := n.Parts[0]
	_, isVariable := s.variables[dotted(callee)]
	if callee.Kind != syntax.Attribute || isVariable {
		function := s.evaluate(callee)
		return s.callValue(function, s.argumentsOf(n))
	}
	owner := s.evaluate(callee.Parts[0])
	result := s.callMethod(owner, callee.Text, s.argumentsOf(n))
	if _, isTensor := owner.(tensor); isTensor && strings.HasSuffix(callee.Text, "_") {
		s.assign(callee.Parts[0], result) // It works in place.
	}
	return result
}

func (s *script) callValue(function value, args arguments) value {
	switch f := function.(type) {
	case *module:
		return s.apply(f, tensorOf(args.first("input")))
	case *group:
		return s.applyGroup(f, tensorOf(args.first("input")))
	case definedClass:
		return f.instance
	case class:
		return s.newModule(f, args)
	case symbol:
		return s.callSymbol(f, args)
	}
	return s.callUnknown(whyNot(function, "a function"), args)
}

func (s *script) callMethod(owner value, name string, args arguments) value {
	if name == "backward" || name == "grad" && nameOf(owner) == "autograd" {
		s.trains = true
		return nil
	}
	switch o := owner.(type) {
	case tensor:
		return o.method(name, args)
	case *module:
		if name == "forward" {
			return s.callValue(o, args)
		}
		s.moduleMethod(o, name, args)
		return o
	case *group:
		if _, isCast := castOf(name, args); isCast {
			for _, m := range o.modules {
				s.moduleMethod(m, name, args)
			}
		}
		return o
	}
	if cast, isCast := castOf(name, args); isCast {
		s.noteLoose(cast)
		return tensorOf(owner).method(name, args)
	}
	if module, isSymbol := owner.(symbol); isSymbol {
		return s.callSymbol(module+"."+symbol(name), args)
	}
	return s.callUnknown(notUnderstood(".%s()", safeName(name)), args)
}

// callSymbol calls a function or a class that the text does not define.
func (s *script) callSymbol(name symbol, args arguments) value {
	if t, isMaker := s.newTensor(name, args); isMaker {
		return t
	}
	if result, isConvolution := s.callConvolution(name, args); isConvolution {
		return result
	}
	first := args.first("")
	switch name.last() {
	case "int", "tuple", "list", "Size", "Variable", "Parameter", "weight_norm", "spectral_norm", "DataParallel":
		return first
	case "device":
		return "cuda"
	case "set_default_dtype", "set_default_tensor_type":
		s.defaultFormat = asDType(first)
		return nil
	case "use_deterministic_algorithms":
		s.setSetting("deterministic", args.first("mode"))
		return nil
	case "Sequential":
		return &group{modules: modulesIn(args.placed), steps: args.placed}
	case "autocast":
		s.noteLoose(autocastOf(args)) // As a block's head, it is read elsewhere.
	}
	return s.callUnknown(notUnderstood("%s()", safeName(string(name))), args)
}

// callConvolution makes a layer, or calls a convolution's function, if that is what the name and arguments show.
func (s *script) callConvolution(name symbol, args arguments) (result value, isConvolution bool) {
	c, isNamed := classOf(name)
	_, startsWithCount := args.first("in_channels").(int64)
	_, hasKernel := args.named["kernel_size"]
	isLowerCase := name.last() == nameOf(name)
	switch {
	case isNamed && otherMake.MatchString(string(name)):
		return s.refuse(fmt.Errorf("%s is not PyTorch's; give its shapes as flags, with --torch none",
			safeName(string(name)))), true
	case isNamed && isLowerCase && !startsWithCount:
		if c.subclass != "" || strings.HasPrefix(string(name), "self.") {
			return nil, false // It is a variable that is named after its layer.
		}
		return s.functional(c, args), true
	case isNamed:
		return s.newModule(c, args), true
	case startsWithCount && hasKernel && (len(args.placed) == 2 || strings.HasSuffix(nameOf(name), "conv")):
		// A subclass prints its own name, but always two counts and then the kernel.
		return s.newModule(c, args), true
	}
	return nil, false
}

// callUnknown returns the result of a function that is not understood. It may wrap the layers that it is
// given, and most likely keeps the format of a tensor.
func (s *script) callUnknown(why unknown, args arguments) value {
	if modules := modulesIn(args.placed); len(modules) > 0 {
		return &group{modules: modules}
	}
	if t, isTensor := args.first("input").(tensor); isTensor {
		t.format = t.then(formatOf(args))
		return t.withUnknownShape(why)
	}
	s.noteLoose(format{dtype: formatOf(args).dtype}.then(format{dtype: asDType(args.named["torch_dtype"]).dtype}))
	return why
}

// modulesIn returns the layers among some values, and in the tuples and groups among them.
func modulesIn(values tuple) (modules []*module) {
	add := func(v value) {
		switch v := v.(type) {
		case *module:
			modules = append(modules, v)
		case *group:
			modules = append(modules, v.modules...)
		}
		modules = modules[:min(len(modules), mostItems)]
	}
	for _, v := range values {
		add(v)
		items, _ := v.(tuple)
		for _, item := range items {
			add(item)
		}
	}
	return modules
}

// autocastOf returns the type that a call of autocast computes in, or the zero format if it is turned off.
func autocastOf(args arguments) format {
	enabled, isGiven := args.named["enabled"]
	dtype := args.named["dtype"]
	for _, v := range args.placed {
		if _, isBool := v.(bool); isBool {
			enabled, isGiven = v, true
		} else if !isDevice(v) {
			dtype = v
		}
	}
	switch {
	case enabled == false:
		return format{}
	case isGiven && enabled != true:
		return format{dtypeUnknown: whyNot(enabled, "True or False")}
	}
	return format{dtype: conv.FP16}.then(asDType(dtype))
}
