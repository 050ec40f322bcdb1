package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Kind says what memory is for.
type Kind string

// The kinds. docs/guide/models.md describes them. Inputs are whatever is put on the GPU outside any module, except
// blank tensors that results are written into.
const (
	Parameters          Kind = "parameters"
	Gradients           Kind = "gradients"
	OptimizerState      Kind = "optimizer_state"
	Inputs              Kind = "inputs"
	WeightCasts         Kind = "weight_casts"
	SavedActivations    Kind = "saved_activations"
	PaddedCopies        Kind = "padded_copies"
	Activations         Kind = "activations"
	ActivationGradients Kind = "activation_gradients"
	Temporaries         Kind = "temporaries"
	Workspace           Kind = "workspace"
	Rounding            Kind = "rounding" // what the allocator charges beyond the requests
)

// Kinds lists every kind, the longest-lived first.
var Kinds = [...]Kind{
	Parameters, Gradients, OptimizerState, Inputs, WeightCasts, SavedActivations, PaddedCopies,
	Activations, ActivationGradients, Temporaries, Workspace, Rounding,
}

func (k Kind) String() string { return strings.ReplaceAll(string(k), "_", " ") }

// Index returns the place of a kind in Kinds, and in a Breakdown.
func (k Kind) Index() int { return slices.Index(Kinds[:], k) }

// IsHeld reports whether memory of this kind is kept for backward.
func (k Kind) IsHeld() bool { return k == SavedActivations || k == PaddedCopies || k == WeightCasts }

// A Breakdown holds bytes for each of Kinds, in that order.
type Breakdown [len(Kinds)]int64

// Of returns the bytes of one kind.
func (b *Breakdown) Of(k Kind) int64 { return b[k.Index()] }

// Total returns the bytes of all kinds.
func (b *Breakdown) Total() (total int64) {
	for _, n := range b {
		total += n
	}
	return total
}

// UnmarshalJSON reads what MarshalJSON writes.
func (b *Breakdown) UnmarshalJSON(text []byte) error {
	var byKind map[Kind]int64
	err := json.Unmarshal(text, &byKind)
	for i, kind := range Kinds {
		b[i] = byKind[kind]
	}
	return err
}

// MarshalJSON writes an object with a key for each kind.
func (b Breakdown) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for i, kind := range Kinds {
		members = append(members, fmt.Appendf(nil, `"%s":%d`, string(kind), b[i]))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}
