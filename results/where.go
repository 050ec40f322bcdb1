package results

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

// The report's filter.js reads the same grammar, function for function, and a test in a browser holds them equal.

// Where returns the records that meet every condition, in order. A condition is a key of
// [Record.Get] or a figure such as "peak", then one of = != < <= > >=, then a value. Spaces may
// part several conditions in one text.
//
// The value may be in any spelling that a flag takes. After = and != it may be a list ("fp16,bf16"),
// a range ("32..64") or "unknown". A version stands for its patches, and an engine for all its knobs.
// A shape is above or below a number if each dimension is. A figure that is a lower bound is never
// below a value, or equal to it.
func Where(records []Record, conditions ...string) ([]Record, error) {
	if len(conditions) == 0 {
		return records, nil
	}
	filter, err := parseConditions(conditions)
	if err != nil {
		return nil, err
	}
	var kept []Record
	for i := range records {
		if !slices.ContainsFunc(filter, func(c condition) bool { return !c.holds(&records[i]) }) {
			kept = append(kept, records[i])
		}
	}
	return kept, nil
}

// A condition is one of the texts that Where takes.
type condition struct {
	// key is the first that it tests, or one of the outcome if it tests any.
	key     string
	clauses []clause
}

// A clause is a test of one field.
type clause struct {
	field  *Field
	passes valueTest
}

// A valueTest judges a value as [Field.Of] spells it.
type valueTest func(own string) bool

func (c condition) holds(r *Record) bool {
	return !slices.ContainsFunc(c.clauses, func(part clause) bool { return !part.passes(part.field.Of(r)) })
}

func parseConditions(texts []string) ([]condition, error) {
	conditions := make([]condition, len(texts))
	for i, text := range texts {
		c := &conditions[i]
		for _, part := range splitClauses(text) {
			parsed, err := parseClause(part)
			if err != nil {
				return nil, usererr.Errorf("%q: %w", phrase.Clip(part), err)
			}
			c.clauses = append(c.clauses, parsed)
			if c.key == "" || IsKey(parsed.field.Name, OutcomeKey) {
				c.key = parsed.field.Name
			}
		}
	}
	return conditions, nil
}

var (
	clauseStart = regexp.MustCompile(`\s+[\w.-]+\s*(?:!=|[<>=])`)
	clauseParts = regexp.MustCompile(`(?s)^([^!<>=]*)(!=|<=|>=|[<>=])\s*([^\s!<>=].*)?$`)
	decimal     = regexp.MustCompile(`^(\d*\.?\d+)\s*([a-zµ]*)$`)
	dotted      = regexp.MustCompile(`^\d[\w+]*(\.[\w+]+)*$`)
)

// splitClauses cuts a text at each space that comes after a whole clause and before a key and its operator.
func splitClauses(text string) (parts []string) {
	start := 0
	for _, found := range clauseStart.FindAllStringIndex(text, -1) {
		if part := text[start:found[0]]; strings.ContainsAny(part, "<>=") {
			parts = append(parts, strings.TrimSpace(part))
			start = found[0]
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

func parseClause(text string) (clause, error) {
	parts := clauseParts.FindStringSubmatch(text)
	if parts == nil {
		return clause{}, usererr.Errorf("write a condition as KEY=VALUE, or with one of != < <= > >=")
	}
	operator, value := parts[2], parts[3]
	f, err := findField(usererr.Fold(parts[1]))
	if err != nil {
		return clause{}, err
	}
	if operator != "=" && operator != "!=" {
		test, err := f.bound(operator, value)
		return clause{f, test}, err
	}
	var tests []valueTest
	for _, item := range f.listItems(value) {
		test, err := f.equals(strings.TrimSpace(item))
		if err != nil {
			return clause{}, err
		}
		tests = append(tests, test)
	}
	return clause{f, func(own string) bool {
		found := slices.ContainsFunc(tests, func(test valueTest) bool { return test(own) })
		return found == (operator == "=")
	}}, nil
}

// listItems splits a list. A shape in brackets, an engine's knobs and an allocator's settings have commas of their own.
func (f *Field) listItems(value string) []string {
	switch {
	case strings.ContainsAny(value, "([{"):
		return []string{value}
	case f.Type == TextField:
		return append(strings.Split(value, ","), value)
	}
	return strings.Split(value, ",")
}

// equals returns the test for one item of a list.
func (f *Field) equals(item string) (valueTest, error) {
	word := strings.TrimPrefix(usererr.Fold(item), "torch.")
	spelled, isSpelling := f.Spellings[word]
	from, to, isRange := strings.Cut(item, "..")
	switch {
	case word == "unknown":
		return func(own string) bool { return own == "" }, nil
	case isSpelling:
		return func(own string) bool { return compact(f.Name, own) == spelled }, nil
	case f.Type == ChoiceField:
		return nil, usererr.Unknown("value", item, slices.Compact(slices.Sorted(maps.Values(f.Spellings))))
	case f.Type == TextField, f.Type == VersionField && (word == "none" || word == "off"):
		return func(own string) bool { return strings.EqualFold(own, item) }, nil
	case f.Type == AlgorithmField:
		return func(own string) bool { return strings.EqualFold(own, item) || strings.EqualFold(EngineOf(own), item) }, nil
	case isRange:
		return f.between(cmp.Or(strings.TrimSpace(from), "0"), strings.TrimSpace(to))
	case f.Type == ShapeField:
		shape, err := conv.ParseShape(item)
		want := shape.String()
		return func(own string) bool { return own == want || compact(f.Name, own) == want }, err
	}
	return f.between(item, item)
}

// between returns the test for a range. As in a sweep, a range of shapes holds those whose dimensions are equal.
func (f *Field) between(from, to string) (valueTest, error) {
	above, err := f.bound(">=", from)
	if err != nil {
		return nil, err
	}
	if f.Type == VersionField && to == "latest" {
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
		isUneven := f.Type == ShapeField && strings.Contains(compact(f.Name, own), "x")
		return !isUneven && above(own) && below(own)
	}, nil
}

// bound returns the test for one of < <= > >=.
func (f *Field) bound(operator, text string) (valueTest, error) {
	wantsBelow, takesEqual := operator[0] == '<', len(operator) == 2
	accepts := func(order int) bool { return order == 0 && takesEqual || order != 0 && (order < 0) == wantsBelow }
	if f.Type == VersionField {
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
		own, isLowerBound := strings.CutSuffix(own, atLeastMark)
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
	case CountField, ShapeField:
		shape, err := conv.ParseShape(text)
		if err != nil || len(shape) != 1 {
			return 0, usererr.Errorf("%q is not a whole number", phrase.Clip(text))
		}
		return float64(shape[0]), nil
	case BytesField:
		n, err := units.ParseBytes(text)
		return float64(n), err
	case TimeField, NumberField:
		parts := decimal.FindStringSubmatch(strings.ToLower(text))
		if parts == nil || millisecondsIn[parts[2]] == 0 || f.Type == NumberField && parts[2] != "" {
			return 0, usererr.Errorf("%q is not a %s", phrase.Clip(text), f.Type)
		}
		n, err := strconv.ParseFloat(parts[1], 64)
		return n * millisecondsIn[parts[2]], err
	}
	return 0, usererr.Errorf("%s has no order, so it takes only = and !=", f.Name)
}
