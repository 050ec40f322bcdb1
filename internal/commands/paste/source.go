package paste

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
)

// A Source gives the text of values that are a file's name, "-" for standard input, or the text itself.
type Source struct {
	stdin *string // once read
}

// Read returns the text that a value stands for. Standard input may be asked for twice.
func (s *Source) Read(value string, stdin io.Reader) (string, error) {
	const limit = 256 * units.MiB
	if value == "-" {
		if s.stdin == nil {
			text, err := input.ReadAll(stdin, "standard input", limit)
			if err != nil {
				return "", err
			}
			s.stdin = new(string(text))
		}
		return *s.stdin, nil
	}
	path := input.ExpandHome(value)
	looksLikePath := !strings.ContainsAny(value, " (\n") &&
		strings.ContainsAny(value, "./") && !strings.HasSuffix(value, "B")
	if _, err := os.Stat(path); err != nil && !looksLikePath {
		return value, nil
	}
	text, err := input.ReadFile(path, limit)
	return string(text), err
}

// HoldsRecords reports whether a value stands for a results file, and not for pasted text.
func (s *Source) HoldsRecords(value string, stdin io.Reader) bool {
	if value == "-" {
		text, _ := s.Read(value, stdin) // Whoever reads it next reports the error.
		return input.NewReader(strings.NewReader(text), value).Kind() == input.Results
	}
	return strings.HasSuffix(value, ".jsonl") || input.KindOf(input.ExpandHome(value)) == input.Results
}

// Again returns what has been read of standard input, or nil if it is untouched.
func (s *Source) Again() io.Reader {
	if s.stdin == nil {
		return nil
	}
	return strings.NewReader(*s.stdin)
}

// Choose returns the one layer in text that withInput accepts. Unless the size is given
// in another way, the layer must then have one.
func Choose(text string, withInput func(conv.Case) (conv.Case, error), sizeIsGiven bool) (conv.Case, error) {
	const mostListed = 8
	layers, err := Layers(text)
	if err != nil {
		return conv.Case{}, err
	}
	var fitting []conv.Case
	for _, layer := range layers {
		c, inputErr := withInput(layer)
		err = cmp.Or(err, inputErr)
		if inputErr == nil {
			fitting = append(fitting, c)
		}
	}
	switch len(fitting) {
	case 0:
		return conv.Case{}, err
	case 1:
		c := fitting[0]
		if len(c.Size) == 0 && !sizeIsGiven {
			return c, input.Errorf("a printed layer does not tell its input; add --input, as in --input 1x%dx%v",
				max(c.InChannels, 1), slices.Repeat(conv.Shape{128}, c.Normalize().Dims))
		}
		return c, nil
	}
	list := ""
	for _, c := range fitting[:min(len(fitting), mostListed)] {
		list += "\n  " + c.Normalize().Layer()
	}
	if len(fitting) > mostListed {
		list += fmt.Sprintf("\n  and %d more", len(fitting)-mostListed)
	}
	return conv.Case{}, input.Errorf("the text has %d different layers; paste one, "+
		"or give the whole model to 'convcliff model':%s", len(fitting), list)
}
