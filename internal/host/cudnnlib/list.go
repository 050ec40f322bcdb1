package cudnnlib

import (
	"cmp"
	"encoding/json"
	"io"
	"strconv"

	"github.com/convcliff/convcliff/internal/report/doc"
)

// MarshalJSON writes what is unknown as null.
func (l Library) MarshalJSON() ([]byte, error) {
	type plain Library
	entry := struct {
		plain
		Build *string `json:"build"`
		CUDA  *int    `json:"cuda"`
	}{plain: plain(l)}
	if l.Build != "" {
		entry.Build = &l.Build
	}
	if l.CUDA != 0 {
		entry.CUDA = &l.CUDA
	}
	return json.Marshal(entry)
}

// WriteTable lists libraries for a terminal. It writes nothing for none.
func WriteTable(w io.Writer, libs []Library) error {
	if len(libs) == 0 {
		return nil
	}
	t := doc.Table{Columns: []doc.Column{{Name: "version"}, {Name: "CUDA"}, {Name: "source"}, {Name: "path"}}}
	for _, lib := range libs {
		cuda := "?"
		if lib.CUDA != 0 {
			cuda = strconv.Itoa(lib.CUDA)
		}
		t.Add(cmp.Or(lib.Build, lib.Version), cuda, lib.Source, lib.Path)
	}
	return t.Text(w)
}
