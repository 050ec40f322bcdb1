package text

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/results"
)

// The formats that are for programs.
const (
	CSV  = "csv"
	JSON = "json"
)

// Styles holds the formats that are for people.
var Styles = map[string]doc.Style{"table": doc.Terminal, "markdown": doc.Markdown}

// ShowRecords writes a table's records in a format for programs, with one record in memory at a time.
func ShowRecords(w io.Writer, t *results.Table, format string) error {
	switch format {
	case CSV:
		return recordsCSV(w, t)
	case JSON:
		return writeJSON(w, true, t.Len(), t.Record)
	}
	writer := results.NewWriter(w)
	for row := range t.Len() {
		r, err := t.Record(row)
		if err == nil {
			err = writer.Write(*r)
		}
		if err != nil {
			return err
		}
	}
	return writer.Flush()
}

// ShowCliffs writes all of a table's cliffs in a format for programs.
func ShowCliffs(w io.Writer, t *results.Table, format string) error {
	cliffs := t.Cliffs()
	if format == CSV {
		return cliffsCSV(w, cliffs)
	}
	return writeJSON(w, format == JSON, cliffs.Len(), cliffs.At)
}

// writeJSON writes an indented list, or else JSON Lines, an item at a time and with nothing private.
func writeJSON[T any](w io.Writer, isList bool, length int, at func(int) (T, error)) error {
	var item bytes.Buffer
	out, encoder := bufio.NewWriter(w), json.NewEncoder(&item)
	encoder.SetEscapeHTML(false)
	before, between, end := "", "\n", phrase.Either(length > 0, "\n", "")
	if isList {
		encoder.SetIndent("  ", "  ")
		before, between, end = "[\n  ", ",\n  ", phrase.Either(length > 0, "\n]\n", "[]\n")
	}
	for i := range length {
		item.Reset()
		value, err := at(i)
		if err = cmp.Or(err, encoder.Encode(value)); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "%s%s", before, private.JSON(bytes.TrimSpace(item.Bytes()))) // Flush reports errors.
		before = between
	}
	_, _ = out.WriteString(end)
	return out.Flush()
}
