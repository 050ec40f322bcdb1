package sweeps

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
)

var errTooManyValues = fmt.Errorf("it has more values than the limit of %d", maxValues)

// newSetting reads and checks a key's lists and ranges. It spells no range out.
func newSetting(key, where string, texts ...string) (*setting, error) {
	s := &setting{key: key, where: where}
	if len(texts) == 0 {
		return nil, s.errorf("has no value")
	}
	list := valueList{key: key}
	for _, text := range texts {
		if err := input.CheckUTF8(text); err != nil {
			return nil, s.errorf("%w", err)
		}
		var numbers []string // the items, if all are plain numbers
		allNumbers := isShapeKey(key)
		items := splitList(text)
		if key == "allocator" { // Its commas part the settings of one value.
			items = slices.All([]string{text})
		}
		for i, item := range items {
			if i > 0 && len(item) == 3 && item[0] == '0' && isDigits(item) {
				return nil, s.errorf("%q looks like a number with a thousands separator, but commas make a list; "+
					"write digits only", phrase.Clip(text))
			}
			if err := list.add(item); err != nil {
				return nil, s.errorf("%w", err)
			}
			allNumbers = allNumbers && isDigits(item)
			if allNumbers {
				numbers = append(numbers, item)
			}
		}
		if allNumbers && len(numbers) > 1 {
			s.bare = numbers
		}
	}
	list.fill(s)
	return s, nil
}

// A valueList gathers the items of a setting.
type valueList struct {
	key   string
	items []listItem
	total int // values in all the items, repeats included
}

// A listItem is one value, or a range whose first value it has.
type listItem struct {
	value string
	span  *valueRange
}

func (l *valueList) add(text string) error {
	isSize := l.key == "memory" || l.key == "workspace_limit"
	isRange := strings.Contains(text, "..") && (isSize || !slices.Contains(targetKeys, l.key)) // Else it is a path.
	texts := []string{text}
	var err error
	switch {
	case l.key == "torch" && strings.Contains(text, ".."):
		texts, err = releaseRange(text)
	case l.key == "cudnn" && cudnnRange.MatchString(text):
		texts, err = cudnnsIn(text)
	case isRange:
		span, err := parseRange(l.key, text)
		if err != nil {
			return err
		}
		return l.push(listItem{span.at(0), span}, span.count())
	}
	for _, text := range texts {
		value, err := canonical(l.key, text)
		if err != nil {
			return err
		}
		if err := l.push(listItem{value: value}, 1); err != nil {
			return err
		}
	}
	return err
}

func (l *valueList) push(item listItem, count int) error {
	l.total += count
	if l.total > maxValues {
		return errTooManyValues
	}
	l.items = append(l.items, item)
	return nil
}

// fill gives a setting its values, or with ranges the means to spell them out.
func (l *valueList) fill(s *setting) {
	items, total := l.items, l.total
	s.samples = each.Map(items, func(item listItem) string { return item.value })
	if !slices.ContainsFunc(items, func(item listItem) bool { return item.span != nil }) {
		s.values = distinct(s.samples)
		s.samples, s.size = s.values, len(s.values)
		return
	}
	s.size = total
	s.spell = sync.OnceValue(func() []string {
		values := make([]string, 0, total)
		for _, item := range items {
			values = append(values, item.value)
			for i := 1; item.span != nil && i < item.span.count(); i++ {
				values = append(values, item.span.at(i))
			}
		}
		if len(items) == 1 {
			return values
		}
		return distinct(values)
	})
}

func distinct(values []string) []string {
	return each.Distinct(values, func(value string) string { return value })
}

// spelledOut returns the setting with its values filled in.
func (s *setting) spelledOut() *setting {
	if s.values != nil {
		return s
	}
	whole := *s
	whole.values = s.spell()
	whole.size = len(whole.values)
	return &whole
}

func isShapeKey(key string) bool {
	_, ok := (&conv.Case{}).Shape(key)
	return ok
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// oneTuple spells a shape of one dimension, which a bare number is not.
func oneTuple(number string) string { return "(" + number + ",)" }

// splitList yields the items between the commas that are outside brackets.
func splitList(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		depth, start, index := 0, 0, 0
		for i, r := range text {
			switch {
			case r == '(' || r == '[':
				depth++
			case r == ')' || r == ']':
				depth--
			case r == ',' && depth == 0:
				if !yield(index, strings.TrimSpace(text[start:i])) {
					return
				}
				start = i + 1
				index++
			}
		}
		yield(index, strings.TrimSpace(text[start:]))
	}
}

// canonical checks one value, and spells it so that equal values are equal text.
func canonical(key, text string) (string, error) {
	if text == "" {
		return "", errors.New("a value is empty")
	}
	if slices.Contains(targetKeys, key) {
		var t engine.Spec
		err := t.Set(key, text)
		if release, unknown := torch.Lookup(t.Torch); key == "torch" && unknown == nil {
			text = release.Version
		} else if key == "allocator" {
			text = cmp.Or(t.Allocator, text)
		}
		return text, err
	}
	var c conv.Case
	if bad, ok := errors.AsType[*conv.Error](c.Set(key, text)); ok {
		return "", errors.New(bad.Problem)
	}
	value := c.Get(key)
	switch {
	case value == "":
		return "0", nil // "valid" padding
	case conv.IsOneTuple(text):
		return oneTuple(value), nil
	}
	return value, nil
}
