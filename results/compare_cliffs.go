package results

import (
	"fmt"
	"slices"
	"strconv"
)

// A CliffChange is a cliff on a numeric axis that is not the same on both sides.
type CliffChange struct {
	// Change is "appeared", "went", "moved", or "changed" for another kind of cliff in the same place.
	Change string `json:"change"`
	Old    *Cliff `json:"old"` // nil if it appeared
	New    *Cliff `json:"new"` // nil if it went
	// Side is the old side's index in the comparison's Sides.
	Side int `json:"side"`
}

// compareCliffs looks only at matched records, so that a case missing from one side moves no cliff.
func compareCliffs(pairs []Pair) (changes []CliffChange) {
	pairs = slices.DeleteFunc(slices.Clone(pairs), Pair.methodsDiffer)
	if len(pairs) < 2 {
		return nil
	}
	sides := [2][]Record{make([]Record, len(pairs)), make([]Record, len(pairs))}
	for i, pair := range pairs {
		sides[0][i], sides[1][i] = *pair.Before, *pair.After
	}
	var order []string
	lines := map[string]*[2][]*Cliff{}
	for side, records := range sides {
		for _, cliff := range Cliffs(records) {
			if _, err := strconv.ParseInt(string(cliff.From), 10, 64); err != nil || slices.Contains(targetKeys, cliff.Axis) {
				continue
			}
			line := fmt.Sprint(cliff.Axis, cliff.At)
			if lines[line] == nil {
				lines[line], order = new([2][]*Cliff), append(order, line)
			}
			lines[line][side] = append(lines[line][side], &cliff)
		}
	}
	for _, line := range order {
		changes = append(changes, compareLine(lines[line][0], lines[line][1], pairs[0].Side)...)
	}
	rank := func(c CliffChange) int {
		return slices.Index([]string{"appeared", "moved", "changed", "went"}, c.Change)
	}
	slices.SortStableFunc(changes, func(a, b CliffChange) int { return rank(a) - rank(b) })
	return changes
}

// compareLine pairs the cliffs of one line: first those in the same place, then those of the same nature, in order.
func compareLine(old, now []*Cliff, side int) (changes []CliffChange) {
	nature := func(c *Cliff) string {
		jumps := slices.Contains(c.Kinds, KindMemory) || slices.Contains(c.Kinds, KindTime)
		return fmt.Sprint(c.Kinds, jumps && c.Ratio != nil && *c.Ratio > 1, c.After.Status)
	}
	place := func(c *Cliff) string { return string(c.From + " " + c.To) }
	for _, key := range [...]func(*Cliff) string{place, nature} {
		waiting, taken := map[string][]*Cliff{}, map[*Cliff]bool{}
		for _, c := range now {
			waiting[key(c)] = append(waiting[key(c)], c)
		}
		for _, before := range old {
			partners := waiting[key(before)]
			if len(partners) == 0 {
				continue
			}
			after := partners[0]
			waiting[key(before)], taken[before], taken[after] = partners[1:], true, true
			if place(before) != place(after) {
				changes = append(changes, CliffChange{"moved", before, after, side})
			} else if nature(before) != nature(after) {
				changes = append(changes, CliffChange{"changed", before, after, side})
			}
		}
		paired := func(c *Cliff) bool { return taken[c] }
		old, now = slices.DeleteFunc(old, paired), slices.DeleteFunc(now, paired)
	}
	for _, c := range now {
		changes = append(changes, CliffChange{"appeared", nil, c, side})
	}
	for _, c := range old {
		changes = append(changes, CliffChange{"went", c, nil, side})
	}
	return changes
}
