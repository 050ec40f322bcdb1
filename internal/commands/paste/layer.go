package paste

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
)

// ErrNoLayer is the error of [Layers] for text that has no convolution in it.
var ErrNoLayer = input.Errorf("found no layer such as Conv3d(64, 32, kernel_size=(3, 3, 3)), " +
	"and no ConvolutionParams block")

// Layers returns the different convolutions in text, in order: those of
// ConvolutionParams blocks if there are any, else those that print(model) or
// Python source spells. A case is not normalised, and has no size unless the text gives one.
func Layers(text string) ([]conv.Case, error) {
	text = squeeze(text)
	cases, blockErr := blocks(text)
	var callErr error
	if len(cases) == 0 {
		cases, callErr = calls(text)
	}
	var distinct []conv.Case
	seen, script := map[string]bool{}, readScript(text)
	for _, c := range cases {
		script(&c)
		if name := c.Normalize().String(); !seen[name] {
			seen[name], distinct = true, append(distinct, c)
		}
	}
	if len(distinct) == 0 {
		return nil, cmp.Or(blockErr, callErr, ErrNoLayer)
	}
	return distinct, nil
}

var (
	// A call whose first argument is a count. The rest nests one level deep, and may be cut short.
	call     = regexp.MustCompile(`(\w*)\(((?:\d|in_channels=|out_channels=|kernel_size=)(?:[^()]|\([^()]*\))*)(\)?)`)
	argument = regexp.MustCompile(`(?:[^,()\[\]]|\([^()]*\)|\[[^\[\]]*\])+`)
	rankName = regexp.MustCompile(`([123])d$`)
	// print(model) numbers the layers of a Sequential.
	position = regexp.MustCompile(`\([\d-]+\):`)
)

func calls(text string) (cases []conv.Case, firstErr error) {
	for _, m := range call.FindAllStringSubmatch(position.ReplaceAllString(text, ":"), -1) {
		class, arguments := m[1], argument.FindAllString(m[2], -1)
		named := strings.Contains(class, "conv") && rankName.MatchString(class)
		// A subclass prints its own name, but always two counts and then the kernel.
		if !named && (len(arguments) < 3 || !strings.HasPrefix(arguments[2], "kernel_size=") ||
			strings.Contains(arguments[0], "=")) {
			continue
		}
		c, err := readCall(class, arguments)
		if m[3] == "" {
			err = errors.New("it is cut short; paste it up to its closing bracket")
		}
		if err == nil {
			cases = append(cases, c)
		} else if firstErr == nil {
			firstErr = input.Errorf("cannot read the layer: %w", err)
		}
	}
	return cases, firstErr
}

func readCall(class string, arguments []string) (conv.Case, error) {
	c := conv.Default()
	c.Transposed = strings.Contains(class, "transpose") || strings.Contains(class, "deconv")
	order := []string{"in_channels", "out_channels", "kernel_size", "stride", "padding",
		"dilation", "groups", "bias", "padding_mode", "device", "dtype"}
	if c.Transposed {
		order = []string{"in_channels", "out_channels", "kernel_size", "stride", "padding", "output_padding",
			"groups", "bias", "dilation", "padding_mode", "device", "dtype"}
	}
	if m := rankName.FindStringSubmatch(class); m != nil {
		c.Dims, _ = strconv.Atoi(m[1])
	}
	if strings.Contains(class, "lazy") && len(arguments) > 0 && arguments[0] != "0" {
		order = order[1:] // Its constructor has no input channels, and it prints them as 0.
	}
	for i, text := range arguments {
		key, value, named := strings.Cut(text, "=")
		if !named && i < len(order) {
			key, value = order[i], text
		}
		if key == "output_padding" {
			c.Transposed = true
		} else if key == "device" || !slices.Contains(order, key) || key == "dtype" && value == "none" {
			continue // It tells nothing, or is a subclass's own.
		}
		if key == "kernel_size" {
			key = "kernel"
			if shape, err := conv.ParseShape(value); err == nil && c.Dims == 0 &&
				strings.ContainsAny(value, "([") && len(shape) <= conv.MaxDims {
				c.Dims = len(shape)
			}
		}
		if err := c.Set(key, strings.Trim(value, `"'‘’“”`)); err != nil {
			return c, err
		}
	}
	if c.OutChannels == 0 || len(c.Kernel) == 0 {
		return c, errors.New("it needs input channels, output channels and a kernel size")
	}
	return c, nil
}

var (
	scriptInput = regexp.MustCompile(`data=torch\.randn\((\[[\d,]+\]),dtype=torch\.([a-z0-9]+)`)
	scriptFlag  = regexp.MustCompile(`torch\.backends\.cudnn\.(benchmark|deterministic|allow_tf32)=(true|false)`)
)

// readScript returns what fills in a case from the script that PyTorch prints with a cuDNN error.
func readScript(text string) func(*conv.Case) {
	flags, data := scriptFlag.FindAllStringSubmatch(text, 3), scriptInput.FindStringSubmatch(text)
	channelsLast := strings.Contains(text, "memory_format=torch.channels_last")
	return func(c *conv.Case) {
		for _, m := range flags {
			_ = c.Set(strings.TrimPrefix(m[1], "allow_"), m[2]) // The pattern admits only what Set takes.
		}
		if own := *c; data != nil && len(c.Size) == 0 && SetInput(&own, data[1]) == nil && own.Set("dtype", data[2]) == nil {
			*c = own
			if channelsLast {
				c.Layout = conv.ChannelsLast
			}
		}
	}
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
		return input.Errorf("%v has %d numbers, but a %dd layer takes %d: the batch, the channels, then the size",
			shape, len(shape), c.Dims, c.Dims+2)
	case dims < 1 || dims > conv.MaxDims:
		return input.Errorf("%v is no input; give the batch, the channels, then 1 to 3 sizes, as in 1x64x370x370x250", shape)
	case slices.Min(shape) < 1:
		return input.Errorf("%v has no elements", shape)
	case c.InChannels != 0 && c.InChannels != shape[1]:
		return input.Errorf("%v has %d channels, but the layer takes %d", shape, shape[1], c.InChannels)
	}
	c.Batch, c.InChannels, c.Size, c.Dims = shape[0], shape[1], shape[2:], len(shape)-2
	return nil
}
