package devices

import (
	"io"
	"strconv"

	"github.com/convcliff/convcliff/internal/table"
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
	t := table.Table{Columns: []table.Column{
		{Name: "profile"}, {Name: "GPU"}, {Name: "capability", Right: true}, {Name: "SMs", Right: true}, {Name: "memory", Right: true}, {Name: "plans with cuDNN"},
	}}
	for _, p := range profiles {
		plans := "none"
		if from, before := p.CuDNNRange(); before != "" {
			plans = from + " or later, before " + before
		} else if from != "" {
			plans = from + " or later"
		}
		t.Add(p.Name, p.GPU, p.Capability(), strconv.Itoa(p.SMs), units.Bytes(p.TotalBytes), plans)
	}
	return t.Text(w)
}
