package devices

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// format is the version of the profile file that this package reads and writes.
const format = 1

// The context of a profile that gives none: 0.54 GiB, as on the A100 80GB.
const (
	assumedContext       = 579820585
	assumedContextSource = "assumed to be the A100 80GB's"
)

type file struct {
	Format        int             `json:"format"`
	Name          string          `json:"name"`
	TotalSource   string          `json:"total_source"`
	ContextBytes  *int64          `json:"context_bytes"`
	ContextSource string          `json:"context_source"`
	CuDNN         json.RawMessage `json:"cudnn"`
}

var fileKeys = []string{"format", "name", "total_source", "context_bytes", "context_source", "cudnn"}

// FromCuDNN makes a profile from the JSON in which cuDNN describes a live card. NameOf names it.
func FromCuDNN(description []byte) (Profile, error) {
	p, err := parse(bytes.TrimRight(description, "\x00"))
	if err != nil {
		return Profile{}, fmt.Errorf("cuDNN's description of the card: %w", err)
	}
	p.TotalSource = "read from the card"
	return p.named(), nil
}

// named gives a profile that has no name its card's.
func (p Profile) named() Profile {
	if p.Name == "" {
		p.Name = fmt.Sprintf("%.80s", NameOf(p.GPU, p.TotalBytes))
	}
	return p
}

// File returns the text of a profile file, from which Load gives p's name and figures
// back. A caller may first set Name, ContextBytes, TotalSource and ContextSource.
func (p Profile) File() []byte {
	// A made profile always encodes.
	text, _ := json.MarshalIndent(file{format, p.Name, p.TotalSource, &p.ContextBytes, p.ContextSource, p.CuDNNJSON()},
		"", "  ")
	return append(text, '\n')
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$`)

// parse reads a profile file or cuDNN's bare description. All validation is here and in describe.
func parse(data []byte) (Profile, error) {
	var keys map[string]json.RawMessage
	if err := decode(data, &keys); err != nil {
		return Profile{}, err
	}
	f := file{CuDNN: data}
	if _, bare := keys["deviceVer"]; !bare {
		f = file{}
		if err := decode(data, &f); err != nil {
			return Profile{}, err
		}
		if f.Format > format {
			return Profile{}, fmt.Errorf("format %d is newer than this convcliff reads (%d); update convcliff", f.Format, format)
		} else if f.Format != format {
			return Profile{}, fmt.Errorf(`this is no device profile, which has "format": %d, nor cuDNN's description of a card, which has "deviceVer"`, format)
		}
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			if !slices.Contains(fileKeys, key) {
				return Profile{}, usererr.Unknown("key", key, fileKeys)
			}
		}
		if f.CuDNN == nil {
			return Profile{}, errors.New(`"cudnn" is missing`)
		}
	}
	p, err := describe(f.CuDNN)
	if err != nil {
		return Profile{}, err
	}
	if f.Name != "" && !validName.MatchString(f.Name) {
		return Profile{}, fmt.Errorf("the name %q must be one word of letters, digits, dots, hyphens and underscores",
			phrase.Clip(f.Name))
	}
	p.Name = f.Name
	p.TotalSource = phrase.Printable(cmp.Or(f.TotalSource, "the profile's file"))
	p.ContextBytes, p.ContextSource = assumedContext, assumedContextSource
	if f.ContextBytes != nil {
		p.ContextBytes, p.ContextSource = *f.ContextBytes, phrase.Printable(cmp.Or(f.ContextSource, "the profile's file"))
	}
	if p.ContextBytes < 0 || p.ContextBytes >= p.TotalBytes {
		return Profile{}, fmt.Errorf("context_bytes is %d, and must be from 0 to below totalGlobalMem (%d)",
			p.ContextBytes, p.TotalBytes)
	}
	return p, nil
}

// decode is json.Unmarshal with errors in a user's terms.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	var syntax *json.SyntaxError
	var kind *json.UnmarshalTypeError
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return errors.New("it is empty")
	case errors.As(err, &syntax):
		return fmt.Errorf("line %d: not JSON: %w", 1+bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n")), err)
	case errors.As(err, &kind) && kind.Field != "":
		return fmt.Errorf("%q cannot be this %s", kind.Field, kind.Value)
	case err != nil:
		return errors.New("a profile is one JSON object")
	}
	return nil
}
