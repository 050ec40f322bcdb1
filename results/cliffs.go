package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
)

// A Kind is one thing that changes at a cliff.
type Kind string

// The kinds of cliff.
const (
	KindMemory      Kind = "memory"
	KindTime        Kind = "time"
	KindBackend     Kind = "backend"
	KindTensorCores Kind = "tensor_cores"
	KindStatus      Kind = "status"
)

// A Value is a key's value. JSON holds it as a number or a boolean where it is one.
type Value string

// MarshalJSON writes a whole number or a boolean bare, and all else as a string.
func (v Value) MarshalJSON() ([]byte, error) {
	if n, err := strconv.ParseInt(string(v), 10, 64); err == nil && strconv.FormatInt(n, 10) == string(v) ||
		v == "true" || v == "false" {
		return []byte(v), nil
	}
	return json.Marshal(string(v))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (v *Value) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, (*string)(v))
	}
	*v = Value(text)
	return nil
}

// A Cliff is a sharp change between two neighbours on an axis.
type Cliff struct {
	Name  Label            `json:"name,omitempty"` // of the layers on its two sides
	Axis  string           `json:"axis"`
	From  Value            `json:"from"`
	To    Value            `json:"to"`
	At    map[string]Value `json:"at"` // the other axes
	Kinds []Kind           `json:"kinds"`
	// Ratio is the peak after over the peak before. For a cliff in time only, it is the
	// ratio of the times. It is nil if a figure is unknown.
	Ratio *float64 `json:"ratio"`
	Cause string   `json:"cause"`
	// CauseCode names the kind of cause, such as "rule:32-bit-index". docs/reference/json.md lists them.
	CauseCode string `json:"cause_code"`
	// Passes are those that made the cliff, each with its plan on both sides.
	Passes []PassChange `json:"passes"`

	// Before and After point into the records that the cliff was found in.
	Before *Record `json:"-"`
	After  *Record `json:"-"`
}

// Sides returns the better record of the two, and then the [Worse].
func (c Cliff) Sides() (good, bad *Record) {
	if Worse(c.Before, c.After) {
		return c.After, c.Before
	}
	return c.Before, c.After
}

// String gives the cliff's place: "in_channels 62 → 63 at torch=1.13.1".
func (c Cliff) String() string {
	text := fmt.Sprintf("%s %s → %s", c.Axis, c.From, c.To)
	if len(c.At) > 0 {
		text += " at " + c.Place()
	}
	return c.Name.Before(text)
}

// Place spells where the cliff is on the other axes: "dtype=fp16, torch=1.13.1".
func (c Cliff) Place() string {
	pairs := each.Map(slices.Sorted(maps.Keys(c.At)), func(key string) string { return key + "=" + string(c.At[key]) })
	return strings.Join(pairs, ", ")
}

// Cliffs finds the cliffs between records that are neighbours on one axis and
// alike on the others, by the rules of [Between]. Invalid records are passed over.
//
// Cliffs on numeric axes come first. One on another axis, such as torch, is left
// out where it only repeats them: where the same two values agree elsewhere along
// a longer numeric axis, and a cliff on that axis is what parts them.
func Cliffs(records []Record) []Cliff {
	list := TableOf(records).Cliffs()
	cliffs, _ := each.Try(list.edges, list.grid.cliff) // Records in hand are always fetched.
	return cliffs
}

// A CliffList is the cliffs of a table. Each is put into words only when it is asked for.
type CliffList struct {
	grid  *grid
	edges []edge
}

// Cliffs finds the cliffs that [Cliffs] does.
func (t *Table) Cliffs() CliffList {
	g := newGrid(t, t.allRows())
	return CliffList{g, g.steepEdges()}
}

// Len returns the number of cliffs.
func (l CliffList) Len() int { return len(l.edges) }

// At returns one cliff, from 0, with its two records.
func (l CliffList) At(i int) (Cliff, error) { return l.grid.cliff(l.edges[i]) }

// Rows returns the rows of the table that a cliff parts.
func (l CliffList) Rows(i int) (before, after int) {
	return int(l.grid.rows[l.edges[i].before]), int(l.grid.rows[l.edges[i].after])
}
