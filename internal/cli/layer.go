package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/commands/paste"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
)

// layerFlags give one case: as keys, or as a pasted layer and its input, which keys then override.
type layerFlags struct {
	keys   keyFlags
	layer  string
	inputs []string // only a whole model takes more than one
	texts  paste.Source
}

func addLayerFlags(cmd *cobra.Command) *layerFlags {
	f := &layerFlags{}
	cmd.Flags().StringVar(&f.layer, "layer", "",
		"a `LAYER` as PyTorch prints it, or its ConvolutionParams block: the text, a file, or - (also as the argument)")
	cmd.Flags().StringArrayVar(&f.inputs, "input", nil, "the input's whole `SHAPE`, such as 1x64x370x370x250")
	f.keys = addKeyFlags(cmd, conv.Keys(), engine.SpecKeys())
	return f
}

// read returns the text of a value that is a file's name, "-" for standard input, or the text itself.
func (f *layerFlags) read(cmd *cobra.Command, value string) (string, error) {
	return f.texts.Read(value, cmd.InOrStdin())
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
	c, err := f.choose(text)
	if err != nil {
		err = cmp.Or(input.WrongKind(input.ExpandHome(source), "a layer", input.Code, input.Log, input.Table), err)
	}
	return c, err
}

// choose returns the one layer in text that takes --input.
func (f *layerFlags) choose(text string) (conv.Case, error) {
	return paste.Choose(text, f.withInput, f.keys.given("size"))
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
