// Package usererr marks the errors that are the user's to mend, such as a bad flag or file, and helps with spelling.
// Any package makes one with [Errorf] or [Unknown]. It may be wrapped on its way up, and the command line asks [IsBad].
package usererr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/convcliff/convcliff/internal/phrase"
)

type badError struct{ error }

func (badError) BadInput() bool  { return true }
func (e badError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for bad usage or input, which the command ends with exit code 2.
func Errorf(format string, args ...any) error {
	return badError{fmt.Errorf(format, args...)}
}

// IsBad reports whether err, or an error that it wraps, is about bad usage or input.
func IsBad(err error) bool {
	var bad interface{ BadInput() bool }
	return errors.As(err, &bad) && bad.BadInput()
}

// Fold gives the spelling under which keys and named values are compared:
// trimmed, in lower case, with underscores for hyphens and inner spaces.
func Fold(word string) string {
	word = strings.ToLower(strings.TrimSpace(word))
	if !strings.ContainsAny(word, "- \t\u00a0") {
		return word
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(word, "-", " ")), "_")
}

// Nearest returns the choice that word most likely misspells, or "" if none is close.
func Nearest(word string, choices []string) string {
	word = Fold(phrase.Clip(word))
	best, least := "", len(word)/3+2
	for _, choice := range choices {
		folded := Fold(choice)
		distance := levenshtein.ComputeDistance(word, folded)
		if len(word) >= 3 && len(folded) >= 3 && (strings.Contains(folded, word) || strings.HasPrefix(word, folded)) {
			distance = min(distance, 2)
		}
		if distance <= 2 && slices.Equal(slices.Sorted(slices.Values([]byte(word))),
			slices.Sorted(slices.Values([]byte(folded)))) {
			distance = 0 // Two letters changed places.
		}
		if distance < least && distance < len(word) {
			best, least = choice, distance
		}
	}
	return best
}

// Unknown returns the error for a word that is none of the choices. It suggests
// the nearest, and lists them all where they are few or none is near.
func Unknown(what, word string, choices []string) error {
	text := fmt.Sprintf("unknown %s %q", what, phrase.Clip(word))
	near := Nearest(word, choices)
	if near != "" {
		text += fmt.Sprintf("; did you mean %q?", near)
	}
	if near == "" || len(choices) <= 6 {
		text += " (choose from " + strings.Join(choices, ", ") + ")"
	}
	return Errorf("%s", text)
}
