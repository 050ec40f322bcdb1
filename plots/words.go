package plots

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// geometry holds the keys that shape a layer, with the symbol that stands for each where it varies.
var geometry = map[string]string{
	"batch": "N", "in_channels": "C", "out_channels": "K", "groups": "G", "dims": "n", "size": "size",
	"kernel": "k", "stride": "s", "padding": "p", "dilation": "d", "output_padding": "o", "transposed": "", "bias": "",
}

// symbol returns what stands for a key in the subtitle.
func (v *view) symbol(key string) string {
	if n, err := strconv.Atoi(strings.TrimPrefix(key, "size.")); err == nil && !v.varied["dims"] {
		return "DHW"[conv.MaxDims-v.records[0].Case.Dims:][n : n+1]
	}
	return geometry[key]
}

// axisTitle is "in_channels (C)".
func (v *view) axisTitle(d *dimension) string {
	if symbol := v.symbol(d.key); symbol != "" && symbol != d.key && !isLayerList(v.axes) {
		return d.key + " (" + symbol + ")"
	}
	return cmp.Or(map[string]string{"torch": "PyTorch", "cudnn": "cuDNN"}[d.key], strings.TrimPrefix(d.key, sideKey))
}

// isLayerList reports whether so much of the layer varies that it is better named whole.
func isLayerList(dims []*dimension) bool {
	keys := map[string]bool{}
	for _, d := range dims {
		base, _, _ := strings.Cut(d.key, ".")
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
		layers := group(v.rows, slices.DeleteFunc(slices.Clone(v.axes), func(d *dimension) bool { return !shapesLayer(d) }))
		if text = count(len(layers), "layer"); !v.varied["batch"] {
			text += fmt.Sprintf(" · batch %d", c.Batch)
		}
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

func shapesLayer(d *dimension) bool {
	base, _, _ := strings.Cut(d.key, ".")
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
	class := "Conv"
	if c.Transposed {
		class = "ConvTranspose"
	}
	text := fmt.Sprintf("%s%sd(%s, %s, %s", class, get("dims"), get("in_channels"), get("out_channels"), get("kernel"))
	for _, usual := range [][2]string{{"stride", "1"}, {"padding", "0"}, {"output_padding", "0"}, {"dilation", "1"}, {"groups", "1"}} {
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
	case "torch", "cudnn":
		product := map[string]string{"torch": "PyTorch", "cudnn": "cuDNN"}[key]
		if value == "none" {
			return "no " + product
		}
		return product + " " + value
	case "device", "dtype", "layout", "pass", sideKey:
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
	case "memory", "workspace_limit":
		if n, err := units.ParseBytes(value); err == nil {
			value = units.Bytes(n)
		}
	case "api":
		value = cmp.Or(value, "backend")
	}
	return key + "=" + cmp.Or(value, "none")
}

// label names a row by its place on some dimensions.
func (v *view) label(row int, dims []*dimension) string {
	var parts []string
	whole := isLayerList(dims)
	if whole {
		parts = append(parts, v.layerName(&v.records[row].Case))
	}
	for _, d := range dims {
		if !whole || !shapesLayer(d) {
			parts = append(parts, name(d.key, d.value(row)))
		}
	}
	return strings.Join(parts, ", ")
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

// count is "1 layer" or "1,200 layers".
func count(n int, noun string) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	if noun == "" {
		return text
	}
	if n != 1 {
		noun += "s"
	}
	return text + " " + noun
}

// list joins the first few items, and counts the rest.
func list(items []string, most int) string {
	if len(items) > most {
		return strings.Join(items[:most], ", ") + fmt.Sprintf(" and %d more", len(items)-most)
	}
	return strings.Join(items, ", ")
}

// sentenceCase gives text a capital, unless it starts with a name such as cuDNN or fp16.
func sentenceCase(text string) string {
	if first, _, _ := strings.Cut(text, " "); first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz:") == "" &&
		!slices.Contains([]string{"fwd", "dgrad", "wgrad"}, first) {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// sentence also ends it with a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(sentenceCase(text), ".") + "."
}
