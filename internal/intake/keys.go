package intake

import (
	"errors"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Keys holds the text of each flag that names a key of a case or a target, once for each time that it was given.
type Keys map[string][]string

// Has reports whether a key was given.
func (k Keys) Has(key string) bool { return len(k[key]) > 0 }

// Apply calls set for each of the keys that was given, where only one value can stand.
func (k Keys) Apply(keys []string, set func(key, text string) error) error {
	for _, key := range keys {
		if !k.Has(key) {
			continue
		}
		if len(k[key]) > 1 {
			return usererr.Errorf("%s is given %d times, and only a sweep takes several values",
				cmdline.Flag(key), len(k[key]))
		}
		if err := set(key, k[key][0]); err != nil {
			if _, named := errors.AsType[*conv.Error](err); named {
				return err
			}
			return usererr.Errorf("%s: %w", cmdline.Flag(key), err)
		}
	}
	return nil
}

// Target returns base with the keys of a target applied.
func (k Keys) Target(base engine.Spec) (engine.Spec, error) {
	err := k.Apply(engine.SpecKeys(), base.Set)
	return base, err
}

// withKeys returns base with the keys of a case applied, normalised and valid.
func (g *Given) withKeys(base conv.Case) (conv.Case, error) {
	if err := g.Keys.Apply(conv.Keys(), base.Set); err != nil {
		return base, err
	}
	for _, key := range []string{"in_channels", "out_channels", "size", "kernel"} {
		switch value := base.Get(key); {
		case g.Keys.Has(key) || value != "" && value != "0":
		case key != g.Varied:
			return base, usererr.Errorf("%s is required", cmdline.Flag(key))
		case key == "size": // Any valid value will do for a key that is varied.
			base.Size = conv.Shape{4096}
		default:
			_ = base.Set(key, strconv.FormatInt(max(base.Groups, 1), 10)) // Channels take any number.
		}
	}
	base = base.Normalize()
	return base, base.Validate()
}

// caseFrom is withKeys after --input.
func (g *Given) caseFrom(base conv.Case) (conv.Case, error) {
	base, err := g.besideText().WithInput(base)
	if err != nil {
		return base, err
	}
	return g.withKeys(base)
}

// besideText returns what the flags say beside pasted text.
func (g *Given) besideText() paste.Given {
	return paste.Given{Input: strings.Join(g.Inputs, ""), Has: g.Keys.Has}
}
