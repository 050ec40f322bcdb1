// Package private keeps what is the user's own out of what is meant to be shared.
//
// Every writer of a page, a chart, Markdown, JSON, a record or a timeline passes its text through [Text] or [JSON],
// so no field needs care of its own. They take out the folders of absolute paths, the passwords and queries of URLs,
// and the arguments of the user's code, which [Command] and [Expression] make known for the rest of the process.
// Text for the terminal is left whole.
package private

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strings"
)

// hidden stands for what was taken out.
const hidden = "…"

// Text returns text as it may be shared.
func Text(text string) string { return withoutPaths(known.hide(text, false)) }

// Message is [Text] for words that the user's code chose, as in a traceback. It hides an argument's value
// wherever it stands, even one that is an everyday word.
func Message(text string) string { return withoutPaths(known.hide(text, true)) }

// JSON returns encoded JSON with [Text] applied to each string that is a value. It may return data itself.
func JSON(data []byte) []byte {
	if known.isEmpty() && bytes.IndexByte(data, '/') < 0 && bytes.IndexByte(data, '\\') < 0 {
		return data
	}
	var shared []byte
	copied := 0
	for start := 0; start < len(data); start++ {
		if data[start] != '"' {
			continue
		}
		end := endOfString(data, start)
		if changed := sharedString(data[start:end]); changed != nil && !bytes.HasPrefix(data[end:], []byte(":")) {
			shared, copied = append(append(shared, data[copied:start]...), changed...), end
		}
		start = end - 1
	}
	if shared == nil {
		return data
	}
	return append(shared, data[copied:]...)
}

func endOfString(data []byte, start int) int {
	end := start + 1
	for ; end < len(data) && data[end] != '"'; end++ {
		if data[end] == '\\' {
			end++
		}
	}
	return min(end+1, len(data))
}

// sharedString returns an encoded string as it may be shared, or nil if it needs no change.
func sharedString(encoded []byte) []byte {
	text := string(bytes.Trim(encoded, `"`))
	if bytes.IndexByte(encoded, '\\') >= 0 {
		_ = json.Unmarshal(encoded, &text) // An encoder wrote it.
	}
	shared := Text(text)
	if shared == text {
		return nil
	}
	changed, _ := json.Marshal(shared) // A string always encodes.
	return changed
}

const (
	beforePath = " \t\n\"'`(=:,[{" + hidden
	// A folder's name has no spaces, or is a few plain words, as "My Data (old)" is.
	folder = `(?:[^\s/\\"',;()\[\]]+|[\pL\d_&+-]+(?: [\pL\d_&+()-]+){1,3})`
)

var (
	// folders matches the folders of an absolute path, of this machine or of the one that made a record.
	folders = regexp.MustCompile(`(^|[` + regexp.QuoteMeta(beforePath) + `])` +
		`(?:(?:~\w*|file://|sqlite:///)?(?:/` + folder + `)+/|(?:[A-Za-z]:|\\)(?:[/\\]+` + folder + `)+[/\\]+)`)
	// device matches a path that is the same on every machine.
	device     = regexp.MustCompile(`^\W?/(dev|proc)/$`)
	urlLogin   = regexp.MustCompile(`(://)[^\s/@]+@`)
	urlQueries = regexp.MustCompile(`(://[^\s?]+\?)[^\s"',;)]+`)
)

func withoutPaths(text string) string {
	if !strings.ContainsAny(text, `/\`) {
		return text
	}
	if strings.Contains(text, "://") && strings.ContainsAny(text, "@?") {
		text = urlQueries.ReplaceAllString(urlLogin.ReplaceAllString(text, "$1"), "${1}"+hidden)
	}
	if !mayHavePath(text) { // The expression is too slow for every warning of a million records.
		return text
	}
	if home, err := os.UserHomeDir(); err == nil && strings.Count(home, "/") > 1 {
		text = replaceWord(text, home, func(int, int) string { return "~" }) // Its last folder is the user's name.
	}
	return folders.ReplaceAllStringFunc(text, func(match string) string {
		if device.MatchString(match) {
			return match
		}
		return strings.TrimSuffix(folders.FindStringSubmatch(match)[1], hidden) + hidden + "/"
	})
}

func mayHavePath(text string) bool {
	for i := range len(text) {
		isURL := strings.HasPrefix(text[i:], "//") && !strings.HasPrefix(text[i:], "///")
		if text[i] == '/' && !isURL && (i == 0 || strings.IndexByte(beforePath, text[i-1]) >= 0) {
			return true
		}
	}
	return strings.ContainsAny(text, `\~`)
}
