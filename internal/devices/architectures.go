package devices

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// An Architecture holds what all cards of one compute capability have in common.
type Architecture struct {
	// DeviceVer is the compute capability as cuDNN spells it: 860 for 8.6.
	DeviceVer int
	// Name is NVIDIA's, such as "Ampere". Several capabilities can share one.
	Name string
	// ThreadsPerSM and BlocksPerSM are the most that one multiprocessor holds.
	ThreadsPerSM, BlocksPerSM int
	// SharedMemoryKiB is the most that one block may ask for.
	SharedMemoryKiB int
	// FirstKernels is the first cuDNN that runs on such a card. Nothing before 8 is told apart.
	FirstKernels string
	// FirstPlans is the first cuDNN that plans truly for one without a GPU, or "" if none is known
	// to. Earlier ones crash, or answer with generic engines that no real card would get.
	FirstPlans string
	// FirstOwnEngines is set where the cuDNNs from FirstPlans up to this one plan with an older architecture's engines.
	FirstOwnEngines string
	// Dropped is the first cuDNN that no longer supports it, or "".
	Dropped string
	// Suggested is a cuDNN that plans for it and that the tests run, or "".
	Suggested string
	// Typical names the built-in card that stands in for one known only by capability and size.
	// Records of such cards are planned again from their names, so it must never change.
	Typical string
}

// firstDeviceless is the first cuDNN that takes a device's description.
const firstDeviceless = "9.8"

// architectures is in order of capability.
var architectures = []Architecture{
	{500, "Maxwell", 2048, 32, 48, "8", "", "", "9.11", "", ""},
	{600, "Pascal", 2048, 32, 48, "8", "9.8", "", "9.11", "9.10.2", "p100"},
	{610, "Pascal", 2048, 32, 48, "8", "9.8", "", "9.11", "9.10.2", "gtx-1080-ti"},
	{700, "Volta", 2048, 32, 96, "8", "9.8", "", "9.11", "9.10.2", "v100-32gb"},
	{750, "Turing", 1024, 16, 64, "8", "9.8", "", "", "9.10.2", "t4"},
	{800, "Ampere", 2048, 32, 163, "8", "9.8", "", "", "9.10.2", "a100-80gb"},
	{860, "Ampere", 1536, 16, 99, "8", "9.8", "", "", "9.10.2", "rtx-3070"},
	{870, "Ampere", 1536, 16, 163, "8", "", "", "", "", ""},
	{890, "Ada", 1536, 24, 99, "8", "9.8", "", "", "9.10.2", "rtx-4070"},
	{900, "Hopper", 2048, 32, 227, "8.6", "9.8", "", "", "9.10.2", "h100-80gb"},
	{1000, "Blackwell", 2048, 32, 227, "9.7", "9.12", "", "", "9.20", "b200"},
	{1030, "Blackwell", 2048, 32, 227, "9.7", "9.12", "9.29", "", "9.20", "b300"},
	{1100, "Blackwell", 1536, 24, 227, "9.7", "", "", "", "", ""},
	{1200, "Blackwell", 1536, 24, 99, "9.7", "9.10", "", "", "9.10.2", "rtx-5070"},
	{1210, "Blackwell", 1536, 24, 99, "9.7", "9.20", "", "", "9.20", "gb10"},
}

// architectureOf returns a capability's row. One that has no row gets the limits
// and the kernels of the last row before it, and no cuDNN that plans for it.
func architectureOf(deviceVer int) Architecture {
	found := architectures[0]
	for _, a := range architectures {
		if a.DeviceVer <= deviceVer {
			found = a
		}
	}
	if found.DeviceVer != deviceVer {
		found.DeviceVer, found.FirstPlans, found.Suggested, found.Typical = deviceVer, "", "", ""
	}
	return found
}

// Architecture returns the card's architecture. Every capability has one, with FirstKernels set.
func (p Profile) Architecture() Architecture { return architectureOf(p.DeviceVer) }

// Capability spells the compute capability: "8.6".
func (a Architecture) Capability() string {
	return fmt.Sprintf("%d.%d", a.DeviceVer/100, a.DeviceVer%100/10)
}

// Dropped reports whether a cuDNN, such as "9.19.0", no longer supports the card.
func (p Profile) Dropped(cudnnVersion string) bool {
	dropped := p.Architecture().Dropped
	return dropped != "" && version.Compare(cudnnVersion, dropped) >= 0
}

// Plannable returns nil if that cuDNN, such as "9.10.2", is known to plan truly
// for this card without a GPU. Otherwise its error, which is bad input, names a
// version that does. A bare "9" passes: ask again once the library is loaded.
func (p Profile) Plannable(cudnnVersion string) error {
	a := p.Architecture()
	var why string
	switch {
	case a.FirstPlans == "":
		return usererr.Errorf("no cuDNN is known to plan for %s (compute capability %s) without a GPU; "+
			"measure on the card with --device cuda:0", p.Name, p.Capability())
	case p.DeviceVer/100 == 10 && p.SMs < 16:
		return usererr.Errorf("cuDNN crashes when it plans for a Blackwell GPU with under 16 SMs, and %s has %d",
			p.Name, p.SMs)
	case strings.TrimSpace(cudnnVersion) == "9":
		return nil
	case version.Compare(cudnnVersion, firstDeviceless) < 0:
		why = "cannot plan without a GPU, which came in " + firstDeviceless
	case version.Compare(cudnnVersion, a.FirstPlans) < 0:
		why = fmt.Sprintf("cannot plan for %s without a GPU, which needs %s or later", p.Name, a.FirstPlans)
	case p.Dropped(cudnnVersion):
		why = fmt.Sprintf("does not support %s, which was dropped in %s", p.Name, a.Dropped)
	default:
		return nil
	}
	return usererr.Errorf("cuDNN %s %s; use --cudnn %s", cudnnVersion, why, a.Suggested)
}

// PlanningDoubt returns a warning for plans by a cuDNN that passes Plannable, or "" if there is none.
func (p Profile) PlanningDoubt(cudnnVersion string) string {
	first := p.Architecture().FirstOwnEngines
	if first == "" || version.Compare(cudnnVersion, first) >= 0 {
		return ""
	}
	return fmt.Sprintf("without a GPU, cuDNN %s plans for %s with an older architecture's engines, and a real "+
		"card may get others; %s has its own", cudnnVersion, p.Name, first)
}

// SuggestedCuDNN returns a version for which Plannable passes, or "" if there is none.
func (p Profile) SuggestedCuDNN() string { return p.Architecture().Suggested }
