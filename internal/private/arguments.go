package private

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// arguments holds what the user gave to their own code. It belongs to the process, as its command line does.
type arguments struct {
	mu sync.RWMutex
	// lines are hidden whole, and values wherever they turn up again. Both have the longest first.
	lines  []line
	values []value
}

type line struct{ typed, shared string }

type value struct {
	text string
	// isEveryday marks a value such as "train", "fp16" or "UNet3D", which a report may well hold for reasons of
	// its own. It is hidden only where it is part of a file's name or a URL, or is quoted.
	isEveryday bool
}

var known arguments

var (
	shellWord = regexp.MustCompile(`(?:'[^']*'|\\.|[^\s'\\])+`)
	flagName  = regexp.MustCompile(`^(--[A-Za-z][\w.-]*|-[A-Za-z])(=|$)`)
	launcher  = regexp.MustCompile(`(^|/)(python[\d.]*|torchrun|accelerate|deepspeed)$|^-m$`)
	literal   = regexp.MustCompile(`'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"`)

	secretName = regexp.MustCompile(`(?i)(token|secret|pass|password|passwd|pwd|key|auth|credentials?)\W*$`)
	everyday   = regexp.MustCompile(`^([\w.:+-]{1,15}|[\d.,x ]+)$`)
)

// Command makes known the command line of a script, as a shell reads it. From then on, shared text has the
// script and the names of its flags, and none of their values.
func Command(typed string) {
	words := shellWord.FindAllString(typed, -1)
	if len(words) < 2 {
		return
	}
	shared, before := []string{words[0]}, words[0]
	lacksScript := launcher.MatchString(before)
	for _, word := range words[1:] {
		text := strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(word, `'\''`, "\x00"), "'", ""), "\x00", "'")
		flag := flagName.FindString(text)
		switch {
		case lacksScript && (before == "-m" || strings.HasSuffix(text, ".py")):
			lacksScript = false
		case flag == text && flag != "":
		case flag == "" && len(text) > 2 && text[0] == '-' && unicode.IsLetter(rune(text[1])): // -pVALUE
			known.addValue(text[2:], "")
			fallthrough
		default:
			known.addValue(text[len(flag):], cmp.Or(flag, before))
			word = flag + hidden
		}
		shared, before = append(shared, word), text
	}
	known.addLine(typed, strings.Join(shared, " "))
}

// Expression makes known the Python that names a model, such as net.py:Net(64, weights="a.pt").
// Its strings are hidden. Its numbers stay, since they say what the model is.
func Expression(typed string) {
	for _, at := range literal.FindAllStringIndex(typed, -1) {
		known.addValue(typed[at[0]+1:at[1]-1], typed[:at[0]])
	}
	shared := literal.ReplaceAllString(typed, hidden)
	known.addLine(typed, shared)
	known.addLine(strings.ReplaceAll(typed, "'", `'\''`), shared) // As it stands in a command.
}

func (a *arguments) addLine(typed, shared string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if l := (line{typed, shared}); typed != shared && !slices.Contains(a.lines, l) {
		a.lines = append(a.lines, l)
		slices.SortStableFunc(a.lines, func(x, y line) int { return len(y.typed) - len(x.typed) })
	}
}

// addValue notes the value of an argument with a name, and the parts that code may take from it.
func (a *arguments) addValue(text, name string) {
	const shortest, shortestSecret = 3, 6
	if key, rest, found := strings.Cut(text, "="); found { // As Hydra takes them.
		a.addValue(rest, key)
	}
	parts := append(strings.Split(text, ","), text, path.Clean(text), path.Base(text))
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, part := range parts {
		isSecret := secretName.MatchString(name) && len(part) >= shortestSecret
		v := value{part, !isSecret && everyday.MatchString(part)}
		if len(part) >= shortest && !slices.Contains(a.values, v) {
			a.values = append(a.values, v)
		}
	}
	slices.SortStableFunc(a.values, func(x, y value) int { return len(y.text) - len(x.text) })
}

func (a *arguments) isEmpty() bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return len(a.lines) == 0
}

func (a *arguments) hide(text string, everywhere bool) string {
	a.mu.RLock()
	defer a.mu.RUnlock()
	for _, l := range a.lines {
		text = strings.ReplaceAll(text, l.typed, l.shared)
	}
	for _, v := range a.values {
		text = replaceWord(text, v.text, func(start, end int) string {
			if namesCode.MatchString(text[end:]) && v.isEveryday || namesLine.MatchString(text[start:]) ||
				v.isEveryday && !everywhere && !isQuotedOrAFile(text, start, end) {
				return v.text
			}
			return hidden
		})
	}
	return text
}

var (
	// With --mode train, or --config unet.py, the places "train.py:12" and "unet.py:3" stay.
	namesCode = regexp.MustCompile(`^[\w./-]*\.py\b`)
	namesLine = regexp.MustCompile(`^[\w-]+\.py:\d`)
	dataFile  = regexp.MustCompile(`^[\w.-]*\.(pth?|ckpt|safetensors|bin|onnx|pkl|pickle|np[yz]|h5|nii|gz|zip|tar|` +
		`jsonl?|csv|tsv|txt|log|ya?ml|toml|db|sqlite|png|jpe?g|tiff?|mp4|html)\b`)
	listStart = regexp.MustCompile(`[a-z]: (\S+(, | and ))*$`)
)

// isQuotedOrAFile reports whether text[start:end] is in quotes, in a path, or an item of a list after a colon.
func isQuotedOrAFile(text string, start, end int) bool {
	before, after := text[:start], text[end:]
	restOfWord, _, _ := strings.Cut(after, " ")
	isItem := after == "" || after == "." || strings.HasPrefix(after, ", ") || strings.HasPrefix(after, " and ")
	return strings.Contains(before[strings.LastIndexAny(before, " \n")+1:]+restOfWord, "/") ||
		dataFile.MatchString(text[start:]) ||
		strings.HasSuffix(before, "'") && strings.HasPrefix(after, "'") ||
		isItem && unicode.IsLetter(rune(text[start])) && listStart.MatchString(before)
}

// replaceWord replaces each occurrence of word that is no part of a longer run of letters and digits.
func replaceWord(text, word string, with func(start, end int) string) string {
	if !strings.Contains(text, word) {
		return text
	}
	joins := func(left, right string) bool {
		last, _ := utf8.DecodeLastRuneInString(left)
		first, _ := utf8.DecodeRuneInString(right)
		return unicode.In(last, unicode.L, unicode.N) && unicode.In(first, unicode.L, unicode.N)
	}
	var out strings.Builder
	for from := 0; ; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return out.String() + text[from:]
		}
		start, end := from+at, from+at+len(word)
		out.WriteString(text[from:start])
		if joins(text[:start], word) || joins(word, text[end:]) {
			out.WriteString(word)
		} else {
			out.WriteString(with(start, end))
		}
		from = end
	}
}
