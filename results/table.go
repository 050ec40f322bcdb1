package results

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
)

// MaxRecords is the most records that one table holds, and so the most that are read together.
const MaxRecords = 10_000_000

// A Table keeps about a hundred bytes of each of many records: enough for their axes, their cliffs
// and comparing them. It gets a whole record again only when asked for it.
//
// Get one from [Open] or [TableOf], or fill one from [NewTable]. It is for one goroutine.
type Table struct {
	fetch   func(handle int64) (*Record, error)
	handles []int64

	keys    []values // for each of identityKeys
	classes []*Record
	classAt []int32
	figures [len(figures)][]float64 // nil for one that no record has
	work    [][2]float64            // the tensors' bytes, and the operations
	times   sparse[*Time]
	peaks   sparse[[2]float64]
	passes  sparse[[3]float64]

	classNumbers map[classKey]int32
	scratch      []byte
	// gaps holds for all rows, besides what their classes have.
	gaps  []string
	close func() error
}

type classKey struct {
	target Target
	env    Env
	rest   string
}

// A sparse column has an item for each row, and takes no memory while all are the zero value.
type sparse[T comparable] []T

func (s *sparse[T]) add(item T, rowsBefore int) {
	var zero T
	if *s == nil && item != zero {
		*s = make([]T, rowsBefore, rowsBefore+1)
	}
	if *s != nil {
		*s = append(*s, item)
	}
}

func (s sparse[T]) of(row int32) (item T) {
	if s != nil {
		item = s[row]
	}
	return item
}

// values holds one key's value for each row.
type values struct {
	distinct []string // as Record.Get spells them, in order of first appearance
	numbers  map[string]int32
	at       sparse[int32] // into distinct
	last     int32
}

func (v *values) add(value string, rowsBefore int) {
	if len(v.distinct) == 0 || v.distinct[v.last] != value {
		n, known := v.numbers[value]
		if !known {
			n = int32(len(v.distinct))
			v.distinct = append(v.distinct, value)
			v.numbers[value] = n
		}
		v.last = n
	}
	v.at.add(v.last, rowsBefore)
}

func (v *values) of(row int32) int32 { return v.at.of(row) }

// NewTable returns an empty table. fetch gives back a whole record from the handle that [Table.Add] was given.
func NewTable(fetch func(handle int64) (*Record, error)) *Table {
	t := &Table{fetch: fetch, keys: make([]values, len(identityKeys)), classNumbers: map[classKey]int32{}}
	for i := range t.keys {
		t.keys[i].numbers = map[string]int32{}
	}
	return t
}

// TableOf returns a table of records that are in hand. What it fetches points into them.
func TableOf(records []Record) *Table {
	t := NewTable(func(handle int64) (*Record, error) { return &records[handle], nil })
	for i := range records {
		t.Add(&records[i], int64(i))
	}
	return t
}

// Add gives the table a row for a record, which it does not keep.
func (t *Table) Add(r *Record, handle int64) {
	before := t.Len()
	for i := range t.keys {
		t.keys[i].add(keys[i].get(r), before)
	}
	t.scratch = appendClassKey(t.scratch[:0], r)
	class, known := t.classNumbers[classKey{r.Target, r.Env, string(t.scratch)}]
	if !known {
		class = int32(len(t.classes))
		t.classNumbers[classKey{r.Target, r.Env, string(t.scratch)}] = class
		t.classes = append(t.classes, classOf(r))
	}
	w := rowOf(r)
	for i, value := range w.figures {
		compared := figures[i].floor > 0
		if t.figures[i] == nil && compared && w.has(i) {
			t.figures[i] = slices.Repeat([]float64{math.NaN()}, before)
		}
		if t.figures[i] != nil {
			t.figures[i] = append(t.figures[i], value)
		}
	}
	t.times.add(r.Time, before)
	t.peaks.add(w.peaks, before)
	t.passes.add(w.passes, before)
	t.classAt = append(t.classAt, class)
	t.work = append(t.work, [2]float64{w.tensorBytes, w.flops})
	t.handles = append(t.handles, handle)
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.handles) }

// Record returns the whole record of a row.
func (t *Table) Record(row int) (*Record, error) {
	r, err := t.fetch(t.handles[row])
	if err == nil && t.gaps != nil {
		r.Gaps = t.gaps
	}
	return r, err
}

// Records returns every whole record.
func (t *Table) Records() ([]Record, error) { return t.recordsAt(t.allRows()) }

func (t *Table) recordsAt(rows []int32) ([]Record, error) {
	records := make([]Record, len(rows))
	for i, row := range rows {
		r, err := t.Record(int(row))
		if err != nil {
			return nil, err
		}
		records[i] = *r
	}
	return records, nil
}

// SortByHandle puts the rows in the order of their handles.
func (t *Table) SortByHandle() {
	if !slices.IsSorted(t.handles) {
		rows := t.allRows()
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Compare(t.handles[a], t.handles[b]) })
		t.keep(rows)
	}
}

// Close releases the files of a table from [Open], whose records can then no longer be fetched.
func (t *Table) Close() error {
	if t.close == nil {
		return nil
	}
	return t.close()
}

func (t *Table) classOf(row int) *Record { return t.classes[t.classAt[row]] }

func (t *Table) row(i int32) row {
	w := row{class: t.classOf(int(i)), tensorBytes: t.work[i][0], flops: t.work[i][1]}
	for f, column := range t.figures {
		w.figures[f] = math.NaN()
		if column != nil {
			w.figures[f] = column[i]
		}
	}
	w.time, w.peaks, w.passes = t.times.of(i), t.peaks.of(i), t.passes.of(i)
	return w
}

func (t *Table) allRows() []int32 {
	rows := make([]int32, t.Len())
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// keep leaves only some rows, in the order given.
func (t *Table) keep(rows []int32) {
	t.handles = pick(t.handles, rows)
	t.classAt = pick(t.classAt, rows)
	t.work = pick(t.work, rows)
	t.peaks = pick(t.peaks, rows)
	t.passes = pick(t.passes, rows)
	t.times = pick(t.times, rows)
	for i := range t.figures {
		t.figures[i] = pick(t.figures[i], rows)
	}
	for i := range t.keys {
		t.keys[i].at = pick(t.keys[i].at, rows)
	}
}

// pick returns the items at some places. A column that is nil stays so.
func pick[T any](items []T, places []int32) []T {
	if items == nil {
		return nil
	}
	return each.Map(places, func(place int32) T { return items[place] })
}

// Classes yields each distinct combination of target, evidence, status, back end, tensor cores and
// warnings, as a record that has nothing else, with how many rows have it.
func (t *Table) Classes() iter.Seq2[*Record, int] {
	return counted(t.Len(), t.classOf)
}

// counted yields the distinct ones of n items, in order of first appearance, with how often each comes.
func counted[T comparable](n int, item func(int) T) iter.Seq2[T, int] {
	return func(yield func(T, int) bool) {
		counts := map[T]int{}
		var inOrder []T
		for i := range n {
			one := item(i)
			if counts[one]++; counts[one] == 1 {
				inOrder = append(inOrder, one)
			}
		}
		for _, one := range inOrder {
			if !yield(one, counts[one]) {
				return
			}
		}
	}
}

// Unchecked sums up the records' [Record.Doubts]: each distinct one, with how many cases have it
// unless all do. It is empty, and not nil, if a verdict on them can be trusted.
func (t *Table) Unchecked() []string {
	var doubts phrase.Tally
	for class, count := range t.Classes() {
		for _, doubt := range class.Doubts() {
			doubts.AddMany(phrase.Printable(doubt), count)
		}
	}
	return append(doubts.Lines("case", t.Len()), t.gaps...)
}

// combine numbers the distinct combinations of some columns, each of which gives every one of n
// rows a place below its size. Two rows get equal numbers only if they agree in all columns.
func combine(n int, sizes []int, place func(column, row int) int32) []uint64 {
	numbers, span := make([]uint64, n), uint64(1)
	for column, size := range sizes {
		if size < 2 {
			continue
		}
		if span > math.MaxUint64/uint64(size) { // Renumber from 0, to make room.
			fresh := map[uint64]uint64{}
			for i, number := range numbers {
				if _, known := fresh[number]; !known {
					fresh[number] = uint64(len(fresh))
				}
				numbers[i] = fresh[number]
			}
			span = uint64(len(fresh))
		}
		for i := range numbers {
			numbers[i] = numbers[i]*uint64(size) + uint64(place(column, i))
		}
		span *= uint64(size)
	}
	return numbers
}
