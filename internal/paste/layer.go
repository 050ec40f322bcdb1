package paste

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/paste/plain"
	"github.com/convcliff/convcliff/internal/usererr"
)

// ErrNoLayer is the error of [Layers] for text that has no convolution in it.
var ErrNoLayer = usererr.Errorf("found no layer such as Conv3d(64, 32, kernel_size=(3, 3, 3)), " +
	"and no ConvolutionParams block")

// A Layer is a convolution in pasted text. Its case is not normalised, and has no size unless the text gives one.
type Layer struct {
	conv.Case
	// Name is its name in a printed model, or that of its variable, or "".
	Name string
	// Subclass is the name of its class, unless that is one of torch.nn's own.
	Subclass string
	// CuDNNOff is set if the code turns cuDNN off.
	CuDNNOff bool
	// Notes say what was assumed or left out.
	Notes []string

	// unknown says, for each key that the text sets in a way that is not understood, why. A flag must give it.
	unknown map[string]unknown
	// refusal is something that is not understood, and that no flag can make up for.
	refusal        unknown
	dtypeIsSettled bool
}

func (l *Layer) clone() Layer {
	other := *l
	other.Notes, other.unknown = slices.Clone(l.Notes), maps.Clone(l.unknown)
	return other
}

// setUnknown says why a key is not known, or with "", that it is.
func (l *Layer) setUnknown(key string, why unknown) {
	if why == "" {
		delete(l.unknown, key)
		return
	}
	if l.unknown == nil {
		l.unknown = map[string]unknown{}
	}
	l.unknown[key] = why
}

// Layers returns the convolutions in text, in order: those of ConvolutionParams blocks if there
// are any, else those of Python code or of a printed model. It returns at least one, or an error.
func Layers(text string) ([]Layer, error) {
	text = plain.Excerpt(codeOfNotebook(text))
	lines := plain.Log(text)
	compact := plain.Compact(lines)
	if !mayHoldLayer.MatchString(compact) {
		return nil, ErrNoLayer
	}
	code := readScript(codeLines(text, lines))
	layers, blockErr := blocks(compact)
	for i := range layers {
		if benchmark, isSet := code.settings["benchmark"]; isSet {
			layers[i].set("benchmark", benchmark)
		}
		if code.trains {
			layers[i].Pass = conv.Train
		}
	}
	if len(layers) > 0 {
		return layers, nil
	}

	layers = code.layers()
	err := cmp.Or(blockErr, code.err)
	unwrapped := unwrap(lines)
	hasInput := slices.ContainsFunc(layers, func(l Layer) bool { return len(l.Size) > 0 })
	if len(layers) == 0 && code.err == nil || !hasInput && printedChild.MatchString(unwrapped) {
		printed := readPrinted(unwrapped)
		printed.settings = code.settings
		layers, err = printed.layers(), cmp.Or(err, printed.err)
	}
	if len(layers) == 0 {
		return nil, cmp.Or(err, code.noWeight, ErrNoLayer)
	}
	for i := range layers {
		code.finish(&layers[i])
		if err != nil {
			layers[i].Notes = append(layers[i].Notes, "part of the text is left out: "+err.Error())
		}
	}
	return layers, nil
}

var (
	mayHoldLayer = regexp.MustCompile(`conv|kernel_size=`)
	uncommented  = regexp.MustCompile(`(?m)^\s*[^#/\s]`)
)

// codeLines returns text as plain lines of Python. Comments and the escapes in strings stay as they
// are, unless the whole text is a comment or a string. It is then errorLines, in which they are undone.
func codeLines(text, errorLines string) string {
	isEscaped := strings.Count(text, `\n`) > strings.Count(text, "\n") && !strings.Contains(text, "\r")
	if isEscaped || !uncommented.MatchString(text) {
		return errorLines
	}
	return plain.Code(text)
}

// SetInput gives a case the batch, channels and size of an input such as
// "1x64x370x370x250" or "torch.Size([1, 64, 370, 370, 250])". Where the case
// knows its dimensions, the batch may be left out. Channels that it has must agree.
func SetInput(c *conv.Case, text string) error {
	text = strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(text, "torch.Size("); ok {
		text = strings.TrimSuffix(inner, ")")
	}
	shape, err := conv.ParseShape(text)
	if err != nil {
		return err
	}
	if c.Dims != 0 && len(shape) == c.Dims+1 && (c.InChannels == 0 || shape[0] == c.InChannels) {
		shape = append(conv.Shape{1}, shape...)
	}
	switch dims := len(shape) - 2; {
	case c.Dims != 0 && dims != c.Dims:
		return usererr.Errorf("%v has %d numbers, but a %dd layer takes %d: the batch, the channels, then the size",
			shape, len(shape), c.Dims, c.Dims+2)
	case dims < 1 || dims > conv.MaxDims:
		return usererr.Errorf("%v is no input; give the batch, the channels, then 1 to 3 sizes, as in 1x64x370x370x250",
			shape)
	case slices.Min(shape) < 1:
		return usererr.Errorf("%v has no elements", shape)
	case c.InChannels != 0 && c.InChannels != shape[1]:
		return usererr.Errorf("%v has %d channels, but the layer takes %d", shape, shape[1], c.InChannels)
	}
	c.Batch, c.InChannels, c.Size, c.Dims = shape[0], shape[1], shape[2:], len(shape)-2
	return nil
}
