package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/units"
)

// layerFlags give one case: as keys, or as a pasted layer and its input, which keys then override.
type layerFlags struct {
	keys   keyFlags
	layer  string
	inputs []string // only a whole model takes more than one
	stdin  *string  // once read
}

func addLayerFlags(cmd *cobra.Command) *layerFlags {
	f := &layerFlags{}
	cmd.Flags().StringVar(&f.layer, "layer", "", "a `LAYER` as PyTorch prints it, or its ConvolutionParams block: the text, a file, or - (also as the argument)")
	cmd.Flags().StringArrayVar(&f.inputs, "input", nil, "the input's whole `SHAPE`, such as 1x64x370x370x250")
	f.keys = addKeyFlags(cmd, conv.Keys(), bench.TargetKeys())
	return f
}

// read returns the text of a value that is a file's name, "-" for standard input, or the text itself.
func (f *layerFlags) read(cmd *cobra.Command, value string) (string, error) {
	const limit = 256 * units.MiB
	if value == "-" {
		if f.stdin == nil {
			text, err := io.ReadAll(io.LimitReader(input.Text(cmd.InOrStdin()), limit+1))
			if err != nil {
				return "", err
			}
			f.stdin = new(string(text))
		}
		if len(*f.stdin) > limit {
			return "", input.Errorf("standard input is larger than the limit of %s", units.Bytes(limit))
		}
		return *f.stdin, nil
	}
	path := input.ExpandHome(value)
	looksLikePath := !strings.ContainsAny(value, " (\n") && strings.ContainsAny(value, "./") && !strings.HasSuffix(value, "B")
	if _, err := os.Stat(path); err != nil && !looksLikePath {
		return value, nil
	}
	text, err := input.ReadFile(path, limit)
	return string(text), err
}

// source returns what names the layer, in the argument or in --layer, or "".
func (f *layerFlags) source(args []string) (string, error) {
	if len(args) > 0 && f.layer != "" {
		return "", input.Errorf("the layer is given twice, as an argument and with --layer")
	}
	return f.layer + strings.Join(args, ""), nil
}

// pasted returns the pasted layer, or else the default case, with --input applied.
func (f *layerFlags) pasted(cmd *cobra.Command, args []string) (conv.Case, error) {
	source, err := f.source(args)
	if err != nil || source == "" {
		c, inputErr := f.withInput(conv.Default())
		return c, cmp.Or(err, inputErr)
	}
	text, err := f.read(cmd, source)
	if err != nil {
		return conv.Case{}, err
	}
	return f.choose(text)
}

// choose returns the one layer in text that takes --input.
func (f *layerFlags) choose(text string) (conv.Case, error) {
	layers, err := paste.Layers(text)
	if err != nil {
		return conv.Case{}, err
	}
	var fitting []conv.Case
	for _, layer := range layers {
		c, inputErr := f.withInput(layer)
		if err = cmp.Or(err, inputErr); inputErr == nil {
			fitting = append(fitting, c)
		}
	}
	switch len(fitting) {
	case 0:
		return conv.Case{}, err
	case 1:
		if len(fitting[0].Size) == 0 && !f.keys.given("size") {
			return fitting[0], input.Errorf("a printed layer does not tell its input; add --input, as in --input 1x%dx%v",
				max(fitting[0].InChannels, 1), slices.Repeat(conv.Shape{128}, fitting[0].Normalize().Dims))
		}
		return fitting[0], nil
	}
	list := ""
	for _, c := range fitting[:min(len(fitting), 8)] {
		list += "\n  " + c.Normalize().Layer()
	}
	if len(fitting) > 8 {
		list += fmt.Sprintf("\n  and %d more", len(fitting)-8)
	}
	return conv.Case{}, input.Errorf("the text has %d different layers; paste one, or give the whole model to 'convcliff model':%s", len(fitting), list)
}

func (f *layerFlags) withInput(c conv.Case) (conv.Case, error) {
	if len(f.inputs) == 0 {
		return c, nil
	}
	if len(f.inputs) > 1 {
		return c, input.Errorf("--input is given %d times, and a layer has one input", len(f.inputs))
	}
	if err := paste.SetInput(&c, f.inputs[0]); err != nil {
		return c, input.Errorf("--input: %w", err)
	}
	return c, nil
}
