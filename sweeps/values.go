package sweeps

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

var errTooManyValues = fmt.Errorf("it has more values than the limit of %d", maxValues)

// newSetting reads a key's lists and ranges.
func newSetting(key, where string, texts ...string) (*setting, error) {
	s := &setting{key: key, where: where}
	if len(texts) == 0 {
		return nil, s.errorf("has no value")
	}
	for _, text := range texts {
		items := splitList(text)
		if isShapeKey(key) && len(items) > 1 && !slices.ContainsFunc(items, func(item string) bool { return !isDigits(item) }) {
			s.bare = items
		}
		for i, item := range items {
			if i > 0 && len(item) == 3 && item[0] == '0' && isDigits(item) {
				return nil, s.errorf("%q looks like a number with a thousands separator, but commas make a list; write digits only", input.Clip(text))
			}
			if err := s.add(item); err != nil {
				return nil, s.errorf("%w", err)
			}
		}
	}
	if len(s.values) > 1 {
		seen := make(map[string]bool, len(s.values))
		s.values = slices.DeleteFunc(s.values, func(v string) bool { again := seen[v]; seen[v] = true; return again })
	}
	return s, nil
}

func (s *setting) add(item string) error {
	values, err := expand(s.key, item, maxValues-len(s.values))
	if err != nil {
		return err
	}
	for _, value := range values {
		if value, err = canonical(s.key, value); err != nil {
			return err
		}
		s.values = append(s.values, value)
	}
	return nil
}

func isShapeKey(key string) bool {
	_, ok := (&conv.Case{}).Shape(key)
	return ok
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// splitList splits at the commas that are outside brackets.
func splitList(text string) []string {
	var items []string
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			depth--
		case r == ',' && depth == 0:
			items, start = append(items, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(items, strings.TrimSpace(text[start:]))
}

// canonical checks one value, and spells it so that equal values are equal text.
func canonical(key, text string) (string, error) {
	if text == "" {
		return "", errors.New("a value is empty")
	}
	if slices.Contains(targetKeys, key) {
		var t bench.Target
		err := t.Set(key, text)
		if release, unknown := torch.Lookup(t.Torch); key == "torch" && unknown == nil {
			text = release.Version
		}
		return text, err
	}
	var c conv.Case
	if bad, ok := errors.AsType[*conv.Error](c.Set(key, text)); ok {
		return "", errors.New(bad.Problem)
	}
	if value := c.Get(key); value != "" {
		return value, nil
	}
	return "0", nil // "valid" padding
}

// expand returns the values of one item of a list, of which there may be at most room.
func expand(key, item string, room int) ([]string, error) {
	switch {
	case room < 1:
		return nil, errTooManyValues
	case !strings.Contains(item, ".."):
		return []string{item}, nil
	case key == "torch":
		return releaseRange(item)
	case key == "memory" || key == "workspace_limit":
		return numberRange(item, room, units.ParseBytes, true)
	case slices.Contains(targetKeys, key):
		return []string{item}, nil // It is a path.
	case !isShapeKey(key):
		return numberRange(item, room, parseNumber, false)
	}
	body := strings.NewReplacer("×", ",", "x", ",", "X", ",", "*", ",").Replace(strings.Trim(item, "()[]"))
	var axes [][]string
	count := 1
	for part := range strings.SplitSeq(body, ",") {
		values, err := expand("batch", strings.TrimSpace(part), room/count)
		if err != nil {
			return nil, err
		}
		if axes, count = append(axes, values), count*len(values); len(axes) > conv.MaxDims {
			return nil, fmt.Errorf("%q has more than %d dimensions", input.Clip(item), conv.MaxDims)
		}
	}
	shapes := axes[0]
	for _, values := range axes[1:] {
		longer := make([]string, 0, len(shapes)*len(values))
		for _, shape := range shapes {
			for _, value := range values {
				longer = append(longer, shape+"x"+value)
			}
		}
		shapes = longer
	}
	return shapes, nil
}

func parseNumber(text string) (int64, error) {
	value, err := canonical("batch", strings.TrimSpace(text))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(value, 10, 64)
}

// numberRange expands LOW..HIGH, LOW..HIGH:STEP or LOW..HIGH:pow2.
func numberRange(item string, room int, parse func(string) (int64, error), needsStep bool) ([]string, error) {
	span, stepText, stepped := strings.Cut(item, ":")
	lowText, highText, _ := strings.Cut(span, "..")
	bad := func(err error) error { return fmt.Errorf("in the range %q, %w", input.Clip(item), err) }
	low, err := parse(lowText)
	if err != nil {
		return nil, bad(err)
	}
	high, err := parse(highText)
	switch {
	case err != nil:
		return nil, bad(err)
	case low > high:
		return nil, fmt.Errorf("the range %q is reversed; write %s..%s", item, highText, lowText)
	case needsStep && !stepped:
		return nil, fmt.Errorf("the range %q needs a step, as in 8GiB..80GiB:8GiB", item)
	}
	var values []string
	if input.Fold(stepText) == "pow2" {
		for n := int64(1); n > 0 && n <= high; n <<= 1 {
			if n >= low {
				values = append(values, strconv.FormatInt(n, 10))
			}
		}
		if values == nil {
			return nil, fmt.Errorf("the range %q holds no power of two", item)
		}
		return values, nil
	}
	step := int64(1)
	if stepped {
		if step, err = parse(stepText); err != nil || step < 1 {
			return nil, bad(errors.New("the step must be pow2 or a number above 0"))
		}
	}
	last := (high - low) / step
	if last >= int64(room) {
		return nil, errTooManyValues
	}
	for i := range last + 1 {
		values = append(values, strconv.FormatInt(low+i*step, 10))
	}
	return values, nil
}

// releaseRange expands 2.6..2.10 to every known release from the first 2.6 to the last 2.10.
func releaseRange(item string) ([]string, error) {
	low, highText, _ := strings.Cut(item, "..")
	first, err := torch.Lookup(low)
	if err != nil {
		return nil, err
	}
	high, err := torch.Lookup(highText)
	if err != nil {
		return nil, err
	}
	if units.CompareVersions(first.Version, high.Version) > 0 {
		return nil, fmt.Errorf("the range %q is reversed; write %s..%s", item, highText, low)
	}
	var versions []string
	for _, r := range torch.Releases() {
		if units.CompareVersions(low, r.Version) <= 0 && units.CompareVersions(r.Version, high.Version) <= 0 {
			versions = append(versions, r.Version)
		}
	}
	if versions == nil {
		return nil, fmt.Errorf("the range %q holds no known release", item)
	}
	return versions, nil
}
