package doc

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
)

// A Column is a heading, and whether its cells are aligned to the right.
type Column struct {
	Name  string
	Right bool
}

// A Table is a heading row and rows with a cell for each column.
type Table struct {
	Columns []Column
	Rows    [][]string
	// A terminal that is too narrow wraps cells between words. It cuts parts out of those in the columns that
	// Shorten names. If that is not enough, it leaves out the columns that Drop names, starting with the first.
	Shorten, Drop []string
	// Narrow, if it is set, is shown in its place on a terminal that the whole table does not fit.
	Narrow *Table
}

// NewTable returns a table with no rows. A column whose name starts with ">" is aligned to the right.
func NewTable(names ...string) *Table {
	t := &Table{}
	for _, name := range names {
		bare, right := strings.CutPrefix(name, ">")
		t.Columns = append(t.Columns, Column{bare, right})
	}
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

func (t *Table) heading() []string {
	return each.Map(t.Columns, func(c Column) string { return c.Name })
}

// WithoutEmptyColumns returns the table less the columns that hold nothing but "" and "-".
func (t *Table) WithoutEmptyColumns() *Table {
	for i := len(t.Columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(t.Rows, func(row []string) bool { return row[i] != "" && row[i] != "-" }) {
			t = t.without(i)
		}
	}
	return t
}

// Without returns a copy of the table less some columns.
func (t *Table) Without(names ...string) *Table {
	for _, name := range names {
		if i := slices.Index(t.heading(), name); i >= 0 {
			t = t.without(i)
		}
	}
	return t
}

// without returns a copy of the table less one column.
func (t *Table) without(column int) *Table {
	less := &Table{Columns: slices.Delete(slices.Clone(t.Columns), column, column+1), Shorten: t.Shorten, Drop: t.Drop}
	for _, row := range t.Rows {
		less.Add(slices.Delete(slices.Clone(row), column, column+1)...)
	}
	return less
}
