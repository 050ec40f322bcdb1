package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A pastedError is the value of --oom, read. It is zero without that flag.
type pastedError struct {
	text string
	log  *paste.Log
}

// readError reads the value of --oom, which must have an error that is known.
func readError(cmd *cobra.Command, texts *paste.Source, value string) (pastedError, error) {
	text, err := texts.Read(value, cmd.InOrStdin())
	if err != nil {
		return pastedError{}, fmt.Errorf("--oom: %w", err)
	}
	log := paste.ReadLog(text)
	if err := log.Check(); err != nil {
		wrongKind := input.WrongKind(input.ExpandHome(value), input.Log, input.Code, input.Table)
		return pastedError{}, fmt.Errorf("--oom: %w", cmp.Or(wrongKind, err))
	}
	return pastedError{text, log}, nil
}

var errNoLayerNamed = usererr.Errorf("name the layer: paste it, as in 'Conv3d(64, 32, 3)' --input 1x64x370x370x250, " +
	"or give --in-channels, --out-channels, --size and --kernel")

// An inquiry is a question whose case may be still open.
type inquiry struct {
	explain.Question
	// noCase says why no one case is named, or is nil. The error's request may yet choose one of the candidates.
	noCase     error
	candidates []paste.Layer
	// haveModelsInput is set if the candidates' size is that of their model's input.
	haveModelsInput bool
	// hasOwnLayerText is set if the argument or --layer is meant as a layer, and is not just an error.
	hasOwnLayerText bool
	// notes say what was assumed or left out in reading the text.
	notes []string
}

// question returns the one case and the target that the flags and the argument name. With
// neither a layer nor its keys, the layer is looked for in log.
func (f *layerFlags) question(cmd *cobra.Command, args, where []string, log string) (explain.Question, error) {
	in, err := f.inquire(cmd, args, where, pastedError{text: log})
	warn(cmd, in.notes...)
	in.Log = nil // The question is about the case, and no request may change that or its release.
	return in.Question, cmp.Or(err, in.noCase)
}

// inquire reads all that the flags, the argument and a pasted error say.
func (f *layerFlags) inquire(cmd *cobra.Command, args, where []string, failure pastedError) (in inquiry, err error) {
	source, err := f.source(args)
	if err != nil {
		return in, err
	}
	if source != "" && f.texts.HoldsRecords(source, cmd.InOrStdin()) {
		in.Question, err = f.inRecords(cmd, source, where)
		in.setLog(failure.log)
		return in, err
	}
	in.setLog(failure.log)
	if in.Target, err = f.keys.oneTarget(engine.Spec{}); err != nil {
		return in, err
	}
	switch {
	case source != "":
		err = f.readSource(cmd, &in, source, where)
	case slices.ContainsFunc([]string{"in_channels", "out_channels", "kernel"}, f.keys.given):
		if in.Case, err = f.withInput(conv.Default()); err == nil {
			in.Case, err = f.keys.oneCase(in.Case)
		}
	default:
		err = f.readLayers(&in, failure.text)
		if errors.Is(in.noCase, paste.ErrNoLayer) {
			in.noCase = errNoLayerNamed
		}
	}
	if err == nil && len(where) > 0 && in.Program == nil {
		err = usererr.Errorf("--where chooses among the records of a results file or the convolutions of a log, " +
			"and neither is given")
	}
	return in, err
}

func (in *inquiry) setLog(log *paste.Log) {
	if log != nil {
		in.Log, in.Stated = log, explain.StatedIn(log)
	}
}

func (f *layerFlags) inRecords(cmd *cobra.Command, source string, where []string) (explain.Question, error) {
	table, err := openTable(cmd, results.Reading{Where: where, Stdin: f.texts.Again()}, source)
	if err != nil {
		return explain.Question{}, err
	}
	defer table.Close()
	return f.oneRecord(table)
}

// readSource reads the argument, which is a program's log, or text with layers, an error or both.
func (f *layerFlags) readSource(cmd *cobra.Command, in *inquiry, source string, where []string) error {
	in.hasOwnLayerText = true
	if logs.Is(f.texts.Kind(source, cmd.InOrStdin())) {
		// A log with no convolution may have a layer or an error between its lines.
		if log, err := f.readProgram(cmd, source); err == nil {
			return f.chooseLogged(in, log, where)
		}
	}
	text, err := f.read(cmd, source)
	if err != nil {
		return f.readLargeFile(cmd, in, source, where, err)
	}

	own := paste.ReadLog(text)
	hasError := own.Check() == nil
	in.Stated = in.Stated.Or(explain.StatedIn(own))
	if in.Log == nil && hasError {
		in.Log = own
	}
	if err := f.readLayers(in, text); err != nil || !errors.Is(in.noCase, paste.ErrNoLayer) {
		in.hasOwnLayerText = !hasError
		return err
	}
	log, err := logs.Read(strings.NewReader(text), nameOfSource(source))
	switch {
	case err == nil:
		return f.chooseLogged(in, log, where)
	case hasError:
		in.noCase, in.hasOwnLayerText = errNoLayerNamed, false
		return nil
	case errors.Is(err, logs.ErrNotALog):
		return notALayer(source, text, in.noCase)
	}
	return err
}

func nameOfSource(source string) string {
	switch {
	case source == "-":
		return "standard input"
	case paste.IsFile(source):
		return source
	}
	return "the text"
}

// readLayers takes the case from pasted text. If the text does not name one, it sets noCase.
func (f *layerFlags) readLayers(in *inquiry, text string) error {
	layers, err := paste.Layers(text)
	if err != nil {
		in.noCase = err
		return nil //nolint:nilerr // The error alone may yet be explained.
	}
	if in.Log != nil && len(in.Log.OOMs) > 0 && len(layers) > 1 {
		if err := f.gatherCandidates(in, layers); err != nil {
			return err
		}
	}
	layer, noCase := f.choose(layers)
	if noCase != nil {
		in.noCase = noCase
		return nil //nolint:nilerr // The request may yet choose a layer.
	}
	in.Subclass, in.notes = layer.Subclass, layer.Notes
	if layer.CuDNNOff {
		in.Target.CuDNN = cmp.Or(in.Target.CuDNN, targets.Off)
	}
	in.Case, err = f.keys.oneCase(layer.Case)
	return err
}

// gatherCandidates notes each layer that can be tried against the request. --input is then the whole model's.
func (f *layerFlags) gatherCandidates(in *inquiry, layers []paste.Layer) error {
	given, err := f.given()
	if err != nil {
		return err
	}
	model, err := given.WithInput(conv.Default())
	if err != nil {
		return nil //nolint:nilerr // Such an input, as one with no batch, may still suit one layer.
	}
	in.haveModelsInput = len(model.Size) > 0
	for _, l := range layers {
		if in.haveModelsInput {
			l.Batch, l.Size = model.Batch, model.Size
		}
		isSuited := l.Check(given) == nil && !l.CuDNNOff && (l.Dims == 0 || l.Dims == len(l.Size))
		if err := f.keys.apply(conv.Keys(), l.Set); err != nil {
			return err
		}
		l.Case = l.Normalize()
		if isSuited && len(l.Size) > 0 {
			in.candidates = append(in.candidates, l)
		}
	}
	return nil
}

// search has the error's request choose among the candidates, if there are any.
func (in *inquiry) search(ctx context.Context, b *engine.Engine) error {
	if len(in.candidates) == 0 {
		return nil
	}
	isFound, err := in.Search(ctx, b, in.candidates, in.haveModelsInput)
	switch {
	case err != nil:
		return err
	case isFound:
		in.noCase = nil
	default:
		in.notes = append(in.notes, fmt.Sprintf("the request was not found among the %s at the sizes tried; "+
			"check --dtype, --pass and --torch", phrase.Count(len(in.candidates), "layer")))
	}
	return nil
}

// readProgram reads a program's log. A file is streamed.
func (f *layerFlags) readProgram(cmd *cobra.Command, source string) (*logs.Log, error) {
	if !paste.IsFile(source) {
		text, err := f.read(cmd, source)
		if err != nil {
			return nil, err
		}
		return logs.Read(strings.NewReader(text), nameOfSource(source))
	}
	file, err := os.Open(input.ExpandHome(source))
	if err != nil {
		return nil, usererr.Errorf("%w", err)
	}
	defer file.Close()
	return logs.Read(file, source)
}

// readLargeFile looks for a log's lines in a file that could not be held, and else returns why it could not.
func (f *layerFlags) readLargeFile(cmd *cobra.Command, in *inquiry, source string, where []string, why error) error {
	kind := input.KindOf(input.ExpandHome(source))
	if !paste.IsFile(source) || !logs.Is(kind) && !logs.MayHide(kind) {
		return why
	}
	log, err := f.readProgram(cmd, source)
	if errors.Is(err, logs.ErrNotALog) {
		return why
	}
	if err != nil {
		return err
	}
	return f.chooseLogged(in, log, where)
}

// chooseLogged takes the case from a program's log. --input and --where choose it, and other flags change it.
func (f *layerFlags) chooseLogged(in *inquiry, log *logs.Log, where []string) error {
	in.Program, in.noCase, in.notes = log, nil, log.Notes()
	stated := explain.StatedInProgram(log)
	if in.Log != nil && len(in.Log.OOMs) > 0 {
		stated.Torch = "" // The request is one of PyTorch's buffers, whoever wrote the log.
	}
	in.Stated = in.Stated.Or(stated)
	chosen, err := f.withInput(conv.Default())
	if err != nil {
		return err
	}
	var shape conv.Shape
	if len(chosen.Size) > 0 {
		shape = slices.Concat(conv.Shape{chosen.Batch, chosen.InChannels}, chosen.Size)
	}
	layers, err := explain.LoggedLayers(log, shape, where)
	if err != nil {
		return err
	}
	if len(layers) == 1 {
		in.Case, err = f.keys.oneCase(layers[0].Case)
		return err
	}
	in.noCase = explain.SeveralLogged(layers)
	if in.Log == nil || len(in.Log.OOMs) == 0 {
		return nil
	}
	for _, l := range layers {
		c, err := f.keys.oneCase(l.Case)
		if err != nil {
			return err
		}
		in.candidates = append(in.candidates, paste.Layer{Case: c})
	}
	return nil
}
