package timeline

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
)

var columns = []string{"format", "time_ms", "used_bytes", "run", "started",
	"gpu", "gpu_name", "gpu_uuid", "total_bytes"}

// Writer writes samples as JSON Lines or CSV. It is safe for concurrent use.
// What it is given reaches the file within a second, so a killed run keeps its timeline.
type Writer struct {
	mu       sync.Mutex
	out      *bufio.Writer
	file     io.Closer
	encode   func(Sample) error
	flushing *time.Timer
}

// Create makes a timeline file: CSV if its name ends in .csv, else JSON Lines.
// A file that exists is bad input unless overwrite is set.
func Create(path string, overwrite bool) (*Writer, error) {
	if err := output.Check(path, overwrite); err != nil {
		return nil, err
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	w := NewWriter(f, strings.EqualFold(filepath.Ext(path), ".csv"))
	w.file = f
	return w, nil
}

// NewWriter writes to out, which the caller still owns after Close.
func NewWriter(out io.Writer, asCSV bool) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 1<<16)}
	if asCSV {
		table := csv.NewWriter(w.out) // It shares the buffer, and so needs no flush of its own.
		_ = table.Write(columns)      // The buffer keeps an error for the next call.
		w.encode = func(s Sample) error {
			return table.Write([]string{
				strconv.Itoa(Format), strconv.FormatFloat(s.TimeMS, 'f', -1, 64), strconv.FormatInt(s.UsedBytes, 10),
				s.Run, s.Started, strconv.Itoa(s.GPU), s.Name, s.UUID, strconv.FormatInt(s.TotalBytes, 10),
			})
		}
		return w
	}
	encoder := json.NewEncoder(w.out)
	encoder.SetEscapeHTML(false)
	w.encode = func(s Sample) error {
		return encoder.Encode(struct {
			Format int `json:"format"`
			Sample
		}{Format, s})
	}
	return w
}

// Write adds one sample, with its texts made printable so that it takes one line, and with no absolute path.
func (w *Writer) Write(s Sample) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.flushing == nil {
		w.flushing = time.AfterFunc(time.Second, func() { _ = w.flush() }) // The buffer keeps an error for Close.
	}
	s.Run, s.Name = phrase.Printable(private.Text(s.Run)), phrase.Printable(s.Name)
	return w.encode(s)
}

func (w *Writer) flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.flushing != nil {
		w.flushing.Stop()
		w.flushing = nil
	}
	return w.out.Flush()
}

// Close writes what is pending, and closes the file that Create made.
func (w *Writer) Close() error {
	err := w.flush()
	if w.file != nil {
		err = errors.Join(err, w.file.Close())
	}
	return err
}
