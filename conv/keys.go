package conv

import (
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A key is one field of a case, as flags, specs and records name it.
type key struct {
	name  string
	get   func(*Case) string
	set   func(*Case, string) error
	shape func(*Case) *Shape // nil unless the field is a Shape
}

var keys = []key{
	countKey("batch", func(c *Case) *int64 { return &c.Batch }),
	countKey("in_channels", func(c *Case) *int64 { return &c.InChannels }),
	countKey("out_channels", func(c *Case) *int64 { return &c.OutChannels }),
	countKey("groups", func(c *Case) *int64 { return &c.Groups }),
	{name: "dims", get: func(c *Case) string { return strconv.Itoa(c.Dims) }, set: setDims},
	shapeKey("size", func(c *Case) *Shape { return &c.Size }),
	shapeKey("kernel", func(c *Case) *Shape { return &c.Kernel }),
	shapeKey("stride", func(c *Case) *Shape { return &c.Stride }),
	{name: "padding", get: getPadding, set: setPadding, shape: func(c *Case) *Shape { return &c.Padding }},
	shapeKey("dilation", func(c *Case) *Shape { return &c.Dilation }),
	shapeKey("output_padding", func(c *Case) *Shape { return &c.OutputPadding }),
	nameKey("padding_mode", paddingModes, paddingModeAliases, func(c *Case) *PaddingMode { return &c.PaddingMode }),
	nameKey("dtype", dtypes, dtypeAliases, func(c *Case) *DType { return &c.DType }),
	nameKey("layout", layouts, layoutAliases, func(c *Case) *Layout { return &c.Layout }),
	nameKey("pass", passes, passAliases, func(c *Case) *Pass { return &c.Pass }),
	boolKey("bias", func(c *Case) *bool { return &c.Bias }),
	boolKey("tf32", func(c *Case) *bool { return &c.TF32 }),
	boolKey("transposed", func(c *Case) *bool { return &c.Transposed }),
	boolKey("deterministic", func(c *Case) *bool { return &c.Deterministic }),
	boolKey("benchmark", func(c *Case) *bool { return &c.Benchmark }),
}

// Keys returns the names that [Case.Set] and [Case.Get] take, in a fixed order.
func Keys() []string {
	return each.Map(keys, func(k key) string { return k.name })
}

// findKey resolves "size" or "size.0". The axis is -1 for a whole key.
func findKey(name string) (k *key, axis int) {
	axis = -1
	if n := len(name); n > 2 && name[n-2] == '.' && name[n-1]-'0' < MaxDims {
		name, axis = name[:n-2], int(name[n-1]-'0')
	}
	for i := range keys {
		if keys[i].name == name && (axis < 0 || keys[i].shape != nil) {
			return &keys[i], axis
		}
	}
	return nil, 0
}

// Set gives a key the value that text spells, in any spelling that the flags
// take. "size.0" names one dimension of a normalised case's shape. A bad value
// gives an [*Error]. Call [Case.Normalize] after the last Set.
//
// A shape such as "(3000,)" makes the case one-dimensional, unless its Dims or
// a longer shape has said otherwise. For the size, that is then an error.
func (c *Case) Set(name, text string) error {
	k, axis := findKey(name)
	if k == nil {
		return usererr.Unknown("key", name, Keys())
	}
	if axis >= 0 {
		whole := k.shape(c).String()
		parts := strings.Split(whole, "x")
		if whole == "" || axis >= len(parts) {
			return wrong(name, "the shape %q has no such dimension", whole)
		}
		if _, err := parseCount(text); err != nil {
			return &Error{name, err.Error()}
		}
		parts[axis] = text
		text = strings.Join(parts, "x")
	}
	isOneTuple := k.shape != nil && IsOneTuple(text)
	if isOneTuple && k.name == "size" && c.Dims > 1 {
		return wrong(name, "%s has 1 dimension, but the convolution has %d", phrase.Clip(text), c.Dims)
	}
	if err := k.set(c, text); err != nil {
		return &Error{name, err.Error()}
	}
	if isOneTuple && c.Dims == 0 && (k.name == "size" || c.dimsOfShapes() == 0) {
		c.Dims = 1
	}
	return nil
}

// Get spells a key's value as [Case.Set] reads it. It returns "" for an
// unknown key, or a dimension that the case lacks.
func (c *Case) Get(name string) string {
	k, axis := findKey(name)
	switch {
	case k == nil:
		return ""
	case axis < 0:
		return k.get(c)
	case axis >= len(*k.shape(c)):
		return ""
	}
	return strconv.FormatInt((*k.shape(c))[axis], 10)
}

// Shape returns a key's shape, and whether the key is one that holds a shape.
func (c *Case) Shape(name string) (Shape, bool) {
	if k, axis := findKey(name); k != nil && k.shape != nil && axis < 0 {
		return *k.shape(c), true
	}
	return nil, false
}

// field makes a key from the two spellings of a field's type.
func field[T any](name string, at func(*Case) *T, format func(T) string, parse func(string) (T, error)) key {
	return key{
		name: name,
		get:  func(c *Case) string { return format(*at(c)) },
		set: func(c *Case, text string) error {
			value, err := parse(text)
			if err == nil {
				*at(c) = value
			}
			return err
		},
	}
}

func countKey(name string, at func(*Case) *int64) key {
	return field(name, at, func(n int64) string { return strconv.FormatInt(n, 10) }, parseCount)
}

func shapeKey(name string, at func(*Case) *Shape) key {
	k := field(name, at, Shape.String, ParseShape)
	k.shape = at
	return k
}

func boolKey(name string, at func(*Case) *bool) key {
	return field(name, at, strconv.FormatBool, func(text string) (bool, error) {
		switch usererr.Fold(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, usererr.Unknown("value", text, []string{"true", "false"})
	})
}

func nameKey[T ~string](name string, values []T, aliases map[string]T, at func(*Case) *T) key {
	return field(name, at, func(v T) string { return string(v) }, func(text string) (T, error) {
		word := strings.TrimPrefix(usererr.Fold(text), "torch.")
		if slices.Contains(values, T(word)) {
			return T(word), nil
		}
		if value, ok := aliases[word]; ok {
			return value, nil
		}
		return "", usererr.Unknown("value", text, each.Map(values, func(v T) string { return string(v) }))
	})
}

func setDims(c *Case, text string) error {
	n, err := parseCount(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "d"))
	if err != nil || n < 1 || n > MaxDims {
		return usererr.Errorf("must be 1, 2 or 3, not %q", phrase.Clip(text))
	}
	c.Dims = int(n)
	return nil
}

func getPadding(c *Case) string {
	if c.PaddingSame {
		return "same"
	}
	return c.Padding.String()
}

func setPadding(c *Case, text string) error {
	word := usererr.Fold(text)
	if word == "same" || word == "valid" {
		c.Padding, c.PaddingSame = nil, word == "same"
		return nil
	}
	shape, err := ParseShape(text)
	if err != nil {
		if near := usererr.Nearest(word, []string{"same", "valid"}); near != "" {
			return usererr.Unknown("value", text, []string{"same", "valid", "a shape"})
		}
		return err
	}
	c.Padding, c.PaddingSame = shape, false
	return nil
}
