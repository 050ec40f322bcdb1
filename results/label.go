package results

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/internal/phrase"
)

// A Label is the name that a spec, a CSV or a model gives a layer. Where several layers are one case, it holds all
// their names: "down.0.conv, up.3.conv".
type Label string

// LabelOf returns the label of layers that are one case. It leaves out names that repeat or are empty.
func LabelOf[T ~string](names ...T) Label {
	var distinct phrase.Tally
	for _, name := range names {
		distinct.Add(string(name))
	}
	return Label(strings.Join(distinct.Texts, filter.NameSeparator))
}

// Short spells the label for a table or a chart: "down.0.conv and 11 more".
func (l Label) Short() string {
	const most = 60
	text := phrase.Printable(string(l))
	first, rest, several := strings.Cut(text, filter.NameSeparator)
	if len([]rune(text)) <= most {
		return text
	}
	if letters := []rune(first); len(letters) > most { // A module's path is told from others by both its ends.
		first = string(letters[:most/3]) + "…" + string(letters[len(letters)-most*2/3:])
	}
	if several {
		return fmt.Sprintf("%s and %d more", first, 1+strings.Count(rest, filter.NameSeparator))
	}
	return first
}

// Before puts the label, if there is one, before a description of its case.
func (l Label) Before(description string) string {
	if l == "" {
		return description
	}
	return l.Short() + ": " + description
}

// UnmarshalJSON also takes a number, which is how pandas saves the name "0" of a layer in an nn.Sequential.
func (l *Label) UnmarshalJSON(text []byte) error {
	if text[0] == '-' || text[0] >= '0' && text[0] <= '9' {
		*l = Label(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(l))
}
