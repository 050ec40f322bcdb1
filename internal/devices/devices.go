// Package devices describes GPUs to cuDNN and to the memory ledger: built-in cards, cards given
// by a capability and a size, users' own files, and which cuDNN can plan for which card.
//
// [Load] turns a name or a file into a [Profile], and [FromCuDNN] does so for a real card's description. The built-in
// cards are the rows of cards.csv, completed from their architecture's row in architectures.go.
package devices

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Default names the profile that is assumed when none is named and no GPU is present.
const Default = "a100-80gb"

// Profile describes one model of GPU. Load, All and FromCuDNN make valid ones. Profiles compare with ==.
type Profile struct {
	// Name is how records and flags name it, such as "a100-80gb".
	Name string
	// GPU is the name that CUDA reports, such as "NVIDIA A100-SXM4-80GB".
	GPU string
	// DeviceVer is the compute capability as cuDNN spells it: 860 for 8.6.
	DeviceVer int
	// SMs is the number of multiprocessors.
	SMs int
	// TotalBytes is the total that CUDA reports, which is below the advertised size.
	TotalBytes int64
	// TotalApproximate is set where TotalBytes was worked out, and not read from such a card.
	TotalApproximate bool
	// ContextBytes is the part of TotalBytes that a process's CUDA context takes.
	ContextBytes int64
	// TotalSource and ContextSource say how the two sizes are known.
	TotalSource, ContextSource string
	// FiguresSource says how a built-in card's SMs, L2 cache and clocks are known.
	FiguresSource string
	// Path is the file that it was loaded from, or "".
	Path string

	cudnn       string
	assumptions string // Each ends in a newline.
}

// CuDNNJSON returns the value of CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION. The caller owns it.
func (p Profile) CuDNNJSON() []byte { return []byte(p.cudnn) }

// Capability spells the compute capability: "8.6".
func (p Profile) Capability() string { return p.Architecture().Capability() }

// Assumptions returns a warning for each figure that stands in for the card's own: an approximate
// total, or another card's SMs. A file has none. The context is left to ContextSource, since
// nearly every card's is estimated.
func (p Profile) Assumptions() []string {
	return slices.Collect(strings.FieldsFuncSeq(p.assumptions, func(r rune) bool { return r == '\n' }))
}

func (p *Profile) assume(format string, args ...any) {
	p.assumptions += fmt.Sprintf(format, args...) + "\n"
}

// approximateTotal marks the total as worked out, and says how.
func (p *Profile) approximateTotal(how string) {
	p.TotalApproximate, p.TotalSource = true, "approximate: "+how
	p.assume("the memory of %s, %s, is %s", p.Name, units.Bytes(p.TotalBytes), p.TotalSource)
}

// Load returns a built-in card or slice by any of its names, or a card given by its capability and size,
// or else reads a file. A name that loads wins over a file of that name. But for a file's, the
// profile's Name loads to the same profile. Every error is bad input.
func Load(nameOrPath string) (Profile, error) {
	if strings.ContainsRune(nameOrPath, '/') || strings.EqualFold(filepath.Ext(nameOrPath), ".json") {
		return loadFile(nameOrPath)
	}
	p, err := loadName(nameOrPath)
	if err == nil {
		return p, nil
	}
	_, noFile := os.Stat(nameOrPath)
	if noFile != nil {
		return Profile{}, err
	}
	return loadFile(nameOrPath)
}

func loadName(name string) (Profile, error) {
	parts := capabilityAndSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(name)))
	if parts != nil {
		return fromCapability(name, parts)
	}
	if parts = sliceName.FindStringSubmatch(strings.TrimSpace(name)); parts != nil {
		return loadSlice(parts)
	}
	switch cards := cardsCalled(name); len(cards) {
	case 0:
		return Profile{}, unknownCard(name)
	case 1:
		return cards[0].profile, nil
	default:
		return Profile{}, usererr.Errorf("%q comes in several sizes; write %s", phrase.Clip(name), joinNames(cards))
	}
}

func loadFile(path string) (Profile, error) {
	path = input.ExpandHome(path)
	data, err := input.ReadFile(path, units.MiB)
	if err != nil {
		return Profile{}, cmp.Or(input.WrongKind(path, input.Profile), err)
	}
	p, err := parse(data)
	if err != nil {
		return Profile{}, cmp.Or(input.WrongKind(path, input.Profile), usererr.Errorf("%s: %w", path, err))
	}
	p.Path = path
	return p.named(), nil
}
