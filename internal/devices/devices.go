// Package devices describes GPUs to cuDNN and to the memory ledger: built-in
// profiles, users' own files, and which cuDNN can plan for which card.
package devices

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
)

// Default names the profile that is assumed when none is named and no GPU is present.
const Default = "a100-80gb"

// Profile describes one model of GPU. Load, All and FromCuDNN make valid ones.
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
	// ContextBytes is the part of TotalBytes that a process's CUDA context takes.
	ContextBytes int64
	// TotalSource and ContextSource say how the two sizes are known.
	TotalSource, ContextSource string
	// Path is the file that it was loaded from, or "".
	Path string

	cudnn string
}

// CuDNNJSON returns the value of CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION. The caller owns it.
func (p Profile) CuDNNJSON() []byte { return []byte(p.cudnn) }

// Capability spells the compute capability: "8.6".
func (p Profile) Capability() string {
	return fmt.Sprintf("%d.%d", p.DeviceVer/100, p.DeviceVer%100/10)
}

//go:embed profiles/*.json
var embedded embed.FS

var builtIn = sync.OnceValue(func() []Profile {
	var all []Profile
	paths, _ := fs.Glob(embedded, "profiles/*.json")
	for _, path := range paths {
		data, _ := embedded.ReadFile(path)
		p, err := parse(data)
		if err != nil {
			panic(fmt.Sprintf("built-in %s: %v", path, err))
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b Profile) int {
		return cmp.Or(cmp.Compare(a.DeviceVer, b.DeviceVer), cmp.Compare(a.TotalBytes, b.TotalBytes))
	})
	return all
})

// All returns the built-in profiles by compute capability, then by memory.
func All() []Profile { return slices.Clone(builtIn()) }

// aliases gives the profile for each other name, both as squeeze spells them.
var aliases = map[string]string{
	"a100": "a10080", "h100": "h10080", "h100sxm": "h10080", "h100sxm5": "h10080", "a10080gbpcie": "a10080", "a100pcie40": "a10040",
	"v100": "v10032",
	"3090": "rtx3090", "4090": "rtx4090", "5090": "rtx5090",
}

var (
	notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)
	gigabytes       = regexp.MustCompile(`^([ahv]100\w*\d)g(?:i?b)?$`)
)

// slug turns "NVIDIA GeForce RTX 4090" into "rtx-4090".
func slug(name string) string {
	words := strings.Fields(notAlphanumeric.ReplaceAllString(strings.ToLower(name), " "))
	return strings.Join(slices.DeleteFunc(words, func(word string) bool {
		return word == "nvidia" || word == "geforce" || word == "tesla"
	}), "-")
}

// squeeze gives one spelling for "A100 80GB", "a100_80g" and "a100-80".
func squeeze(name string) string {
	return gigabytes.ReplaceAllString(strings.ReplaceAll(slug(name), "-", ""), "$1")
}

// Load returns a built-in profile by its name, an alias or the card's own
// name, or else reads a file. A built-in name wins over a file of that name.
// What is neither, and a file that is not valid, are bad input.
func Load(nameOrPath string) (Profile, error) {
	if !strings.ContainsRune(nameOrPath, '/') && !strings.EqualFold(filepath.Ext(nameOrPath), ".json") {
		word := squeeze(nameOrPath)
		var names []string
		for _, p := range builtIn() {
			if squeeze(p.Name) == cmp.Or(aliases[word], word) || squeeze(p.GPU) == word {
				return p, nil
			}
			names = append(names, p.Name)
		}
		if _, err := os.Stat(nameOrPath); err != nil {
			return Profile{}, input.Unknown("device", nameOrPath, names)
		}
	}
	path := input.ExpandHome(nameOrPath)
	data, err := input.ReadFile(path, units.MiB)
	if err != nil {
		return Profile{}, err
	}
	p, err := parse(data)
	if err != nil {
		return Profile{}, input.Errorf("%s: %w", path, err)
	}
	p.Path = path
	return p.named(), nil
}

// NameOf returns the name for a live card, given the name and total that CUDA
// reports: a built-in profile's if the card is of that model and within 5% of
// its memory, else the card's own name in the same style, such as "rtx-a6000".
// Slices (MIG) and variants with other SM counts keep names of their own.
func NameOf(gpu string, totalBytes int64) string {
	for _, p := range builtIn() {
		if model(gpu, p) == model(p.GPU, p) && max(totalBytes-p.TotalBytes, p.TotalBytes-totalBytes) <= p.TotalBytes/20 {
			return p.Name
		}
	}
	name := cmp.Or(slug(gpu), "gpu")
	if slices.ContainsFunc(builtIn(), func(p Profile) bool { return squeeze(p.Name) == cmp.Or(aliases[squeeze(name)], squeeze(name)) }) {
		name += fmt.Sprintf("-%dmib", totalBytes/units.MiB)
	}
	return name
}

var packaging = regexp.MustCompile(`^(sxm\d*|\d+gb|hbm\d\w?)$`)

// model drops the words of a card's name that tell only its board and memory.
func model(gpu string, p Profile) string {
	return strings.Join(slices.DeleteFunc(strings.Split(slug(gpu), "-"), func(word string) bool {
		// The H100's PCIe board has fewer SMs; the V100's and A100's do not.
		return packaging.MatchString(word) || word == "pcie" && p.DeviceVer < 900
	}), "-")
}
