package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
)

// deviceSummary is one entry of `devices --json`.
type deviceSummary struct {
	Name             string  `json:"name"`
	GPU              string  `json:"gpu"`
	Capability       string  `json:"compute_capability"`
	Architecture     string  `json:"architecture"`
	SMs              int     `json:"sms"`
	FiguresSource    string  `json:"figures_source"`
	TotalBytes       int64   `json:"total_bytes"`
	TotalApproximate bool    `json:"total_approximate"`
	TotalSource      string  `json:"total_source"`
	ContextBytes     int64   `json:"context_bytes"`
	ContextSource    string  `json:"context_source"`
	CuDNNFrom        *string `json:"cudnn_from"`
	CuDNNBefore      *string `json:"cudnn_before"`
}

// deviceSummaries returns the JSON form of a list of profiles.
func deviceSummaries(profiles []devices.Profile) []deviceSummary {
	orNull := func(version string) *string {
		if version == "" {
			return nil
		}
		return &version
	}
	list := make([]deviceSummary, len(profiles))
	for i, p := range profiles {
		a := p.Architecture()
		list[i] = deviceSummary{
			Name: p.Name, GPU: p.GPU, Capability: a.Capability(), Architecture: a.Name,
			SMs: p.SMs, FiguresSource: p.FiguresSource,
			TotalBytes: p.TotalBytes, TotalApproximate: p.TotalApproximate, TotalSource: p.TotalSource,
			ContextBytes: p.ContextBytes, ContextSource: p.ContextSource,
			CuDNNFrom: orNull(a.FirstPlans), CuDNNBefore: orNull(a.Dropped),
		}
	}
	return list
}

// writeDeviceTable lists profiles for a terminal, and says how each approximate total was got.
func writeDeviceTable(w io.Writer, profiles []devices.Profile) error {
	t := doc.NewTable("profile", "GPU", ">capability", ">SMs", ">memory", "plans with cuDNN")
	var notes strings.Builder
	for _, p := range profiles {
		memory := units.Bytes(p.TotalBytes)
		if p.TotalApproximate {
			memory = "~" + memory
			fmt.Fprintf(&notes, "~ %s is %s\n", p.Name, p.TotalSource)
		}
		t.Add(p.Name, p.GPU, p.Capability(), strconv.Itoa(p.SMs), memory, planningRange(p.Architecture()))
	}
	err := t.Text(w)
	if err == nil && notes.Len() > 0 {
		_, err = fmt.Fprint(w, "\n", notes.String())
	}
	return err
}

func planningRange(a devices.Architecture) string {
	switch {
	case a.FirstPlans == "":
		return "none"
	case a.Dropped != "":
		return a.FirstPlans + " or later, before " + a.Dropped
	}
	return a.FirstPlans + " or later"
}
