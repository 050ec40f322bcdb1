package cudnnlib

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/convcliff/convcliff/internal/input"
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
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "version\tCUDA\tsource\tpath")
	for _, lib := range libs {
		cuda := "?"
		if lib.CUDA != 0 {
			cuda = strconv.Itoa(lib.CUDA)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", cmp.Or(lib.Build, lib.Version), cuda, lib.Source, input.Printable(lib.Path))
	}
	return table.Flush()
}
