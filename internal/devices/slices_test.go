package devices

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
)

func TestSlices(t *testing.T) {
	for name, want := range map[string]slice{
		"NVIDIA A100 80GB PCIe MIG 1g.10gb":    {"a100-80gb-mig-1g-10gb", 14, 9728},
		"NVIDIA A100-SXM4-40GB MIG 1g.10gb":    {"a100-40gb-mig-1g-10gb", 14, 9856},
		"NVIDIA A100-SXM4-80GB MIG 1g.10gb+me": {"a100-80gb-mig-1g-10gb", 14, 9728},
		"a100_3g.20gb":                         {"a100-40gb-mig-3g-20gb", 42, 19968},
		"NVIDIA H100 80GB HBM3 MIG 3g.40gb":    {"h100-80gb-mig-3g-40gb", 60, 40448},
		"NVIDIA H100 NVL MIG 2g.24gb":          {"h100-nvl-mig-2g-24gb", 32, 22144},
	} {
		p := load(t, name)
		if got := (slice{p.Name, p.SMs, int(p.TotalBytes / units.MiB)}); got != want || load(t, p.Name) != p {
			t.Errorf("%s is %v, want %v, and its name must load it again", name, got, want)
		}
	}
	for name, want := range map[string]string{
		"A100 PCIe MIG 1g.10gb": "a100-40gb or a100-80gb",
		"h100 MIG 1g.5gb":       "h100-80gb has 1g.10gb, ",
		"H200 MIG 1g.18gb":      "sm90-18gb",
		"MIG 1g.10gb":           "name an A100 or H100",
	} {
		if _, err := Load(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", name, err, want)
		}
	}
}

// These cards have less L2 cache than their chips.
func TestL2OfCutDownCards(t *testing.T) {
	for name, want := range map[string]int{"rtx-3060-12gb": 2304, "rtx-3060-ti": 3072} {
		if got := cardNamed(name).figures.l2KiB; got != want {
			t.Errorf("%s has %d KiB, want %d", name, got, want)
		}
	}
}
