package phrase

import (
	"strings"
	"unicode"
)

// Clip shortens a user's text so that an error can quote it.
func Clip(text string) string {
	const most = 80
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// Printable replaces what could move a terminal's cursor, break a line or
// reorder text with a space. Text from a file passes through it before it is shown.
func Printable(text string) string {
	plain := 0
	for plain < len(text) && ' ' <= text[plain] && text[plain] <= '~' {
		plain++
	}
	if plain == len(text) { // Nearly all text is, and this is several times as quick.
		return text
	}
	return strings.Map(func(r rune) rune {
		movesText := unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		if movesText || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, text)
}
