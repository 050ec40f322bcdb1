package results

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// mostLineWarnings is how many bad lines of one file are named.
const mostLineWarnings = 5

// Load reads and merges files; "-" is standard input. Each sweep's records come
// in case order, whatever the order of its shards, and of several records of one
// case on one target the last read is kept. The warnings name skipped lines,
// repeats that disagree, and the shards and cases that a sweep lacks. What is
// missing is also in each record's Gaps, from which verdicts learn of it.
//
// The case of each record is valid, unless its status is [Invalid].
// It is an error if the files hold no record.
func Load(paths ...string) (records []Record, warnings []string, err error) {
	t, warnings, err := Open(Reading{Whole: true}, paths...)
	if err != nil {
		return nil, nil, err
	}
	records, err = t.Records()
	return records, warnings, errors.Join(err, t.Close())
}

// A Reading says how [Open] reads. The zero value keeps every record, in little memory.
type Reading struct {
	// Where holds the conditions of [Where] that a record must meet.
	Where []string
	// Whole keeps the whole records in memory, which is quicker if all will be fetched.
	Whole bool
	// Stdin stands for "-". The default is the process's own.
	Stdin io.Reader
}

// alwaysWhole is how many records are kept whole in any case, so that short files need not stay open.
const alwaysWhole = 2000

// Open is [Load] into a table, which the caller closes. It is an error if no record meets the
// conditions, or more than [MaxRecords] do.
func Open(how Reading, paths ...string) (_ *Table, warnings []string, err error) {
	l := &loader{Reading: how, sweeps: map[string]*coverage{}, moved: map[int64]*Sweep{}, renamed: map[int64]Label{}}
	if l.conditions, err = each.Try(how.Where, parseCondition); err != nil {
		return nil, nil, usererr.Errorf("--where %w", err)
	}
	l.refused = make([]phrase.Tally, len(l.conditions))
	l.table = NewTable(l.fetch)
	l.table.close = l.store.close
	defer func() {
		if err != nil {
			_ = l.store.close() // The first error says more.
		}
	}()
	for _, path := range paths {
		if err := l.read(path); err != nil {
			return nil, nil, err
		}
	}
	if len(l.sweeps) == 0 {
		return nil, nil, usererr.Errorf("no records in %s", strings.Join(slices.Concat(paths, l.warnings), "; "))
	}
	if err := cmp.Or(l.store.flush(), l.merge()); err != nil {
		return nil, nil, err
	}
	for _, c := range slices.SortedFunc(maps.Values(l.sweeps),
		func(a, b *coverage) int { return int(a.order - b.order) }) {
		if gaps := c.gaps(); gaps != "" {
			l.warnings, l.table.gaps = append(l.warnings, gaps), append(l.table.gaps, gaps)
		}
	}
	l.table.gaps = slices.Clip(l.table.gaps)
	if l.table.Len() == 0 {
		return nil, l.warnings, l.nothingMeets(paths)
	}
	return l.table, l.warnings, nil
}

type loader struct {
	Reading
	conditions []condition
	// refused holds, for each condition, some of the values that failed it and no earlier one.
	refused []phrase.Tally

	table    *Table
	store    store
	entries  []entry // for each row
	sweeps   map[string]*coverage
	warnings []string
	// moved holds, by handle, the place in its sweep of a case that the sweep lists twice.
	moved map[int64]*Sweep
	// renamed holds, by handle, the label of a case that was read under several names.
	renamed  map[int64]Label
	hasNames bool
}

// An entry is what merging needs of a row.
type entry struct {
	index     int
	sweep     int32
	result    uint32 // a hash of the status, the algorithm and the peak
	isRefused bool   // It fails a condition.
}

func (l *loader) fetch(handle int64) (*Record, error) {
	r, err := l.store.fetch(handle)
	if err == nil && l.moved[handle] != nil {
		r.Sweep = l.moved[handle]
	}
	if err == nil && l.renamed[handle] != "" {
		r.Name = l.renamed[handle]
	}
	return r, err
}

func (l *loader) read(path string) error {
	file, name := os.Stdin, "standard input"
	source, isStored := l.Stdin, false
	if path != "-" {
		var err error
		if file, err = input.Open(path); err != nil {
			return err
		}
		source, name = file, path
		defer func() {
			if !isStored {
				file.Close()
			}
		}()
	} else if source == nil {
		source = file
	}
	var good, bad int
	var firstBad *LineError
	begun := false
	for found, err := range scan(source, name, func() bool { return l.Whole || len(l.store.whole) < alwaysWhole }) {
		if line, isLine := errors.AsType[*LineError](err); isLine {
			firstBad = cmp.Or(firstBad, line)
			bad++
			if bad <= mostLineWarnings || line.Torn {
				l.warnings = append(l.warnings, line.Error()+"; skipped")
			}
			continue
		}
		if err == nil && found.text != nil && !begun {
			begun = true
			isStored, err = l.store.begin(file, name, found)
		}
		if err != nil {
			return err
		}
		good++
		if err := l.add(found, name); err != nil {
			return err
		}
	}
	if good == 0 && firstBad != nil && !firstBad.Torn {
		return usererr.Errorf("%w; a results file has one JSON record a line, as `convcliff sweep -o` writes", firstBad)
	}
	if bad > 0 {
		lines := phrase.Either(bad == 1, "a line", phrase.Count(bad, "line"))
		l.table.gaps = append(l.table.gaps,
			fmt.Sprintf("%s of %s %s skipped", lines, name, phrase.Either(bad == 1, "was", "were")))
	}
	if bad > mostLineWarnings {
		l.warnings = append(l.warnings, fmt.Sprintf("%s: %d lines in all were skipped", name, bad))
	}
	return nil
}

var resultSeed = maphash.MakeSeed()

func (l *loader) add(r scanned, name string) error {
	s := r.Sweep
	if s == nil {
		s = &Sweep{}
	}
	c := l.sweeps[s.ID]
	if c == nil {
		c = &coverage{Sweep: *s, order: int32(len(l.sweeps)), cases: map[int]uint64{}, shards: map[int]bool{}}
		l.sweeps[s.ID] = c
	}
	c.add(s)
	l.hasNames = l.hasNames || r.Name != ""

	type result struct {
		status    Status
		algorithm Text
		peak      int64
	}
	hash := maphash.Comparable(resultSeed, result{r.Status, r.Algorithm, sizeOrMinusOne(r.PeakBytes)})
	e := entry{index: s.Index, sweep: c.order, result: uint32(hash)}
	if i := slices.IndexFunc(l.conditions, func(c condition) bool { return !c.holds(r.Record) }); i >= 0 {
		key := l.conditions[i].key
		if len(l.refused[i].Texts) <= mostValuesNamed {
			l.refused[i].Add(phrase.Printable(phrase.Clip(r.Get(key))))
		}
		if !IsKey(key, OutcomeKey) {
			return nil
		}
		e.isRefused = true // It may yet replace an earlier record of its case, which must then go too.
	}
	if l.table.Len() == MaxRecords {
		return usererr.Errorf("%s: there are more records than the limit of %s; choose some with --where",
			name, phrase.Number(MaxRecords))
	}
	if r.text == nil {
		l.table.Add(r.Record, l.store.keepWhole(r.Record))
	} else {
		l.table.Add(r.Record, l.store.keepText(r))
	}
	l.entries = append(l.entries, e)
	return nil
}

// merge keeps the last row of each case on each target, in the place of the first, and puts each sweep in case order.
func (l *loader) merge() error {
	t := l.table
	sizes := each.Map(t.keys, func(key values) int { return len(key.distinct) })
	ids := combine(t.Len(), sizes, func(key, row int) int32 { return t.keys[key].of(int32(row)) })
	byCase := t.allRows()
	slices.SortFunc(byCase, func(a, b int32) int { return cmp.Or(cmp.Compare(ids[a], ids[b]), int(a-b)) })
	if err := l.joinNames(byCase, ids); err != nil {
		return err
	}

	// winners gives, for the first row of each case, the row that is kept, counting from 1.
	winners, disagreeing := make([]int32, t.Len()), 0
	var first int32
	for i, row := range byCase {
		if i == 0 || ids[row] != ids[first] {
			first, winners[row] = row, row+1
			continue
		}
		old, now := &l.entries[first], l.entries[row]
		if old.result != now.result {
			disagreeing++
		}
		if old.sweep == now.sweep && old.index < now.index { // A case that a sweep lists twice keeps its first place.
			earlier, err := t.Record(int(winners[first] - 1))
			if err != nil {
				return err
			}
			l.moved[t.handles[row]] = earlier.Sweep
		} else if old.sweep == now.sweep {
			old.index = now.index
		}
		old.result, old.isRefused, winners[first] = now.result, now.isRefused, row+1
	}
	if disagreeing > 0 {
		l.warnings = append(l.warnings,
			fmt.Sprintf("%d repeated cases have different results; the last of each is kept", disagreeing))
	}
	rows := slices.DeleteFunc(t.allRows(), func(row int32) bool { return winners[row] == 0 || l.entries[row].isRefused })
	slices.SortFunc(rows, func(a, b int32) int {
		x, y := &l.entries[a], &l.entries[b]
		return cmp.Or(int(x.sweep-y.sweep), cmp.Compare(x.index, y.index), int(a-b))
	})
	for i, row := range rows {
		rows[i] = winners[row] - 1
	}
	l.entries = nil
	if len(rows) < t.Len() || !slices.IsSorted(rows) {
		t.keep(rows)
	}
	return nil
}

// joinNames gives the last row of each case the names of all its rows in the last sweep that names it, since two layers
// of a model may be one case. The rows are sorted by the case that ids gives each.
func (l *loader) joinNames(rows []int32, ids []uint64) error {
	for same := range each.Run(rows, func(a, b int32) bool { return ids[a] == ids[b] }) {
		if !l.hasNames || len(same) == 1 {
			continue
		}
		var names []Label
		var sweep int32
		for _, row := range same {
			r, err := l.table.Record(int(row))
			if err != nil {
				return err
			}
			if r.Name != "" && l.entries[row].sweep != sweep {
				names, sweep = nil, l.entries[row].sweep
			}
			names = append(names, r.Name)
		}
		l.renamed[l.table.handles[same[len(same)-1]]] = LabelOf(names...)
	}
	return nil
}

const mostValuesNamed = 12

// nothingMeets names the first condition that leaves no record, and the values that its key does have.
func (l *loader) nothingMeets(paths []string) error {
	last := 0
	for i := range l.refused {
		if len(l.refused[i].Texts) > 0 || l.refused[i].Of("") > 0 {
			last = i
		}
	}
	text := fmt.Sprintf("no record in %s has %s", strings.Join(paths, ", "), strings.Join(l.Where[:last+1], " and "))
	values := l.refused[last].Texts
	if len(values) > mostValuesNamed {
		values[mostValuesNamed] = "and more"
	}
	if len(values) > 0 {
		text += "; " + l.conditions[last].key + " is " + strings.Join(values, ", ")
	}
	return usererr.Errorf("%s", text)
}
