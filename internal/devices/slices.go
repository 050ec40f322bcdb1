package devices

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A slice is one of the parts into which MIG can divide a card.
type slice struct {
	name     string
	sms, mib int
}

// slicesOf holds each card's slices, as public outputs of `nvidia-smi mig -lgip` list them.
// Drivers differ by up to 256 MiB in what they leave a slice.
var slicesOf = map[string][]slice{
	"a100-40gb": {{"1g.5gb", 14, 4864}, {"1g.10gb", 14, 9856}, {"2g.10gb", 28, 9856},
		{"3g.20gb", 42, 19968}, {"4g.20gb", 56, 19968}, {"7g.40gb", 98, 40192}},
	"a100-80gb": {{"1g.10gb", 14, 9728}, {"1g.20gb", 14, 19968}, {"2g.20gb", 28, 19968},
		{"3g.40gb", 42, 40192}, {"4g.40gb", 56, 40192}, {"7g.80gb", 98, 80640}},
	"h100-80gb": {{"1g.10gb", 16, 9984}, {"1g.20gb", 26, 20096}, {"2g.20gb", 32, 20096},
		{"3g.40gb", 60, 40448}, {"4g.40gb", 64, 40448}, {"7g.80gb", 132, 81152}},
	"h100-nvl": {{"1g.12gb", 16, 11008}, {"1g.24gb", 26, 22144}, {"2g.24gb", 32, 22144},
		{"3g.47gb", 60, 47488}, {"4g.47gb", 64, 47488}, {"7g.94gb", 132, 95360}},
}

// sliceName matches "NVIDIA A100 80GB PCIe MIG 1g.10gb", "h100-mig-1g-10gb" and "a100_3g.40gb".
var sliceName = regexp.MustCompile(`(?i)^(.*?)[-_: ]*(?:mig[-_ ]*)?(\d)g[-_. ](\d{1,3})gb(?:\+me)?$`)

// loadSlice returns a slice of a card. The parts are the match of sliceName.
func loadSlice(parts []string) (Profile, error) {
	name := parts[2] + "g." + parts[3] + "gb"
	isIt := func(s slice) bool { return s.name == name }
	lacksIt := func(c card) bool { return !slices.ContainsFunc(slicesOf[c.profile.Name], isIt) }
	cards := slices.DeleteFunc(slices.Clone(cardsCalled(parts[1])), lacksIt)
	if len(cards) == 0 { // "A100" is the 80 GB card, unless the slice is one of the other's.
		cards = slices.DeleteFunc(slices.Clone(cardsByKey()[spellingOf(parts[1]).key()]), lacksIt)
	}
	switch len(cards) {
	case 0:
		return Profile{}, unknownSlice(parts[0], parts[1], parts[3])
	case 1:
		known := slicesOf[cards[0].profile.Name]
		return cards[0].sliced(known[slices.IndexFunc(known, isIt)])
	}
	return Profile{}, usererr.Errorf("%q is a slice of several cards; name %s before it",
		phrase.Clip(parts[0]), joinNames(cards))
}

func unknownSlice(name, cardName, sizeGB string) error {
	unknown := fmt.Sprintf("unknown MIG slice %q", phrase.Clip(name))
	capability := 80
	if cards := cardsCalled(cardName); len(cards) > 0 {
		capability = cards[0].profile.DeviceVer / 10
		names := each.Map(slicesOf[cards[0].profile.Name], func(s slice) string { return s.name })
		if len(names) > 0 {
			return usererr.Errorf("%s; %s has %s", unknown, cards[0].profile.Name, strings.Join(names, ", "))
		}
	}
	return usererr.Errorf(`%s; name an A100 or H100 and its slice, as in "a100-80gb 1g.10gb", `+
		"or give the slice's compute capability and size, as in sm%d-%sgb", unknown, capability, sizeGB)
}

// sliced describes a slice, which has its share of the card's L2 cache: an eighth for each eighth of the memory.
func (c card) sliced(s slice) (Profile, error) {
	f := c.figures
	f.sms, f.totalBytes = s.sms, int64(s.mib)*units.MiB
	eighths := (8*f.totalBytes + c.figures.totalBytes/2) / c.figures.totalBytes
	f.l2KiB = f.l2KiB / 8 * int(eighths)
	p, err := f.profile(c.profile.Name+"-mig-"+slug(s.name), c.profile.GPU+" MIG "+s.name)
	p.TotalSource = "`nvidia-smi mig -lgip` in outputs on GitHub"
	p.FiguresSource = p.TotalSource + "; the clocks and a share of the L2 cache are " + c.profile.Name + "'s"
	return p, err
}
