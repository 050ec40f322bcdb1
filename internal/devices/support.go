package devices

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
)

// firstDeviceless is the first cuDNN that takes a device's description.
const firstDeviceless = "9.8"

// support is the range of cuDNN releases that plan truly for one architecture.
// Outside it cuDNN crashes, or answers with generic engines that no real card would get.
type support struct {
	from, before string // before is "" when there is no end yet.
	try          string // A release in the range that tests run.
}

var supports = map[int]support{
	600:  {firstDeviceless, "9.11", "9.10.2"},
	610:  {firstDeviceless, "9.11", "9.10.2"},
	700:  {firstDeviceless, "9.11", "9.10.2"},
	750:  {firstDeviceless, "", "9.10.2"},
	800:  {firstDeviceless, "", "9.10.2"},
	860:  {firstDeviceless, "", "9.10.2"},
	890:  {firstDeviceless, "", "9.10.2"},
	900:  {firstDeviceless, "", "9.10.2"},
	1000: {"9.12", "", "9.20"},
	1030: {"9.12", "", "9.20"},
	1200: {"9.10", "", "9.10.2"},
	1210: {"9.20", "", "9.20"},
}

// Plannable returns nil if that cuDNN, such as "9.10.2", is known to plan truly
// for this card without a GPU. Otherwise its error, which is bad input, names a
// version that does. A bare "9" passes: ask again once the library is loaded.
func (p Profile) Plannable(cudnnVersion string) error {
	s, known := supports[p.DeviceVer]
	var why string
	switch {
	case !known:
		return input.Errorf("no cuDNN is known to plan for %s (compute capability %s) without a GPU; measure on the card with --device cuda:0", p.Name, p.Capability())
	case p.DeviceVer/100 == 10 && p.SMs < 16:
		return input.Errorf("cuDNN crashes when it plans for a Blackwell GPU with under 16 SMs, and %s has %d", p.Name, p.SMs)
	case strings.TrimSpace(cudnnVersion) == "9":
		return nil
	case units.CompareVersions(cudnnVersion, firstDeviceless) < 0:
		why = "cannot plan without a GPU, which came in " + firstDeviceless
	case units.CompareVersions(cudnnVersion, s.from) < 0:
		why = fmt.Sprintf("cannot plan for %s without a GPU, which needs %s or later", p.Name, s.from)
	case s.before != "" && units.CompareVersions(cudnnVersion, s.before) >= 0:
		why = fmt.Sprintf("does not support %s, which was dropped in %s", p.Name, s.before)
	default:
		return nil
	}
	return input.Errorf("cuDNN %s %s; use --cudnn %s", cudnnVersion, why, s.try)
}

// SuggestedCuDNN returns a version for which Plannable passes, or "" if there is none.
func (p Profile) SuggestedCuDNN() string { return supports[p.DeviceVer].try }

// CuDNNRange returns the first cuDNN that plans for this card, and the first
// that no longer does. Either is "" where there is none.
func (p Profile) CuDNNRange() (from, before string) {
	return supports[p.DeviceVer].from, supports[p.DeviceVer].before
}
