package results

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
)

// maxDepth is how deep the JSON decoder lets values nest.
const maxDepth = 10_000

var (
	// plainJSON accepts what encoding/json does: a key twice or in capitals, and null for a default.
	plainJSON = json.JoinOptions(
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
		json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true),
		jsonv1.MergeWithLegacySemantics(true),
	)
	// looseJSON also accepts 64.0 for 64 and 1.0 for true, as pandas writes a column that
	// has nulls, and reads a workspace limit. It is slower, so it is only the second try.
	looseJSON = json.JoinOptions(plainJSON, json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(readNumber), json.UnmarshalFromFunc(readBool),
		json.UnmarshalFromFunc(readWhole[int]), json.UnmarshalFromFunc(readWhole[int64]),
	)))
)

var (
	errNotJSON   = errors.New("not a record: it is not one whole JSON object")
	errWrongType = errors.New("wrong type")
	errRounded   = errors.New("rounded")
)

type newerFormat int

func (f newerFormat) Error() string {
	return fmt.Sprintf("the record is in format %d, and this convcliff reads up to format %d; upgrade convcliff",
		int(f), Format)
}

// decodeAll yields the record that text holds, each record of a self-test, or each row of a table of columns.
func decodeAll(text []byte) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		record, err := decode(text)
		if err == nil || errors.Is(err, errNotJSON) {
			yield(record, err)
			return
		}
		if records, isSelfTest := recordsOfSelfTest(text); isSelfTest {
			for _, text := range records {
				if !yield(decode(text)) {
					return
				}
			}
			return
		}
		// pandas' to_json() gives {"format": {"0": 1, "1": 1}, "case": {"0": {...}, "1": {...}}, ...}.
		var columns map[string]map[string]jsontext.Value
		if json.Unmarshal(text, &columns, plainJSON) != nil || len(columns["format"]) == 0 {
			yield(record, err)
			return
		}
		byNumber := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
		for _, label := range slices.SortedFunc(maps.Keys(columns["format"]), byNumber) {
			if !yield(decodeRow(columns, label)) {
				return
			}
		}
	}
}

func recordsOfSelfTest(text []byte) (records []jsontext.Value, isSelfTest bool) {
	var report struct {
		Checks []struct {
			Records []jsontext.Value `json:"records"`
		} `json:"checks"`
	}
	err := json.Unmarshal(text, &report, plainJSON)
	for _, check := range report.Checks {
		records = append(records, check.Records...)
	}
	return records, err == nil && len(report.Checks) > 0
}

func decodeRow(columns map[string]map[string]jsontext.Value, label string) (Record, error) {
	row := make(map[string]jsontext.Value, len(columns))
	for key, column := range columns {
		row[key] = column[label]
	}
	text, err := json.Marshal(row, plainJSON)
	if err != nil {
		return Record{}, err
	}
	record, err := decode(text)
	if err != nil {
		err = fmt.Errorf("row %q: %w", phrase.Clip(label), err)
	}
	return record, err
}

func decode(text []byte) (Record, error) {
	if !bytes.HasPrefix(text, []byte("{")) {
		return Record{}, errNotJSON
	}
	r := Record{Case: conv.Default()}
	err := json.Unmarshal(text, &r, plainJSON)
	_, wrongType := errors.AsType[*json.SemanticError](err)
	if wrongType || r.Target.WorkspaceLimit != "" { // The first try takes any string for a Number.
		r = Record{Case: conv.Default()}
		err = json.Unmarshal(text, &r, looseJSON)
	}
	if err != nil {
		return Record{}, describe(text, err)
	}
	if r.Format > Format {
		return Record{}, newerFormat(r.Format)
	}
	r.Case = r.Case.Normalize()
	if err := r.check(); err != nil {
		return Record{}, err
	}
	for _, s := range r.Steps { // Earlier releases told a rule's pass only in its text.
		if r.Rule != nil && r.Rule.Pass == "" && strings.Contains(r.Rule.Text, "first "+string(s.Pass)+" plan") {
			r.Rule.Pass = s.Pass
		}
	}
	return r, nil
}

// describe says in a user's terms why text could not be decoded.
func describe(text []byte, err error) error {
	wrongType, isWrongType := errors.AsType[*json.SemanticError](err)
	if isWrongType {
		// Decoding stops at the first fault. A newer format, or a cut further on, would be the real cause.
		var version struct {
			Format any `json:"format"`
		}
		err = json.Unmarshal(text, &version, plainJSON)
		if number, _ := version.Format.(float64); err == nil && number >= Format+1 {
			return newerFormat(min(number, math.MaxInt32))
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if strings.Count(string(syntax.JSONPointer), "/") >= maxDepth {
			return fmt.Errorf("not a record: it is nested deeper than the limit of %d", maxDepth)
		}
		return errNotJSON
	}
	if !isWrongType {
		return errNotJSON
	}
	key := phrase.Clip(strings.Join(slices.Collect(wrongType.JSONPointer.Tokens()), "."))
	if errors.Is(wrongType, errRounded) {
		return fmt.Errorf("%q has been rounded, as pandas and jq do past 2^53; use the original file", key)
	}
	return fmt.Errorf("not a record: %q cannot have the value that it has", key)
}

// readNumber fills an encoding/json Number, which to this decoder is only a string.
func readNumber(decoder *jsontext.Decoder, to *stdjson.Number) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if stdjson.Unmarshal(value, to) != nil {
		return errWrongType
	}
	*to = stdjson.Number(strings.TrimSuffix(to.String(), ".0"))
	return nil
}

func readWhole[T int | int64](decoder *jsontext.Decoder, to *T) error {
	if decoder.PeekKind() != '0' {
		return json.SkipFunc
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.ParseInt(strings.TrimSuffix(string(value), ".0"), 10, 64); err == nil {
		*to = T(n)
		return nil
	}
	n, err := strconv.ParseFloat(string(value), 64)
	switch {
	case err != nil || n != math.Trunc(n):
		return errWrongType
	case math.Abs(n) > 1<<53:
		return errRounded
	}
	*to = T(n)
	return nil
}

func readBool(decoder *jsontext.Decoder, to *bool) error {
	if decoder.PeekKind() != '0' {
		return json.SkipFunc
	}
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	n := token.Float()
	if n != 0 && n != 1 {
		return errWrongType
	}
	*to = n == 1
	return nil
}

// check is the one place where a loaded record is validated.
func (r *Record) check() error {
	switch {
	case r.Format < 1:
		return errors.New(`not a record: it has no "format"`)
	case r.Case.InChannels == 0 && r.Target == Target{}:
		return errors.New(`not a record: it has no "case"`)
	case !slices.Contains(statuses, r.Status):
		return fmt.Errorf("unknown status %q", phrase.Clip(string(r.Status)))
	case !slices.Contains(evidences, r.Evidence):
		return fmt.Errorf("unknown evidence %q", phrase.Clip(string(r.Evidence)))
	case r.Sweep != nil && (r.Sweep.Index < 0 || r.Sweep.Shard < 0 || r.Sweep.Shard >= max(r.Sweep.Shards, 1)):
		return errors.New("its place in the sweep is out of range")
	}
	negative := func(n *int64) bool { return n != nil && *n < 0 }
	sizes := []*int64{r.PeakBytes, r.WorkspaceBytes, r.ReservedBytes, &r.Target.CapacityBytes}
	if slices.ContainsFunc(sizes, negative) ||
		slices.ContainsFunc(r.Allocations, func(a Allocation) bool { return negative(a.Bytes) }) {
		return errors.New("a size is negative")
	}
	if r.Status == Invalid {
		return nil
	}
	return r.Case.Validate()
}
