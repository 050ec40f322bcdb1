package doc

import "strings"

// A shortener cuts the cells of one column. It holds how many different cells each cut could stand for.
type shortener map[string]int

func (t *Table) shortener(column int) shortener {
	s, seen := shortener{}, map[string]bool{}
	for _, row := range t.Rows {
		if name := row[column]; !seen[name] {
			seen[name] = true
			for _, cut := range cutsOf(name) {
				s[cut]++
			}
		}
	}
	return s
}

// cutsOf returns each way to leave whole parts out of the middle of a dotted name: "encoder…1.conv".
func cutsOf(name string) (cuts []string) {
	if strings.ContainsAny(name, "/:(") { // A file's name or a call has dots too.
		return nil
	}
	parts := strings.Split(name, ".")
	for tail := 1; tail < len(parts); tail++ {
		for head := range tail {
			cuts = append(cuts, strings.Join(parts[:head], ".")+"…"+strings.Join(parts[tail:], "."))
		}
	}
	return cuts
}

// least returns the width that a text needs to be told from the others, if it is a dotted name, and else 0.
func (s shortener) least(text string) int {
	cuts := cutsOf(text)
	if len(cuts) == 0 {
		return 0
	}
	width := length(text)
	for _, cut := range cuts {
		if s[cut] == 1 {
			width = min(width, length(cut))
		}
	}
	return width
}

// cut returns a text within a width. A dotted name keeps whole parts at both ends: those that tell it from the most
// others, and then as many as fit. Any other text loses its middle.
func (s shortener) cut(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	best := ""
	score := func(cut string) int { // A name's first part is worth more than its letters.
		if strings.HasPrefix(cut, "…") {
			return length(cut)
		}
		return width + length(cut)
	}
	for _, cut := range cutsOf(text) {
		if length(cut) <= width && (best == "" || s[cut] < s[best] || s[cut] == s[best] && score(cut) > score(best)) {
			best = cut
		}
	}
	if best != "" {
		return best
	}
	start := width / 4
	return string(runes[:start]) + "…" + string(runes[len(runes)-(width-start-1):])
}
