package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// geometry holds the keys that shape a layer, with the symbol that stands for each where it varies.
var geometry = map[string]string{
	"batch": "N", "in_channels": "C", "out_channels": "K", "groups": "G", "dims": "", "size": "size",
	"kernel": "k", "stride": "s", "padding": "p", "dilation": "d", "output_padding": "o", "transposed": "", "bias": "",
}

// dimensionOf returns which of depth, height and width a key such as "size.0" is, in a case with so many dimensions.
func dimensionOf(key string, dims int) (dim int, ok bool) {
	at := slices.Index([]string{"size.0", "size.1", "size.2"}, key)
	return conv.MaxDims - dims + at, at >= 0 && at < dims
}

// symbol returns what stands for a key in the subtitle.
func (v *view) symbol(key string) string {
	if dim, ok := dimensionOf(key, v.records[0].Case.Dims); ok && !v.varied["dims"] {
		return [...]string{"D", "H", "W"}[dim]
	}
	return geometry[key]
}

// axisTitle is "in_channels (C)".
func (v *view) axisTitle(d *results.Column) string {
	if symbol := v.symbol(d.Key); symbol != "" && symbol != d.Key && !isLayerList(v.axes) {
		return d.Key + " (" + symbol + ")"
	}
	return cmp.Or(results.Product(d.Key), d.Key)
}

// isLayerList reports whether so much of the layer varies that it is better named whole.
func isLayerList(dims []*results.Column) bool {
	keys := map[string]bool{}
	for _, d := range dims {
		base, _, _ := strings.Cut(d.Key, ".")
		if shapesLayer(d) && base != "dims" {
			keys[base] = true
		}
	}
	return len(keys) > 2
}

// subject describes what all the cases share: "fp16 Conv3d(C, 32, 3, padding=1) on 1×C×370×370×250, fwd".
func (v *view) subject() string {
	c := &v.records[0].Case
	text := v.layerTemplate()
	if isLayerList(v.axes) || v.varied["transposed"] {
		layers := results.Group(v.rows,
			slices.DeleteFunc(slices.Clone(v.axes), func(d *results.Column) bool { return !shapesLayer(d) }))
		text = phrase.Count(len(layers), "layer")
		if !v.varied["batch"] {
			text += fmt.Sprintf(" · batch %d", c.Batch)
		}
	}
	if !v.varied["name"] {
		text = v.records[0].Name.Before(text)
	}
	var options []string
	if !v.varied["dtype"] {
		options = append(options, string(c.DType))
	}
	for _, key := range []string{"pass", "layout", "padding_mode", "bias", "tf32", "deterministic", "benchmark"} {
		if usual := conv.Default(); !v.varied[key] && (key == "pass" || c.Get(key) != usual.Get(key)) {
			options = append(options, name(key, c.Get(key)))
		}
	}
	if !v.any(func(r *results.Record) bool { return r.Target.Device != v.records[0].Target.Device }) {
		options = append(options, v.records[0].Target.Device)
	}
	return strings.Join(append([]string{text}, options...), " · ")
}

func shapesLayer(d *results.Column) bool {
	base, _, _ := strings.Cut(d.Key, ".")
	_, shapes := geometry[base]
	return shapes
}

func (v *view) layerTemplate() string {
	c := &v.records[0].Case
	get := func(key string) string {
		shape, isShape := c.Shape(key)
		switch {
		case v.varied[key] || key == "size" && v.varied["dims"]:
			return v.symbol(key)
		case c.Get(key) == "same":
			return `"same"`
		case isShape && !shape.All(shape[0]):
			return "(" + strings.ReplaceAll(shape.String(), "x", ", ") + ")"
		case isShape:
			return shape[:1].String()
		}
		return c.Get(key)
	}
	class := phrase.Either(c.Transposed, "ConvTranspose", "Conv")
	if !v.varied["dims"] {
		class += get("dims") + "d"
	}
	text := fmt.Sprintf("%s(%s, %s, %s", class, get("in_channels"), get("out_channels"), get("kernel"))
	for _, usual := range [][2]string{{"stride", "1"}, {"padding", "0"},
		{"output_padding", "0"}, {"dilation", "1"}, {"groups", "1"}} {
		if value := get(usual[0]); value != usual[1] {
			text += ", " + usual[0] + "=" + value
		}
	}
	sizes := []string{get("batch"), get("in_channels")}
	if v.varied["dims"] || slices.Contains(keysOf(v.axes), "size") {
		sizes = append(sizes, "size")
	} else {
		for dim := range c.Dims {
			sizes = append(sizes, get("size."+strconv.Itoa(dim)))
		}
	}
	return text + ") on " + strings.Join(sizes, "×")
}

// name spells one key's value so that it can stand alone: "PyTorch 2.10.0", "fp16", "batch=2".
func name(key, value string) string {
	switch key {
	case "pass", sideKey:
		return value
	case "padding_mode":
		return value + " padding"
	case "dims":
		return value + "D"
	case "runner":
		if value == "" {
			return "not run"
		}
		return "run by " + value
	case "api":
		value = cmp.Or(value, "backend")
	}
	return results.NameValue(key, valueName(key, value))
}

// valueName spells one key's value where the key is said nearby.
func valueName(key, value string) string {
	if key != "memory" && key != "workspace_limit" {
		return value
	}
	n, err := units.ParseBytes(value)
	if err != nil {
		return cmp.Or(value, "none")
	}
	return units.Bytes(n)
}

func valueNames(d *results.Column) []string {
	return each.Map(d.Values, func(value string) string { return valueName(d.Key, value) })
}

// joinParts joins with commas those that are not empty.
func joinParts(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// label names a row by its place on some dimensions.
func (v *view) label(row int, dims []*results.Column) string {
	var parts []string
	whole, r := isLayerList(dims), &v.records[row]
	if whole {
		parts = append(parts, v.layerName(&r.Case))
	}
	for _, d := range dims {
		if !whole || !shapesLayer(d) {
			parts = append(parts, name(d.Key, d.Of(row)))
		}
	}
	text := strings.Join(parts, ", ")
	switch {
	case !v.namesLayer(dims):
		return text
	case text == "":
		return r.Name.Short()
	}
	return r.Name.Before(text)
}

// namesLayer reports whether rows that agree on the dimensions have one name, which tells them from other rows.
func (v *view) namesLayer(dims []*results.Column) bool {
	if !v.varied["name"] {
		return false
	}
	key := strings.Join(keysOf(dims), " ")
	if _, known := v.naming[key]; !known {
		v.naming[key] = !slices.ContainsFunc(results.Group(v.rows, dims), func(rows []int) bool {
			return slices.ContainsFunc(rows, func(row int) bool { return v.records[row].Name != v.records[rows[0]].Name })
		})
	}
	return v.naming[key]
}

// layerName is short enough for a row: "32→64 k3 s2 on 128×128×128".
func (v *view) layerName(c *conv.Case) string {
	text := fmt.Sprintf("%d→%d", c.InChannels, c.OutChannels)
	for _, key := range []string{"kernel", "stride", "dilation"} {
		if shape, _ := c.Shape(key); key == "kernel" || !shape.All(1) {
			if shape.All(shape[0]) {
				shape = shape[:1]
			}
			text += " " + geometry[key] + shape.String()
		}
	}
	if c.Groups > 1 {
		text += fmt.Sprintf(" g%d", c.Groups)
	}
	if c.Transposed {
		text += " transposed"
	}
	text += " on " + c.Size.String()
	if c.Batch > 1 && v.varied["batch"] {
		text += fmt.Sprintf(", batch %d", c.Batch)
	}
	return strings.ReplaceAll(text, "x", "×")
}
