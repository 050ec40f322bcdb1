package paste

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// A format is the type and the layout that code gives a tensor or a layer. Either is "" until it is given.
type format struct {
	dtype  conv.DType
	layout conv.Layout
	// These say why the type or the layout is not known, if it was given in a way that is not understood.
	dtypeUnknown, layoutUnknown unknown
}

// then returns the format after a cast.
func (f format) then(cast format) format {
	if cast.dtype != "" || cast.dtypeUnknown != "" {
		f.dtype, f.dtypeUnknown = cast.dtype, cast.dtypeUnknown
	}
	if cast.layout != "" || cast.layoutUnknown != "" {
		f.layout, f.layoutUnknown = cast.layout, cast.layoutUnknown
	}
	return f
}

// dtypes has each name that torch gives to a type of a convolution, in lower case.
var dtypes = map[string]conv.DType{
	"half": conv.FP16, "float16": conv.FP16, "halftensor": conv.FP16,
	"bfloat16": conv.BF16, "bfloat16tensor": conv.BF16,
	"float": conv.FP32, "float32": conv.FP32, "floattensor": conv.FP32,
	"double": conv.FP64, "float64": conv.FP64, "doubletensor": conv.FP64,
	"fp16": conv.FP16, "bf16": conv.BF16, "fp32": conv.FP32, "fp64": conv.FP64,
	// The script in a cuDNN error spells every other type so, and bf16 is the only other that reaches cuDNN.
	"unsupported": conv.BF16,
}

var layouts = map[string]conv.Layout{
	"channels_last": conv.ChannelsLast, "channels_last_3d": conv.ChannelsLast, "contiguous_format": conv.Contiguous,
}

// nameOf returns the last part of a symbol or a string in lower case, or "" for another value.
func nameOf(v value) string {
	switch v := v.(type) {
	case symbol:
		return strings.ToLower(v.last())
	case string:
		return strings.ToLower(symbol(v).last())
	}
	return ""
}

// asDType returns the cast to the type that a value names. None changes nothing.
func asDType(v value) format {
	if dtype := dtypes[nameOf(v)]; dtype != "" || v == nil {
		return format{dtype: dtype}
	}
	return format{dtypeUnknown: whyNot(v, "a floating-point type")}
}

// formatOf returns what the keywords dtype and memory_format ask for.
func formatOf(args arguments) format {
	f := asDType(args.named["dtype"])
	if v := args.named["memory_format"]; v != nil && nameOf(v) != "preserve_format" {
		f.layout = layouts[nameOf(v)]
		if f.layout == "" {
			f.layoutUnknown = whyNot(v, "a memory format")
		}
	}
	return f
}

// castOf returns what a method of a tensor or a module does to its format, if it is a cast.
func castOf(method string, args arguments) (cast format, isCast bool) {
	switch method {
	case "half", "bfloat16", "float", "double", "unsupported":
		return format{dtype: dtypes[method]}, true
	case "cuda", "cpu", "clone":
		return formatOf(args), true
	case "contiguous":
		return format{layout: conv.Contiguous}.then(formatOf(args)), true
	case "to", "type", "type_as":
		cast = formatOf(args)
		for _, v := range args.placed {
			if like, isTensor := v.(tensor); isTensor {
				cast = cast.then(format{dtype: cmp.Or(like.dtype, conv.FP32), dtypeUnknown: like.dtypeUnknown})
			} else if !isDevice(v) {
				cast = cast.then(asDType(v))
			}
		}
		return cast, true
	}
	return format{}, false
}

// isDevice reports whether an argument of .to() says where, and not what. A name that the text
// does not define is taken at its word.
func isDevice(v value) bool {
	switch v := v.(type) {
	case int64, bool:
		return true
	case string:
		return dtypes[nameOf(v)] == ""
	}
	return slices.ContainsFunc([]string{"dev", "cuda", "gpu", "rank"},
		func(word string) bool { return strings.Contains(nameOf(v), word) })
}

type tensor struct {
	format
	shape conv.Shape
	// shapeUnknown says why there is no shape.
	shapeUnknown unknown
}

func (t tensor) withUnknownShape(why unknown) tensor {
	if t.shape != nil {
		t.shape, t.shapeUnknown = nil, why
	}
	return t
}

// tensorOf returns a value as a tensor, of which nothing may be known.
func tensorOf(v value) tensor {
	if t, isTensor := v.(tensor); isTensor {
		return t
	}
	return tensor{shapeUnknown: whyNot(v, "a tensor")}
}

var (
	makers = strings.Fields("rand randn zeros ones empty full tensor floattensor halftensor doubletensor")
	// These methods change neither a tensor's shape nor its format.
	keepers = strings.Fields("detach requires_grad_ pin_memory normal_ uniform_ fill_ zero_ abs clamp relu")
	// These leave its strides in another order, which may be channels-last.
	reorderers = strings.Fields("permute transpose transpose_ movedim moveaxis as_strided")
)

// newTensor returns the tensor that a function such as torch.randn makes, if it is one.
func (s *script) newTensor(function symbol, args arguments) (t tensor, isMaker bool) {
	name, isLike := strings.CutSuffix(nameOf(function), "_like")
	isNumPy := strings.HasPrefix(string(function), "np.") || strings.HasPrefix(string(function), "numpy.")
	// torch.Tensor takes a shape, and torch.tensor takes data.
	if !slices.Contains(makers, name) || isNumPy || function.last() == "tensor" {
		return t, false
	}
	if isLike {
		t = tensorOf(args.first("input"))
		t.format = t.then(formatOf(args))
		return t, true
	}
	size := args.first("size")
	if _, isTuple := size.(tuple); !isTuple && len(args.placed) > 0 {
		size = args.placed
	}
	t.shape, t.shapeUnknown = shapeOf(size)
	t.format = s.defaultFormat.then(format{dtype: dtypes[name]}).then(formatOf(args))
	return t, true
}

// method returns the result of one of a tensor's methods.
func (t tensor) method(name string, args arguments) tensor {
	if cast, isCast := castOf(name, args); isCast {
		t.format = t.then(cast)
		return t
	}
	if slices.Contains(keepers, name) {
		return t
	}
	why := notUnderstood(".%s()", safeName(name))
	if slices.Contains(reorderers, name) {
		t.layout, t.layoutUnknown = "", why
	}
	return t.withUnknownShape(why)
}
