package results

import (
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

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
	parsed, err := each.Try(conditions, parseCondition)
	if err != nil {
		return nil, err
	}
	return each.Keep(records, func(r Record) bool {
		return !slices.ContainsFunc(parsed, func(c condition) bool { return !c.holds(&r) })
	}), nil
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
	passes filter.Test
}

func (c condition) holds(r *Record) bool {
	return !slices.ContainsFunc(c.clauses, func(part clause) bool { return !part.passes(part.field.Of(r)) })
}

func parseCondition(text string) (c condition, _ error) {
	for _, part := range filter.Split(text) {
		parsed, err := parseClause(part)
		if err != nil {
			return c, usererr.Errorf("%q: %w", phrase.Clip(part), err)
		}
		c.clauses = append(c.clauses, parsed)
		if c.key == "" || IsKey(parsed.field.Name, OutcomeKey) {
			c.key = parsed.field.Name
		}
	}
	return c, nil
}

func parseClause(text string) (clause, error) {
	name, operator, value, err := filter.Cut(text)
	if err != nil {
		return clause{}, err
	}
	f, err := findField(name)
	if err != nil {
		return clause{}, err
	}
	test, err := f.Test(operator, value)
	return clause{f, test}, err
}
