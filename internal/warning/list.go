package warning

import (
	"encoding/json"
	"fmt"

	"github.com/convcliff/convcliff/internal/each"
)

// A Warning is one warning or doubt.
type Warning struct {
	Code    Code
	Text    string
	IsDoubt bool
}

// New returns a warning whose text is formatted as by fmt.Sprintf.
func New(code Code, format string, args ...any) Warning {
	return Warning{Code: code, Text: fmt.Sprintf(format, args...)}
}

// A List holds distinct warnings and doubts in the order that they came. The zero List is empty.
type List []Warning

// Of returns a list of warnings that need no code.
func Of(texts ...string) (l List) {
	for _, text := range texts {
		l.Join(Warning{Text: text})
	}
	return l
}

// Add appends a warning, formatted as by fmt.Sprintf, unless the list has it.
func (l *List) Add(code Code, format string, args ...any) { l.Join(New(code, format, args...)) }

// AddDoubt is Add for a doubt. Its text must complete "that is in doubt, since …".
func (l *List) AddDoubt(format string, args ...any) {
	l.Join(Warning{Other, fmt.Sprintf(format, args...), true})
}

// Join appends those that the list lacks. It never writes into an array that another List shares.
func (l *List) Join(more ...Warning) { *l = each.WithNew(*l, more...) }

// Texts returns the distinct texts of the warnings that are not doubts. It is never nil.
func (l List) Texts() []string { return l.texts(false) }

// Doubts returns the distinct texts of the doubts. It is never nil.
func (l List) Doubts() []string { return l.texts(true) }

func (l List) texts(ofDoubts bool) []string {
	texts := Set{}
	for _, w := range l {
		if w.IsDoubt == ofDoubts {
			texts.Add(w.Text)
		}
	}
	return texts
}

// Notes are the warnings and doubts of an answer, which embeds them. The zero Notes have none.
type Notes struct {
	Warnings Set `json:"warnings"`
	// Unchecked holds the doubts.
	Unchecked Set `json:"unchecked"`
}

// Take adds a list's warnings and doubts.
func (n *Notes) Take(l List) {
	n.Warnings.Add(l.Texts()...)
	n.Unchecked.Add(l.Doubts()...)
}

// A Set holds distinct texts in the order that they came. Its JSON is a list, and never null.
type Set []string

// Add appends the texts that the set lacks. It never writes into an array that another Set shares.
func (s *Set) Add(texts ...string) { *s = each.WithNew(*s, texts...) }

// MarshalJSON implements [json.Marshaler].
func (s Set) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, s...)) }
