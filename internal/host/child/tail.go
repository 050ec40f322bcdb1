package child

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
)

// Tail keeps the end of a program's output, in bounded memory. Its zero value
// is ready. Read it only once the program has been waited for.
type Tail struct{ text []byte }

func (t *Tail) Write(p []byte) (int, error) {
	const keep = 16 << 10
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

// String returns the output that is kept, as it was written.
func (t *Tail) String() string { return string(t.text) }

// Lines returns the last n lines that are not blank, trimmed, printable and clipped.
func (t *Tail) Lines(n int) []string {
	var lines []string
	for line := range strings.Lines(t.String()) {
		line = strings.TrimSpace(phrase.Printable(line))
		if line != "" {
			lines = append(lines, fmt.Sprintf("%.300s", line))
		}
	}
	return lines[max(0, len(lines)-n):]
}
