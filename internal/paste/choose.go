package paste

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Given is what the user says beside the text, which overrides it.
type Given struct {
	// Input is the input's whole shape, as [SetInput] takes it, or "".
	Input string
	// Has reports whether a flag gives a key of a case, or "cudnn".
	Has func(key string) bool
}

// WithInput returns a case with the input, if one is given.
func (g Given) WithInput(c conv.Case) (conv.Case, error) {
	if g.Input == "" {
		return c, nil
	}
	if err := SetInput(&c, g.Input); err != nil {
		return c, usererr.Errorf("--input: %w", err)
	}
	return c, nil
}

// Choose returns the one layer that takes the given input, with that input. All that the text
// leaves unknown of it must be given.
func Choose(layers []Layer, given Given) (Layer, error) {
	var fitting []Layer
	var firstErr error
	for _, l := range layers {
		var err error
		l.Case, err = given.WithInput(l.Case)
		firstErr = cmp.Or(firstErr, err)
		if err == nil {
			fitting = append(fitting, l)
		}
	}
	switch fitting = each.Distinct(fitting, given.identity); len(fitting) {
	case 0:
		return Layer{}, firstErr
	case 1:
		return fitting[0], cmp.Or(fitting[0].Check(given), fitting[0].checkSize(given))
	}
	return Layer{}, severalLayers(fitting)
}

// identity is the same for layers that differ only in what is given.
func (g Given) identity(l Layer) string {
	settings := slices.DeleteFunc(l.Normalize().Settings(), func(pair [2]string) bool { return g.Has(pair[0]) })
	return fmt.Sprint(settings, l.CuDNNOff && !g.Has("cudnn"), l.Check(g))
}

func severalLayers(layers []Layer) error {
	const mostListed = 8
	list := ""
	for _, l := range layers[:min(len(layers), mostListed)] {
		c := l.Normalize()
		if len(l.Size) > 0 {
			list += "\n  " + c.String()
		} else {
			list += "\n  " + c.Layer()
		}
		if l.Name != "" {
			list += " (" + l.Name + ")"
		}
	}
	if len(layers) > mostListed {
		list += fmt.Sprintf("\n  and %d more", len(layers)-mostListed)
	}
	return usererr.Errorf("the text has %d different layers; paste one, choose with --input or --oom, "+
		"or give the whole model to 'convcliff model':%s", len(layers), list)
}

// Check names what the text says of a layer that is not understood, and is not given either. It leaves out the size.
func (l Layer) Check(given Given) error {
	if l.refusal != "" {
		return usererr.Errorf("cannot read the layer: %s; leave it out, or give the script to 'convcliff model'", l.refusal)
	}
	for _, key := range slices.Sorted(maps.Keys(l.unknown)) {
		isFromInput := key == "size" || key == "in_channels" && given.Input != ""
		if !isFromInput && !given.Has(key) {
			return usererr.Errorf("cannot read the layer's %s: %s; give it with --%s",
				key, l.unknown[key], strings.ReplaceAll(key, "_", "-"))
		}
	}
	return nil
}

func (l Layer) checkSize(given Given) error {
	if len(l.Size) > 0 || given.Has("size") {
		return nil
	}
	problem := "a printed layer does not tell its input"
	if why := l.unknown["size"]; why != "" {
		problem = fmt.Sprintf("cannot read the layer's input: %s", why)
	}
	return usererr.Errorf("%s; add --input, as in --input 1x%dx%v",
		problem, max(l.InChannels, 1), slices.Repeat(conv.Shape{128}, l.Normalize().Dims))
}
