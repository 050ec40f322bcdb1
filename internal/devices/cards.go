package devices

import (
	"cmp"
	_ "embed" // for cards.csv
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/units"
)

// cardsCSV has a row for each built-in card. other_names are separated by "|", size_gb is the size on the box, and
// memory_mhz is converted to CUDA's rate. total_approximate is "yes" for a total that was worked out from a similar
// card, and an empty context is estimated. A source "on GitHub" is a program's output whose address was not kept.
//
//go:embed cards.csv
var cardsCSV string

// figures are the numbers that tell one card from another. Its architecture gives the rest.
type figures struct {
	deviceVer, sms, l2KiB, smMHz, memoryMHz int
	totalBytes                              int64
}

// A card is a row of cards.csv.
type card struct {
	profile    Profile
	figures    figures
	otherNames []string
	sizeGB     int // as on the box
}

var builtIn = sync.OnceValue(func() []card {
	rows, err := csv.NewReader(strings.NewReader(cardsCSV)).ReadAll()
	if err != nil {
		panic(fmt.Sprint("cards.csv: ", err))
	}
	var cards []card
	for _, row := range rows[1:] {
		cells := map[string]string{}
		for i, column := range rows[0] {
			cells[column] = row[i]
		}
		c, err := readCard(cells)
		if err != nil {
			panic(fmt.Sprintf("cards.csv: %s: %v", cells["name"], err))
		}
		cards = append(cards, c)
	}
	return cards
})

// All returns the built-in profiles in order of compute capability.
func All() []Profile {
	return each.Map(builtIn(), func(c card) Profile { return c.profile })
}

// BuiltIn returns the built-in profile whose Name is exactly this.
func BuiltIn(name string) (Profile, bool) {
	c := cardNamed(name)
	return cmp.Or(c, &card{}).profile, c != nil
}

// cardNamed returns the card of a name, or nil.
func cardNamed(name string) *card {
	return each.Find(builtIn(), func(c card) bool { return c.profile.Name == name })
}

func readCard(cells map[string]string) (card, error) {
	var faults []error
	whole := func(text string) int {
		n, err := strconv.Atoi(text)
		faults = append(faults, err)
		return n
	}
	size := func(text string) int64 {
		n, err := units.ParseBytes(text)
		faults = append(faults, err)
		return n
	}
	f := figures{
		deviceVer:  10 * whole(strings.ReplaceAll(cells["capability"], ".", "")),
		sms:        whole(cells["sms"]),
		l2KiB:      whole(cells["l2_kib"]),
		smMHz:      whole(cells["sm_mhz"]),
		memoryMHz:  whole(cells["memory_mhz"]),
		totalBytes: size(cells["total"]),
	}
	p, err := f.profile(cells["name"], cells["gpu"])
	faults = append(faults, err)
	p.TotalSource, p.FiguresSource = cells["total_source"], cells["figures_source"]
	if cells["total_approximate"] == "yes" {
		p.approximateTotal(cells["total_source"])
	}
	if cells["context"] != "" {
		p.ContextBytes, p.ContextSource = size(cells["context"]), cells["context_source"]
	}
	c := card{profile: p, figures: f, sizeGB: whole(cells["size_gb"])}
	if cells["other_names"] != "" {
		c.otherNames = strings.Split(cells["other_names"], "|")
	}
	return c, errors.Join(faults...)
}

// profile describes the card, with the context that is usual for such a one.
func (f figures) profile(name, gpu string) (Profile, error) {
	a := architectureOf(f.deviceVer)
	description, _ := json.Marshal(map[string]any{ // Strings and numbers always encode.
		"deviceName":                   gpu,
		"deviceVer":                    f.deviceVer,
		"multiProcessorCount":          f.sms,
		"totalGlobalMem":               f.totalBytes,
		"maxSharedMemoryPerBlockOptin": a.SharedMemoryKiB * units.KiB,
		"l2CacheSize":                  f.l2KiB * units.KiB,
		"smClockRateKHz":               f.smMHz * 1000,
		"memClockRateKHz":              f.memoryMHz * 1000,
	})
	p, err := describe(description)
	p.Name = name
	p.ContextBytes, p.ContextSource = usualContext(a, f.sms)
	return p, err
}

// usualContext stands in for a context that nobody measured. The five measured on cards with at most
// 1536 threads per SM lie within 3 MiB of a line over the threads that the card holds. Of the larger
// chips only the A100's is known.
func usualContext(a Architecture, sms int) (bytes int64, source string) {
	if a.ThreadsPerSM > 1536 {
		return assumedContext, assumedContextSource
	}
	const fixedBytes, bytesPerThread = 42 * units.MiB, 2250
	estimate := fixedBytes + int64(sms*a.ThreadsPerSM)*bytesPerThread
	return estimate / units.MiB * units.MiB, "estimated from the SM count and the five cards that CloudGPUFit measured"
}
