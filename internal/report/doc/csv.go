package doc

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
)

var plainNumber = regexp.MustCompile(`^[+-]?[0-9.]+$`)

// A CSV writes comma-separated values, a row at a time. It keeps the first error for [CSV.Flush].
type CSV struct{ out *csv.Writer }

// NewCSV writes the heading.
func NewCSV(w io.Writer, columns ...string) CSV {
	c := CSV{csv.NewWriter(w)}
	c.Add(columns...)
	return c
}

// Add writes a row. A cell that a spreadsheet would run as a formula gets an apostrophe before it.
func (c CSV) Add(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = phrase.Printable(private.Text(cell))
		if start := strings.TrimSpace(safe[i]); start != "" && strings.ContainsAny(start[:1], "=+-@") &&
			!plainNumber.MatchString(start) {
			safe[i] = "'" + safe[i]
		}
	}
	_ = c.out.Write(safe) // Flush reports it.
}

// Flush writes out what is buffered.
func (c CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}
