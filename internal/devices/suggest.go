package devices

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// families tells a card's capability from the words of its name. The first that matches holds.
var families = []struct {
	words     *regexp.Regexp
	deviceVer int
}{
	{wholeWords(`ada|l\d{1,2}[a-z]?|40[5-9]0[a-z]*|3050 a`), 890},
	{wholeWords(`pro ?\d{3,4}d?|50[5-9]0[a-z]*`), 1200},
	{wholeWords(`g?b300`), 1030},
	{wholeWords(`g?b[12]00`), 1000},
	{wholeWords(`gb10`), 1210},
	{wholeWords(`g?h(20|[128]00)`), 900},
	{wholeWords(`a(30|[18]00)x?`), 800},
	{wholeWords(`a(2|10[gm]?|16|40|[45]00|\d[05]00)|30[5-9]0[a-z]*|2050`), 860},
	{wholeWords(`v100s?|gv100|titan v`), 700},
	{wholeWords(`g?p100`), 600},
	{wholeWords(`p40?|p\d000|(gtx)?10[5-8]0[a-z]*|titan xp`), 610},
	{wholeWords(`t4g?|t\d{1,2}00|(gtx)?16[3-6]0[a-z]*|20[6-8]0[a-z]*|quadro [3-8]000`), 750},
}

func wholeWords(pattern string) *regexp.Regexp { return regexp.MustCompile(`\b(` + pattern + `)\b`) }

var (
	laptopPart     = wholeWords(`laptop|mobile|notebook|max ?q|\d0[5-9]0(ti)?m`)
	digitRun       = regexp.MustCompile(`\d+`)
	letterOForZero = regexp.MustCompile(`\d[0-9o]+\b`)
)

// unknownCard returns the error for a name that is no card's. It suggests only cards of the same model
// number and architecture, since a name that is merely spelled alike (T4 for L4) plans quite differently.
func unknownCard(name string) error {
	s := spellingOf(name)
	words := letterOForZero.ReplaceAllStringFunc(strings.Join(s.words, " "), func(digits string) string {
		return strings.ReplaceAll(digits, "o", "0")
	})
	unknown := fmt.Sprintf("unknown device %q", phrase.Clip(name))
	a, known := familyOf(words)
	if !known {
		return usererr.Errorf("%s; name a card that `convcliff devices` lists, a profile's file or cuda:0, "+
			"or give a compute capability and a size, as in sm86-12gb", unknown)
	}
	example := fmt.Sprintf("sm%d-%sgb", a.DeviceVer/10, cmp.Or(s.sizeGB, "8"))
	describeIt := fmt.Sprintf("give its compute capability, which by its name is %s (%s), and its size, as in %s",
		a.Capability(), a.Name, example)
	if laptopPart.MatchString(words) {
		return usererr.Errorf("%s; a laptop part has other memory and SMs than the desktop card, so %s",
			unknown, describeIt)
	}
	relatives := relativesOf(words, a)
	if relatives == nil {
		return usererr.Errorf("%s; %s", unknown, describeIt)
	}
	nearest := usererr.Nearest(name, relatives)
	if nearest != "" {
		relatives = []string{nearest}
	}
	choices := strings.Join(relatives, `" or "`)
	return usererr.Errorf(`%s; did you mean "%s"? For another card, %s`, unknown, choices, describeIt)
}

func familyOf(words string) (Architecture, bool) {
	for _, family := range families {
		if family.words.MatchString(words) {
			return architectureOf(family.deviceVer), true
		}
	}
	return Architecture{}, false
}

// relativesOf names the cards of an architecture whose model number is among the words.
func relativesOf(words string, a Architecture) []string {
	numbers := digitRun.FindAllString(words, -1)
	var names []string
	for _, p := range All() {
		if p.DeviceVer == a.DeviceVer && slices.Contains(numbers, digitRun.FindString(p.Name)) {
			names = append(names, p.Name)
		}
	}
	return names
}
