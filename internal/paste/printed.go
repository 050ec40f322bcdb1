package paste

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/paste/syntax"
)

var (
	// printedChild starts a line of print(model): "(dec1): Conv3d(" or "(0-2): 3 x Block(".
	printedChild = regexp.MustCompile(`\([\w-]+\): ?(?:\d+ ?x ?)?\w+\(`)
	// landmark finds a child's name, a call, or a bracket.
	landmark = regexp.MustCompile(`\(([\w-]+)\):|([A-Za-z_]\w*) ?\(|[()]`)
	// layerStart is how the arguments of a layer begin.
	layerStart = regexp.MustCompile(`\A\s*(?:\d|in_channels ?=|out_channels ?=|kernel_size ?=)`)
)

// unwrap joins the lines that are inside brackets, so that one which was wrapped, even inside a number, is whole.
func unwrap(lines string) string {
	var b strings.Builder
	depth := 0
	for line := range strings.Lines(lines) {
		b.WriteString(strings.TrimSpace(line))
		depth = max(0, depth+strings.Count(line, "(")-strings.Count(line, ")"))
		if depth == 0 {
			b.WriteByte('\n')
		}
	}
	return b.String()
}

// readPrinted finds the layers in text that is not a script: a printed model, a log or a sentence.
// A layer of a printed model gets its name there, such as decoder.0.conv.
func readPrinted(text string) *script {
	const deepest = 200
	s := newScript()
	var path []string // for each open bracket, the name of the child that it belongs to, or ""
	child := ""
	for len(s.modules) < mostLayers {
		at := landmark.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		switch {
		case at[2] >= 0:
			child = text[at[2]:at[3]]
		case text[at[0]] == ')':
			path = path[:max(0, len(path)-1)]
		default:
			path = append(path[max(0, len(path)-deepest):], child)
			child = ""
			if at[4] >= 0 && layerStart.MatchString(text[at[1]:]) {
				s.readCall(symbol(text[at[4]:at[5]]), text[at[0]:], path)
			}
		}
		text = text[at[1]:]
	}
	return s
}

// readCall reads the call of a name that text starts with, which may be a layer.
func (s *script) readCall(name symbol, text string, path []string) {
	call, err := syntax.LeadingCall(text)
	if err != nil {
		if bad, is := errors.AsType[*syntax.UnexpectedError](err); is {
			err = fmt.Errorf("%s is not understood there", quoted(bad.Token))
		}
		if _, isConvolution := classOf(name); isConvolution {
			s.refuse(err)
		}
		return
	}
	if m, isModule := s.evaluate(call).(*module); isModule {
		names := slices.DeleteFunc(slices.Clone(path), func(name string) bool { return name == "" })
		m.Name = notOfAName.ReplaceAllString(strings.Join(names, "."), "_")
	}
}

// quoted spells a token for a message: a sign as it is, and anything longer as a name.
func quoted(token string) string {
	if len(token) > 1 {
		token = safeName(token)
	}
	return fmt.Sprintf("%q", token)
}
