package devices

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// capabilityAndSize matches "sm86-12gb", "sm_86-11.6gib-28sms" and "8.6:12gib:28". It also matches
// a capability with anything else after it, so that the error can say what is amiss.
var capabilityAndSize = regexp.MustCompile(`^(?:sm[_ -]?(\d{1,2})\.?(\d)[af]?|(\d{1,2})\.(\d))(?:[-:_ ]+(.*))?$`)

var sizeAndSMs = regexp.MustCompile(`^([\d.]+ ?[mgt](?:i?b)?)(?:[-:_ ]+(\d{1,9}) ?(?:sms?)?)?$`)

const (
	gigabyte = 1_000_000_000
	mostSMs  = 1024
)

// fromCapability makes the profile of a card that the user gave by its capability and size, and
// perhaps its SM count. The parts are the match of capabilityAndSize.
func fromCapability(text string, parts []string) (Profile, error) {
	bad := func(format string, args ...any) (Profile, error) {
		return Profile{}, usererr.Errorf("%q: %s", phrase.Clip(text), fmt.Sprintf(format, args...))
	}
	sm, _ := strconv.Atoi(strings.Join(parts[1:5], "")) // Only digits match.
	a := architectureOf(10 * sm)
	if a.Typical == "" {
		return bad("no cuDNN is known to plan for compute capability %s without a GPU (choose from %s)",
			a.Capability(), strings.Join(plannableCapabilities(), ", "))
	}
	rest := sizeAndSMs.FindStringSubmatch(parts[5])
	if rest == nil {
		return bad("after the capability give a size, and the SM count if you know it, "+
			"as in sm%d-12gb or sm%[1]d-11906mib-28sms", sm)
	}
	size, err := units.ParseBytes(rest[1])
	if err != nil {
		return bad("%v", err)
	}
	if size < units.GiB || size > 4096*units.GiB {
		return bad("the size must be from 1GiB to 4TiB")
	}

	// The name is all that a record keeps, so the profile is made of only what the name spells.
	f := cardNamed(a.Typical).figures
	wholeGB := size%gigabyte == 0 && strings.HasSuffix(rest[1], "gb")
	f.totalBytes = size / units.MiB * units.MiB
	name := fmt.Sprintf("sm%d-%dmib", sm, size/units.MiB)
	if wholeGB {
		f.totalBytes = size
		name = fmt.Sprintf("sm%d-%dgb", sm, size/gigabyte)
	}
	borrowed := fmt.Sprintf("%d SMs, L2 cache and clocks", f.sms)
	if rest[2] != "" {
		f.sms, _ = strconv.Atoi(rest[2])
		name += fmt.Sprintf("-%dsms", f.sms)
		borrowed = "L2 cache and clocks"
	}
	if f.sms < 1 || f.sms > mostSMs {
		return bad("the SM count must be from 1 to %d", mostSMs)
	}

	p, err := f.profile(name, fmt.Sprintf("NVIDIA %s GPU", a.Name))
	if err != nil {
		return bad("%v", err)
	}
	if p.ContextBytes >= p.TotalBytes {
		return bad("the CUDA context of %d SMs would take all of that memory", f.sms)
	}
	p.TotalSource = "the device's name"
	p.assume("%s is assumed to have the %s of %s", name, borrowed, a.Typical)
	if wholeGB {
		p.approximateTotal("GB are read as decimal; give the total that PyTorch reports in MiB or GiB to be exact")
	}
	return p, nil
}

func plannableCapabilities() []string {
	plannable := each.Keep(architectures, func(a Architecture) bool { return a.Typical != "" })
	return each.Map(plannable, Architecture.Capability)
}
