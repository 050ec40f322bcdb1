package page

import (
	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/results"
)

// A Table is rows to sort, filter and open. The page spells nothing itself: each cell comes with its text.
type Table struct {
	// ID names its section of the page, such as "records".
	ID    string `json:"id"`
	Title string `json:"-"`
	// Hint is a line under the title.
	Hint string `json:"-"`
	// Example is a filter that the table understands.
	Example string `json:"-"`

	Length  int       `json:"length"`
	Columns []*Column `json:"columns"`
	// Fields are what the filter can test. A column that is shown, and has no field of its name, is tested by its text.
	Fields []*Field `json:"fields"`
	// Joins holds, for each row, the two rows of the page's last table that it lies between, or is nil.
	// Such a table and the last have one filter.
	Joins [][2]int `json:"joins,omitempty"`
	// Alarms are the rows that are marked as bad news.
	Alarms []int `json:"alarms"`
}

// texts holds a text for each row. Those that repeat, as most do, are stored once.
type texts struct {
	Distinct []string `json:"distinct"`
	At       []int32  `json:"at,omitempty"` // nil if there is only one
}

func gather(length int, textOf func(row int) string) texts {
	t := texts{At: make([]int32, length)}
	places := map[string]int32{}
	for row := range length {
		text := textOf(row)
		place, seen := places[text]
		if !seen {
			place = int32(len(t.Distinct))
			places[text] = place
			t.Distinct = append(t.Distinct, phrase.Printable(text))
		}
		t.At[row] = place
	}
	if len(t.Distinct) == 1 {
		t.At = nil
	}
	return t
}

// A Column has a cell for each row. An empty one does not apply to its row.
type Column struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Detail keeps the column out of the table. It shows on hover, and when the row is opened.
	Detail bool `json:"detail"`
	// Shared gives one cell to neighbouring rows that have the same first column, and so tell of one thing.
	Shared bool `json:"shared"`
	texts
	// Numbers holds what each row is sorted by, or nil for a row that goes last. Text sorts by itself.
	Numbers []*float64 `json:"numbers,omitempty"`
}

// A Kind is a column's type.
type Kind string

// The kinds of column.
const (
	Word    Kind = "word"    // kept on one line where there is room
	Prose   Kind = "prose"   // wrapped
	Number  Kind = "number"  // aligned to the right
	Bytes   Kind = "bytes"   // a Number that is also given exactly when the row is opened
	Command Kind = "command" // a shell line, shown only when the row is opened, with a button to copy it
)

// AddColumn adds a column of texts.
func (t *Table) AddColumn(name string, kind Kind, textOf func(row int) string) *Column {
	c := &Column{Name: name, Kind: kind, texts: gather(t.Length, textOf)}
	t.Columns = append(t.Columns, c)
	return c
}

// SortBy gives each row the number by which the column sorts it, if it has one. The number must be finite.
func (c *Column) SortBy(length int, numberOf func(row int) (float64, bool)) {
	c.Numbers = make([]*float64, length)
	for row := range length {
		if n, has := numberOf(row); has {
			c.Numbers[row] = &n
		}
	}
}

// A Field is what a filter can test, with each row's value as [results.Field.Of] would spell it.
type Field struct {
	*filter.Field
	// Several is true if a value is words, of which any may meet a condition.
	Several bool `json:"several,omitempty"`
	texts
}

// AddField lets the filter test one more thing.
func (t *Table) AddField(f *filter.Field, valueOf func(row int) string) *Field {
	added := &Field{Field: f, texts: gather(t.Length, valueOf)}
	t.Fields = append(t.Fields, added)
	return added
}

// AddRecordFields lets the filter test all that --where can.
func (t *Table) AddRecordFields(recordOf func(row int) *results.Record) {
	for _, f := range results.Fields() {
		t.AddField(&f.Field, func(row int) string { return f.Of(recordOf(row)) })
	}
}
