package devices

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/convcliff/convcliff/internal/units"
)

// Summary is one entry of `devices --json`.
type Summary struct {
	Name          string  `json:"name"`
	GPU           string  `json:"gpu"`
	Capability    string  `json:"compute_capability"`
	SMs           int     `json:"sms"`
	TotalBytes    int64   `json:"total_bytes"`
	TotalSource   string  `json:"total_source"`
	ContextBytes  int64   `json:"context_bytes"`
	ContextSource string  `json:"context_source"`
	CuDNNFrom     *string `json:"cudnn_from"`
	CuDNNBefore   *string `json:"cudnn_before"`
}

// Summaries returns the JSON form of a list of profiles.
func Summaries(profiles []Profile) []Summary {
	orNull := func(version string) *string {
		if version == "" {
			return nil
		}
		return &version
	}
	list := make([]Summary, len(profiles))
	for i, p := range profiles {
		from, before := p.CuDNNRange()
		list[i] = Summary{p.Name, p.GPU, p.Capability(), p.SMs, p.TotalBytes, p.TotalSource, p.ContextBytes, p.ContextSource, orNull(from), orNull(before)}
	}
	return list
}

// WriteTable lists profiles for a terminal.
func WriteTable(w io.Writer, profiles []Profile) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "profile\tGPU\tcapability\tSMs\t    memory\tplans with cuDNN")
	for _, p := range profiles {
		plans := "none"
		if from, before := p.CuDNNRange(); before != "" {
			plans = from + " to before " + before
		} else if from != "" {
			plans = from + " or later"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%3d\t%10s\t%s\n", p.Name, p.GPU, p.Capability(), p.SMs, units.Bytes(p.TotalBytes), plans)
	}
	return table.Flush()
}
