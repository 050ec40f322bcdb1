package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/usererr"
)

// layerFlags give one case: as keys, or as a pasted layer and its input, which keys then override.
type layerFlags struct {
	keys   intake.Keys
	layer  string
	inputs []string // only a whole model takes more than one
}

func addLayerFlags(cmd *cobra.Command) *layerFlags {
	f := &layerFlags{}
	cmd.Flags().StringVar(&f.layer, "layer", "",
		"a `LAYER` as PyTorch prints it, or its ConvolutionParams block: the text, a file, or - (also as the argument)")
	cmd.Flags().StringArrayVar(&f.inputs, "input", nil, "the input's whole `SHAPE`, such as 1x64x370x370x250")
	f.keys = addKeyFlags(cmd, conv.Keys(), engine.SpecKeys())
	return f
}

// given returns what the flags and the argument say, for package intake.
func (f *layerFlags) given(cmd *cobra.Command, args []string) (*intake.Given, error) {
	if len(args) > 0 && f.layer != "" {
		return nil, usererr.Errorf("the layer is given twice, as an argument and with --layer")
	}
	source := f.layer + strings.Join(args, "")
	return &intake.Given{Keys: f.keys, Source: source, Inputs: f.inputs, Stdin: cmd.InOrStdin()}, nil
}

// ifGiven returns a flag's value, or nil if the flag was not used.
func ifGiven(cmd *cobra.Command, name string) *string {
	if !cmd.Flags().Changed(name) {
		return nil
	}
	return new(cmd.Flag(name).Value.String())
}
