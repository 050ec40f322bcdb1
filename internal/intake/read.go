package intake

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

var errNoLayerNamed = usererr.Errorf("name the layer: paste it, as in 'Conv3d(64, 32, 3)' --input 1x64x370x370x250, " +
	"or give --in-channels, --out-channels, --size and --kernel")

// A draft is a request whose case may still be open.
type draft struct {
	Request
	*Given
	// noCase says why no one case is named, or is nil. The error's request may yet choose one of the candidates.
	noCase     error
	candidates []paste.Layer
	// haveModelsInput is set if the candidates' size is that of their model's input.
	haveModelsInput bool
	// hasOwnLayerText is set if the argument or --layer is meant as a layer, and is not just an error.
	hasOwnLayerText bool
	// failed is the value of --oom as a program's log, if it describes a convolution that failed.
	failed *logs.Log
	// errorNotes are warnings about the value of --oom.
	errorNotes warning.List
}

// read takes in all that the flags, the argument and --oom say.
func (d *draft) read() error {
	errorText, err := d.readError()
	switch {
	case err != nil:
		return err
	case len(d.Inputs) > 1:
		return usererr.Errorf("--input is given %d times, and a layer has one input", len(d.Inputs))
	case slices.Contains(d.Inputs, ""):
		return usererr.Errorf("--input: the value is empty")
	}
	d.Request.Held = d.Given.Held
	if d.Source != "" && d.HoldsRecords(d.Source) {
		return d.readRecord()
	}
	if d.Target, err = d.Keys.Target(engine.Spec{}); err != nil {
		return err
	}
	d.Flagged = d.Target
	switch {
	case d.Source != "":
		err = d.readSource()
	case d.namesLayerByFlags():
		d.Case, err = d.caseFrom(conv.Default())
	case d.failed != nil && (d.Log == nil || len(d.Log.OOMs) == 0):
		err = d.chooseLogged(d.failed)
	default:
		err = d.readLayers(errorText)
		if errors.Is(d.noCase, paste.ErrNoLayer) {
			d.noCase = errNoLayerNamed
		}
	}
	d.Notes.Join(d.errorNotes...)
	if err == nil && len(d.Where) > 0 && d.Program == nil {
		err = usererr.Errorf("--where chooses among the records of a results file or the convolutions of a log, " +
			"and neither is given")
	}
	return err
}

func (d *draft) namesLayerByFlags() bool {
	return slices.ContainsFunc([]string{"in_channels", "out_channels", "kernel"}, d.Keys.Has)
}

// readError reads the value of --oom, which must have an error that is known, and returns its text.
func (d *draft) readError() (string, error) {
	if d.Error == nil {
		return "", nil
	}
	value := *d.Error
	excerpt, err := d.excerpt(value)
	if err != nil {
		return "", fmt.Errorf("--oom: %w", err)
	}
	text := excerpt.Text
	if excerpt.HasGap {
		d.errorNotes = warning.Of("--oom: " + hasGap)
	}
	log := errlog.Read(text)
	d.failed = failedProgram(value, text)
	if err := log.Check(); err != nil && d.failed != nil && d.Source == "" && !d.namesLayerByFlags() {
		return text, nil
	} else if err != nil {
		wrongKind := input.WrongKind(input.ExpandHome(value), input.Log, input.Code, input.Table)
		return "", fmt.Errorf("--oom: %w", cmp.Or(wrongKind, err))
	}
	d.setLog(log, value)
	d.Stated = StatedIn(log)
	return text, nil
}

func (d *draft) setLog(log *errlog.Log, source string) {
	d.Log, d.LogName = log, phrase.Either(isFile(source), source, "LOG")
	if len(log.OOMs) > 0 {
		d.OOM = log.OOMs[0]
	}
}

func (d *draft) readRecord() error {
	table, warnings, err := results.Open(d.Reading(), d.Source)
	d.Notes = warning.Of(warnings...)
	if err != nil {
		return err
	}
	defer table.Close()
	r, err := d.OfOnlyRecord(table)
	d.Case, d.Target, d.Record = r.Case, r.Target, r.Record
	return err
}

// readSource reads the argument, which is a program's log, or text with layers, an error or both.
func (d *draft) readSource() error {
	d.hasOwnLayerText = true
	if logs.Is(d.kind(d.Source)) {
		// A log with no convolution may have a layer or an error between its lines.
		if log, err := d.readProgram(); err == nil {
			return d.chooseLogged(log)
		} else if _, isShapeless := errors.AsType[*logs.NoShapesError](err); isShapeless {
			return err
		}
	}
	text, err := d.sourceText()
	if err != nil {
		return err
	}

	own := errlog.Read(text)
	hasError := own.Check() == nil
	d.Stated = d.Stated.or(StatedIn(own))
	if d.Log == nil && hasError {
		d.setLog(own, d.Source)
	}
	if err := d.readLayers(text); err != nil || !errors.Is(d.noCase, paste.ErrNoLayer) {
		d.hasOwnLayerText = !hasError
		return err
	}
	log, err := d.readProgram()
	switch {
	case err == nil:
		return d.chooseLogged(log)
	case hasError:
		d.noCase, d.hasOwnLayerText = errNoLayerNamed, false
		return nil
	case errors.Is(err, logs.ErrNotALog):
		return notALayer(d.Source, text, d.noCase)
	}
	return err
}

// sourceText returns the argument's text. Of a long file it holds only the telling parts, as is done for --oom.
func (d *draft) sourceText() (string, error) {
	if d.kind(d.Source) == input.Notebook { // Its JSON is of no use in parts.
		return d.text(d.Source)
	}
	if modelName.MatchString(d.Source) && !isFile(d.Source) {
		return "", usererr.Errorf("%s is no file or layer; if it names a whole model, give it to `convcliff model`, "+
			"or to `fit --model`", d.Source)
	}
	excerpt, err := d.excerpt(d.Source)
	if excerpt.HasGap {
		d.errorNotes.Join(warning.Of(hasGap)...)
	}
	return excerpt.Text, err
}

// modelName matches FILE:MODEL, with no arguments.
var modelName = regexp.MustCompile(`^[\w./-]+:[A-Za-z_][\w.]*$`)

const hasGap = "the log has so many errors and warnings that only the first and the last are read"

// readLayers takes the case from pasted text. If the text does not name one, it sets noCase.
func (d *draft) readLayers(text string) error {
	layers, err := paste.Layers(text)
	if err != nil {
		d.noCase = err
		return nil //nolint:nilerr // The error alone may yet be explained.
	}
	if d.Log != nil && len(d.Log.OOMs) > 0 && len(layers) > 1 {
		if err := d.gatherCandidates(layers); err != nil {
			return err
		}
	}
	layer, noCase := paste.Choose(layers, d.besideText())
	if noCase != nil {
		d.noCase = noCase
		return nil //nolint:nilerr // The request may yet choose a layer.
	}
	d.Subclass, d.Notes = layer.Subclass, warning.Of(layer.Notes...)
	if layer.CuDNNOff {
		d.Target.CuDNN = cmp.Or(d.Target.CuDNN, targets.Off)
	}
	d.Case, err = d.withKeys(layer.Case)
	return err
}

// gatherCandidates notes each layer that can be tried against the request. --input is then the whole model's.
func (d *draft) gatherCandidates(layers []paste.Layer) error {
	given := d.besideText()
	model, err := given.WithInput(conv.Default())
	if err != nil {
		return nil //nolint:nilerr // Such an input, as one with no batch, may still suit one layer.
	}
	d.haveModelsInput = len(model.Size) > 0
	for _, l := range layers {
		if d.haveModelsInput {
			l.Batch, l.Size = model.Batch, model.Size
		}
		isSuited := l.Check(given) == nil && !l.CuDNNOff && (l.Dims == 0 || l.Dims == len(l.Size))
		if err := d.Keys.Apply(conv.Keys(), l.Set); err != nil {
			return err
		}
		l.Case = l.Normalize()
		if isSuited && len(l.Size) > 0 {
			d.candidates = append(d.candidates, l)
		}
	}
	return nil
}
