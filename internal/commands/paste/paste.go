// Package paste reads what users copy from a terminal or a log: PyTorch's
// out-of-memory messages, a printed layer, and the ConvolutionParams block.
//
// No result holds text from the paste: only numbers, and names of this
// package's own. So a paste cannot reach a script, a shell line or a report.
package paste

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	escapes = strings.NewReplacer(`\\n`, "\n", `\n`, "\n", `\r`, "\n", `\t`, " ", `\"`, `"`, `\'`, `'`,
		`\x1b`, "\x1b", `\033`, "\x1b", "&nbsp;", " ", "<br>", "\n", "\r", "\n")
	codePoints = regexp.MustCompile(`\\u[0-9a-fA-F]{4}`)
	colours    = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	// What launchers, containers, loggers and quoting put before each line.
	linePrefix = regexp.MustCompile(`^(?:\s*(?:` + strings.Join([]string{
		`\[(?:rank|default)?\s*\d+\]:`, `\d+: `, `\(\w[^()]* pid=\d+[^()]*\)`, `[\w.-]+ +\| `, `#+`, `//`, `>`, `E {3}`,
		`\[?(?:[IWEF]\d{4} |\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d-\d\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: -| \|)?`,
		`\[?(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b\]?(?::| -| \|)?`, `\[[\w.]+:\d+\]`, `std(?:out|err) [FP] `,
	}, "|") + `))+`)
)

// squeeze returns text in lower case with no log prefixes and no white space at
// all, so that a line which was wrapped anywhere, even inside a number, is whole again.
func squeeze(text string) string {
	text = codePoints.ReplaceAllStringFunc(escapes.Replace(text), func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:], 16, 16) // The pattern admits only that.
		return string(rune(code))
	})
	if strings.Contains(text, "\x1b") {
		text = colours.ReplaceAllString(text, "")
	}
	var b strings.Builder
	b.Grow(len(text))
	for line := range strings.Lines(text) {
		for _, r := range line[len(linePrefix.FindString(line)):] {
			const boxDrawing = 0x25 // The frames that rich draws round a traceback.
			if unicode.IsGraphic(r) && !unicode.IsSpace(r) && r>>8 != boxDrawing {
				b.WriteRune(unicode.ToLower(r))
			}
		}
	}
	return b.String()
}
