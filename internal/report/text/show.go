package text

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/results"
)

// The formats that are for programs.
const (
	CSV       = "csv"
	JSON      = "json"
	JSONLines = "jsonl"
)

// Styles holds the formats that are for people.
var Styles = map[string]doc.Style{"table": doc.Terminal, "markdown": doc.Markdown}

// ShowRecords writes a table's records in a format for programs, with one record in memory at a time.
func ShowRecords(w io.Writer, t *results.Table, format string) error {
	switch format {
	case CSV:
		return recordsCSV(w, t)
	case JSON:
		return writeJSONList(w, t.Len(), t.Record)
	default:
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
}

// ShowCliffs writes all of a table's cliffs in a format for programs.
func ShowCliffs(w io.Writer, t *results.Table, format string) error {
	switch format {
	case CSV:
		return cliffsCSV(w, t.Cliffs())
	case JSON:
		cliffs := t.Cliffs()
		return writeJSONList(w, cliffs.Len(), cliffs.At)
	default:
		cliffs, out := t.Cliffs(), bufio.NewWriter(w)
		encoder := json.NewEncoder(out)
		for i := range cliffs.Len() {
			c, err := cliffs.At(i)
			if err = cmp.Or(err, encoder.Encode(c)); err != nil {
				return err
			}
		}
		return out.Flush()
	}
}

// writeJSONList writes an indented list, an item at a time.
func writeJSONList[T any](w io.Writer, length int, at func(int) (T, error)) error {
	var item bytes.Buffer
	out, encoder := bufio.NewWriter(w), json.NewEncoder(&item)
	encoder.SetIndent("  ", "  ")
	encoder.SetEscapeHTML(false)
	before, end := "[\n  ", "[]\n"
	for i := range length {
		item.Reset()
		value, err := at(i)
		if err = cmp.Or(err, encoder.Encode(value)); err != nil {
			return err
		}
		_, _ = out.WriteString(before) // Flush reports errors.
		_, _ = out.Write(bytes.TrimSpace(item.Bytes()))
		before, end = ",\n  ", "\n]\n"
	}
	_, _ = out.WriteString(end)
	return out.Flush()
}
