package devices

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/units"
)

// decoration lists the words of a card's name that do not tell one model from another. Any other word
// does, so that a laptop part, a slice or a variant that we lack never passes for a card that we have.
var decoration = strings.Fields(`
	nvidia geforce tesla rtx tm gpu graphics video card tensor core accelerator superchip grace desktop
	generation turing ampere lovelace hopper blackwell workstation server founders edition fe lhr ecc
	asus colorful evga gainward galax gigabyte inno3d leadtek msi palit pny zotac
	amp aorus dual eagle edge ftw3 gaming oc prime rog solid strix suprim trinity trio tuf twin ultra
	ventus windforce xc xc3 xlr8 x 2x 3x`)

var (
	separators = regexp.MustCompile(`[^\pL\pN]+`)
	memoryKind = regexp.MustCompile(`\b(gddr\dx?|hbm\d?e?|\d+ ?bit)\b`)
	slotKind   = regexp.MustCompile(`\bpci ?e(xpress)?( \d 0)?( x\d+)?\b`)
	sizeWord   = regexp.MustCompile(`\b(\d+) ?g(?:i?b)?\b`)
)

// A spelling is a card's name taken apart. "NVIDIA A100 80GB PCIe" has the words a100 and pcie, and the size 80.
type spelling struct {
	words  []string
	sizeGB string // "" if the name gives none
}

func spellingOf(name string) spelling {
	var s spelling
	text := separators.ReplaceAllString(strings.ToLower(name), " ")
	text = memoryKind.ReplaceAllString(text, "")
	text = slotKind.ReplaceAllString(text, "pcie")
	size := sizeWord.FindStringSubmatchIndex(text)
	if size != nil {
		s.sizeGB = text[size[2]:size[3]]
		text = text[:size[0]] + text[size[1]:]
	}
	for word := range strings.FieldsSeq(text) {
		if !slices.Contains(decoration, word) {
			s.words = append(s.words, strings.TrimPrefix(word, "rtx"))
		}
	}
	return s
}

// model joins the words, so that "4070 Ti" and "4070ti" are one.
func (s spelling) model() string { return strings.Join(s.words, "") }

// key joins the model and the size.
func (s spelling) key() string {
	if s.sizeGB == "" {
		return s.model()
	}
	return s.model() + s.sizeGB + "gb"
}

// ownNames returns the names that the table gives to this card by choice, unlike CUDA's name for it.
func (c card) ownNames() []string { return append([]string{c.profile.Name}, c.otherNames...) }

// keys returns the key of every name that could mean this card.
func (c card) keys() []string {
	var keys, models []string
	for _, name := range append(c.ownNames(), c.profile.GPU) {
		s := spellingOf(name)
		keys = append(keys, s.key(), spellingOf(strings.ReplaceAll(slug(name), "-", "")).key())
		models = append(models, s.model())
	}
	// From Hopper on, a data-centre card's PCIe board has other SMs or clocks, and a row of its own.
	if c.profile.DeviceVer < 900 || c.profile.DeviceVer >= 1200 {
		models = append(models, models[0]+"pcie")
	}
	for _, model := range models {
		keys = append(keys, model)
		for _, unit := range []string{"", "g", "gb", "gib"} {
			keys = append(keys, fmt.Sprint(model, c.sizeGB)+unit)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

var cardsByKey = sync.OnceValue(func() map[string][]card {
	byKey := map[string][]card{}
	for _, c := range builtIn() {
		for _, key := range c.keys() {
			byKey[key] = append(byKey[key], c)
		}
	}
	return byKey
})

// cardsCalled returns the cards that a name may mean. Of several sizes it returns all,
// unless the table gives the name to one: "a100" is the 80 GB card.
func cardsCalled(name string) []card {
	key := spellingOf(name).key()
	owners := each.Keep(cardsByKey()[key], func(c card) bool {
		return slices.ContainsFunc(c.ownNames(), func(own string) bool { return spellingOf(own).key() == key })
	})
	if owners != nil {
		return owners
	}
	return cardsByKey()[key]
}

func joinNames(cards []card) string {
	return strings.Join(each.Map(cards, func(c card) string { return c.profile.Name }), " or ")
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// slug turns "NVIDIA GeForce RTX 4090" into "rtx-4090".
func slug(name string) string {
	words := strings.Fields(notAlphanumeric.ReplaceAllString(strings.ToLower(name), " "))
	return strings.Join(slices.DeleteFunc(words, func(word string) bool {
		return word == "nvidia" || word == "geforce" || word == "tesla"
	}), "-")
}

// NameOf returns the name for a live card, given the name and total that CUDA reports: a built-in
// profile's if the card is of that model and within 5% of its memory, or is a known slice (MIG). Any
// other gets its own name in the same style, such as "rtx-3050", which Load takes for no other card.
func NameOf(gpu string, totalBytes int64) string {
	if parts := sliceName.FindStringSubmatch(gpu); parts != nil {
		if p, err := loadSlice(parts); err == nil {
			return p.Name
		}
	}
	for _, c := range cardsByKey()[spellingOf(gpu).model()] {
		p := c.profile
		if units.Distance(totalBytes, p.TotalBytes) <= p.TotalBytes/20 {
			return p.Name
		}
	}
	name := cmp.Or(slug(gpu), "gpu")
	if cardsCalled(name) != nil {
		name += fmt.Sprintf("-%dmib", totalBytes/units.MiB)
	}
	return name
}

// Called reports whether a live card answers to a name: its profile's, or its own in the same style,
// which is what records have that were made before the card was built in.
func (p Profile) Called(name string) bool { return name == p.Name || name == slug(p.GPU) }
