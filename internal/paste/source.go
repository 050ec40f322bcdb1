package paste

import (
	"io"
	"os"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/logs"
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

// IsFile reports whether a value is the name of a regular file, which may be read again.
func IsFile(value string) bool {
	info, err := os.Stat(input.ExpandHome(value))
	return err == nil && info.Mode().IsRegular()
}

// Kind tells what a value's text is from its start. It is "" for a pipe, since looking would use that up.
func (s *Source) Kind(value string, stdin io.Reader) input.Kind {
	if IsFile(value) {
		return input.KindOf(input.ExpandHome(value))
	}
	text := value
	if value == "-" {
		text, _ = s.Read(value, stdin) // Whoever reads it next reports the error.
	}
	return input.NewReader(strings.NewReader(text), value).Kind()
}

// HoldsRecords reports whether a value stands for a results file, and not for pasted text.
func (s *Source) HoldsRecords(value string, stdin io.Reader) bool {
	kind := s.Kind(value, stdin)
	return kind == input.Results && (value == "-" || IsFile(value)) ||
		strings.HasSuffix(value, ".jsonl") && !logs.Is(kind)
}

// Again returns what has been read of standard input, or nil if it is untouched.
func (s *Source) Again() io.Reader {
	if s.stdin == nil {
		return nil
	}
	return strings.NewReader(*s.stdin)
}
