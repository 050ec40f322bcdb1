package cli

import (
	"strconv"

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

// summaryOf returns the JSON form of a profile.
func summaryOf(p devices.Profile) deviceSummary {
	orNull := func(version string) *string {
		if version == "" {
			return nil
		}
		return &version
	}
	a := p.Architecture()
	return deviceSummary{
		Name: p.Name, GPU: p.GPU, Capability: a.Capability(), Architecture: a.Name,
		SMs: p.SMs, FiguresSource: p.FiguresSource,
		TotalBytes: p.TotalBytes, TotalApproximate: p.TotalApproximate, TotalSource: p.TotalSource,
		ContextBytes: p.ContextBytes, ContextSource: p.ContextSource,
		CuDNNFrom: orNull(a.FirstPlans), CuDNNBefore: orNull(a.Dropped),
	}
}

// deviceList lists profiles, and says how each approximate total was got. Its short form has only their names.
func deviceList(profiles []devices.Profile) *doc.Document {
	whole, short := new(doc.Document), new(doc.Document)
	t := doc.NewTable("profile", "GPU", ">capability", ">SMs", ">memory", "plans with cuDNN")
	t.Drop = []string{"GPU"}
	names := doc.NewTable(">capability", "profiles")
	whole.Table(t)
	whole.Gap()
	for _, p := range profiles {
		memory := units.Bytes(p.TotalBytes)
		if p.TotalApproximate {
			memory = "~" + memory
			whole.Line("~ %s is %s", p.Name, p.TotalSource)
		}
		t.Add(p.Name, p.GPU, p.Capability(), strconv.Itoa(p.SMs), memory, planningRange(p.Architecture()))
		if last := len(names.Rows) - 1; last >= 0 && names.Rows[last][0] == p.Capability() {
			names.Rows[last][1] += ", " + p.Name
		} else {
			names.Add(p.Capability(), p.Name)
		}
	}
	short.Table(names)
	short.Gap()
	short.Line("--all gives each one's memory, and the releases of cuDNN that can plan for it.")
	return doc.Build(func(d *doc.Document) { d.Part(whole, short) })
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
