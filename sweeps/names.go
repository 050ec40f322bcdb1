package sweeps

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// nameKey is the key of the setting that holds an entry's name. It is no key of a case or a target.
const nameKey = "name"

// nameHeadings are the keys and columns that name a case. Of several, the first in this list counts.
var nameHeadings = []string{"name", "layer", "module", "label"}

// isLabel reports whether a key or a column only describes a case to its reader.
func isLabel(heading string) bool {
	word := strings.TrimSuffix(usererr.Fold(heading), "s")
	return slices.Contains(nameHeadings, word) ||
		slices.Contains([]string{"#", "id", "comment", "note", "remark", "description"}, word)
}

// namePlace returns which of some headings names the case, or -1 if none does.
func namePlace(headings []string) int {
	for _, want := range append(slices.Clip(nameHeadings), "names") {
		if i := slices.IndexFunc(headings, func(heading string) bool { return usererr.Fold(heading) == want }); i >= 0 {
			return i
		}
	}
	return -1
}

// nameSetting keeps a name as it was written, but on one line.
func nameSetting(text string) *setting {
	return &setting{key: nameKey, values: []string{strings.Join(strings.Fields(text), " ")}}
}

func (e entry) name() results.Label {
	if one := e.settings.find(nameKey); one != nil {
		return results.Label(one.values[0])
	}
	return ""
}

// A namedRange is the cases of one named entry, from the index first up to end.
type namedRange struct {
	first, end int
	name       results.Label
}

// nameAt returns the name of the sweep's case with that index, or "".
func (s *Sweep) nameAt(index int) results.Label {
	i, _ := slices.BinarySearchFunc(s.names, index, func(r namedRange, index int) int { return r.end - 1 - index })
	if i == len(s.names) || index < s.names[i].first {
		return ""
	}
	return s.names[i].name
}
