package results

import (
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
)

// Where returns the records that meet every condition, in order. A condition
// is KEY=VALUE or KEY!=VALUE, for a key of [Record.Get]. The value may be in
// any spelling that a flag takes, a list ("fp16,bf16") or a range ("32..64").
// A version stands for its patches, and an engine for all its knobs.
func Where(records []Record, conditions ...string) ([]Record, error) {
	if len(conditions) == 0 {
		return records, nil
	}
	tests := make([]func(*Record) bool, len(conditions))
	for i, condition := range conditions {
		var err error
		if tests[i], err = parseCondition(condition); err != nil {
			return nil, input.Errorf("%q: %w", input.Clip(condition), err)
		}
	}
	var kept []Record
	for i := range records {
		if !slices.ContainsFunc(tests, func(test func(*Record) bool) bool { return !test(&records[i]) }) {
			kept = append(kept, records[i])
		}
	}
	return kept, nil
}

func parseCondition(condition string) (func(*Record) bool, error) {
	key, list, ok := strings.Cut(condition, "=")
	if !ok {
		return nil, input.Errorf("write a condition as KEY=VALUE")
	}
	key, negated := strings.CutSuffix(key, "!")
	key = input.Fold(key)
	probe := conv.New(1, 1, conv.Shape{1, 1, 1}, conv.Shape{1})
	if known := slices.Concat(identityKeys, outcomeKeys); !slices.Contains(known, key) && probe.Get(key) == "" {
		return nil, input.Unknown("key", key, known)
	}
	values := strings.Split(list, ",")
	if strings.ContainsAny(list, "([{") {
		values = []string{list}
	}
	tests := make([]func(*Record) bool, len(values))
	for i, value := range values {
		var err error
		if tests[i], err = matcher(key, strings.TrimSpace(value), probe); err != nil {
			return nil, err
		}
	}
	return func(r *Record) bool {
		return negated != slices.ContainsFunc(tests, func(test func(*Record) bool) bool { return test(r) })
	}, nil
}

var outcomeValues = map[string][]string{
	"status":       {"ok", "invalid", "unsupported", "oom", "crashed", "timeout"},
	"evidence":     {"measured", "replayed", "planned", "derived"},
	"backend":      {"cudnn", "native"},
	"tensor_cores": {"true", "false"},
}

func matcher(key, value string, probe conv.Case) (func(*Record) bool, error) {
	if from, to, isRange := strings.Cut(value, ".."); isRange {
		return rangeMatcher(key, from, to)
	}
	switch {
	case key == "torch" || key == "cudnn":
		return func(r *Record) bool { return strings.HasPrefix(r.Get(key)+".", value+".") }, nil
	case key == "algorithm":
		return func(r *Record) bool { return string(r.Algorithm) == value || r.Engine() == value }, nil
	case key == "memory" || key == "workspace_limit":
		want, err := units.ParseBytes(value)
		return func(r *Record) bool { got, err := units.ParseBytes(r.Get(key)); return err == nil && got == want }, err
	case outcomeValues[key] != nil && !slices.Contains(outcomeValues[key], strings.ToLower(value)):
		return nil, input.Unknown("value", value, outcomeValues[key])
	case probe.Get(key) != "":
		if err := probe.Set(key, value); err != nil {
			return nil, err
		}
		if value = probe.Get(key); value == "" {
			value = "0" // "valid" padding
		}
	}
	return func(r *Record) bool { return strings.EqualFold(r.Get(key), value) || r.compact(key) == value }, nil
}

func rangeMatcher(key, from, to string) (func(*Record) bool, error) {
	if key == "torch" || key == "cudnn" {
		return func(r *Record) bool {
			v := r.Get(key)
			return units.CompareVersions(from, v) <= 0 && (units.CompareVersions(v, to) <= 0 || strings.HasPrefix(v, to+"."))
		}, nil
	}
	low, errLow := strconv.ParseInt(from, 10, 64)
	high, errHigh := strconv.ParseInt(to, 10, 64)
	if errLow != nil || errHigh != nil || low > high {
		return nil, input.Errorf("write a range as LOW..HIGH, in whole numbers")
	}
	return func(r *Record) bool {
		n, err := strconv.ParseInt(r.compact(key), 10, 64)
		return err == nil && low <= n && n <= high
	}, nil
}
