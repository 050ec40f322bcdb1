// Package plain undoes what terminals, loggers, launchers and editors do to text, so that
// the readers of layers and of errors can match it with simple patterns.
package plain

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// logPrefixes are what launchers, containers, loggers and quoting put before each line.
var logPrefixes = strings.Join([]string{
	`\[(?:rank|default)?\s*\d+\]:`, `\d+: `, `\(\w[^()]* pid=\d+[^()]*\)`, `[\w.-]+ +\| `, `>`, `E {3}`,
	`\[?(?:[IWEF]\d{4} |\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d-\d\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: -| \|)?`,
	`\[?(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b\]?(?::| -| \|)?`, `\[[\w.]+:\d+\]`, `std(?:out|err) [FP] `,
}, "|")

var (
	escapes = strings.NewReplacer(`\\n`, "\n", `\n`, "\n", `\r`, "\n", `\t`, " ", `\"`, `"`, `\'`, `'`,
		`\x1b`, "\x1b", `\033`, "\x1b", "&nbsp;", " ", "<br>", "\n")
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	codePoints = regexp.MustCompile(`\\u[0-9a-fA-F]{4}`)
	colours    = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	// An error may be pasted as a comment, so there the comment's mark is a prefix too.
	errorPrefix = regexp.MustCompile(`^(?:\s*(?:#+|//|` + logPrefixes + `))+`)
	codePrefix  = regexp.MustCompile(`^(?:\s*(?:\.\.\.:? |In \[\d+\]:|%time(?:it)? |` + logPrefixes + `))+`)
)

// Log returns the lines of a log or a report without escapes, colours, prefixes or comment marks.
func Log(text string) string { return plainLines(unescape(text), errorPrefix) }

// Code returns lines of code without colours, prefixes or a shell's prompts.
func Code(text string) string { return plainLines(text, codePrefix) }

// unescape undoes the escapes of a log that was saved as JSON or HTML.
func unescape(text string) string {
	return codePoints.ReplaceAllStringFunc(escapes.Replace(text), func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:], 16, 16) // The pattern admits only that.
		return string(rune(code))
	})
}

// plainLines returns text with no colours, no prefixes and nothing that does not show. Each line ends with "\n".
func plainLines(text string, prefix *regexp.Regexp) string {
	if strings.Contains(text, "\x1b") {
		text = colours.ReplaceAllString(text, "")
	}
	var b strings.Builder
	b.Grow(len(text))
	for line := range strings.Lines(lineEnds.Replace(text)) {
		line = strings.Map(plainRune, strings.TrimSuffix(line, "\n"))
		b.WriteString(line[len(prefix.FindString(line)):])
		b.WriteByte('\n')
	}
	return b.String()
}

// plainRune undoes what editors and terminals do to a character. It returns -1 to drop one.
func plainRune(r rune) rune {
	const boxDrawing = 0x25 // The frames that rich draws round a traceback.
	switch {
	case r >= ' ' && r <= '~':
		return r
	case unicode.IsSpace(r) || r>>8 == boxDrawing:
		return ' '
	case r == '‘' || r == '’':
		return '\''
	case r == '“' || r == '”':
		return '"'
	case !unicode.IsGraphic(r):
		return -1
	}
	return r
}

// Compact returns plain lines in lower case with no white space at all, so that a line which was wrapped
// anywhere, even inside a number, is whole again. The marks that underline a traceback's code go too.
func Compact(lines string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '\n' || r == '^' || r == '~' {
			return -1
		}
		return unicode.ToLower(r)
	}, lines)
}
