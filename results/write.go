package results

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"github.com/convcliff/convcliff/internal/private"
)

// A Writer writes records as JSON Lines. Call Flush after the last.
type Writer struct {
	buffer  *bufio.Writer
	line    bytes.Buffer
	encoder *json.Encoder // of line
}

// NewWriter returns a Writer that buffers its output to w.
func NewWriter(w io.Writer) *Writer {
	writer := &Writer{buffer: bufio.NewWriterSize(w, 1<<18)}
	writer.encoder = json.NewEncoder(&writer.line)
	writer.encoder.SetEscapeHTML(false)
	return writer
}

// Write writes one record, as one line. An absolute path in its text loses its folders.
func (w *Writer) Write(r Record) error {
	r.Format = Format
	if r.Warnings == nil {
		r.Warnings = []string{}
	}
	if r.Allocations == nil {
		r.Allocations = []Allocation{}
	}
	w.line.Reset()
	if err := w.encoder.Encode(&r); err != nil {
		return err
	}
	_, err := w.buffer.Write(private.JSON(w.line.Bytes()))
	return err
}

// Flush writes out what is buffered.
func (w *Writer) Flush() error { return w.buffer.Flush() }
