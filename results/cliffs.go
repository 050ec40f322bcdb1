package results

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	if n, err := strconv.ParseInt(string(v), 10, 64); err == nil && strconv.FormatInt(n, 10) == string(v) || v == "true" || v == "false" {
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
	Axis  string           `json:"axis"`
	From  Value            `json:"from"`
	To    Value            `json:"to"`
	At    map[string]Value `json:"at"` // the other axes
	Kinds []Kind           `json:"kinds"`
	// Ratio is the peak after over the peak before; or the time's, at a cliff of
	// time that is none of memory. It is nil if a figure is unknown.
	Ratio *float64 `json:"ratio"`
	Cause string   `json:"cause"`

	// Before and After point into the records that the cliff was found in.
	Before *Record `json:"-"`
	After  *Record `json:"-"`
}

// String gives the cliff's place: "in_channels 62 → 63 at torch=1.13.1".
func (c Cliff) String() string {
	text := fmt.Sprintf("%s %s → %s", c.Axis, c.From, c.To)
	var at []string
	for _, key := range slices.Sorted(maps.Keys(c.At)) {
		at = append(at, key+"="+string(c.At[key]))
	}
	if len(at) > 0 {
		text += " at " + strings.Join(at, ", ")
	}
	return text
}

// Cliffs finds the cliffs between records that are neighbours on one axis and
// alike on the others, by the rules of [Between]. Invalid records are passed over.
//
// Cliffs on numeric axes come first. One on another axis, such as torch, is left
// out where it only repeats them: where the same two values agree elsewhere along
// a longer numeric axis, and a cliff on that axis is what parts them.
func Cliffs(records []Record) []Cliff {
	g := grid{records: records, columns: columns(records)}
	var steep []edge
	onSteepLine := map[string]bool{}
	gentle := map[string]bool{}
	for axis, c := range g.columns {
		if c.Key == "runner" {
			continue // Two ways of knowing one case are for compare.
		}
		longer := g.longerNumeric(axis)
		for _, e := range g.edges(axis) {
			if e.kinds = kindsBetween(&records[e.before], &records[e.after]); e.kinds != nil {
				steep = append(steep, e)
			}
			if c.Numeric && e.kinds != nil {
				onSteepLine[g.line(e.before, axis)] = true
			} else if !c.Numeric && e.kinds == nil {
				for _, along := range longer {
					gentle[g.line(e.before, along)+g.line(e.after, along)] = true
				}
			}
		}
	}
	var numeric, others []Cliff
	for _, e := range steep {
		if g.columns[e.axis].Numeric {
			numeric = append(numeric, g.cliff(e))
			continue
		}
		repeats := false
		for _, along := range g.longerNumeric(e.axis) {
			a, b := g.line(e.before, along), g.line(e.after, along)
			repeats = repeats || gentle[a+b] && (onSteepLine[a] || onSteepLine[b])
		}
		if !repeats {
			others = append(others, g.cliff(e))
		}
	}
	return append(numeric, others...)
}

// A grid is records placed on their axes.
type grid struct {
	records []Record
	columns []column
}

// An edge joins two records that are neighbours on an axis.
type edge struct {
	axis, before, after int
	kinds               []Kind
}

// longerNumeric returns the numeric axes that have more values than an axis.
func (g grid) longerNumeric(than int) (axes []int) {
	for axis, c := range g.columns {
		if c.Numeric && len(c.Values) > len(g.columns[than].Values) {
			axes = append(axes, axis)
		}
	}
	return axes
}

// line is equal for records that differ only on the axis.
func (g grid) line(record, axis int) string {
	key := make([]byte, 0, 64)
	for i, c := range g.columns {
		at := c.at[record]
		if i == axis {
			at = -1
		}
		key = binary.LittleEndian.AppendUint32(key, uint32(at))
	}
	return string(key)
}

// edges lists an axis's neighbours, line by line in order of first appearance.
func (g grid) edges(axis int) []edge {
	type point struct{ line, at, record int32 }
	points := make([]point, 0, len(g.records))
	lines := map[string]int32{}
	for i := range g.records {
		if g.records[i].Status == Invalid {
			continue
		}
		key := g.line(i, axis)
		line, ok := lines[key]
		if !ok {
			line = int32(len(lines))
			lines[key] = line
		}
		points = append(points, point{line, g.columns[axis].at[i], int32(i)})
	}
	slices.SortFunc(points, func(a, b point) int { return int(cmp.Or(a.line-b.line, a.at-b.at, a.record-b.record)) })
	edges := make([]edge, 0, len(points))
	for i := 1; i < len(points); i++ {
		if a, b := points[i-1], points[i]; a.line == b.line && a.at != b.at {
			edges = append(edges, edge{axis: axis, before: int(a.record), after: int(b.record)})
		}
	}
	return edges
}

func (g grid) cliff(e edge) Cliff {
	cliff := describeCliff(g.columns[e.axis].Key, &g.records[e.before], &g.records[e.after], e.kinds)
	for i, c := range g.columns {
		if i != e.axis {
			cliff.At[c.Key] = Value(c.Values[c.at[e.before]])
		}
	}
	return cliff
}
