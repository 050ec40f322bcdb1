package results

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/internal/units"
)

// A KeyKind says which part of a record a key is from.
type KeyKind int

// The kinds of key. Those of the case and the target are together a record's identity.
const (
	CaseKey KeyKind = iota
	TargetKey
	OutcomeKey
	LabelKey // the layer's name
)

// An order is how the values of a key are sorted.
type order int

const (
	bySize    order = iota // numbers and sizes rising, shapes by volume, and names as they first appear
	byVersion              // 2.9.1 before 2.10
	asMet                  // as they first appear, even if they look like numbers
)

// A key is one row of the table that serves axes, ordering, filtering and pairing.
type key struct {
	name string
	kind KeyKind
	get  func(*Record) string
	// product is what a version is of: "PyTorch".
	product string
	order   order
	// leader is a key that this one may only follow, as each PyTorch has its cuDNN.
	leader string
	// choices lists every value, where they are few.
	choices []string
	// holds is the type of its values, where the rest does not tell it.
	holds filter.Type
}

var keys = append(each.Map(conv.Keys(), caseKey), []key{
	{name: "device", kind: TargetKey, order: asMet, get: func(r *Record) string { return r.Target.Device }},
	{name: "torch", kind: TargetKey, order: byVersion, product: "PyTorch",
		get: func(r *Record) string { return r.Target.Torch }},
	{name: "cudnn", kind: TargetKey, order: byVersion, product: "cuDNN", leader: "torch",
		get: func(r *Record) string { return r.Target.CuDNN }},
	{name: "memory", kind: TargetKey, leader: "device", holds: filter.Bytes,
		get: func(r *Record) string { return units.Exact(r.UsualTarget().CapacityBytes) }},
	{name: "runner", kind: TargetKey, get: func(r *Record) string { return string(r.Target.Runner) }},
	{name: "api", kind: TargetKey, get: func(r *Record) string { return r.Target.API }},
	{name: "workspace_limit", kind: TargetKey, holds: filter.Bytes,
		get: func(r *Record) string { return string(r.Target.WorkspaceLimit) }},
	{name: "allocator", kind: TargetKey, order: asMet, get: func(r *Record) string { return r.Target.Allocator }},

	{name: "evidence", kind: OutcomeKey, choices: spellAll(evidences),
		get: func(r *Record) string { return string(r.Evidence) }},
	{name: "status", kind: OutcomeKey, choices: spellAll(statuses),
		get: func(r *Record) string { return string(r.Status) }},
	{name: "backend", kind: OutcomeKey, choices: []string{"cudnn", "native"},
		get: func(r *Record) string { return string(r.Backend) }},
	{name: "rule", kind: OutcomeKey, get: (*Record).RuleID},
	{name: "algorithm", kind: OutcomeKey, holds: filter.Algorithm,
		get: func(r *Record) string { return string(r.Algorithm) }},
	{name: "tensor_cores", kind: OutcomeKey, choices: []string{"true", "false"}, get: func(r *Record) string {
		if r.TensorCores == nil {
			return ""
		}
		return strconv.FormatBool(*r.TensorCores)
	}},

	{name: "name", kind: LabelKey, holds: filter.Names, get: func(r *Record) string { return string(r.Name) }},
}...)

var (
	statuses  = []Status{OK, Invalid, Unsupported, OOM, Crashed, Timeout}
	evidences = []Evidence{Measured, Replayed, Rehearsed, Planned, Derived}

	targetKeys   = Keys(TargetKey)
	identityKeys = Keys(CaseKey, TargetKey)
)

func caseKey(name string) key {
	return key{name: name, kind: CaseKey, get: func(r *Record) string { return r.Case.Get(name) }}
}

func spellAll[T ~string](values []T) []string {
	return each.Map(values, func(v T) string { return string(v) })
}

// Keys returns the names that [Record.Get] takes, of some kinds, in a fixed order.
func Keys(kinds ...KeyKind) (names []string) {
	for _, k := range keys {
		if slices.Contains(kinds, k.kind) {
			names = append(names, k.name)
		}
	}
	return names
}

var keyPlaces = func() map[string]int {
	places := map[string]int{}
	for i, k := range keys {
		places[k.name] = i
	}
	return places
}()

// findKey returns the row of a key. One dimension of a shape, "size.0", has the shape's.
func findKey(name string) (k *key, place int) {
	whole, _, isPart := strings.Cut(name, ".")
	place, known := keyPlaces[whole]
	if !known || isPart && anyCase.Get(name) == "" {
		return nil, -1
	}
	return &keys[place], place
}

// anyCase has every key, and every dimension of each shape.
var anyCase = conv.New(1, 1, conv.Shape{1, 1, 1}, conv.Shape{1})

// IsKey reports whether a name is a key of one of the kinds. "size.0" is one of the case's,
// and a figure such as "peak" counts as one of the outcome's.
func IsKey(name string, kinds ...KeyKind) bool {
	if FigureNamed(name) != nil {
		return slices.Contains(kinds, OutcomeKey)
	}
	k, _ := findKey(name)
	return k != nil && slices.Contains(kinds, k.kind)
}

// Product returns what a key's values are versions of, such as "PyTorch", or "" if they are no versions.
func Product(name string) string {
	if k, _ := findKey(name); k != nil {
		return k.product
	}
	return ""
}

// NameValue spells one key's value so that it can stand alone: "PyTorch 2.10.0", "fp16", "batch=2".
func NameValue(name, value string) string {
	switch product := Product(name); {
	case product != "" && value == "none":
		return "no " + product
	case product != "":
		return product + " " + value
	case name == "device" || name == "dtype" || name == "layout":
		return value
	}
	return name + "=" + cmp.Or(value, "none")
}

// Get spells the value of a key of the case ("in_channels", "size.0"), of the
// target ("device", "torch", "cudnn", "memory", "runner", "api",
// "workspace_limit", "allocator") or of the outcome ("evidence", "status", "backend",
// "rule", "algorithm", "tensor_cores"), or the layer's "name". It returns "" where there is none.
// A figure's name gives the figure, rounded for people; [Figure.Of] has it exactly.
func (r *Record) Get(key string) string {
	if place, known := keyPlaces[key]; known {
		return keys[place].get(r)
	}
	if f := FigureNamed(key); f != nil {
		return f.rounded(r)
	}
	return r.Case.Get(key)
}

// UsualTarget returns the record's target with the capacity that is usual for its model of card, so
// that it is equal for cards whose totals differ only by their drivers.
func (r *Record) UsualTarget() Target {
	t := r.Target
	t.CapacityBytes = cmp.Or(r.Env.UsualCapacityBytes, t.CapacityBytes)
	return t
}

// String describes the target: "a100-80gb, PyTorch 2.10.0, cuDNN 9.10.2".
func (t Target) String() string {
	return t.Device + ", " + NameValue("torch", t.Torch) + ", " + NameValue("cudnn", t.CuDNN)
}

// RuleID returns the ID of the rule that forced the record's back end or plan, or "".
func (r *Record) RuleID() string {
	if r.Rule == nil {
		return ""
	}
	return r.Rule.ID
}

// HasTensorCores reports whether every pass is known to use tensor cores.
func (r *Record) HasTensorCores() bool { return r.TensorCores != nil && *r.TensorCores }

// LacksTensorCores reports whether some pass is known not to use them.
func (r *Record) LacksTensorCores() bool { return r.TensorCores != nil && !*r.TensorCores }

// Engine returns the algorithm without its knobs: "eng47" for "eng47{k2=2}".
func (r *Record) Engine() string { return EngineOf(r.Algorithm) }

// EngineOf returns an algorithm without its knobs.
func EngineOf[T ~string](algorithm T) string {
	name, _, _ := strings.Cut(string(algorithm), "{")
	return name
}
