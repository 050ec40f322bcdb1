package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Matching is the rows of some tables, paired for comparing. It holds no whole record.
type Matching struct {
	// MinChange is the least by which a peak or a workspace must move, in bytes, to be listed or to fail a gate.
	// 0 stands for 1 MiB.
	MinChange int64

	by    string
	sides []side
	names []string // of the sides
	pairs []match  // side by side, in the order of the old rows

	onlyOld, onlyNew []place
}

// A side is the rows of a table that are compared with those of the next side.
type side struct {
	table *Table
	rows  []int32
}

// A match is a row of one side, and its partner in the next.
type match struct{ side, before, after int32 }

// A place is a row of one side.
type place struct{ side, row int32 }

// Match pairs two tables as [Compare] does.
func Match(before, after *Table) (*Matching, error) {
	m := &Matching{sides: []side{{before, before.allRows()}, {after, after.allRows()}}}
	if err := m.pairUp(); err != nil {
		return nil, err
	}
	m.names = m.nameSides()
	return m, nil
}

// MatchBy pairs the rows of one table as [CompareBy] does.
func MatchBy(t *Table, key string) (*Matching, error) {
	m := &Matching{by: usererr.Fold(key)}
	if !slices.Contains(identityKeys, m.by) {
		return nil, usererr.Unknown("key", key, identityKeys)
	}
	column := t.column(m.by, t.allRows())
	if len(column.Values) < 2 {
		varying := each.Map(t.Axes(), func(axis *Column) string { return axis.Key })
		return nil, usererr.Errorf("cannot compare by %s, which does not vary; %s",
			m.by, phrase.Either(len(varying) == 0, "no key does", "these do: "+strings.Join(varying, ", ")))
	}
	for _, value := range column.Values {
		m.sides, m.names = append(m.sides, side{table: t}), append(m.names, NameValue(m.by, value))
	}
	for row, at := range column.At {
		m.sides[at].rows = append(m.sides[at].rows, int32(row))
	}
	return m, m.pairUp()
}

func (m *Matching) pairUp() error {
	shared := m.pairingKeys()
	for i := range len(m.sides) - 1 {
		m.pairSide(int32(i), shared)
	}
	if len(m.pairs) == 0 {
		return nothingMatched(m.sides[0], m.sides[1], shared)
	}
	return nil
}

// pairingKeys returns the keys on which partners agree: the case's, and the target's that vary
// within a side. If each PyTorch has one cuDNN on a side, the cuDNNs need not match, since they
// may be what is compared. So too for each device's capacity.
func (m *Matching) pairingKeys() []string {
	shared := conv.Keys()
	for _, name := range targetKeys {
		k, _ := findKey(name)
		variesByItself := func(s side) bool {
			own := s.table.column(name, s.rows)
			if k.leader == "" {
				return len(own.Values) > 1
			}
			return !s.table.column(k.leader, s.rows).Fixes(own)
		}
		if slices.ContainsFunc(m.sides, variesByItself) {
			shared = append(shared, name)
		}
	}
	return slices.DeleteFunc(shared, func(name string) bool { return name == m.by })
}

// pairSide pairs one side with the next. Rows that agree on the shared keys pair up in order.
func (m *Matching) pairSide(at int32, shared []string) {
	old, now := m.sides[at], m.sides[at+1]
	// Each key's values get numbers that hold for both sides' tables.
	sizes, numbers, places := make([]int, len(shared)), make([][2][]int32, len(shared)), make([]int, len(shared))
	for i, name := range shared {
		places[i] = keyPlaces[name]
		common := map[string]int32{}
		for which, s := range [...]side{old, now} {
			for _, value := range s.table.keys[places[i]].distinct {
				if _, known := common[value]; !known {
					common[value] = int32(len(common))
				}
				numbers[i][which] = append(numbers[i][which], common[value])
			}
		}
		sizes[i] = len(common)
	}
	ids := combine(len(old.rows)+len(now.rows), sizes, func(key, i int) int32 {
		if i < len(old.rows) {
			return numbers[key][0][old.table.keys[places[key]].of(old.rows[i])]
		}
		return numbers[key][1][now.table.keys[places[key]].of(now.rows[i-len(old.rows)])]
	})
	oldIDs, newIDs := ids[:len(old.rows)], ids[len(old.rows):]

	// The new rows of each ID wait in a chain: first gives its head, and next the rest, both counting from 1.
	first, next := make(map[uint64]int32, len(newIDs)), make([]int32, len(newIDs))
	for i, id := range slices.Backward(newIDs) {
		next[i], first[id] = first[id], int32(i)+1
	}
	taken := make([]bool, len(newIDs))
	for i, id := range oldIDs {
		partner := first[id] - 1
		if partner < 0 {
			m.onlyOld = append(m.onlyOld, place{at, old.rows[i]})
			continue
		}
		first[id], taken[partner] = next[partner], true
		m.pairs = append(m.pairs, match{at, old.rows[i], now.rows[partner]})
	}
	for i, row := range now.rows {
		if !taken[i] {
			m.onlyNew = append(m.onlyNew, place{at + 1, row})
		}
	}
}

// rowsOf returns the two rows of a pair.
func (m *Matching) rowsOf(p match) (before, after row) {
	return m.sides[p.side].table.row(p.before), m.sides[p.side+1].table.row(p.after)
}

// fetch returns the two records of a pair.
func (m *Matching) fetch(p match) (Pair, error) {
	before, errBefore := m.sides[p.side].table.Record(int(p.before))
	after, errAfter := m.sides[p.side+1].table.Record(int(p.after))
	return Pair{before, after, int(p.side)}, cmp.Or(errBefore, errAfter)
}

// gaps returns what the sides' files lack, and never nil.
func (m *Matching) gaps() []string {
	gaps := []string{}
	for _, s := range m.sides {
		for class := range s.table.Classes() {
			gaps = each.WithNew(gaps, slices.Concat(s.table.gaps, class.Gaps)...)
		}
	}
	return gaps
}

// nothingMatched names a key on which the two sides share no value, if there is one.
func nothingMatched(before, after side, shared []string) error {
	const text = "nothing to compare: no case is on both sides"
	for _, key := range shared {
		old, now := before.distinct(key), after.distinct(key)
		inOld := func(value string) bool { return old.Of(value) > 0 }
		if len(old.Texts) == 0 || len(now.Texts) == 0 || slices.ContainsFunc(now.Texts, inOld) {
			continue
		}
		advice := ""
		if slices.Contains(targetKeys, key) {
			advice = "; a key that varies within a side must match, so keep one value on each, or compare --by " + key
		}
		return fmt.Errorf("%s (%s is %s in the old and %s in the new)%s", text, key, few(old.Texts), few(now.Texts), advice)
	}
	return fmt.Errorf("%s (%d old and %d new records)", text, len(before.rows), len(after.rows))
}

// distinct lists a key's values in the order in which they first appear.
func (s side) distinct(key string) (seen phrase.Tally) {
	spelled := &s.table.keys[keyPlaces[key]]
	for _, row := range s.rows {
		seen.Add(cmp.Or(spelled.distinct[spelled.of(row)], "unset"))
	}
	return seen
}

func few(values []string) string {
	return phrase.List(each.Map(values, func(value string) string { return phrase.Printable(phrase.Clip(value)) }), 4)
}
