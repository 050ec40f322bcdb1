// Package sweeps turns a spec into cases and the cases into a file of records:
// axes, presets, shards, resuming and refining.
//
// Get a [Spec] from [Preset], [Load] or the zero value, change it with
// [Spec.Set], then [Prepare] it and [Sweep.Run] it.
package sweeps

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Limits on a sweep. Each is checked before anything is expanded.
const (
	maxCases   = 100_000_000
	maxValues  = 1_000_000 // of one key
	maxTargets = 10_000
	maxYAML    = 16 * units.MiB
	maxCSV     = 128 * units.MiB
)

// A Spec says which cases a sweep runs on which targets: each entry of its
// cases, crossed with its axes. The zero Spec has no keys yet.
type Spec struct {
	Name        string
	Description string

	overrides, axes settings
	// entries yields the spec's cases afresh, so that a long CSV need not be held parsed. It may be nil.
	entries iter.Seq2[entry, error]
	// columns are the only keys that the entries can have, or nil if that is not known.
	columns []string
	// log is nil unless the cases are from a program's log.
	log *programLog
}

// An entry is one of a spec's cases, which may have axes of its own.
type entry struct {
	where    string // "cases.csv:7"
	settings settings
}

type settings []*setting

func (s settings) find(key string) *setting {
	return each.First(s, func(one *setting) bool { return one.key == key })
}

// A setting is the values of one key, and where they were given.
type setting struct {
	key   string
	where string // "spec.yaml:7", or "" for a flag
	// values are distinct, in the spelling of records. With a range
	// they are nil until spelledOut, so that limits are checked first.
	values []string
	spell  func() []string
	// size is the number of values. Until they are spelled out, those that ranges repeat count again.
	size int
	// samples has one value of each list item or range, which shows how the rest are shaped.
	samples []string
	// bare is a list of numbers that is also a shape in that many dimensions, or nil.
	bare []string
}

// errorf returns bad input that names the setting's flag, or its file and line.
func (s *setting) errorf(format string, args ...any) error {
	return usererr.Errorf("%s: "+format, append([]any{s.origin()}, args...)...)
}

func (s *setting) origin() string {
	if s.where == "" {
		return cmdline.Flag(s.key)
	}
	return s.where + ": " + s.key
}

var (
	caseKeys   = conv.Keys()
	targetKeys = engine.SpecKeys()
	allKeys    = slices.Concat(caseKeys, targetKeys)
)

// keyAliases are the names that torch.nn, records and spreadsheets have for some keys.
var keyAliases = map[string]string{
	"kernel_size": "kernel", "batch_size": "batch", "memory_format": "layout", "allow_tf32": "tf32", "pytorch": "torch",
}

// keysByName holds each name of a key, folded.
var keysByName = func() map[string]string {
	names := maps.Clone(keyAliases)
	for _, key := range allKeys {
		names[key] = key
		names[strings.ReplaceAll(key, "_", "")] = key // InChannels
	}
	return names
}()

// keyOf returns the key that a name stands for, or "".
func keyOf(name string) string { return keysByName[usererr.Fold(name)] }

// knownKey is keyOf with an error that suggests a key.
func knownKey(name string) (string, error) {
	if key := keyOf(name); key != "" {
		return key, nil
	}
	return "", cmp.Or(input.CheckUTF8(name), usererr.Unknown("key", name, allKeys))
}

// Set gives a key of the case or the target these values, over whatever the spec
// says, as a flag does. Each text may be a list ("32,40,48") or a range ("32..72",
// "32..72:4", "16..512:pow2", "350..370x370x250").
func (s *Spec) Set(key string, texts ...string) error {
	key, err := knownKey(key)
	if err != nil {
		return err
	}
	one, err := newSetting(key, "", texts...)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(s.overrides), func(old *setting) bool { return old.key == key })
	s.overrides = append(others, one)
	return nil
}

// AddCase adds an entry to the spec's cases, with a text for each of some keys, as [Spec.Set] takes it.
// As in a file, those beat the axes, and flags beat those. A spec that has only axes keeps its own cases too.
func (s *Spec) AddCase(texts map[string]string) error {
	added := entry{where: "an added case"}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		key, err := knownKey(name)
		if err != nil {
			return err
		}
		one, err := newSetting(key, added.where, texts[name])
		if err != nil {
			return err
		}
		added.settings = append(added.settings, one)
	}
	before := s.all()
	s.columns, s.entries = nil, func(yield func(entry, error) bool) {
		for e, err := range before {
			if !yield(e, err) {
				return
			}
		}
		yield(added, nil)
	}
	return nil
}

// Values returns the distinct values that the spec gives a key, in order of first appearance.
func (s *Spec) Values(key string) []string {
	var values phrase.Tally
	var last *setting
	for e, err := range s.all() {
		if one := s.pick(e, key); err == nil && one != nil && one != last {
			last = one
			for _, value := range one.spelledOut().values {
				values.Add(value)
			}
		}
		if s.columns != nil && !slices.Contains(s.columns, key) {
			break // Every row has the same.
		}
	}
	return values.Texts
}

// all yields the entries, or one empty entry if the spec has only axes.
func (s *Spec) all() iter.Seq2[entry, error] {
	if s.entries != nil {
		return s.entries
	}
	return func(yield func(entry, error) bool) { yield(entry{}, nil) }
}

// pick returns the setting that holds for an entry: flags beat cases, which beat axes.
func (s *Spec) pick(e entry, key string) *setting {
	for _, level := range [...]settings{s.overrides, e.settings, s.axes} {
		if one := level.find(key); one != nil {
			return one
		}
	}
	return nil
}
