// Package filter is the grammar of --where. It sees only strings.
//
// [Split] cuts a condition into clauses, and [Cut] a clause into a field's name, an operator and a value. The caller
// finds the [Field] of that name, whose Test method returns a function to apply to each row's value.
// The report's filter.js reads the same grammar, and a test in a browser holds the two equal.
package filter

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// A Field says how the values of one key or figure are read. A report's script gets it as JSON.
type Field struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitempty"` // other names for it
	Type    Type     `json:"type"`
	// Spellings gives the value that each word stands for, such as "fp16" for "half".
	Spellings map[string]string `json:"spellings,omitempty"`
}

// A Type says how a field's values are read and compared.
type Type string

// The types of field.
const (
	Count     Type = "count"     // 64
	Shape     Type = "shape"     // 370x370x250
	Bytes     Type = "bytes"     // 10GiB
	Time      Type = "time"      // 2ms
	Number    Type = "number"    // 1.5
	Version   Type = "version"   // 2.9, which stands for its patches
	Choice    Type = "choice"    // one of its Spellings
	Algorithm Type = "algorithm" // eng47, which stands for all its knobs
	Text      Type = "text"
	Names     Type = "names" // of one layer or several; "encoder.*" stands for all that start so
)

// NameSeparator stands between the names in one value.
const NameSeparator = ", "

// AtLeast follows a figure that is only a lower bound.
const AtLeast = "+"

// A Test reports whether a row's value passes. The value is "" if it is unknown.
type Test func(own string) bool

var (
	clauseStart = regexp.MustCompile(`\s+[\w.-]+\s*(?:!=|[<>=])`)
	clauseParts = regexp.MustCompile(`(?s)^([^!<>=]*)(!=|<=|>=|[<>=])\s*([^\s!<>=].*)?$`)
	decimal     = regexp.MustCompile(`^(\d*\.?\d+)\s*([a-zµ]*)$`)
	dotted      = regexp.MustCompile(`^\d[\w+]*(\.[\w+]+)*$`)
)

// Split cuts a text at each space that comes after a whole clause and before a key and its operator.
func Split(text string) (parts []string) {
	start := 0
	for _, found := range clauseStart.FindAllStringIndex(text, -1) {
		if part := text[start:found[0]]; strings.ContainsAny(part, "<>=") {
			parts = append(parts, strings.TrimSpace(part))
			start = found[0]
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// Cut returns the parts of a clause, with the name folded.
func Cut(clause string) (name, operator, value string, err error) {
	parts := clauseParts.FindStringSubmatch(clause)
	if parts == nil {
		return "", "", "", usererr.Errorf("write a condition as KEY=VALUE, or with one of != < <= > >=")
	}
	return usererr.Fold(parts[1]), parts[2], parts[3], nil
}

// Test returns the test for an operator and a value, as Cut gives them.
func (f *Field) Test(operator, value string) (Test, error) {
	if operator != "=" && operator != "!=" {
		return f.bound(operator, value)
	}
	var tests []Test
	for _, item := range f.listItems(value) {
		test, err := f.equals(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return func(own string) bool {
		found := slices.ContainsFunc(tests, func(test Test) bool { return test(own) })
		return found == (operator == "=")
	}, nil
}

// listItems splits a list. A shape in brackets, an engine's knobs and an allocator's settings have commas of their own.
func (f *Field) listItems(value string) []string {
	switch {
	case f.Type == Names:
		return append(strings.Split(value, ","), value)
	case strings.ContainsAny(value, "([{"):
		return []string{value}
	case f.Type == Text:
		return append(strings.Split(value, ","), value)
	}
	return strings.Split(value, ",")
}

// equals returns the test for one item of a list.
func (f *Field) equals(item string) (Test, error) {
	word := strings.TrimPrefix(usererr.Fold(item), "torch.")
	spelled, isSpelling := f.Spellings[word]
	from, to, isRange := strings.Cut(item, "..")
	switch {
	case f.Type == Names:
		return func(own string) bool { return word == "unknown" && own == "" || hasName(own, item) }, nil
	case word == "unknown":
		return func(own string) bool { return own == "" }, nil
	case isSpelling:
		return func(own string) bool { return Compact(own) == spelled }, nil
	case f.Type == Choice:
		return nil, usererr.Unknown("value", item, slices.Compact(slices.Sorted(maps.Values(f.Spellings))))
	case f.Type == Text, f.Type == Version && (word == "none" || word == "off"):
		return func(own string) bool { return strings.EqualFold(own, item) }, nil
	case f.Type == Algorithm:
		return func(own string) bool {
			engine, _, _ := strings.Cut(own, "{")
			return strings.EqualFold(own, item) || strings.EqualFold(engine, item)
		}, nil
	case isRange:
		return f.between(cmp.Or(strings.TrimSpace(from), "0"), strings.TrimSpace(to))
	case f.Type == Shape:
		shape, err := conv.ParseShape(item)
		want := shape.String()
		return func(own string) bool { return own == want || Compact(own) == want }, err
	}
	return f.between(item, item)
}

// hasName reports whether a value of Names, or one of the names in it, is the one that is wanted.
func hasName(own, want string) bool {
	own, want = strings.ToLower(own), strings.ToLower(want)
	start, isPrefix := strings.CutSuffix(want, "*")
	return own == want || own != "" && slices.ContainsFunc(strings.Split(own, NameSeparator),
		func(name string) bool { return name == want || isPrefix && strings.HasPrefix(name, start) })
}

// between returns the test for a range. As in a sweep, a range of shapes holds those whose dimensions are equal.
func (f *Field) between(from, to string) (Test, error) {
	above, err := f.bound(">=", from)
	if err != nil {
		return nil, err
	}
	if f.Type == Version && to == "latest" {
		return above, nil
	}
	below, err := f.bound("<=", to)
	if err != nil {
		return nil, err
	}
	if !below(from) {
		return nil, usererr.Errorf("write a range as LOW..HIGH")
	}
	return func(own string) bool {
		isUneven := f.Type == Shape && strings.Contains(Compact(own), "x")
		return !isUneven && above(own) && below(own)
	}, nil
}

// bound returns the test for one of < <= > >=.
func (f *Field) bound(operator, text string) (Test, error) {
	wantsBelow, takesEqual := operator[0] == '<', len(operator) == 2
	accepts := func(order int) bool { return order == 0 && takesEqual || order != 0 && (order < 0) == wantsBelow }
	if f.Type == Version {
		if !dotted.MatchString(text) {
			return nil, usererr.Errorf("%q is not a version, such as 2.10", phrase.Clip(text))
		}
		return func(own string) bool {
			if version.HasPrefix(own, text) {
				return accepts(0)
			}
			return own != "" && own[0] >= '0' && own[0] <= '9' && accepts(version.Compare(own, text))
		}, nil
	}
	limit, err := f.number(text)
	if err != nil {
		return nil, err
	}
	return func(own string) bool {
		own, isLowerBound := strings.CutSuffix(own, AtLeast)
		if isLowerBound && wantsBelow {
			return false
		}
		for part := range strings.SplitSeq(own, "x") {
			n, err := f.number(part)
			if err != nil || !accepts(cmp.Compare(n, limit)) {
				return false
			}
		}
		return true
	}, nil
}

var millisecondsIn = map[string]float64{"": 1, "ms": 1, "s": 1000, "us": 0.001, "µs": 0.001}

// number reads one value of a field that has an order.
func (f *Field) number(text string) (float64, error) {
	switch f.Type {
	case Count, Shape:
		shape, err := conv.ParseShape(text)
		if err != nil || len(shape) != 1 {
			return 0, usererr.Errorf("%q is not a whole number", phrase.Clip(text))
		}
		return float64(shape[0]), nil
	case Bytes:
		n, err := units.ParseBytes(text)
		return float64(n), err
	case Time, Number:
		parts := decimal.FindStringSubmatch(strings.ToLower(text))
		if parts == nil || millisecondsIn[parts[2]] == 0 || f.Type == Number && parts[2] != "" {
			return 0, usererr.Errorf("%q is not a %s", phrase.Clip(text), f.Type)
		}
		n, err := strconv.ParseFloat(parts[1], 64)
		return n * millisecondsIn[parts[2]], err
	}
	return 0, usererr.Errorf("%s has no order, so it takes only = and !=", f.Name)
}

// Compact spells a shape whose sides are equal as one number, and any other as it is.
func Compact(shape string) string {
	if sides := slices.Compact(strings.Split(shape, "x")); len(sides) == 1 {
		return sides[0]
	}
	return shape
}
