package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
)

// A Comparison is what changed between old records and new ones. It points
// into the records that it was made from. No list in it is nil.
type Comparison struct {
	// By is the key that [CompareBy] was given.
	By string `json:"by,omitempty"`
	// Sides name what is compared, oldest first, such as "cuDNN 9.17.0". Each
	// is compared with the next. They are "old" and "new" if no target differs.
	Sides   []string `json:"sides"`
	Matched int      `json:"matched"`
	// Regressions and Improvements come worst, or best, first. The changes of one pair stay together.
	Regressions  []Change `json:"regressions"`
	Improvements []Change `json:"improvements"`
	// Unclear holds differences that noise or an unknown workspace could explain.
	Unclear []Change      `json:"unclear"`
	Cliffs  []CliffChange `json:"cliffs"`
	OnlyOld []Unmatched   `json:"only_old"`
	OnlyNew []Unmatched   `json:"only_new"`
	// Targets and Evidence list those of the matched records.
	Targets  []Target   `json:"targets"`
	Evidence []Evidence `json:"evidence"`
	Warnings []string   `json:"warnings"`
	// Gaps holds the records' [Record.Gaps]: what the files lack, and so was not compared.
	Gaps []string `json:"gaps"`
	// Unchecked holds Gaps, and every other reason why a change may have gone unseen.
	Unchecked []string `json:"unchecked"`

	// Pairs are all that matched, side by side, in the order of the old records.
	Pairs []Pair `json:"-"`
}

// A Pair is one case, before and after.
type Pair struct {
	Before, After *Record
	// Side is Before's index in the comparison's Sides. After's is the next.
	Side int
}

// Unmatched is a record that has no partner on the other side.
type Unmatched struct {
	Case   conv.Case `json:"case"`
	Target Target    `json:"target"`
}

// Compare pairs records by their case, and by the target keys that vary among
// the old or among the new. It is an error if nothing matches.
func Compare(before, after []Record) (*Comparison, error) {
	c := &Comparison{}
	if err := c.compare([][]*Record{pointers(before), pointers(after)}); err != nil {
		return nil, err
	}
	c.Sides = nameSides(c.Pairs)
	return c, nil
}

// CompareBy splits records by a key of the target or the case, such as "cudnn",
// and compares each value with the next. Versions and numbers go rising, and
// names in the order in which they first appear.
func CompareBy(records []Record, key string) (*Comparison, error) {
	c := &Comparison{By: input.Fold(key)}
	if !slices.Contains(identityKeys, c.By) {
		return nil, input.Unknown("key", key, identityKeys)
	}
	values := newColumn(records, c.By)
	if len(values.Values) < 2 {
		varies := "no key does"
		if axes := Axes(records); len(axes) > 0 {
			var keys []string
			for _, axis := range axes {
				keys = append(keys, axis.Key)
			}
			varies = "these do: " + strings.Join(keys, ", ")
		}
		return nil, input.Errorf("cannot compare by %s, which does not vary; %s", c.By, varies)
	}
	sides := make([][]*Record, len(values.Values))
	for i, side := range values.at {
		sides[side] = append(sides[side], &records[i])
	}
	for _, value := range values.Values {
		c.Sides = append(c.Sides, sideName(c.By, value))
	}
	if err := c.compare(sides); err != nil {
		return nil, err
	}
	return c, nil
}

func pointers(records []Record) []*Record {
	list := make([]*Record, len(records))
	for i := range records {
		list[i] = &records[i]
	}
	return list
}

func (c *Comparison) compare(sides [][]*Record) error {
	c.Cliffs, c.OnlyOld, c.OnlyNew = []CliffChange{}, []Unmatched{}, []Unmatched{}
	keys := pairingKeys(sides, c.By)
	for side := range len(sides) - 1 {
		first := len(c.Pairs)
		c.match(sides[side], sides[side+1], keys, side)
		c.Cliffs = append(c.Cliffs, compareCliffs(c.Pairs[first:])...)
	}
	if c.Matched = len(c.Pairs); c.Matched == 0 {
		return nothingMatched(sides[0], sides[1], keys)
	}
	c.findChanges()
	c.describe()
	c.findUnchecked(sides)
	return nil
}

// pairingKeys returns the keys on which partners agree: the case's, and the
// target's that vary within a side. A cuDNN that only follows PyTorch, or a
// capacity that only follows the device, is what may be compared, and is left out.
func pairingKeys(sides [][]*Record, by string) []string {
	keys := conv.Keys()
	follows := func(key, leader string) bool {
		for _, side := range sides {
			implied := map[string]string{}
			for _, r := range side {
				lead, value := r.Get(leader), r.Get(key)
				if earlier, seen := implied[lead]; seen && earlier != value {
					return false
				}
				implied[lead] = value
			}
		}
		return true
	}
	for _, key := range targetKeys {
		// The key "" is alike in every record, so only a constant follows it.
		if !follows(key, map[string]string{"cudnn": "torch", "memory": "device"}[key]) {
			keys = append(keys, key)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == by })
}

func (c *Comparison) match(before, after []*Record, keys []string, side int) {
	identify := func(r *Record) string {
		var b strings.Builder
		b.Grow(160)
		for _, key := range keys {
			b.WriteString(r.Get(key))
			b.WriteByte(0)
		}
		return b.String()
	}
	waiting := make(map[string][]int, len(after))
	for i, r := range after {
		id := identify(r)
		waiting[id] = append(waiting[id], i)
	}
	taken := make([]bool, len(after))
	for _, r := range before {
		id := identify(r)
		partners := waiting[id]
		if len(partners) == 0 {
			c.OnlyOld = append(c.OnlyOld, Unmatched{r.Case, r.Target})
			continue
		}
		waiting[id], taken[partners[0]] = partners[1:], true
		c.Pairs = append(c.Pairs, Pair{r, after[partners[0]], side})
	}
	for i, r := range after {
		if !taken[i] {
			c.OnlyNew = append(c.OnlyNew, Unmatched{r.Case, r.Target})
		}
	}
}

// nothingMatched names a key on which the two sides share no value, if there is one.
func nothingMatched(before, after []*Record, keys []string) error {
	const text = "nothing to compare: no case is on both sides"
	for _, key := range keys {
		old, now := distinct(before, key), distinct(after, key)
		shared := map[string]bool{}
		for _, value := range old {
			shared[value] = true
		}
		if len(old) == 0 || len(now) == 0 || slices.ContainsFunc(now, func(value string) bool { return shared[value] }) {
			continue
		}
		advice := ""
		if slices.Contains(targetKeys, key) {
			advice = "; a key that varies within a side must match, so keep one value on each, or compare --by " + key
		}
		return fmt.Errorf("%s (%s is %s in the old and %s in the new)%s", text, key, few(old), few(now), advice)
	}
	return fmt.Errorf("%s (%d old and %d new records)", text, len(before), len(after))
}

// distinct lists a key's values in the order in which they first appear.
func distinct(records []*Record, key string) (values []string) {
	seen := map[string]bool{}
	for _, r := range records {
		if value := r.Get(key); !seen[value] {
			seen[value], values = true, append(values, value)
		}
	}
	return values
}

func few(values []string) string {
	const most = 4
	text := input.Printable(input.Clip(strings.Join(values[:min(len(values), most)], ", ")))
	if len(values) > most {
		text += fmt.Sprintf(" and %d more", len(values)-most)
	}
	return cmp.Or(text, "unset")
}
