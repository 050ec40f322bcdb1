package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/usererr"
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
		return "", usererr.Errorf("the layer is given twice, as an argument and with --layer")
	}
	return f.layer + strings.Join(args, ""), nil
}

// pasted returns the pasted layer, or else the default case, with --input applied. It is for a
// command that takes no target from the text.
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
	layers, err := paste.Layers(text)
	if err != nil {
		return conv.Case{}, notALayer(source, text, err)
	}
	layer, err := f.choose(layers)
	if err != nil {
		return conv.Case{}, err
	}
	if layer.CuDNNOff && !f.keys.given("cudnn") {
		return conv.Case{}, usererr.Errorf("the code turns cuDNN off; add --cudnn off")
	}
	warn(cmd, layer.Notes...)
	if layer.Subclass != "" {
		warn(cmd, layer.Subclass+" is a subclass, and may pad by itself; give the size as the convolution gets it")
	}
	return layer.Case, nil
}

// notALayer says what a file or a text is that gave no layer, or else returns the reader's error.
func notALayer(source, text string, err error) error {
	const wanted = "a layer"
	mayHoldOne := []input.Kind{input.Code, input.Log, input.Table}
	if paste.IsFile(source) {
		return cmp.Or(input.WrongKind(input.ExpandHome(source), wanted, mayHoldOne...), err)
	}
	return cmp.Or(input.NewReader(strings.NewReader(text), nameOfSource(source)).WrongKind(wanted, mayHoldOne...), err)
}

// choose returns the one layer that takes --input.
func (f *layerFlags) choose(layers []paste.Layer) (paste.Layer, error) {
	given, err := f.given()
	if err != nil {
		return paste.Layer{}, err
	}
	return paste.Choose(layers, given)
}

// given returns what the flags say beside pasted text.
func (f *layerFlags) given() (paste.Given, error) {
	given := paste.Given{Input: strings.Join(f.inputs, ""), Has: f.keys.given}
	switch {
	case len(f.inputs) > 1:
		return given, usererr.Errorf("--input is given %d times, and a layer has one input", len(f.inputs))
	case len(f.inputs) == 1 && given.Input == "":
		return given, usererr.Errorf("--input: the value is empty")
	}
	return given, nil
}

func (f *layerFlags) withInput(c conv.Case) (conv.Case, error) {
	given, err := f.given()
	if err != nil {
		return c, err
	}
	return given.WithInput(c)
}
