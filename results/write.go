package results

import (
	"bufio"
	"encoding/json"
	"io"
)

// A Writer writes records as JSON Lines. Call Flush after the last.
type Writer struct {
	buffer  *bufio.Writer
	encoder *json.Encoder
}

// NewWriter returns a Writer that buffers its output to w.
func NewWriter(w io.Writer) *Writer {
	buffer := bufio.NewWriterSize(w, 1<<18)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	return &Writer{buffer, encoder}
}

// Write writes one record, as one line.
func (w *Writer) Write(r Record) error {
	r.Format = Format
	if r.Warnings == nil {
		r.Warnings = []string{}
	}
	if r.Allocations == nil {
		r.Allocations = []Allocation{}
	}
	return w.encoder.Encode(&r)
}

// Flush writes out what is buffered.
func (w *Writer) Flush() error { return w.buffer.Flush() }
