package intake

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/paste/plain"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// mostHeld is the longest text that is held whole, or read from a pipe.
const mostHeld = 256 * units.MiB

// text returns the text of a value that is a file's name, "-", or the text itself.
// Standard input may be asked for twice.
func (g *Given) text(value string) (string, error) {
	if value == "-" {
		if g.stdinText == nil {
			text, err := input.ReadAll(g.Stdin, "standard input", mostHeld)
			if err != nil {
				return "", err
			}
			g.stdinText = new(string(text))
		}
		return *g.stdinText, nil
	}
	path := input.ExpandHome(value)
	looksLikePath := !strings.ContainsAny(value, " (\n") &&
		strings.ContainsAny(value, "./") && !strings.HasSuffix(value, "B")
	if _, err := os.Stat(path); err != nil && !looksLikePath {
		return value, nil
	}
	text, err := input.ReadFile(path, mostHeld)
	return string(text), err
}

// excerpt is text for an error's log, of which it holds only the telling parts.
func (g *Given) excerpt(value string) (plain.Excerpted, error) {
	switch {
	case isFile(value):
		file, err := input.Open(input.ExpandHome(value))
		if err != nil {
			return plain.Excerpted{}, err
		}
		defer file.Close()
		return plain.ReadExcerpt(input.NewReader(file, value))
	case value == "-" && g.Source != "-" && g.stdinText == nil:
		text := &io.LimitedReader{R: input.NewReader(g.Stdin, "standard input"), N: mostHeld + 1}
		excerpt, err := plain.ReadExcerpt(text)
		if text.N == 0 { // A pipe may never end.
			err = input.TooLarge("standard input", mostHeld)
		}
		return excerpt, err
	}
	text, err := g.text(value)
	return plain.Excerpted{Text: text}, err
}

// isFile reports whether a value is the name of a regular file, which may be read again.
func isFile(value string) bool {
	info, err := os.Stat(input.ExpandHome(value))
	return err == nil && info.Mode().IsRegular()
}

// kind tells what a value's text is from its start. It is "" for a pipe, since looking would use that up.
func (g *Given) kind(value string) input.Kind {
	if isFile(value) {
		return input.KindOf(input.ExpandHome(value))
	}
	text := value
	if value == "-" {
		text, _ = g.text(value) // Whoever reads it next reports the error.
	}
	return input.NewReader(strings.NewReader(text), value).Kind()
}

// HoldsRecords reports whether a value stands for a results file, and not for pasted text.
func (g *Given) HoldsRecords(value string) bool {
	kind := g.kind(value)
	return kind == input.Results && (value == "-" || isFile(value)) ||
		strings.HasSuffix(value, ".jsonl") && !logs.Is(kind)
}

// Reading returns how to read the results files that are given, even if standard input has been looked at.
func (g *Given) Reading() results.Reading {
	if g.stdinText != nil {
		return results.Reading{Where: g.Where, Stdin: strings.NewReader(*g.stdinText)}
	}
	return results.Reading{Where: g.Where, Stdin: g.Stdin}
}

func nameOfSource(source string) string {
	switch {
	case source == "-":
		return "standard input"
	case isFile(source):
		return source
	}
	return "the text"
}

// notALayer says what a file or a text is that gave no layer, or else returns the reader's error.
func notALayer(source, text string, err error) error {
	const wanted = "a layer"
	mayHoldOne := []input.Kind{input.Code, input.Log, input.Table}
	if isFile(source) {
		return cmp.Or(input.WrongKind(input.ExpandHome(source), wanted, mayHoldOne...), err)
	}
	return cmp.Or(input.NewReader(strings.NewReader(text), nameOfSource(source)).WrongKind(wanted, mayHoldOne...), err)
}
