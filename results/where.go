package results

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
)

// Where returns the records that meet every condition, in order. A condition
// is KEY=VALUE or KEY!=VALUE, for a key of [Record.Get]. The value may be in
// any spelling that a flag takes, a list ("fp16,bf16") or a range ("32..64").
// A version stands for its patches, and an engine for all its knobs.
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

// A condition is one of those that Where takes.
type condition struct {
	text, key string
	holds     func(*Record) bool
}

func parseConditions(texts []string) ([]condition, error) {
	conditions := make([]condition, len(texts))
	for i, text := range texts {
		var err error
		if conditions[i], err = parseCondition(text); err != nil {
			return nil, input.Errorf("%q: %w", input.Clip(text), err)
		}
	}
	return conditions, nil
}

func parseCondition(text string) (condition, error) {
	name, list, ok := strings.Cut(text, "=")
	if !ok {
		return condition{}, input.Errorf("write a condition as KEY=VALUE")
	}
	name, negated := strings.CutSuffix(name, "!")
	name = input.Fold(name)
	if k, _ := findKey(name); k == nil {
		return condition{}, input.Unknown("key", name, Keys(CaseKey, TargetKey, OutcomeKey))
	}
	values := strings.Split(list, ",")
	if strings.ContainsAny(list, "([{") {
		values = []string{list}
	}
	tests := make([]func(*Record) bool, len(values))
	for i, value := range values {
		var err error
		if tests[i], err = matcher(name, strings.TrimSpace(value)); err != nil {
			return condition{}, err
		}
	}
	return condition{text, name, func(r *Record) bool {
		return negated != slices.ContainsFunc(tests, func(test func(*Record) bool) bool { return test(r) })
	}}, nil
}

func matcher(key, value string) (func(*Record) bool, error) {
	if from, to, isRange := strings.Cut(value, ".."); isRange {
		return rangeMatcher(key, from, to)
	}
	switch k, _ := findKey(key); {
	case k.order == byVersion:
		return func(r *Record) bool { return version.HasPrefix(r.Get(key), value) }, nil
	case key == "algorithm":
		return func(r *Record) bool { return string(r.Algorithm) == value || r.Engine() == value }, nil
	case key == "memory" || key == "workspace_limit":
		want, err := units.ParseBytes(value)
		return func(r *Record) bool { got, err := units.ParseBytes(r.Get(key)); return err == nil && got == want }, err
	case k.choices != nil && !slices.Contains(k.choices, strings.ToLower(value)):
		return nil, input.Unknown("value", value, k.choices)
	case k.kind == CaseKey:
		probe := anyCase
		probe.Dims = 0 // The value may be a shape of any length.
		if err := probe.Set(key, value); err != nil {
			return nil, err
		}
		value = cmp.Or(probe.Get(key), "0") // "valid" padding is 0.
	}
	return func(r *Record) bool {
		own := r.Get(key)
		return strings.EqualFold(own, value) || compact(key, own) == value
	}, nil
}

func rangeMatcher(key, from, to string) (func(*Record) bool, error) {
	if Product(key) != "" {
		return func(r *Record) bool {
			v := r.Get(key)
			return version.Compare(from, v) <= 0 && (version.Compare(v, to) <= 0 || strings.HasPrefix(v, to+"."))
		}, nil
	}
	low, errLow := strconv.ParseInt(from, 10, 64)
	high, errHigh := strconv.ParseInt(to, 10, 64)
	if errLow != nil || errHigh != nil || low > high {
		return nil, input.Errorf("write a range as LOW..HIGH, in whole numbers")
	}
	return func(r *Record) bool {
		n, err := strconv.ParseInt(compact(key, r.Get(key)), 10, 64)
		return err == nil && low <= n && n <= high
	}, nil
}
